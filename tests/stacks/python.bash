# shellcheck shell=bash disable=SC2154,SC2034 # shared with look.bash
# What any CPython must show.

SOURCE=$STACKS/on_python.py

# Leaves $PROGRAMS/embedded, the same Python on its shared library.
offsets_match_headers() {
    local include folder version
    read -r include folder version < <("$1" -c 'import sysconfig
print(*map(sysconfig.get_config_var, ["INCLUDEPY", "LIBDIR", "LDVERSION"]))')
    compile embedded offsets.c "$ROOT/spank/watch/stack/python_layout.c" -w -I"$include" \
        -L"$folder" -lpython"$version" -Wl,-rpath,"$folder"
    "$PROGRAMS/embedded"
}

# plays_scenes PYTHON...
plays_scenes() {
    cp "$PROGRAMS/libcuda.so.1" "$PROGRAMS/libnccl.so.2"
    start "$@" "$SOURCE" "$PROGRAMS/libnccl.so.2"
    passes latin 'work in - at données'
    passes wide 'work in - at 读取'
    passes astral 'work in - at 𠮷'
    enter generator
    wait_until 30 shows "frame: __init__ ($(line_of constructor))"$'\n'"frame: main ("
    wait_until 30 shows "frame: <lambda> ($(line_of inner))"
    release
    enter far
    wait_until 30 shows 'frame: jump (far.py:3)'
    release
    waits gpu 'synchronize at synchronize'
    waits thread 'synchronize at synchronize'
    waits pool 'synchronize at synchronize'
    passes forked 'work in - at données'
    passes subprocess 'children in run at main'
    enter import
    sees "import in - at 读取 ($(line_of wide))"
    assert_contains 'frame: <module> (slow_é.py:2)'
    release
    scene gil 'work in - at hold_gil'
    kill -USR1 "$pid"
    scene lock 'work in - at lock_twice'
    kill -STOP "$pid"
    wait_until 30 grep -q $'^State:\tT' "/proc/$pid/status"
    scene lock 'work in - at lock_twice'
    stop
}

shows() {
    ask quick "$pid"
    [[ $output == *"$1"* ]]
}

# in_container COMMAND...: it starts Python in another pid namespace, where pids do not compare.
in_container() {
    start "$@"
    enter thread
    wait_until 30 find_innermost_python
    sees "peers in synchronize at synchronize ($(line_of thread))"
    assert_contains 'thread: other'
    trips_on_release
}

find_innermost_python() {
    local candidates=("$looker") all
    while ((${#candidates[@]})); do
        for pid in "${candidates[@]}"; do
            [[ $(<"/proc/$pid/comm") != python* ]] || return 0
        done
        all=${candidates[*]}
        mapfile -t candidates < <(pgrep -P "${all// /,}")
    done
    return 1
}

#!/usr/bin/env bats
# shellcheck disable=SC2154 # shared with look.bash

load look
load native
load python

setup_file() {
    make_programs_folder
}

@test "Debian's Python: offsets, and scenes in a venv" {
    offsets_match_headers /usr/bin/python3
    /usr/bin/python3 -m venv --without-pip --copies "$PROGRAMS/venv"
    plays_scenes "$PROGRAMS/venv/bin/python"
}

@test "in other user, pid and mount namespaces, with a library that exists only there" {
    mkdir "$PROGRAMS/inside"
    # shellcheck disable=SC2016 # for that shell
    in_container unshare --map-root-user --pid --fork --mount-proc sh -c '
        mount -t tmpfs none "$PROGRAMS/inside" && cp "$PROGRAMS/libcuda.so.1" "$PROGRAMS/inside" &&
        exec /usr/bin/python3 "$0" "$PROGRAMS/inside/libcuda.so.1" thread' "$SOURCE"
}

@test "under a debugger, Python's lines remain" {
    start /usr/bin/python3 -c 'import ctypes, os, sys
sys.path.append(sys.argv[1])
import scenes
if os.fork() == 0:
    ctypes.CDLL(None).ptrace(0, 0, 0, 0)
    scenes.announce("debugged")
    while True: pass
os.wait()' "$STACKS"
    enter debugged
    sees 'work in - at <module> (<string>:7)'
    assert_contains 'unreadable: a debugger'
}

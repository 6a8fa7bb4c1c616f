#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2034,SC2030,SC2031 # shared with look.bash

load look
load native
SOURCE=$STACKS/on_c.c

setup_file() {
    make_programs_folder
    compile_on_c plain -g
    compile_on_c fast -g -O2
    compile_on_c bare -O2
    compile_on_c stripped -O2 -s
}

@test "a sleep, a lock and a loop are work, at their lines" {
    for build in plain fast; do
        start "$PROGRAMS/$build" sleep
        scene sleep 'work in - at sleeps'
        assert_contains "sleeps ($(line_of sleep))"$'\n'"frame: main ($(line_of caller))"
        stop
        start "$PROGRAMS/$build" lock
        scene lock 'work in - at inlined'
        assert_contains "frame: locks_twice ($(line_of outer))"
        stop
        start "$PROGRAMS/$build" loop
        scene loop 'work in - at loops'
        stop
    done
}

@test "without -g there is the function, and without symbols the program" {
    start "$PROGRAMS/bare" gpu
    enter gpu
    sees 'peers in synchronize at waits (bare)'
    stop
    start "$PROGRAMS/stripped" gpu
    enter gpu
    sees 'peers in synchronize at [?] (stripped)'
}

@test "a spinner has one identity, and a signal handler beneath it is work" {
    start "$PROGRAMS/fast" gpu
    scene gpu 'peers in synchronize at waits'
    identity=$(grep ^identity <<<"$output")
    for _ in {1..10}; do
        ask quick "$pid"
        [[ $output == *unreadable* ]] || assert_contains "$identity"
    done
    kill -USR1 "$pid"
    sees "work in - at stay_in_handler ($(line_of handler))"
    refute_contains "$identity"
}

@test "a main thread that joins a waiting one is described by that" {
    start "$PROGRAMS/fast" thread
    scene thread 'peers in synchronize at waits'
    assert_contains 'thread: other'
    trips_on_release
}

@test "a library that was replaced while the program ran is read from memory" {
    mkdir "$PROGRAMS/upgraded"
    cp "$PROGRAMS"/{fast,libcuda.so.1} "$PROGRAMS/upgraded"
    start "$PROGRAMS/upgraded/fast" gpu
    enter gpu
    rm "$PROGRAMS"/upgraded/*
    cp "$PROGRAMS/plain" "$PROGRAMS/upgraded/libcuda.so.1"
    waits gpu 'synchronize at waits'
}

@test "the tripwire by perf and by ptrace, without privileges" {
    become_nobody
    for flag in '' --no-perf; do
        WAY=ptrace
        [[ $flag ]] || (($(</proc/sys/kernel/perf_event_paranoid) > 2)) || WAY=perf
        start $flag "$PROGRAMS/fast" gpu
        waits gpu 'synchronize at waits'
        passes_on_untraced
        stop
    done
}

passes_on_untraced() {
    enter after
    assert_matches $'^TracerPid:\t0$' "$(<"/proc/$pid/status")"
    release
    wait_until 30 answers $((7 << 8)) ended
}

in_state() {
    grep -q $'^State:\t'"[$1]" "/proc/$pid/status"
}

@test "while ptrace holds the tripwire, looks and job control work, and a stop outlasts it" {
    start --no-perf "$PROGRAMS/fast" gpu
    scene gpu 'peers in synchronize at waits'
    ask arm
    sees 'peers in synchronize at waits *'
    kill -STOP "$pid"
    sees 'peers in synchronize at waits *'
    wait_until 30 in_state tT
    kill -CONT "$pid"
    wait_until 30 in_state R
    kill -STOP "$pid"
    wait_until 30 in_state tT
    answers no tripped
    ask disarm
    wait_until 30 in_state T
    sees 'peers in synchronize at waits *'
    release
    sleep 0.2
    wait_until 30 in_state T
    [[ ! -e $SCENES/after ]]
    kill -CONT "$pid"
    passes_on_untraced
}

@test "a program that is killed under the tripwire keeps its status" {
    start --no-perf "$PROGRAMS/fast" gpu
    scene gpu 'peers in synchronize at waits'
    ask arm
    kill -TERM "$pid"
    wait_until 30 answers 15 ended
}

@test "in uninterruptible sleep it is read, and a tripwire lets go of it once it wakes" {
    start --no-perf "$PROGRAMS/fast" disk
    enter disk
    wait_until 30 in_state D
    scene disk 'work in - at block_uninterruptibly'
    answers ptrace arm
    ask disarm
    kill "$(pgrep -P "$pid")"
    wait_until 30 answers $((7 << 8)) ended
}

@test "a sleeping thread is not woken" {
    start "$PROGRAMS/plain" sleep
    scene sleep 'work in - at sleeps'
    switches=$(grep ctxt_switches "/proc/$pid/status")
    sees 'work in - at sleeps *'
    assert_equal "$(grep ctxt_switches "/proc/$pid/status")" "$switches"
}

@test "hundreds of stops and traps cause no EINTR, and lose or double no signal" {
    [[ $(uname -m) == x86_64 ]] || skip "only on x86-64 can an interrupted epoll_wait be resumed"
    for name in epoll busy_epoll signals; do
        start --no-perf "$PROGRAMS/fast" "$name"
        enter "$name"
        touch "$SCENES/passed.go"
        ask storm "$pid"
        release
        wait_until 30 answers '[0-9]*' ended
        assert_equal "$name $output" "$name 0"
        stop
    done
}

@test "it says why it may not read" {
    become_nobody
    start "$PROGRAMS/fast" undumpable
    enter undumpable
    sees 'work in - at '
    assert_contains 'unreadable: it is not dumpable'
    stop
    start "$PROGRAMS/fast" debugged
    enter debugged
    sees 'work in - at '
    assert_matches 'unreadable: a debugger \(pid [0-9]+\) is attached'
    ask quick 4194305
    assert_contains 'unreadable: its main thread has ended'
}

@test "a reader that is given up on leaves a result or a reason" {
    start "$PROGRAMS/fast" loop
    enter loop
    ask late "$pid"
    assert_matches 'at loops|unreadable: the stack reader was too slow'
}

@test "a shell waits for its children" {
    # shellcheck disable=SC2016 # for that shell
    start bash -c 'echo $$ >"$SCENES/shell"; sleep 1000; :'
    enter shell
    sees 'children in * at * (bash)'
}

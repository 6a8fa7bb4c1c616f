#!/usr/bin/env bats
# Real daemons under Debian's kernel: Yama, perf_event_paranoid=3 and proctrack/cgroup.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load ../watch

setup_file() {
    [[ ${IN_GUEST:-} ]] || skip "it needs the guest of make test-yama"
    install -D -m 644 -t /srv/watch "$ROOT"/tests/watch/{faults,hang_standin}.py "$NCCL"
    cluster_start -N1 --conf ProctrackType=proctrack/cgroup --hook 'mount -t tmpfs tmpfs /sys/fs/cgroup
        mkdir /sys/fs/cgroup/freezer; mount -t cgroup -o freezer freezer /sys/fs/cgroup/freezer'
}

# hang SCOPE FLAG...: as an ordinary user, whose ranks are the watchers' grandchildren.
hang() {
    echo "$1" >/proc/sys/kernel/yama/ptrace_scope
    NCCL=/srv/watch/libnccl.so.2 on --user user1 login srun -n2 --ddp "${@:2}" \
        sh -c '"$@"; exit' - $PYTHON /srv/watch/hang_standin.py lock 1
}

@test "at scope 1 a hang is named with its line" {
    capture hang 1 --ddp-watch=20 --ddp-hang-limit=21
    assert_hung "rank 1 on n1: fetch_batch ($(in_python lock))"
}

@test "at scope 2 the states are reported, and why there are no lines" {
    begin hang 2 --ddp-watch=20
    await_said 200 'ptrace_scope is 2'
    assert_contains 'rank 1: no line, asleep for' "$(<err)"
    refute_contains 'ddp: waiting for' "$(<err)"
}

@test "a signal, which this proctrack sends to tasks alone, reaches the program once and not its child" {
    local flag
    for flag in --ddp=off --ddp; do
        begin srun $flag $PYTHON -uc 'import os, signal
wanted = {signal.SIGRTMIN, signal.SIGRTMAX}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted); name = "program" if os.fork() else "child"; print("ready")
while signal.sigwait(wanted) == signal.SIGRTMIN: print(name)'
        wait_until 120 has_lines 2 out
        scancel -s 34 "$(the_job).0"
        wait_until 60 has_lines 3 out
        scancel -s 64 "$(the_job).0"
        conclude
        assert_equal "$(xargs <<<"$output")" 'program ready ready'
        cluster_reset
    done
}

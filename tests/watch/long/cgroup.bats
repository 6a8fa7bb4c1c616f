#!/usr/bin/env bats
# The watcher under the process tracking that most sites use, in a cgroup of the test's own.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load ../watch

teardown_file() {
    :
}

teardown() {
    [[ ${CLUSTER_PID:-} ]] || return 0
    cluster_stop
    find "$GROUP" -depth -type d -delete
}

@test "a signal, which proctrack/cgroup sends to tasks alone, reaches the program once and not its child" {
    local flag own
    own=$(sed -n 's/^[0-9]*:freezer://p' /proc/self/cgroup)/ddp-test-$$
    GROUP=$(findmnt -n -t cgroup -O freezer -o TARGET)$own
    mkdir "$GROUP" 2>/dev/null || skip 'needs to make a freezer cgroup (v1)'
    cluster_start -N1 --conf ProctrackType=proctrack/cgroup --hook "mount -t tmpfs tmpfs /sys/fs/cgroup
        mkdir /sys/fs/cgroup/{all,freezer}; mount -t cgroup -o freezer freezer /sys/fs/cgroup/all
        mount --bind /sys/fs/cgroup/all$own /sys/fs/cgroup/freezer; umount /sys/fs/cgroup/all"
    for flag in --ddp=off --ddp; do
        begin srun $flag "$PYTHON" -uc 'import os, signal
wanted = {signal.SIGRTMIN, signal.SIGRTMAX}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted); name = "program" if os.fork() else "child"; os.write(1, b"ready\n")
while signal.sigwait(wanted) == signal.SIGRTMIN: print(name)'
        wait_until 30 has_lines 2 out
        scancel -s 34 "$(the_job).0"
        wait_until 30 has_lines 3 out
        scancel -s 64 "$(the_job).0"
        conclude
        assert_equal "$(xargs <<<"$output")" 'program ready ready'
        cluster_reset
    done
}

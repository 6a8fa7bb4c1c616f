#!/usr/bin/env bats
# Nodes that go out of reach, and ranks that the kernel or a launcher sees die.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load ../watch

# Each test leaves its cluster damaged.
teardown_file() {
    :
}

teardown() {
    cluster_stop
}

# A task on each of three nodes, which prints its node and its slurmstepd.
begin_idle() {
    begin start -N3 -- sh -c 'echo $SLURMD_NODENAME $(ps -o ppid= $PPID); exec sleep 100'
    wait_until 30 has_lines 3 out
}

@test "a cut node is named within 30 s, nothing is killed, and its return is told" {
    cluster_start
    begin_idle
    cut_link n2
    await_said 30 'ddp: n2 is silent'
    heal_link n2
    await_said 60 'ddp: n2 answers again'
    [[ ! -e status ]]
    assert_equal "$(grep -c '^ddp: ' err)" 2
}

@test "under ddp-run the node of rank 0 is named too" {
    cluster_start
    use ddp-run
    begin_idle
    cut_link n1
    await_said 30 'ddp: n1 is silent'
}

@test "a killed slurmstepd is named" {
    cluster_start
    begin_idle
    on n2 kill -9 "$(sed -n 's/^n2 //p' out)"
    await_said 30 'ddp: slurmstepd has died on n2'
}

@test "when Slurm gives up on a cut node, that node is named and no rank" {
    cluster_start --conf SlurmdTimeout=6
    begin_idle
    cut_link n2
    conclude 90
    assert_said 'n2 is silent'
}

@test "when Slurm gives up on a node whose slurmd was killed, that node is named and no rank" {
    cluster_start --conf SlurmdTimeout=6
    begin_idle
    on n2 sh -c 'kill -9 $(cat /var/spool/minicluster/local/slurmd.pid)'
    conclude 90
    assert_said n2
    refute_contains 'ddp: rank' "$stderr"
}

@test "a rank that the kernel kills for memory is told apart" {
    local group
    group=$(findmnt -n -t cgroup -O memory -o TARGET)$(sed -n 's/^[0-9]*:memory://p' /proc/self/cgroup)/ddp-test-$$
    cluster_start
    mkdir "$group" 2>/dev/null || skip 'needs to make a memory cgroup (v1)'
    echo 64M >"$group/memory.limit_in_bytes"
    mkfifo enter
    (sleep 0.5 && pgrep -nf "hog-$$" >"$group/cgroup.procs" <enter) 3>&- &
    capture start -N2 -- "$PYTHON" -c "import os, time # hog-$$
if os.environ['RANK'] == '0': os.execlp('sleep', 'sleep', '100')
time.sleep(1); open('enter', 'w').close(); time.sleep(1); b'x' * 2**30"
    rmdir "$group"
    assert_status 137
    assert_said 'rank 1 on n2 was killed by the kernel for lack of memory'
}

@test "under torchrun the worker that failed first is named, not a launcher" {
    cluster_start
    capture start -N2 -- torchrun --redirects=1 --tee=1 --nproc_per_node=2 "$HANG_PY" kill 3
    assert_status 1
    assert_said 'rank 3 on n2 was killed by signal 9'
}

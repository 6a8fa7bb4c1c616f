#!/usr/bin/env bats
# The real torchrun behind shells and scripts, and real MPI.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load ../watch

# Debian 12's torchrun crashes without the first two.
export PET_REDIRECTS=1 PET_TEE=1 PET_LOG_DIR=. PET_MONITOR_INTERVAL=0.1
export AGENT=$ROOT/tests/watch/agent.py C10D='--rdzv_backend c10d --rdzv_endpoint'

setup_file() {
    cluster_start -N2
}

# warns PART... <<<COMMAND: one line that has these, and the step still runs some seconds later.
warns() {
    begin start -N2 -- bash -c "$(cat)"
    await_said 90 "$1"
    sleep 3
    [[ ! -e status ]] || fail "it was ended: $(<err)"
    touch stop
    [[ $1 == *world* ]] || scancel "$(the_job)"
    conclude
    assert_said 'ddp: warning: ' "$@"
    rm stop
}

# await_ready COUNT WORLD
await_ready() {
    wait_until 120 eval "((\$(grep -c 'ready in a world of $2' out) >= $1))" || fail "$(cat out err)"
}

@test "what is refused for a bare torchrun is refused behind a shell" {
    capture start -N2 -- bash -c 'torchrun --nnodes 2 --node_rank 0 $AGENT sum; true'
    assert_refused '--node-rank=0 on both n1 and n2'
    capture start -N2 -- bash -c 'torchrun --nnodes 3 $AGENT sum'
    assert_refused 'Delete --nnodes'
    capture start -N1 -n2 -- bash -c 'torchrun $AGENT sum'
    assert_refused --ntasks-per-node=1
    capture start -N2 -- bash -c 'torchrun --nnodes 2 $C10D $(echo 127.0.1.1):29400 $AGENT sum'
    assert_refused 'n2 would look for n1 on 127.0.1.1'
}

@test "more nodes than the job has, an endpoint where nothing listens, and two ids are named" {
    warns '--nnodes asks for 4' <<<'torchrun --nnodes 4 $C10D n1:29400 $AGENT sum'
    warns login:29400 --rdzv-endpoint <<<'torchrun --nnodes 2 $C10D login:29400 $AGENT sum'
    warns --rdzv-id=n1 --rdzv-id=n2 <<<'torchrun --nnodes 2 $C10D n1:29400 --rdzv_id $HOSTNAME $AGENT sum'
}

@test "two nodes that each train a whole world are told so, and finish" {
    warns 'n1 and n2 each train a whole world of 1 rank' <<<'torchrun --standalone $AGENT sum'
    assert_success
    assert_equal "$(grep -c 'finished in a world of 1' <<<"$output")" 2
}

@test "torchrun in two jobs forms one group" {
    touch stop
    local line="torchrun --nnodes 2 $C10D n1:29400 $AGENT sum"
    start -w n2 -- bash -c "$line" 3>&- &
    capture start -w n1 -- bash -c "$line"
    wait $!
    assert_success
    assert_contains 'finished in a world of 2'
}

# lose_agent NODES: kills the torchrun of n2, which leaves its worker behind.
lose_agent() {
    begin start -N2 -- bash -c 'echo $$ >agent.$HOSTNAME; exec torchrun --nnodes $0 --max_restarts 3 \
        $C10D n1:29400 --rdzv_conf last_call_timeout=5 $AGENT sum' "$1"
    await_ready 2 2
    : >out
    on n2 cat "/proc/$(<agent.n2)/task/$(<agent.n2)/children" | xargs >worker.n2
    on n2 kill -KILL "$(<agent.n2)"
}

@test "an elastic torchrun goes on when another agent is killed" {
    lose_agent 1:2
    # As proctrack/cgroup would, when the node's last task has ended.
    on n2 kill -KILL "$(<worker.n2)"
    await_ready 1 1
    touch stop
    conclude
    assert_contains 'finished in a world of 1'
    assert_said 'on n2' 'signal 9' 'the other launchers go on'
    assert_status 137
}

@test "a torchrun that needs all its nodes is ended when another agent is killed" {
    lose_agent 2
    conclude 40
    assert_status 137
    refute_contains 'go on' "$stderr"
}

@test "MPI with a PMI, under an mpirun in the task, or only linked by PyTorch, gets no notice" {
    capture start -N2 --ddp=mpi -- sh -c '$HANG_MPI none 0 3; true'
    assert_success
    assert_quiet
    capture start -N2 -- sh -c 'unset $(env | grep -o ^SLURM_[A-Z_]*)
        mpirun --allow-run-as-root --oversubscribe -n 2 $HANG_MPI none 0 3'
    assert_success
    assert_quiet
    # Debian's own does not link it.
    capture start -N2 -- env LD_PRELOAD=libmpi.so.40 "$PYTHON" -c 'import torch, time; time.sleep(11)
assert "/libmpi." in open("/proc/self/maps").read()'
    assert_success
    assert_quiet
}

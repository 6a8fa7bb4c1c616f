#!/usr/bin/env bats
# Restarts of the other forms that a step can take.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load ../retry

setup_file() {
    cluster_start --gpus 4
}

@test "a hang passes the limit that ddp-retry was given, and is restarted" {
    for way in "${WAYS[@]}"; do
        use "$way"
        job -N2 <<<"again --ddp-restarts=1 --ddp-hang-limit=3 -- sh -c '[ \$DDP_RESTART_COUNT = 1 ] ||
            exec $PYTHON $HANG_PY sleep 1'"
        assert_success
        assert_restarts 'rank 1 on n2 hung in fetch_batch'
    done
}

@test "a killed MPI rank is restarted, though PMIx ends its step" {
    submit -N2 --ntasks-per-node=2 <<<"again --ddp=mpi --ddp-watch=1 --ddp-restarts=1 -- sh -c '
        [ \$DDP_RESTART_COUNT = 0 ] || exit 0; echo \$\$; exec $HANG_MPI sleep 1 100'"
    await_said 60 'ddp: waiting for'
    on login kill -SEGV "$(head -n 1 out)"
    conclude
    assert_success
    assert_restarts 'signal 11'
}

@test "a site that kills on a bad exit does not make a crash look like a cancel" {
    use ddp-run
    job -N2 <<<"SLURM_KILL_BAD_EXIT=1 again --ddp-restarts=1 -- rank '1:exit 3'"
    assert_success
}

@test "a bug of all ranks ends the restarts early, also without spares" {
    job -N3 <<<"again --ddp-restarts=9 -- rank 'all:exit 1'{,,,,,,,,,}"
    assert_status 1
    assert_summary "it is the program's"
}

@test "each way to ask for GPUs leaves the spare's share out" {
    for flags in '--gpus=6 --ntasks-per-gpu=1' '--gpus-per-task=1 --ntasks-per-node=2' \
        '--gres=gpu:2 --ntasks-per-node=2 -c2' '--gpus-per-node=2 -n6 --exclusive' \
        '--gpus=6 --gpus-per-task=1 --ntasks-per-node=2'; do
        # shellcheck disable=SC2086 # several flags
        job -N3 $flags <<<'again --ddp-restarts=1 --ddp-spares=1 -- sh -c "echo \$WORLD_SIZE \$DDP_GPU_WORLD_SIZE"'
        assert_lines '4 4' '4 4' '4 4' '4 4'
    done
    job -N3 --gpus=a100:12 <<<'again --ddp-restarts=1 --ddp-spares=1 -- printenv DDP_GPU_WORLD_SIZE'
    assert_lines 8 8
    job -N3 --gpus=6 --ntasks-per-node=1 <<<'again --ddp-restarts=1 --ddp-spares=1 -- printenv DDP_GPU_WORLD_SIZE'
    assert_lines 2 2
}

@test "outside a job, each attempt is one, and reads its input from the start" {
    echo fed >input
    capture timeout 60 srun -N1 --ddp --ddp-restarts=1 sh -c 'cat; exit $((1 - DDP_RESTART_COUNT))' <input
    assert_lines fed fed
}

@test "a heterogeneous step is restarted" {
    job -N1 : -N1 <<<"srun --ddp --ddp-restarts=1 rank '1:exit 3' : rank '1:exit 3'"
    assert_success
    assert_equal "$(nodes_of 1)" 'n1 n2'
}

@test "a signal that asks for a save arrives once, and an error of srun's is not restarted" {
    submit -N1 <<<"again --ddp-restarts=1 -- bash -c 'trap \"echo saved\" USR1; echo ready
        until [ -e go ]; do sleep 0.1; done' & echo \$! >pid; wait \$!"
    wait_until 30 has_lines 1 out
    on n1 kill -USR1 "$(<pid)"
    wait_until 30 has_lines 2 out
    sleep 1
    touch go
    conclude
    assert_lines ready saved

    job -N2 <<<'again --gres=gpu:99 --ddp-restarts=3 --ddp-spares=1 -- true'
    assert_failure
    assert_summary 'no rank or node was seen to be at fault; 1 attempt'
}

@test "the template trains on all nodes but its spare, and resumes" {
    cp "$ROOT"/examples/sbatch/{surviving.sh,train.py} .
    PATH=$CLUSTER_COMMANDS:${PYTHON%/*}:$PATH sbatch -o out --ntasks-per-node=1 surviving.sh --epochs 60
    wait_until 100 grep -qs '^epoch=2 ' out
    on login bash -c 'kill -9 $(pgrep -nf "^/usr/bin/python3 train.py")'
    wait_until 200 grep -q '^ddp: finished; 2 attempts' out || fail "$(tail -n 20 out)"
    assert_equal "$(grep -c '^epoch=1 \|^epoch=60 .*ranks=2' out)" 2
    refute_contains no-kill "$(<out)"
}

@test "a job that is suspended or stopped in the middle of a wait has neither hung nor lost a node" {
    local pause
    for pause in 'scontrol suspend,scontrol resume' 'scancel -s STOP,scancel -s CONT'; do
        begin salloc -Q -N3 --no-kill again --ddp-restarts=1 --ddp-watch=1 --ddp-hang-limit=24 -- \
            "$PYTHON" "$HANG_PY" stop 1
        await_said 60 'waiting for rank 1 on n2: fetch_batch'
        ${pause%,*} "$(the_job)"
        sleep 30
        ${pause#*,} "$(the_job)"
        conclude
        assert_success
        assert_summary 'finished; 1 attempt'
    done
}

@test "a hang that follows a signal to the step is not restarted" {
    begin salloc -Q -N2 again --ddp-restarts=1 --ddp-watch=1 --ddp-hang-limit=15 -- \
        sh -c 'trap "" USR1; exec "$@"' - "$PYTHON" "$HANG_PY" sleep 1
    await_said 60 'waiting for rank 1 on n2: fetch_batch'
    scancel -s USR1 "$(the_job).0"
    conclude
    assert_status 124
    assert_summary 'not restarting.*; 1 attempt'
}

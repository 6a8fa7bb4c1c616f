#!/usr/bin/env bats
# torchrun, and ddp-run's own work: placeholders and the meeting file.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load steps

# Debian 12's torchrun crashes without the first two.
export PET_REDIRECTS=1 PET_TEE=1 PET_LOG_DIR=. PET_MONITOR_INTERVAL=0.1

setup_file() {
    cluster_start -N2
}

workers() {
    output=$(grep -o 'n[12] .*' <<<"$output" | sort)
}

@test "torchrun needs no rendezvous flags" {
    PET_NPROC_PER_NODE=2 capture start -N2 -- torchrun "$ROOT/tests/slurm/forms" RANK WORLD_SIZE
    workers
    assert_lines 'n1 '{0,1}' 4' 'n2 '{2,3}' 4'
    assert_quiet
}

@test "an old script's own c10d endpoint still forms" {
    capture start -N2 -- torchrun --nnodes 2 --rdzv_id 7 --rdzv_backend c10d --rdzv_endpoint n1:29400 \
        --node_rank 0 "$ROOT/tests/slurm/forms" WORLD_SIZE
    workers
    assert_lines 'n1 2' 'n2 2'
}

@test "torchrun that would hang is refused at once, with the cure" {
    for way in "${WAYS[@]}"; do
        use "$way"
        capture start -N2 --ntasks-per-node=4 -- torchrun train.py
        assert_refused --ntasks-per-node=1 'drop torchrun'
        capture start -N2 -- torchrun --rdzv_backend=c10d train.py
        assert_refused 'Delete --rdzv-backend'
        capture start -N2 -- python3 -m torch.distributed.run --standalone train.py
        assert_refused 'Delete --standalone'
        capture start -N2 -n3 -- python3 -m torch.distributed.launch train.py
        assert_refused --ntasks-per-node=1
        # The batch shell expands this, on the first node.
        job -N2 <<<'start -- torchrun --nnodes=2 --node_rank=$SLURM_NODEID train.py'
        assert_refused 'n1 and n2' 'Delete --node-rank'
    done
}

@test "the cure for torchrun in several tasks also works on the srun line of a larger job" {
    job -N2 -n6 <<<'srun --ddp torchrun train.py'
    local cure=${stderr#*Use }
    job -N2 -n6 <<<"srun --ddp ${cure%%,*} show PET_NNODES"
    assert_lines 'n1 2' 'n2 2'
}

@test "torchrun's flags for another number of nodes, or for localhost, are refused at once" {
    for way in "${WAYS[@]}"; do
        use "$way"
        capture start -N2 -- torchrun --nnodes=1 --node-rank=1 train.py
        assert_refused 'on 2 nodes' 'Delete --nnodes'
        capture start -N1 -- torchrun --nnodes 2 train.py
        assert_refused 'on 1 node.' 'Delete --nnodes'
        capture start -N2 -- torchrun --nnodes=2 --master_addr=localhost train.py
        assert_refused 'n2 would look for n1 on localhost' --master-addr
        capture start -N2 -- torchrun --rdzv-backend=c10d --rdzv-endpoint=localhost:0 train.py
        assert_refused 'on localhost' --rdzv-endpoint
    done
}

@test "ddp-run gives each node its own values, and leaves other text alone" {
    printf '#!/bin/sh\necho "$(printf "<%%s>" "$@")"\n' >launcher
    chmod +x launcher
    for way in "${WAYS[@]}"; do
        use "$way"
        capture start -N2 -- ddp-run ./launcher --machine_rank '{NODE_RANK}' '{"a": 1}' '$(id)' \
            '{HOME}' '${RANK}' '' '{{NNODES}}:{MASTER_ADDR}%s'
        assert_lines '<--machine_rank><'{0,1}'><{"a": 1}><$(id)><{HOME}><${RANK}><><{2}:10.77.0.1%s>'
    done
}

@test "ddp-run keeps the plugin's values, and refuses a secret or a value that the step lacks" {
    capture srun -N2 --ddp sh -c 'test "$(ddp-run echo {DDP_RUN_ID})" = $DDP_RUN_ID'
    assert_success
    capture srun --ddp ddp-run echo '{COLL_SECRET}'
    assert_contains 'would show the secret' "$stderr"
    assert_equal "$status $output" '2 '
    capture srun --ddp ddp-run echo '{DDP_GPU_RANK}'
    assert_contains '{DDP_GPU_RANK} has no value' "$stderr"
    assert_equal "$status $output" '2 '
}

@test "ddp-run explains wrong use" {
    run -0 ddp-run --help
    assert_contains --meeting-dir
    run -0 ddp-run --version
    assert_matches '^ddp-run [0-9.]+$'
    run -2 ddp-run --ddp-prot=1 true
    assert_contains --ddp-port
    run -2 ddp-run --ddp-port=80 true
    assert_contains '1024 to 65528'
    run -127 ddp-run --ddp=off no-such-program
    job -N2 <<<'ddp-run show RANK'
    assert_refused 'started by srun'
    capture srun -n2 ddp-run --meeting-dir=/no/such show RANK
    assert_failure
    assert_contains "cannot meet in '/no/such'" "$stderr"
}

@test "ddp-run takes its options as people type them" {
    mkdir "$HOME/a b"
    capture srun -N2 ddp-run --meeting-dir=~/'a b'/ --timeout ' 60' --ddp-net eth0 -- show RANK
    assert_lines 'n1 0' 'n2 1'
}

@test "an ordinary user runs ddp-run from a home folder, with a private file that is then gone" {
    use ddp-run
    on login install "$BUILD/bin/ddp-run" /var/spool/minicluster/home/user1
    capture on --user user1 login srun -N2 --export=NONE /bin/sh -c '
        [ $SLURM_PROCID = 0 ] || { until /bin/ls .ddp-run.* >/dev/null 2>&1; do /bin/sleep 0.1; done
                                   /usr/bin/stat -c "%a %U" .ddp-run.*; }
        exec ./ddp-run /bin/ls -A'
    assert_lines '600 user1' ddp-run ddp-run
}

@test "steps at once, and meetings in a row within one step, never mix" {
    use ddp-run
    job -N2 -n4 <<'END'
        for step in 1 2 3; do
            srun --overlap bash -c 'for round in 1 2 3; do
                round=$round ddp-run show SLURM_STEP_ID round DDP_RUN_ID; done' &
        done
        wait
END
    assert_equal "$(wc -l <<<"$output") $(distinct 4) $(distinct 2-4)" '36 9 9'
}

@test "ddp-run names a task that never comes, and a folder that is not shared" {
    use ddp-run
    capture srun -N2 sh -c '[ $SLURM_PROCID = 1 ] || exec ddp-run --timeout=1 show RANK'
    assert_refused 'no report from n2'
    capture srun -N2 ddp-run --timeout=1 --meeting-dir=/dev/shm show RANK
    assert_failure
    assert_contains 'a folder that all nodes share' "$stderr"
}

@test "a failed meeting leaves no file, though -K ends rank 0 while it waits for a late task" {
    use ddp-run
    capture srun -K -N2 -n3 sh -c '[ $SLURM_PROCID != 1 ] || exec sleep 100
        exec ddp-run --ddp-net=absent0 show RANK'
    assert_refused 'no address on absent0'
    assert_equal "$(ls -A "$HOME")" ''
}

@test "a meeting that is ended by a signal leaves no file; after SIGKILL a later one removes it" {
    use ddp-run
    local task='[ $SLURM_PROCID = 1 ] && exit
        ddp-run true & until ls ~/.ddp-run.* >/dev/null 2>&1; do sleep 0.1; done; kill -$0 $!; wait'
    srun -N2 sh -c "$task" TERM
    assert_equal "$(ls -A "$HOME")" ''
    srun -N2 sh -c "$task" KILL
    srun -N2 ddp-run true
    assert_contains .ddp-run. "$(ls -A "$HOME")"
    touch -d '20 minutes ago' "$HOME"/.ddp-run.*
    srun -N2 ddp-run true
    assert_equal "$(ls -A "$HOME")" ''
}

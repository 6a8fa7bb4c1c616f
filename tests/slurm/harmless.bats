#!/usr/bin/env bats
# No variable breaks a script that ran without --ddp, or outlives its step.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load steps

setup_file() {
    cluster_start -N2
}

@test "a job or step started from a task has the environment that it has without --ddp" {
    local flag plain
    cat >names <<'END'
#!/bin/bash
env | grep -E '^(RANK|WORLD|LOCAL_|MASTER|DDP|COLL|PET|PYTHON|JAX|APPT|SLURM_DDP|SLURM_SPANK|no_proxy|OMP_)' | sort | xargs
END
    chmod +x names
    for flag in '' --ddp=apptainer; do
        rm -f later
        MASTER_PORT=1234 ROLE_RANK=3 no_proxy=n1 capture srun -n1 $flag bash -c \
            'export WORLD_SIZE=8; srun --overlap ./names; sbatch -Q -o later ./names'
        assert_success
        assert_contains 'MASTER_PORT=1234 '
        wait_until 60 has_lines 1 later
        assert_equal "$(<later)" "$output"
        assert_equal "$output" "${plain:=$output}"
    done
}

@test "a job's --ddp is not that of the jobs that it submits" {
    job --ddp <<<'sbatch -Q -o later --wrap "srun show RANK"; srun show RANK'
    assert_lines 'n1 0'
    wait_until 60 has_lines 1 later
    assert_matches '^n. -$' "$(<later)"
}

@test "what ddp-run leaves to a later job never makes solo runs" {
    use ddp-run
    start -n1 -- sbatch -Q -N2 -n2 -o later --wrap 'srun coll-bench 2>&1; echo status $?'
    wait_until 60 grep -qs ^status later
    assert_contains 'cannot find each other' "$(<later)"
    refute_contains 'status 0' "$(<later)"
}

@test "an interactive shell is no rank, but a program at a terminal and a piped script are" {
    local show='show RANK LOCAL_RANK >>shown'
    on login at-terminal salloc -Q --ddp srun --pty bash --norc <<<"$show; ddp-run $show; exit"
    on login at-terminal srun --ddp --pty bash -c "$show" </dev/null
    on login at-terminal srun --ddp --pty env bash -c "$show" </dev/null
    srun --ddp bash <<<"$show"
    assert_equal "$(xargs <shown)" 'n1 - - n1 0 0 n1 - - n1 0 0 n1 0 0'
}

@test "a shell behind a wrapper is no rank either, and a script at a terminal is one" {
    echo 'show RANK LOCAL_RANK >>shown' >script
    on login at-terminal srun --ddp --pty env A=1 bash --norc <<<'. ./script; exit'
    on login at-terminal srun --ddp --pty bash script </dev/null
    assert_equal "$(xargs <shown)" 'n1 - - n1 0 0'
}

@test "the master's address is exempt from a proxy, and the user's lists stay whole" {
    local lists=(show no_proxy NO_PROXY no_grpc_proxy)
    unset "${!no_@}" "${!NO_@}" {http,https,all,grpc}_proxy {HTTP,HTTPS,ALL}_PROXY
    capture start -- "${lists[@]}"
    assert_lines 'n1 - - -'
    https_proxy=http://127.0.0.1:9 NO_PROXY=n1,n2 no_grpc_proxy='*' capture start -- "${lists[@]}"
    assert_lines 'n1 n1,n2,10.77.0.1 n1,n2,10.77.0.1 *'
}

@test "steps of a loop keep torchrun's own id and port, and the user's settings stay" {
    job -N2 <<'END'
        srun --ddp -N1 -w n1 bash -c 'show PET_RDZV_ID PET_MASTER_PORT' --master_addr=n1
        PET_RDZV_ID=mine srun --ddp -N1 -w n2 --ddp-port=30000 show PET_RDZV_ID PET_MASTER_PORT
END
    assert_lines 'n1 - -' 'n2 mine 30000'
    assert_quiet
}

@test "an MPI program runs under --ddp-net beside a list of interfaces to avoid" {
    local flag
    mpicc.openmpi -o sum "$ROOT/tests/templates/standins/mpi_sum.c"
    mkdir etc
    { cat /etc/openmpi/openmpi-mca-params.conf && echo 'btl_tcp_if_exclude = lo'; } >etc/openmpi-mca-params.conf
    on n1 mount --bind etc/openmpi-mca-params.conf /etc/openmpi/openmpi-mca-params.conf
    for flag in --mpi=pmix --ddp; do
        capture timeout 60 srun -N2 $flag --ddp-net=eth0 ./sum
        echo "$status $(xargs <<<"$output")" >>results
    done
    on n1 umount /etc/openmpi/openmpi-mca-params.conf
    assert_equal "$(uniq results)" '0 rank 0 of 2: sums 2 1 rank 1 of 2: sums 2 1'
}

@test "what pyxis and enroot's hook set does not pass for the user's" {
    behind_container_plugin
    export PYTORCH_IMAGE_ON=n1
    capture srun -w n1 -n2 -c3 show OMP_NUM_THREADS MASTER_ADDR
    assert_lines 'n1 1 n1'{,}
    capture srun -w n1 -n2 -c3 --ddp show OMP_NUM_THREADS MASTER_ADDR
    assert_lines 'n1 3 10.77.0.1'{,}
    assert_quiet
    capture srun -w n1 -n2 -c3 ddp-run show OMP_NUM_THREADS MASTER_ADDR
    assert_lines 'n1 3 10.77.0.1'{,}
    assert_quiet
    OMP_NUM_THREADS=1 MASTER_ADDR=old capture srun -w n1 -n2 -c3 --ddp show OMP_NUM_THREADS
    assert_lines 'n1 1'{,}
    assert_said notice MASTER_ADDR
}

@test "a Python rank that is killed loses no output, and a crash shows its line, unless the user says so" {
    unset PYTHONUNBUFFERED PYTHONFAULTHANDLER
    printf 'import os\nprint("step 7")\nos.kill(os.getpid(), 11)\n' >crash.py
    capture srun python3 crash.py
    refute_contains 'step 7'
    refute_contains 'line 3' "$stderr"
    PYTHONUNBUFFERED='' PYTHONFAULTHANDLER='' capture start -- python3 crash.py
    refute_contains 'step 7'
    refute_contains 'line 3' "$stderr"
    for way in "${WAYS[@]}"; do
        use "$way"
        capture start -- python3 crash.py
        assert_equal "$output" 'step 7'
        assert_contains 'crash.py", line 3' "$stderr"
    done
}

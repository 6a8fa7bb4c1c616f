#!/usr/bin/env bats
# run_parallel_training.sh. It runs on the cluster's hosts, so that its fixed port is private.

load ../common

SCRIPT=$BUILD/share/slurm-ddp/run_parallel_training.sh

setup_file() {
    cluster_start -N3
}

@test "with no settings it runs two ranks on one machine, and passes its arguments on" {
    run -0 --separate-stderr on n1 env PATH=/usr/bin "$SCRIPT" --steps 3 --metrics 'my $HOME.jsonl'
    assert_contains 'gradients and weights are identical on 2 ranks'
    assert_matches '^done steps=3 ' "${lines[-1]}"
    [ -s 'my $HOME.jsonl' ]
}

@test "two runs on one machine keep apart" {
    on n1 "$SCRIPT" --seed 1 >other 2>&1 3>&- &
    run -0 on n1 "$SCRIPT" --seed 2
    wait $!
    assert_contains 'identical on 2 ranks'
    assert_contains 'identical on 2 ranks' "$(<other)"
}

@test "without torchrun it runs one rank and says so, or refuses to run more" {
    mkdir bin && ln -s /usr/bin/{dirname,realpath} bin
    run -0 on n1 env PATH="$PWD/bin" "$SCRIPT"
    assert_contains 'torchrun is not on PATH'
    assert_contains 'identical on 1 rank'
    run -2 on n1 env PATH="$PWD/bin" PROCESSES_PER_NODE=2 "$SCRIPT"
    assert_contains 'need torchrun on PATH'
    run -2 on n1 env PATH="$PWD/bin" NNODES=2 NODE_RANK=1 MASTER_ADDR=n2 COLL_TIMEOUT=1 "$SCRIPT"
    assert_contains 'or set PROCESSES_PER_NODE=1'
    run -0 on n1 env PATH="$PWD/bin" PROCESSES_PER_NODE=1 "$SCRIPT"
    refute_contains torchrun
}

@test "bad flags and --help are answered once, with no launcher" {
    run -2 on n1 "$SCRIPT" --resume
    assert_equal "$output" 'ddp-mlp: --resume needs --checkpoint FILE'
    run -0 on n1 "$SCRIPT" --help
    assert_equal "$output" "$(ddp-mlp --help)"
}

@test "on a signal to the script the ranks save and leave" {
    for signal in USR1 TERM; do
        rm -f log c
        run -0 on n1 bash -c '"$1" --steps 1e12 --log-interval 1000 --checkpoint c >log &
            for _ in {1..600}; do grep -qs ^step= log && break; sleep 0.1; done
            kill -$2 $! && wait $!' - "$SCRIPT" $signal
        refute_contains Traceback
        assert_matches '^saved c$' "$(<log)"
    done
}

# by_hand SETTING...: on n2 as node 0, and on n1.
by_hand() {
    on n1 env NNODES=2 NODE_RANK=1 MASTER_ADDR=n2 "$@" timeout 60 "$SCRIPT" 3>&- &
    on n2 env NNODES=2 NODE_RANK=0 MASTER_ADDR=n2 "$@" timeout 60 "$SCRIPT" && wait $!
}

@test "by hand on two hosts it forms one group" {
    run -0 by_hand PARALLELISM_TYPE=tensor_parallel PROCESSES_PER_NODE=2
    assert_matches '^rank 3 of 4 on n1: 97 parameters'
    assert_contains 'shared gradients and weights are identical on 4 ranks'
    assert_matches ':29503\b' "$(on n2 ss -Htan)" # in TIME_WAIT

    run -0 by_hand PARALLELISM_TYPE=$'Data_Parallel\r' PROCESSES_PER_NODE=' 01' MASTER_PORT=$'31000\r'
    assert_matches '^rank 1 of 2 on n1: 385 parameters'
}

@test "in an allocation it takes the job's layout, or the one that is set" {
    submit -N3 --ntasks-per-node=2 "$SCRIPT" --steps 2
    assert_matches '^rank 5 of 6 on n3: '
    assert_matches '^done steps=2 '
    NNODES=2 PROCESSES_PER_NODE=1 PARALLELISM_TYPE=tensor_parallel \
        run -0 salloc -N3 --ntasks-per-node=2 "$SCRIPT"
    assert_contains 'shared gradients and weights are identical on 2 ranks'
    assert_matches '^rank 1 of 2 on n2: '
}

@test "with only NNODES set, each node keeps the job's share of tasks" {
    NNODES=2 run -0 salloc -N3 -n6 -m cyclic "$SCRIPT"
    assert_contains 'identical on 4 ranks'
}

@test "it runs as the tasks of srun --ddp, and from within a step of one task" {
    PARALLELISM_TYPE=tensor_parallel run -0 srun -N2 -n3 --ddp "$SCRIPT"
    assert_contains 'shared gradients and weights are identical on 3 ranks'
    PROCESSES_PER_NODE=4 run -2 srun -N1 -n2 --ddp "$SCRIPT"
    assert_contains 'PROCESSES_PER_NODE is 4, but srun started 2'
    run -0 timeout 30 srun -n1 "$SCRIPT"
    assert_contains 'identical on 1 rank'
}

@test "it runs as the only task of srun --ddp, whose port is no setting of the user's" {
    run -0 timeout 30 srun -n1 --ddp "$SCRIPT"
    assert_contains 'identical on 1 rank'
    # As in a shell from srun --pty, in a job with --ddp.
    PROCESSES_PER_NODE=2 run -0 timeout 30 salloc -N1 -n2 --ddp srun -n1 "$SCRIPT"
    assert_contains 'identical on 2 ranks'
}

@test "in an allocation MASTER_PORT chooses the port" {
    mkdir -p share/slurm-ddp && cp "$SCRIPT" share/slurm-ddp
    provide ddp-mlp "$PWD/show-port"
    printf '#!/bin/sh\necho "port $MASTER_PORT"\n' >show-port && chmod +x show-port
    MASTER_PORT=31500 run -0 salloc -N1 share/slurm-ddp/run_parallel_training.sh
    assert_contains 'port 31500'
}

@test "bad settings are refused by name" {
    run -2 env PARALLELISM_TYPE=pipeline "$SCRIPT"
    assert_contains "PARALLELISM_TYPE must be data_parallel or tensor_parallel, not 'pipeline'"
    run -2 env NNODES=two "$SCRIPT"
    assert_contains "NNODES must be a whole number, not 'two'"
    run -2 env PROCESSES_PER_NODE=00 "$SCRIPT"
    assert_contains 'PROCESSES_PER_NODE must be at least 1'
    run -2 env NNODES=2 NODE_RANK=0 "$SCRIPT"
    assert_contains 'set NODE_RANK and MASTER_ADDR on every host'
    run -2 env NODE_RANK=1 "$SCRIPT"
    assert_contains 'NODE_RANK must be below NNODES'
    run -2 env MASTER_PORT=65530 "$SCRIPT"
    assert_contains 'MASTER_PORT must be at most 65528'
    run -2 srun -n2 "$SCRIPT"
    assert_contains 'with srun --ddp, or without srun'
}

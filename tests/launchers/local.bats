# Launchers that need no scheduler.

load ../faults/common

setup() {
    export COLL_LOG=info
}

mpirun() {
    timeout 60 mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none "$@"
}

@test "alone, a program is a world of one, also in a batch script" {
    SLURM_NTASKS=4 SLURM_PROCID=0 run "$RANK_PROGRAM" rounds=2
    assert_world single 1 2
}

@test "RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT suffice, for repeated inits too" {
    run job 3 "$RANK_PROGRAM" rounds=5 split=1
    assert_world env 3 5
}

@test "variables may have spaces and any case, a host name, and rank 0 may come last" {
    COLL_WIREUP=' Env' run job 2 bash -c '((RANK)) || sleep 0.5
        RANK=" $RANK " MASTER_ADDR=$(printf "localhost\r") exec "$0"' "$RANK_PROGRAM"
    assert_world env 2
}

@test "RANK and MASTER_ADDR without WORLD_SIZE are no world of one" {
    RANK=0 MASTER_ADDR=127.0.0.1 run "$RANK_PROGRAM"
    assert_matches "failed [0-9.]+ 2 WORLD_SIZE is not set"
}

@test "a variable that libcoll does not know gets one notice in a job" {
    run -0 job 3 env COLL_LOG=0 COLL_TIMOUT=5 coll_secret=hush COLL_DEBUG=1 COLL_TIMEOUT=1m \
        coll_mine=1 "$RANK_PROGRAM" rounds=2 split=1
    assert_equal "$(grep ^libcoll <<<"$output" | LC_ALL=C sort)" \
        "libcoll: COLL_DEBUG is ignored; \`man libcoll\` lists the settings
libcoll: COLL_TIMOUT is ignored; did you mean COLL_TIMEOUT?
libcoll: coll_secret is ignored; did you mean COLL_SECRET?"
}

@test "ranks in one process namespace may have the host's /proc" {
    unshare --pid --fork true || skip "no permission to make a namespace"
    run unshare --pid --fork "$ROOT/tests/ranks/launch" --deadline 60 0,1 "$RANK_PROGRAM"
    assert_world env 2
}

@test "Open MPI's mpirun" {
    run mpirun -n 3 "$RANK_PROGRAM" rounds=3
    assert_world pmix 3 3
}

@test "mpirun serves hundreds of inits" {
    COLL_TIMEOUT=15 COLL_LOG=off run mpirun -n 3 "$RANK_PROGRAM" rounds=300 calls=0
    assert_success
    assert_ranks 900 ready
}

@test "libcoll may start and end before, inside or after MPI" {
    run mpirun -n 2 "$BUILD/tests/beside-mpi" cmCcMC
    assert_world pmix 2 2
    assert_contains "c=0,2 m=2,2 C=2,0 c=2,2 M=0,2 C=0,0"
    run mpirun -n 2 "$BUILD/tests/beside-mpi" mcCM
    assert_world pmix 2
    assert_contains "m=2,0 c=2,2 C=2,0 M=0,0"
    run mpirun -n 2 "$BUILD/tests/beside-mpi" cC
    assert_world pmix 2
}

@test "a launcher inside a PMIx job of one task does not make worlds of one" {
    run mpirun -n 1 "$ROOT/tests/ranks/launch" 2 bash -c \
        'export $(tr "\0" "\n" <"/proc/$PPID/environ" | grep ^PMIX_); exec "$0"' "$RANK_PROGRAM"
    assert_world env 2
}

@test "a launcher that offers no wireup is an error, unless COLL_WIREUP=single" {
    PMI_SIZE=2 run "$RANK_PROGRAM"
    assert_matches "failed [0-9.]+ 4 .*PMI_SIZE=2"
    COLL_WIREUP=pmix run "$RANK_PROGRAM"
    assert_matches "failed [0-9.]+ 4 .*PMIx"
    PMI_SIZE=2 COLL_WIREUP=single run "$RANK_PROGRAM"
    assert_world single 1
}

@test "under mpirun, survivors name a dead rank without its help" {
    run mpirun --enable-recovery -n 3 "$RANK_PROGRAM" fault=kill victim=1 at=5 calls=9999
    assert_failed 2 6 "rank 1 \($HOSTNAME\) has died"
    assert_failed_within 5
}

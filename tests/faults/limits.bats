load common

# Runs twelve jobs at once, in which the victim is allowed FIRST, FIRST + 1, ... of a resource.
starve() {
    local allowed jobs=()
    for ((allowed = $3; allowed < $3 + 12; allowed++)); do
        COLL_TIMEOUT=3 UCX_TLS=tcp job 0,0,1 "$RANK_PROGRAM" fault="$1" victim="$2" at=init \
            allowed="$allowed" split=1 calls=6 >"$BATS_TEST_TMPDIR/$allowed.out" 2>&1 &
        jobs+=($!)
    done
    wait "${jobs[@]}" || true
}

# sweep FAULT VICTIM REGEX: allows ever more, until the job gets by. Each failure must say so.
sweep() {
    local allowed failures=0
    for ((allowed = 0; ; allowed++)); do
        ((allowed % 12)) || starve "$1" "$2" "$allowed"
        run cat "$BATS_TEST_TMPDIR/$allowed.out"
        assert_ranks 3 "done"
        refute_contains " broken "
        # A listening port tries its allocation again.
        [[ $output == *" failed "* || $output == *" refused allocation"* ]] || break
        [[ $output == *" failed "* ]] || continue
        assert_matches "^rank $2 failed [0-9.]+ $3"
        failures=$((failures + 1))
    done
    ((failures > 8)) || fail "only $failures jobs ran short"
}

@test "a call into UCX that never returns is explained, there and to the peers" {
    printf '%s\n' '#include <unistd.h>' 'unsigned ucp_worker_progress(void *worker) { return sleep(6); }' |
        cc -shared -fPIC -x c -o "$BATS_TEST_TMPDIR/stuck.so" -
    # shellcheck disable=SC2016 # for the ranks to expand
    COLL_TIMEOUT=5 ASAN_OPTIONS=verify_asan_link_order=0 run job --grace 0.5 0,1 \
        sh -c '[ $RANK = 0 ] || export LD_PRELOAD=$1; exec $0' "$RANK_PROGRAM" "$BATS_TEST_TMPDIR/stuck.so"
    assert_matches '^libcoll: rank 1 \(.*\) has been inside one call to UCX for [45] s'
    assert_matches '^rank 0 failed .*rank 1 \(.*\):? has been inside one call to UCX'
}

@test "whichever allocation fails, every rank gets a status" {
    sweep memory 0 '3 .*(out of memory|Cannot allocate memory)'
}

@test "wherever descriptors run out, every rank gets a status" {
    sweep descriptors 1 '3 .*(Too many open files|out of descriptors)'
}

@test "a rank that runs out of descriptors later is blamed, not the network" {
    for allowed in 0 1 2; do
        COLL_TIMEOUT=1.5 UCX_TLS=tcp run job 0,1,2,3 "$RANK_PROGRAM" fault=descriptors victim=1 \
            at=split allowed=$allowed call=alltoall
        assert_failed 4 '[36]' "rank 1 \($HOSTNAME\).* out of descriptors"
    done
}

@test "a split needs no descriptor" {
    run job 4 "$RANK_PROGRAM" fault=descriptors victim=0 at=split allowed=0 split=2 call=allreduce
    assert_success
}

@test "malformed launcher variables are named" {
    for setting in RANK=one RANK=-1 RANK=2 WORLD_SIZE=0 WORLD_SIZE=99999999999999999999 \
        MASTER_PORT=65535 MASTER_PORT=http COLL_PORT=70000 MASTER_ADDR='[::1]:29500' COLL_WIREUP=mpi; do
        run env RANK=1 WORLD_SIZE=2 MASTER_ADDR=127.0.0.1 MASTER_PORT=1 "$setting" "$RANK_PROGRAM"
        assert_matches "failed [0-9.]+ 2 .*${setting%%=*}="
    done
    for name in RANK MASTER_ADDR MASTER_PORT; do
        run env RANK=1 WORLD_SIZE=2 MASTER_ADDR=127.0.0.1 MASTER_PORT=1 "$name=" "$RANK_PROGRAM"
        assert_matches "failed [0-9.]+ 2 $name is not set"
    done
}

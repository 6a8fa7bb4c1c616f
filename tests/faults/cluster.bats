# Failures that need several hosts, Slurm or a second user.

load ../lib/cluster
load common

setup_file() { cluster_start; }
teardown_file() { cluster_stop; }
teardown() { cluster_reset; }

@test "seeded chaos: no hang, no wrong result and no wrong blame" {
    run on login env PATH="$ROOT/contrib/minicluster:$PATH" "$BATS_TEST_DIRNAME/chaos" --count 18
    assert_success
    assert_matches "^18 faults .*: 0 hangs, 0 wrong results, 0 wrong blame"
}

@test "seeded chaos: the survivors agree and go on, also when the network is cut" {
    run on login env PATH="$ROOT/contrib/minicluster:$PATH" "$BATS_TEST_DIRNAME/chaos-survivors" \
        --count 10 --untimed
    assert_success
    assert_matches "^10 faults .*: 0 hangs, 0 wrong results, 0 wrong survivors"
}

@test "under srun --ddp, a killed or exited rank fails the step and is named" {
    run timeout 30 srun -N3 -n4 --ddp "$RANK_PROGRAM" fault=kill victim=2 at=5 calls=9999
    assert_failure
    assert_matches "rank 2 (on n2|\(n2\) has died)"
    run timeout 30 srun -N3 -n4 --ddp "$RANK_PROGRAM" fault=exit victim=2 at=5 calls=9999
    assert_failure
    assert_contains "rank 2 (n2) has died, or exited without coll_finalize"
}

@test "under srun --ddp, the survivors of the first node go on" {
    run timeout 60 srun -N3 -n6 --kill-on-bad-exit=0 --ddp "$BUILD/tests/survivor" victims=0,1
    assert_ranks 4 "shrunk [0-9.]+ 2,3,4,5$"
    assert_ranks 4 "done"
}

@test "under PMIx, survivors name a dead rank without Slurm's help" {
    run timeout 30 srun -N3 -n4 --mpi=pmix --kill-on-bad-exit=0 "$RANK_PROGRAM" fault=kill \
        victim=0 at=5 calls=9999
    assert_failed 3 6 "rank 0 \(n1\) has died"
    assert_failed_within 5
}

@test "under PMIx, a rank that is late for coll_init is named" {
    COLL_TEST_FANOUT=2 COLL_TIMEOUT=2 run timeout 30 srun -N3 -n5 --mpi=pmix --wait=2 \
        "$RANK_PROGRAM" fault=absent victim=1 at=init
    assert_failed 4 7 "rank 1 has not joined"
}

@test "on a job's later nodes, a slow rank stalls no init, and under --ddp an absent one is named" {
    local later=(timeout 60 salloc -Q -N3 -n4 srun -N2 -w 'n[2-3]' --mpi=pmix)
    COLL_TIMEOUT=20 COLL_LOG=info run "${later[@]}" -n2 sh -c \
        '[ $SLURM_PROCID = 1 ] || sleep 1; exec "$0"' "$RANK_PROGRAM"
    assert_world pmix 2
    COLL_TIMEOUT=2 run "${later[@]}" -n3 -O --ddp -K0 --wait=2 "$RANK_PROGRAM" fault=absent victim=1 at=init
    assert_failed 2 7 "rank 1 has not joined"
}

@test "a transfer that outlasts the deadline while it advances is no failure" {
    on n1 tc qdisc add dev eth0 root tbf rate 24mbit burst 32k latency 20ms
    COLL_TIMEOUT=1.5 run timeout 60 srun -N3 --ddp "$RANK_PROGRAM" call=allreduce count=2000000 calls=1
    on n1 tc qdisc del dev eth0 root
    assert_success
    awk '$3 == "ready" { start = $4 } $3 == "done" { exit !($4 - start > 2) }' <<<"$output"
}

@test "shared memory is closed to other users, and gone after kill -9 of every rank" {
    run on n1 bash -c 'shared() { ls -A /dev/shm; tail -n +2 /proc/sysvipc/shm; }
        cd "$1"
        before=$(shared)
        "$2" --logs . 0,0,1 "$3" calls=999999999 2>/dev/null &
        until grep -qs ready 0.log; do sleep 0.05; done
        sleep 0.3
        grep -q memfd: "/proc/$(<0.pid)/maps" && echo "it has shared memory"
        setpriv --reuid user1 --regid user1 --clear-groups bash -c \
            "cat /proc/$(<0.pid)/{map_files,fd}/* /dev/shm/* 2>/dev/null | wc -c"
        awk "NR > 1 && \$3 % 100 { print \"open to others\" }" /proc/sysvipc/shm
        find -L "/proc/$(<0.pid)/fd" -maxdepth 1 -type f -links 0 -perm /077
        kill -9 $(cat ./*.pid)
        wait
        [[ $(shared) == "$before" ]] && echo "nothing is left"' \
        - "$BATS_TEST_TMPDIR" "$ROOT/tests/ranks/launch" "$RANK_PROGRAM"
    assert_equal "$output" $'it has shared memory\n0\nnothing is left'
}

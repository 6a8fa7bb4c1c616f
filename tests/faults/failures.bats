# One test for each kind of failure and its words. `chaos` spreads them over calls and layouts.

load common

@test "a killed rank is named by all, also by those far from it" {
    COLL_TEST_FANOUT=1 run job 0,0,1,1,2 "$RANK_PROGRAM" fault=kill victim=1 at=5 calls=9999
    assert_failed 4 6 "rank 1 \($HOSTNAME\) has died"
    assert_failed_within 5
}

@test "a rank that exits with 0 early is named" {
    run job 3 "$RANK_PROGRAM" fault=exit victim=2 at=finalize
    assert_failed 2 6 "rank 2 \($HOSTNAME\) has died, or exited without coll_finalize"
}

@test "a forked child that lives on does not hide its parent's death" {
    run job 0,0,1 "$RANK_PROGRAM" fault=fork-and-kill victim=0 at=5 calls=9999
    assert_failed 2 6 "rank 0 \($HOSTNAME\) has died"
    assert_failed_within 5
}

@test "a stopped rank is named near the deadline, with the call and the arrivals" {
    COLL_TIMEOUT=2 run job --grace 1 4 "$RANK_PROGRAM" fault=stop victim=2 at=7 call=allreduce
    assert_failed 3 7 "rank 2 \($HOSTNAME\) is stopped.* Waited [23]\.. s in coll_.*, call [0-9]+\. Arrived: 0-1,3\."
    assert_ranks 3 "done"
}

@test "a stopped rank is named also when the connection to it is full" {
    local jobs=()
    # The kernel often finds room for a few bytes more. With this it never does.
    cc -D_GNU_SOURCE -shared -fPIC -x c -o "$BATS_TEST_TMPDIR/full.so" - <<'END'
#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
ssize_t send(int fd, const void *data, size_t bytes, int flags)
{
    errno = EAGAIN;
    return poll(&(struct pollfd){fd, POLLOUT}, 1, 0) ? sendto(fd, data, bytes, flags, 0, 0) : -1;
}
END
    # One of these messages should just fit the buffers.
    for count in 27000 30000 33000 70000; do
        UCX_TLS=tcp UCX_TCP_SNDBUF=64k UCX_TCP_RCVBUF=32k COLL_TIMEOUT=5 ASAN_OPTIONS=verify_asan_link_order=0 \
            job --deadline 30 --grace 0.2 0,1 env LD_PRELOAD="$BATS_TEST_TMPDIR/full.so" "$RANK_PROGRAM" \
            fault=stop victim=1 at=3 call=allreduce count=$count >"$BATS_TEST_TMPDIR/$count.out" 2>&1 &
        jobs+=($!)
    done
    wait "${jobs[@]}" || true
    run cat "$BATS_TEST_TMPDIR"/*.out
    assert_failed 4 7 'rank 1 '
    assert_ranks 4 "done"
}

@test "a rank that is stuck in its own code is named with its world rank" {
    COLL_TIMEOUT=2 run job --grace 1 4 "$RANK_PROGRAM" fault=absent victim=3 at=1 split=1 seed=2 calls=999
    assert_failed 3 '[67]' "rank (3 \($HOSTNAME|0 \($HOSTNAME, world rank 3)\) has not .* stuck in its own code"
}

@test "a rank that never starts is named, not the ranks below it in the tree" {
    COLL_TEST_FANOUT=2 COLL_TIMEOUT=2 run job --grace 3 5 "$RANK_PROGRAM" fault=exit victim=1 at=init
    assert_failed 4 '[47]' "rank 1 has not joined.* in coll_init\. Arrived: "
}

@test "a rank that dies in coll_init is named at once, while another is still to come" {
    run job --grace 3 4 bash -c '((RANK != 3)) || exec sleep 30; exec "$@"' - "$RANK_PROGRAM" \
        fault=kill victim=1 at=init delay=1.5
    assert_failed 2 6 "rank 1 \($HOSTNAME\) has died"
}

@test "a slow rank inside the deadline is no failure" {
    COLL_TIMEOUT=4 run job 0,0,1 "$RANK_PROGRAM" fault=slow delay=1.5 victim=1 at=3 call=allreduce
    assert_success
}

@test "calls that disagree are both shown, though they would take different algorithms" {
    run job 0,0,1 "$RANK_PROGRAM" fault=far-count victim=2 at=4 call=allreduce most=1
    assert_failed 3 8 "the ranks disagree at call [0-9]+: rank 2 \($HOSTNAME\) called coll_allreduce\(count=100003, .*, but rank 0 \($HOSTNAME\) called coll_allreduce\(count=1, "
    refute_contains " passed "
}

@test "one rank's bad argument fails the call on all" {
    run job 3 "$RANK_PROGRAM" fault=null victim=0 at=4 call=allgather
    assert_failed 3 8 ".*: rank 0 \($HOSTNAME\) called coll_allgather\(.*\) with a NULL pointer, but"
    refute_contains " passed "
}

@test "coll_abort reaches all ranks with its reason" {
    run job 0,1,1 "$RANK_PROGRAM" fault=abort victim=1 at=3 calls=9999
    assert_failed 3 9 "rank 1 \($HOSTNAME\): .*the loss is NaN"
}

@test "a setting that differs is refused on all ranks" {
    run job 3 bash -c 'COLL_REPRODUCIBLE=$((RANK == 0)) exec "$0"' "$RANK_PROGRAM"
    assert_failed 3 2 ".*: rank 0 \($HOSTNAME\) has COLL_REPRODUCIBLE=1, but rank 1 .* has COLL_REPRODUCIBLE=0"
}

@test "a setting that is malformed on one rank does not leave the others waiting" {
    for setting in COLL_TIMEOUT=soon COLL_NET=none0; do
        run job 3 bash -c '((RANK != 2)) || export "$1"; exec "$0"' "$RANK_PROGRAM" "$setting"
        assert_failed 1 2 "$setting"
        assert_failed 2 6 "rank 2 \($HOSTNAME\): $setting"
    done
}

@test "another release of the library is refused on all ranks" {
    version=$(sed -n 's/^#define COLL_VERSION_.* //p' "$ROOT/libcoll/include/coll.h" | paste -sd.)
    LC_ALL=C sed "s/${version//./\\.}\x00/9${version:1}\x00/g" "$RANK_PROGRAM" |
        install /dev/stdin "$BATS_TEST_TMPDIR/other"
    run job 3 bash -c '((RANK == 1)) && exec "$1"; exec "$0"' "$RANK_PROGRAM" "$BATS_TEST_TMPDIR/other"
    assert_failed 3 2 ".*: rank 1 \($HOSTNAME\) has version=9${version:1}, but rank 0 .* has version=$version"
}

@test "ranks that finalize the world because their split failed are not blamed for it" {
    run job 4 "$RANK_PROGRAM" fault=abort victim=3 at=2 split=2 tidy=1 until=/nonexistent
    assert_failed 4 '[89]' "rank 0 \($HOSTNAME, world rank 3\): .*the loss is NaN"
    assert_ranks 4 "done"
}

@test "a job that is suspended for longer than the deadline goes on" {
    cd "$BATS_TEST_TMPDIR"
    COLL_TIMEOUT=3 job --logs . 0,0,1 "$RANK_PROGRAM" until=end 3>&- &
    wait_until 30 grep -qs " ready " 2.log
    mapfile -t pids < <(cat ./*.pid)
    # The others wait for rank 0 before the pause, and after it.
    kill -STOP "${pids[0]}"
    sleep 0.1
    kill -STOP "${pids[@]}"
    sleep 3.5
    kill -CONT "${pids[@]:1}"
    sleep 0.5
    kill -CONT "${pids[0]}"
    touch end
    wait $! || fail "$(cat ./*.log)"
}

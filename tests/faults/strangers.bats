# A job of three whose rank 2 starts only when told to, and which runs until told to end.

load common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    export COLL_SECRET=open-sesame
    COLL_LOG=info job --logs . 0,0,1 bash -c 'echo "$MASTER_PORT" >"port.$RANK"
        while ((RANK == 2)) && [[ ! -e start ]]; do sleep 0.05; done
        exec "$0" until=end most=64' "$RANK_PROGRAM" 3>&- &
    launcher=$! strangers=()
    wait_until 20 rank_0_waits
    store=$(($(<port.0) + 7))
}

teardown() {
    touch start end
    kill "$launcher" "${strangers[@]}" 2>/dev/null || true
    cat ./*.log
}

# Rank 1 has joined once it holds a connection to another port than the store's.
rank_0_waits() {
    [[ -s port.0 && -s 1.pid ]] &&
        ss -Htnp state established "dport != $(($(<port.0) + 7))" | grep -q "pid=$(<1.pid),"
}

ports_of_rank_0() {
    ss -Hltnp | awk -v pid="pid=$(<0.pid)," '$0 ~ pid { sub(/.*:/, "", $4); print $4 }'
}

pester() {
    "$BATS_TEST_DIRNAME/stranger" "$@" >stranger.out 3>&- &
    strangers+=($!)
    wait_until 20 grep -q holding stranger.out
    rm stranger.out
}

start() {
    touch start
    wait_until 30 grep -q " ready " 2.log
}

finish() {
    touch start end
    wait "$launcher"
}

# newcomer NAME=VALUE...
newcomer() {
    run timeout 30 env WORLD_SIZE=3 MASTER_ADDR=127.0.0.1 COLL_PORT="$store" "$@" "$RANK_PROGRAM"
}

@test "junk and silent connections disturb neither the start nor the running job" {
    mapfile -t ports < <(ports_of_rank_0)
    assert_equal "${#ports[@]}" 2
    pester "${ports[@]}"
    start
    pester "$(sed -n 's/.*joined rank 0 at .*://p' 2.log)"
    finish
}

@test "a process without the secret is turned away, and does not take the rank" {
    for secret in guess ''; do
        newcomer RANK=2 COLL_SECRET="$secret"
        assert_failed 1 2 "rank 0 at 127.0.0.1:$store has another COLL_SECRET"
    done
    finish
}

@test "a duplicate rank or another world size is turned away, and the job goes on" {
    newcomer RANK=1
    assert_failed 1 2 "RANK=1 is taken already, by process $(<1.pid) on $HOSTNAME"
    newcomer RANK=0
    assert_failed 1 4 "cannot listen on port $store: .*another process with RANK=0"
    newcomer RANK=2 WORLD_SIZE=4
    assert_failed 1 2 "rank 2 .* has WORLD_SIZE=4, but rank 0 .* has WORLD_SIZE=3"
    start
    newcomer RANK=2 COLL_TIMEOUT=0.5
    assert_failed 1 7 "rank 0 has not joined"
    finish
}

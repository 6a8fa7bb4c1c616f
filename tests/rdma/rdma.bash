# shellcheck shell=bash disable=SC2154 # bats' `run` sets output
# For tests in the guests of tests/rdma/guests. UCX_PREFIX picks a UCX other than the system's.

# shellcheck source=../faults/common.bash
. "${BASH_SOURCE[0]%/*}/../faults/common.bash"

setup_file() {
    [[ ${GUESTS:-} ]] || skip "it needs the guests of make test-rdma"
}

# on GUEST SCRIPT: as root.
on() {
    local job
    job=$(mktemp "$GUESTS/job.XXXXXX")
    printf '(%s\n) >%q 2>&1\necho $? >%q\n' "$2" "$job.out" "$job.status" >"$job"
    echo "$job" >"$GUESTS/$1.in"
    until [[ -s $job.status ]]; do
        sleep 0.1
    done
    cat "$job.out"
    rm "$job.out"
    return "$(<"$job.status")"
}

# ranks GUEST,GUEST,... [NAME=VALUE...] COMMAND...: a rank on each guest named, as nobody, with
# MEMLOCK as prlimit takes it. Only g1's ranks get the variables in ONLY_G1. Ends with "statuses:".
ranks() {
    local guests rank pids=() statuses=() logs=$BATS_TEST_TMPDIR/$RANDOM
    IFS=, read -ra guests <<<"$1"
    shift
    # Two checks go wrong on Soft-RoCE: UCX 1.13 drops every datagram, and 1.22 looks up the routes
    # of all ports on the first one's interface.
    local common=(env UCX_UD_VERBS_ETH_DGID_CHECK=n ${UCX_PREFIX:+UCX_IB_ROCE_REACHABILITY_MODE=all}
        COLL_SECRET=guests COLL_NET=eth0 COLL_TIMEOUT=60
        OPENBLAS_NUM_THREADS=1 MASTER_ADDR="10.0.0.${guests[0]#g}" MASTER_PORT=$((10000 + RANDOM % 20000))
        WORLD_SIZE=${#guests[@]} NNODES=2 ${UCX_PREFIX:+"LD_LIBRARY_PATH=$UCX_PREFIX/lib"})
    for rank in "${!guests[@]}"; do
        local guest=${guests[rank]} command own=()
        [[ $guest != g1 ]] || read -ra own <<<"${ONLY_G1:-}"
        command=(timeout -s KILL "${DEADLINE:-150}" prlimit "--memlock=${MEMLOCK:-unlimited}" --core=0
            setpriv --reuid=65534 --regid=65534 --clear-groups "${common[@]}" "RANK=$rank"
            "NODE_RANK=$((${guest#g} - 1))"
            "LOCAL_RANK=$(printf '%s\n' "${guests[@]::rank}" | grep -c "$guest" || true)"
            "LOCAL_WORLD_SIZE=$(printf '%s\n' "${guests[@]}" | grep -c "$guest")" "${own[@]}" "$@")
        on "$guest" "cd ${GUESTS@Q} && ${command[*]@Q}" >"$logs.$rank" &
        pids+=($!)
    done
    for rank in "${!guests[@]}"; do
        wait "${pids[rank]}" && statuses+=(0) || statuses+=($?)
        cat "$logs.$rank"
    done
    echo "statuses: ${statuses[*]}"
    [[ ${statuses[*]} != *[1-9]* ]]
}

# counted COMMAND...: `run`s it, and sets rxe1 and rxe2 to the packets that g1 sent there meanwhile.
counted() {
    local before after counters='cat /sys/class/infiniband/rxe[12]/ports/1/hw_counters/sent_pkts'
    mapfile -t before < <(on g1 "$counters")
    run "$@"
    mapfile -t after < <(on g1 "$counters")
    rxe1=$((after[0] - before[0])) rxe2=$((after[1] - before[1]))
    echo "packets: $rxe1 on rxe1, $rxe2 on rxe2"
}

# A packet holds at most 4 KiB. The trial of a port takes a few.
assert_carried_mib() {
    (($1 >= $2 * 256)) || fail "$1 packets cannot have carried $2 MiB"
}

assert_idle() {
    (($1 < 100)) || fail "$1 packets, where only a trial was expected"
}

# assert_warning REGEX: libcoll has said this, and nothing else unasked.
assert_warning() {
    assert_equal "$(grep '^libcoll: ' <<<"$output" | grep -vc '^libcoll: rank ')" 1
    assert_matches "^libcoll: $1"
}

refute_warning() {
    assert_equal "$(grep '^libcoll: ' <<<"$output" | grep -v '^libcoll: rank ')" ''
    refute_contains 'UCX  '
}

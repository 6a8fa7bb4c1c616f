# shellcheck shell=bash
# Stand-ins take a framework's flags or variables, and form a real group at exactly the address and
# port that the framework would use, by running the allreduce example there.

# join HOST:PORT RANK SIZE
join() {
    COLL_WIREUP=env MASTER_ADDR=${1%:*} COLL_PORT=${1##*:} RANK=$2 WORLD_SIZE=$3 "$BUILD/tests/allreduce"
}

# join_each HOST:PORT FIRST_RANK COUNT SIZE
join_each() {
    local i workers=()
    for ((i = 0; i < $3; i++)); do
        join "$1" $(($2 + i)) "$4" &
        workers+=($!)
    done
    for i in "${workers[@]}"; do wait "$i"; done
}

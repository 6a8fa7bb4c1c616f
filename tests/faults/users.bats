# With no COLL_SECRET: two real users, and their homes.

load ../lib/cluster
load common

TOP=/var/spool/minicluster
SECRET=$TOP/home/user1/.libcoll-secret

# The users may be unable to enter the build folder.
setup_file() {
    cluster_start
    on login mkdir -m 755 $TOP/sw
    on login cp -a -t $TOP/sw "$BUILD"/{bin,lib,share} "$RANK_PROGRAM"
    on login chmod -R a+rX $TOP/sw
}

teardown_file() { cluster_stop; }

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    unset COLL_SECRET
    export WORLD_SIZE=2 MASTER_ADDR=n1 MASTER_PORT=$((20000 + 10 * BATS_TEST_NUMBER)) COLL_TIMEOUT=60
    on login find $TOP/home -name '.libcoll*' -delete
}

# rank USER HOST RANK [NAME=VALUE...]: for env(1).
rank() {
    on --user "$1" "$2" env "${@:4}" RANK="$3" $TOP/sw/fault-rank calls=4 3>&-
}

# pair HOST [NAME=VALUE...]: user1's ranks on n1 and there.
pair() {
    rank user1 n1 0 "${@:2}" &
    rank user1 "$1" 1 "${@:2}" && wait $!
}

@test "another user is turned away, from any host, and the owner's job goes on" {
    rank user1 n1 0 >0.log &
    for host in n2 n1; do
        run rank user2 $host 1
        assert_failed 1 2 "rank 0 at .* has another COLL_SECRET or secret file"
    done
    rank user1 n2 1
    wait $!
}

@test "two users of run_parallel_training.sh do not train one model" {
    script=(env -u WORLD_SIZE -u MASTER_PORT NNODES=2 PROCESSES_PER_NODE=1)
    program=$TOP/sw/share/slurm-ddp/run_parallel_training.sh
    on --user user1 n1 "${script[@]}" NODE_RANK=0 "$program" >0.log 3>&- &
    run -1 on --user user2 n2 "${script[@]}" NODE_RANK=1 "$program"
    assert_contains "has another COLL_SECRET or secret file"
    on --user user1 n3 "${script[@]}" NODE_RANK=1 "$program"
    wait $!
}

@test "ranks on three hosts that all start at once make one private file" {
    for _ in 1 2 3; do
        on login rm -f $SECRET
        run -0 on --user user1 login srun -N3 -n12 --mpi=none bash -c \
            'WORLD_SIZE=12 RANK=$SLURM_PROCID exec "$0" calls=2' $TOP/sw/fault-rank
        assert_ranks 12 "done"
        assert_equal "$(on login sh -c "stat -c '%n %U %a %h' $SECRET*")" "$SECRET user1 600 1"
    done
}

@test "homes that are not shared fail with the cure, which works" {
    on --user user1 n2 mkdir -p elsewhere
    other=HOME=$TOP/home/user1/elsewhere
    COLL_TIMEOUT=0.3 run rank user1 n1 0
    assert_failed 1 7 "rank 1 has not joined.*give all ranks the same COLL_SECRET"
    rank user1 n1 0 >0.log &
    run rank user1 n2 1 "$other"
    assert_failed 1 2 ".*give all ranks the same COLL_SECRET, or .* the same ~/.libcoll-secret on every host"
    on --user user1 n2 cp -p .libcoll-secret elsewhere
    rank user1 n2 1 "$other"
    wait $!
}

@test "a secret file that others could know is refused, and left as it is" {
    while IFS='|' read -r damage flaw; do
        on login sh -c "rm -f $SECRET; echo 0123456789abcdef | install -o user1 -m 600 /dev/stdin $SECRET"
        on login sh -c "$damage $SECRET" </dev/null
        before=$(on login stat -c '%i %U %a %s' $SECRET </dev/null)
        run rank user1 n1 0 </dev/null
        assert_failed 1 2 "$flaw.*COLL_SECRET"
        assert_equal "$(on login stat -c '%i %U %a %s' $SECRET </dev/null)" "$before"
    done < <(printf '%s\n' "chmod 640|$SECRET is open to other users" \
        "chmod 644 $SECRET; chown user2|$SECRET belongs to another user" \
        "chown user2|cannot keep .* Permission denied" "truncate -s 0|$SECRET is too short" \
        "rm $SECRET; mkfifo|$SECRET is not a regular file")
}

@test "without HOME, or with another user's, the user's own home serves" {
    pair n2 -u HOME
    pair n2 HOME=$TOP/home/user2
    assert_equal "$(on login find $TOP/home -name '.libcoll*')" $SECRET
}

@test "without a writable home, only a job on one host or with COLL_SECRET starts" {
    on --user user1 n1 mkdir -m 500 frozen
    for home in HOME=/nonexistent HOME=$TOP/home/user1/frozen; do
        run rank user1 n1 0 "$home"
        assert_failed 1 2 "cannot keep the secret .* give all ranks the same COLL_SECRET"
        pair n2 "$home" COLL_SECRET=given
    done
    run -0 on n1 unshare --mount sh -c 'mount -t tmpfs none /tmp && cd /tmp || exit
        for RANK in 0 1; do RANK=$RANK HOME=/nonexistent MASTER_ADDR=localhost "$0" calls=4 & done
        wait; stat -c "%n %a" .libcoll*' $TOP/sw/fault-rank
    assert_ranks 2 "done"
    assert_contains '.libcoll-secret-0 600'
}

listening() {
    on n3 ss -Hltnp | awk '/fault-rank/ { sub(/:[0-9]+$/, "", $4); print $4 }'
}

@test "a loopback job listens on loopback only: its store, its ranks, their splits and UCX" {
    for address in 127.0.0.1 localhost; do
        rm -f ./*.log end
        job=(on n3 env COLL_SECRET=given MASTER_ADDR="$address" COLL_NET=eth0 UCX_TLS=tcp)
        "${job[@]}" RANK=0 COLL_TEST_NODE=0 "$RANK_PROGRAM" until=end split=1 most=64 >0.log 3>&- &
        wait_until 30 eval '(($(listening | wc -l) == 2))'
        assert_equal "$(listening | sort -u)" 127.0.0.1
        "${job[@]}" RANK=1 COLL_TEST_NODE=1 "$RANK_PROGRAM" until=end split=1 most=64 >1.log 3>&- &
        wait_until 30 grep -q ' ready ' 1.log
        assert_equal "$(listening | sort -u)" 127.0.0.1
        touch end
        wait $!
        wait_until 30 grep -q ' done ' 0.log
    done
}

@test "a host whose own name resolves to loopback still admits other hosts" {
    on n3 sh -c 'echo "127.0.1.1 n3" >/etc/hosts'
    rank user1 n3 0 MASTER_ADDR=n3 &
    rank user1 n2 1 MASTER_ADDR=n3
    wait $!
}

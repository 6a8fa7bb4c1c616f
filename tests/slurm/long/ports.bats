#!/usr/bin/env bats
# The block of ports is free, is this step's alone, and is gone afterwards.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load ../steps

setup_file() {
    cluster_start -N2
}

@test "eight array jobs at once on one node get disjoint blocks, and each forms its own group" {
    for way in "${WAYS[@]}"; do
        use "$way"
        # With only eight blocks to choose from, luck cannot keep them apart.
        [[ $way == ddp-run ]] || plugstack 'optional ports=21000-21063'
        sbatch --array=1-8 -N2 -n2 -o "$way.out" -e "$way.err" --open-mode=append --wrap \
            "start -- sh -c 'echo >>$way.met
                until [ \$(wc -l <$way.met) = 16 ]; do sleep 0.2; done
                exec forms RANK MASTER_PORT DDP_RUN_ID'"
        wait_until 100 has_lines 16 "$way.out" || fail "$(<"$way.err")"
        output=$(<"$way.out")
        assert_equal "$(grep -c '^n1 0 ' <<<"$output")" 8
        assert_equal "$(distinct 3) $(distinct 4) $(distinct 3,4)" '8 8 8'
        awk '$3 % 8 { exit 1 }' <<<"$output"
    done
}

@test "ports that are taken are passed over, and a full range is an error" {
    for way in "${WAYS[@]}"; do
        use "$way"
        # One port in the middle of every block but the last.
        capture on n1 hold-ports 20003 28991 8 minicluster exec login start -N2 -- forms MASTER_PORT
        assert_lines 'n1 28992' 'n2 28992'
        capture on n1 hold-ports 20007 28999 8 minicluster exec login start -N2 -- show RANK
        assert_refused n1: 20000-28999
    done
}

@test "only rank 0's node needs a free block" {
    for way in "${WAYS[@]}"; do
        use "$way"
        capture on n2 hold-ports 29600 29607 1 \
            minicluster exec login start -N2 --ddp-port=29600 -- show MASTER_PORT COLL_PORT
        assert_lines 'n1 29600 29607' 'n2 29600 29607'
    done
}

@test "a fixed port serves twice in a row, though it is in TIME_WAIT" {
    local port=29500
    for way in "${WAYS[@]}"; do
        use "$way"
        capture start -N2 --ddp-port=$port -- forms MASTER_PORT
        assert_lines {n1,n2}" $port"
        # Which side closes first is up to PyTorch, so make sure of the state.
        on n1 python3 -c "import socket
server = socket.create_server(('', $port))
client = socket.create_connection(('127.0.0.1', $port))
server.accept()[0].close()"
        assert_contains TIME-WAIT "$(on n1 ss -Htan "sport = :$port")"
        capture start -N2 --ddp-port=$port -- forms MASTER_PORT
        assert_lines {n1,n2}" $port"
        port=29510
    done
}

@test "a fixed block is refused while another step holds any of it, even before it listens" {
    for way in "${WAYS[@]}"; do
        use "$way"
        job -N2 -n4 <<'END'
            start -n2 --overlap --ddp-port=29700 -- sh -c 'touch $WAY.up
                until [ -e $WAY.done ]; do sleep 0.1; done' &
            until [ -e $WAY.up ]; do sleep 0.1; done
            start -n2 --overlap --ddp-port=29700 -- show RANK || echo refused
            start -n2 --overlap --ddp-port=29707 -- show RANK || echo refused
            minicluster exec n1 python3 -c 'import socket; socket.socket().bind(("", 29703))' || echo held
            touch $WAY.done
            wait $!
            for again in 1 2 3; do start -n2 --ddp-port=29700 -- true; done
END
        assert_lines held refused refused
        assert_contains 'n1: no block of 8 ports is free in 29700-29707' "$stderr"
        assert_contains 'n1: no block of 8 ports is free in 29707-29714' "$stderr"
    done
}

@test "held ports leave the user's other programs free to pass descriptors" {
    on login install "$BUILD/bin/ddp-run" /var/spool/minicluster/home/user1
    # Linux refuses to pass one once the user has more in flight than the sender may have open.
    local pass='import resource, socket
resource.setrlimit(resource.RLIMIT_NOFILE, (8, 8))
ends = socket.socketpair()
socket.send_fds(ends[0], [b"x"], [0])
print("passed")' start
    for start in '' --ddp ./ddp-run; do
        capture on --user user1 login srun ${start:+"$start"} /usr/bin/python3 -c "$pass"
        assert_lines passed
    done
}

@test "the program inherits none of the descriptors that hold its ports" {
    capture srun ls /proc/self/fd
    local plain=$output
    for way in "${WAYS[@]}"; do
        use "$way"
        capture start -- ls /proc/self/fd
        assert_lines "$plain"
    done
}

holds_nothing() {
    [[ $(on "$1" cat /proc/net/unix) != *slurm-ddp* ]]
}

@test "a job requeued onto another node gets a new address and run id, and frees its ports" {
    local id first
    for way in "${WAYS[@]}"; do
        use "$way"
        id=$(sbatch --parsable -N1 -n2 -w n1 -o "$way.out" --open-mode=append --wrap \
            "start --ddp-port=29800 -- sh -c 'show MASTER_ADDR DDP_RUN_ID >>$way.runs; sleep 100'")
        wait_until 30 has_lines 2 "$way.runs"
        run ! holds_nothing n1
        scontrol requeuehold "$id"
        wait_until 30 holds_nothing n1
        on n1 python3 -c 'import socket; socket.socket().bind(("", 29800))'
        # Slurm puts the start off by two minutes once the first run has completed.
        wait_until 30 sh -c 'scontrol show job "$0" | grep -q JobState=PENDING' "$id"
        wait_until 30 scontrol update job="$id" ReqNodeList=n2 StartTime=now
        scontrol release "$id"
        wait_until 60 has_lines 4 "$way.runs"
        output=$(<"$way.runs")
        first=$(cut -d' ' -f1,2 <<<"$output" | xargs)
        assert_equal "$first" 'n1 10.77.0.1 n1 10.77.0.1 n2 10.77.0.2 n2 10.77.0.2'
        assert_equal "$(distinct 3)" 2
        cluster_reset
    done
}

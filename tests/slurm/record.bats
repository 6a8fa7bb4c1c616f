#!/usr/bin/env bats
# What the administrator finds in the nodes' logs.

load steps

setup_file() {
    cluster_start -N2 --hook '[ $HOSTNAME = n2 ] || minicluster link fast eth1 "10.88.0.1$MINICLUSTER_INDEX/24"'
    VERSION=$(ddp-run --version | cut -d' ' -f2)
    export VERSION
}

# logged JOB_NAME KIND: those lines of both nodes, each with its node and without the job.
logged() {
    local id node
    id=$(squeue -h -t all -n "$1" -o %i)
    for node in n1 n2; do
        cluster_log $node | sed -n "s/^.*] ddp: $2 job=$id /$node /p"
    done
}

has_logged() {
    [[ -n $(logged "$@") ]]
}

@test "each node logs a step once, and a plain step not at all" {
    on --user user1 login srun -J plain -N2 true
    run -0 on --user user1 login srun -J healthy -N2 -n3 --ddp true
    assert_equal "$(without_queueing <<<"$output")$(logged plain step)$(logged healthy fault)" ''
    assert_equal "$(logged healthy step)" \
        "$(printf "%s step=0 uid=$(on login id -u user1) nodes=2 tasks=3 version=$VERSION\n" n1 n2)"
}

@test "a fault is logged once, with its rank, node and cause" {
    run -3 srun -J fails -N2 -n4 --ddp sh -c '[ $RANK != 3 ] || exit 3; sleep 60'
    wait_until 10 has_logged fails fault
    assert_equal "$(logged fails fault)" "n1 step=0 uid=0 nodes=2 tasks=4 version=$VERSION cause=failure \
rank=3 node=n2 widespread=no text=\"rank 3 on n2 exited with status 3\""

    run -1 srun -J unready -N2 --ddp --ddp-net=eth1 true
    wait_until 10 has_logged unready fault
    assert_equal "$(logged unready fault | cut -d' ' -f7-12)" 'cause=start rank=- node=n2 widespread=no text="n2: no'
}

@test "a task that floods the record gets 16 lines, with its text escaped" {
    cat >flood.py <<'END'
import os
orders = open(f"/proc/{os.getppid()}/environ").read().split("\t")
watchers_pipe = f"/proc/{os.getppid()}/fd/{orders[-8]}"
assert os.readlink(watchers_pipe).startswith("pipe:") and not os.path.exists(f"/dev/fd/{orders[-8]}")
frame = b'failure\t1\t0\t0\tn2\t%s"\xff' + b"x" * 250 + b"\t"
for _ in range(40):
    os.write(os.open(watchers_pipe, os.O_WRONLY), frame.ljust(1024, b"\0"))
END
    srun -J floods --ddp python3 flood.py
    wait_until 10 has_logged floods fault
    run logged floods fault
    assert_equal "${#lines[@]}" 16
    assert_matches ' text="%s\\x22\\xffx{246}"$'
}

@test "the recipe of admin.md ranks the nodes by the jobs that blamed them" {
    local recipe
    recipe=$(awk '/^## The record/ {section = 1} section && /^sed / {block = 1} block && /^```/ {exit} block' \
        "$ROOT/docs/admin.md")
    run -1 srun -N2 --ddp --ddp-net=eth1 true
    run -1 on --user user2 login srun -N2 --ddp --ddp-net=eth1 true
    run -3 srun -w n1 --ddp sh -c 'exit 3'
    cluster_reset
    cat "$MINICLUSTER_DIR"/n[12].log >all-slurmd.log
    run -0 bash -c "$recipe"
    # The flood above counts as one.
    local jobs
    jobs=$(grep -o 'fault job=[0-9]* ' all-slurmd.log | sort -u | wc -l)
    assert_equal "$output" "$((jobs - 1)) jobs of 2 users blame n2"$'\n1 jobs of 1 users blame n1'
}

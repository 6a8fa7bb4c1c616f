#!/usr/bin/env bats
# Every kind of hang, and what only looks like one.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load ../watch

setup_file() {
    cluster_start
}

hang() {
    capture start "$1" --ddp-watch=4 --ddp-hang-limit=5 -- "$PYTHON" "$HANG_PY" "${@:2}"
}

hang_mpi() {
    capture start "$1" --mpi=pmix --ddp-watch=4 --ddp-hang-limit=5 -- "$HANG_MPI" "${@:2}"
}

@test "a lock taken twice, an endless loop and SIGSTOP, with two ranks, on Gloo and on coll" {
    local fault
    export PYTHONPATH=$ROOT/contrib/torch LD_LIBRARY_PATH=$BUILD/lib BACKEND
    for BACKEND in gloo coll; do
        for fault in lock:asleep loop:computing stop:stopped; do
            hang -N2 "${fault%:*}" 0
            assert_hung "rank 0 on n1: fetch_batch ($(in_python "${fault%:*}"))"
            assert_contains "is ${fault#*:}" "$stderr"
        done
    done
}

@test "a stuck DataLoader shows its worker's line" {
    hang -N2 loader 1
    assert_hung "rank 1 on n2: __getitem__ ($(in_python loader))"
}

@test "of a chain of waits through subgroups, only its end is named" {
    hang -n4 chain 3
    assert_hung "rank 3 on n1: fetch_batch ($(in_python sleep))"
}

@test "a rank in an extra collective is named, and with two ranks both are" {
    hang -N3 extra 1
    assert_hung "rank 1 on n2: <module> ($(in_python extra))"
    hang_mpi -N2 extra 1 0
    assert_hung "rank 1 on n2: fetch_batch ($(in_c extra))" "rank 0 on n1: main ($(in_c step))"
}

@test "a rank that never reaches the rendezvous is named, whether it serves it or not" {
    hang -N2 late 1
    assert_hung "rank 1 on n2: arrive ($(in_python late))"
    hang -N2 late 0
    assert_hung "rank 0 on n1: arrive ($(in_python late))"
}

@test "a rank that left with status 0 is named, also rank 0 under ddp-run" {
    hang -N2 leave 1
    assert_hung 'rank 1 on n2: exited with status 0'
    use ddp-run
    hang -N2 leave 0
    assert_hung 'rank 0 on n1: exited with status 0'
}

@test "a sleep and SIGSTOP in C, among waiters that spin" {
    hang_mpi -N3 sleep 1 1000
    assert_hung "rank 1 on n2: fetch_batch ($(in_c sleep))"
    hang_mpi -N2 stop 0 0
    assert_hung "rank 0 on n1: fetch_batch ($(in_c stop))"
}

@test "torchrun's workers are the ranks, also behind a shell" {
    capture start -N2 --ddp-watch=4 --ddp-hang-limit=5 -- bash -c \
        'torchrun --redirects=1 --tee=1 --nproc_per_node=2 "$0" sleep 3; exit' "$HANG_PY"
    assert_hung "rank 3 on n2: fetch_batch ($(in_python sleep))"
    assert_contains 'ranks 0-2: <module>' "$stderr"
}

@test "a straggler prints nothing" {
    capture start -N2 --ddp-watch=6 --ddp-hang-limit=6 -- "$PYTHON" "$HANG_PY" straggle 1 3
    assert_success
    assert_quiet
}

@test "a place is reported once, and a line says that the step moves again" {
    capture start -N2 --ddp-watch=4 -- "$PYTHON" "$HANG_PY" sleep 1 7
    assert_success
    assert_suspects "rank 1 on n2: fetch_batch ($(in_python sleep))"
    assert_equal "$(grep -c 'ddp: the step moves again' <<<"$stderr")" 1
}

@test "writing a checkpoint is slow and passes no limit; writing a log is no excuse" {
    hang -N2 save 0 14
    assert_success
    assert_suspects ''
    assert_matches "^ddp: slow: rank 0 on n1: save " "$stderr"
    assert_contains "is writing $PWD/model.ckpt" "$stderr"
    hang -N2 log 0
    assert_hung "rank 0 on n1: fetch_batch ($(in_python log))"
}

@test "with the watch off nothing is said, and the site sets the default" {
    capture start -N2 --ddp-watch=off -- "$PYTHON" "$HANG_PY" late 1 6
    assert_success
    assert_quiet
    plugstack 'optional watch=3s'
    capture start -N2 -- "$PYTHON" "$HANG_PY" late 1 9
    assert_suspects "rank 1 on n2: arrive ($(in_python late))"
}

@test "a waiter that dies of its timeout names whom it waited for, also under torchrun" {
    export TIMEOUT=8
    capture start -N3 -- "$PYTHON" "$HANG_PY" lock 2
    assert_status 1
    assert_suspects "rank 2 on n3: fetch_batch ($(in_python lock))"
    assert_matches '^ddp: rank [01] on n[12] gave up waiting after [0-9]+ s, and exited with status 1' "$stderr"
    capture start -N1 -- torchrun --redirects=1 --tee=1 --nproc_per_node=2 "$HANG_PY" lock 1
    assert_suspects "rank 1 on n1: fetch_batch ($(in_python lock))"
}

@test "the time limit during a stall names whom the step waited for, and blames no exit" {
    capture timeout 200 srun -N2 -t1 --ddp "$PYTHON" "$HANG_PY" lock 1
    assert_contains 'DUE TO TIME LIMIT' "$stderr"
    assert_suspects "rank 1 on n2: fetch_batch ($(in_python lock))"
    refute_contains 'was killed' "$stderr"
}

@test "a suspended job has not waited" {
    begin start -N2 --ddp-watch=8 --ddp-hang-limit=8 -- "$PYTHON" "$HANG_PY" straggle 1 3
    sleep 8
    scontrol suspend "$(the_job)"
    sleep 25
    scontrol resume "$(the_job)"
    conclude
    assert_success
    assert_quiet
}

@test "a rank in uninterruptible I/O is shown with its file" {
    truncate -s 8M disk
    mkdir frozen
    mkfs.ext4 -q disk && on n2 mount -o loop "$PWD/disk" "$PWD/frozen" || skip 'needs a loop device'
    on n2 fsfreeze -f "$PWD/frozen"
    begin start -N2 --ddp-watch=3 -- "$PYTHON" "$HANG_STANDIN" disk 1
    await_said 30 'ddp: waiting for' || true
    on n2 fsfreeze -u "$PWD/frozen"
    conclude
    on n2 umount "$PWD/frozen"
    assert_suspects "rank 1 on n2: fetch_batch ($(in_python disk))"
    assert_contains 'is in uninterruptible I/O on frozen/folder' "$stderr"
}

@test "slow imports print nothing, also beneath one line that imports an installed package" {
    local i
    mkdir site-packages
    for i in {1..8}; do
        echo 'import os, time; time.sleep(int(os.environ["RANK"]))' | tee "own$i.py" >"site-packages/part$i.py"
    done
    printf 'import part%s\n' {1..8} >site-packages/package.py
    for modules in "$(echo own{1..7},) own8" package; do
        PYTHONPATH=$PWD/site-packages capture start -N2 --ddp-watch=4 -- "$PYTHON" -c "import runpy, sys, $modules
sys.path.append('${HANG_PY%/*}'); runpy.run_path('$HANG_STANDIN')" none 0 0
        assert_success
        assert_quiet
    done
}

@test "a debugger can attach to a waiter that spins, and the verdict stands" {
    command -v gdb || skip 'needs gdb'
    begin start -N2 --mpi=pmix --ddp-watch=3 -- "$HANG_MPI" sleep 1 15
    await_said 30 'ddp: waiting for'
    run on n1 gdb -batch -ex bt -p "$(ddp-stacks --json "$(the_job)" | jq '.groups[1].ranks[0].process')"
    assert_contains MPI_Allreduce
    conclude
    assert_success
    assert_suspects "rank 1 on n2: fetch_batch ($(in_c sleep))"
}

@test "4,096 watchers get one verdict that fits a screen" {
    (($(ulimit -Hn) > 4200)) || skip 'needs 4,200 open files'
    capture "$PYTHON" "$ROOT/tests/watch/many_watchers.py" "$BUILD/lib/slurm-ddp/ddp-watch" 4096 1234
    assert_suspects 'rank 1234 on n154: nap (train.py:3)'
    assert_contains 'ranks 0-1233,1235-4095: main (train.py:9), waiting in recv' "$stderr"
}

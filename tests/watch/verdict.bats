#!/usr/bin/env bats
# A hang is named with its rank, node and line. long/ has every kind.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load watch

setup_file() {
    cluster_start
}

@test "a rank asleep in PyTorch is named with its line, also by ddp-stacks and in the events" {
    begin start -N3 --ddp-watch=2 --ddp-events=events -- "$PYTHON" "$HANG_PY" sleep 2
    await_said 60 'ddp: waiting for'
    run ddp-stacks "$(the_job)"
    assert_contains "ddp: waiting for rank 2 on n3: fetch_batch ($(in_python sleep))"
    run ddp-stacks --json "$(the_job).0"
    assert_equal "$(jq -c '[.groups[] | [.suspect, .activity, [.ranks[].rank]]]' <<<"$output")" \
        '[[true,"asleep",[2]],[false,"waiting",[0,1]]]'
    scancel "$(the_job)"
    conclude
    assert_suspects "rank 2 on n3: fetch_batch ($(in_python sleep))"
    assert_matches '^ddp:   rank 2 \(process [0-9]+\) is asleep' "$stderr"
    assert_contains "ranks 0-1: <module> ($(in_python step)), waiting in backward" "$stderr"
    assert_equal "$(jq -r '.event + " " + .groups[0].ranks[0].node' events)" 'verdict n3'
}

@test "under ddp-run, an endless loop in C is named while the others spin, and the limit ends it" {
    use ddp-run
    capture start -N2 --mpi=pmix --ddp-watch=2 --ddp-hang-limit=3 -- "$HANG_MPI" loop 1 0
    assert_hung "rank 1 on n2: fetch_batch ($(in_c loop))"
    assert_contains 'is computing' "$stderr"
    assert_contains "rank 0: main ($(in_c step)), waiting in MPI_Allreduce" "$stderr"
}

@test "a healthy tight loop, always at the same line, prints nothing" {
    capture start -N2 --mpi=pmix --ddp-watch=2 --ddp-hang-limit=2 -- "$HANG_MPI" none 0 5
    assert_success
    assert_quiet
}

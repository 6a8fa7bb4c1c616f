#!/usr/bin/env bats
# ddp-stacks finds the steps of every kind of job.

load ../watch

setup_file() {
    cluster_start
}

# assert_steps JOB STEP...
assert_steps() {
    run ddp-stacks "$1"
    assert_equal "$(sed -n 's/^ddp: step //p' <<<"$output" | sort | xargs)" "${*:2}"
}

@test "each job of an array is shown alone, also the one with the array's number" {
    local job
    job=$(sbatch --parsable -a 1-2 --wrap "srun --ddp sh -c 'echo >>ready; exec sleep 100'")
    wait_until 30 has_lines 2 ready
    assert_steps "${job}_1" "$((job + 1)).0"
    assert_steps "${job}_2" "$job.0"
    run ddp-stacks "$job"
    assert_contains "is an array: name one of its jobs, as in ${job}_"
}

@test "a heterogeneous job is shown whole or by component, and each step once" {
    local job
    echo 'echo >>ready; exec sleep 100' >task
    job=$(sbatch --parsable -N1 : -N1 --wrap 'srun --ddp --overlap sh task : --overlap sh task &
        until [ -s ready ]; do sleep 0.1; done; srun --ddp --overlap --het-group=1 sh task')
    wait_until 60 has_lines 3 ready
    assert_steps "$job" "$job.0" "$job.1"
    assert_steps "$job+0" "$job.0"
    assert_steps "$job+1.1" "$job.1"
    assert_steps "$((job + 1))" "$job.0" "$job.1"
}

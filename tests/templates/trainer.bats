#!/usr/bin/env bats
# The templates that run ddp-mlp.
# shellcheck disable=SC2030,SC2031 # `finish` sets output within each test

load common

setup_file() {
    cluster_start -N4 --conf PreemptType=preempt/partition_prio --conf PreemptMode=REQUEUE --conf KillWait=30
}

@test "run_multi_node.sh trains on two nodes, and passes its arguments on" {
    submit run_multi_node.sh --epochs 3
    assert_matches '^rank 0 of 4 on n1: '
    assert_matches '^rank 3 of 4 on n2: '
    assert_contains 'identical on 4 ranks'
    assert_matches '^done steps=12 '
}

@test "sweep.sh trains one group for each rate, all on the same nodes" {
    submit --nodelist=n1,n2 sweep.sh --epochs 3
    assert_equal "$(grep -c 'identical on 2 ranks' <<<"$output")" 4
    # So early in training, each higher rate has come further.
    jq -ns '$ARGS.positional | map(tonumber) | length == 4 and . == (unique | reverse)' -e --args \
        "$(last_loss 0.0003)" "$(last_loss 0.001)" "$(last_loss 0.003)" "$(last_loss 0.01)"
}

@test "a second job on a checkpoint is refused, also from another node" {
    job=$(sbatch --parsable -w n1,n2 run_multi_node.sh --epochs 1e9 --log-interval 100 --checkpoint c)
    wait_until 60 logged 1 '^step='
    run -1 srun -w n3 ddp-mlp --checkpoint c --resume
    assert_matches 'another job is using it: ddp-mlp process [0-9]+ on n1$'
}

last_loss() {
    jq -s '.[-1].loss' sweep-*-lr"$1".jsonl
}

# logged COUNT PATTERN
logged() {
    [[ -e slurm-$job.out ]] && (($(grep -c "$2" "slurm-$job.out") >= $1))
}

pending() {
    [[ $(squeue -h -j "$job" -o %T) == PENDING ]]
}

# requeued_and_resumed: the job has been told to go. It must come back on n3 and n4.
requeued_and_resumed() {
    wait_until 60 pending
    step=$(sed -n 's/^stopped by a signal at step //p' "slurm-$job.out")
    scontrol update job "$job" ExcNodeList=n1,n2 StartTime=now # Slurm would wait two minutes
    wait_until 60 logged 2 '^rank 0 of 4'
    scancel --signal=USR1 "$job.0"
    finish "$job"
    assert_matches "^resumed from job-$job.safetensors at step $step$"
    assert_matches '^rank 0 of 4 on n3'

    steps=$(sed -n 's/^done steps=\([0-9]*\).*/\1/p' <<<"$output" | tail -1)
    ((steps >= step))
    srun --ddp -N2 --ntasks-per-node=2 ddp-mlp --batch-size 32 --optimizer adam --steps "$steps" \
        --checkpoint whole >/dev/null
    cmp whole "job-$job.safetensors"
}

@test "preemptible.sh saves before its time limit, requeues, and resumes on other nodes" {
    job=$(sbatch --parsable preemptible.sh --epochs 1e9 --log-interval 100)
    wait_until 60 logged 1 '^step='
    scancel --batch --signal=USR1 "$job"
    requeued_and_resumed
}

@test "preemptible.sh saves when a job of a higher partition pre-empts it, and resumes" {
    scontrol create PartitionName=urgent Nodes=ALL PriorityTier=2 State=UP
    job=$(sbatch --parsable preemptible.sh --epochs 1e9 --log-interval 100)
    wait_until 60 logged 1 '^step='
    sbatch --partition=urgent --nodelist=n1 --nodes=1 --ntasks=8 --output=/dev/null --wrap=true
    requeued_and_resumed
}

@test "preemptible.sh ends for good when training does, or fails" {
    submit preemptible.sh --epochs 2
    assert_matches '^done steps=8 '
    job=$(sbatch --parsable preemptible.sh --lr 0)
    wait_until 60 job_ended "$job"
    assert_contains JobState=FAILED "$(scontrol show job "$job")"
    assert_equal "$(grep -c '^ddp-mlp: --lr needs' "slurm-$job.out")" 1
}

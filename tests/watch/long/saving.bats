#!/usr/bin/env bats
# After a signal to the step, rank 0 has the time to save that it would have without --ddp.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load ../watch

export PET_REDIRECTS=1 PET_TEE=1 PET_LOG_DIR=. AGENT=$ROOT/tests/watch/agent.py

setup_file() {
    cluster_start -N2 --conf PreemptType=preempt/partition_prio --conf PreemptMode=CANCEL --conf KillWait=5
    scontrol create PartitionName=urgent Nodes=ALL PriorityTier=2 State=UP
    scontrol update PartitionName=main GraceTime=40
}

# submit FLAG COMMAND: a job on two nodes, once both ranks are ready.
submit() {
    rm -f out saved
    JOB=$(sbatch --parsable -N2 -o out --open-mode=append --requeue --wrap "srun $1 $2")
    wait_until 120 eval '[[ $(grep -sc ready out) == 2 ]]' || fail "not ready with '$1': $(squeue; cat out)"
}

is_in_state() {
    [[ $(squeue -h -j "$JOB" -t all -o %T) == "$1" ]]
}

# survives_preemption COMMAND
survives_preemption() {
    for flag in '' --ddp; do
        submit "$flag" "$1"
        sbatch --partition=urgent -N2 -n16 -o /dev/null --wrap true
        wait_until 60 test -s saved || fail "not saved with '$flag': $(<out)"
        refute_contains 'ddp: ' "$(<out)"
        cluster_reset
    done
}

@test "on SIGUSR1 all exit with 255, and rank 0 first saves for 8 s and requeues the job" {
    cat >rank.sh <<'END'
        leave() {
            [ $SLURM_PROCID != 0 ] || { sleep 8; echo whole >saved; scontrol requeue $SLURM_JOB_ID; }
            exit 255
        }
        trap leave USR1
        echo ready
        while :; do sleep 0.2 & wait; done
END
    for flag in '' --ddp; do
        submit "$flag" 'bash rank.sh'
        scancel -s USR1 "$JOB"
        wait_until 60 is_in_state PENDING || fail "not requeued with '$flag': $(<out)"
        assert_equal "$(<saved)" whole
        refute_contains 'ddp: ' "$(<out)"
        cluster_reset
    done
}

@test "pre-empted with GraceTime=40 and KillWait=5, rank 0 alone handles SIGTERM and saves for 12 s" {
    cat >rank.sh <<'END'
        [ $SLURM_PROCID != 0 ] || trap 'sleep 12; echo whole >saved; exit' TERM
        echo ready
        while :; do sleep 0.2 & wait; done
END
    survives_preemption 'bash rank.sh'
}

@test "so does rank 0 among torchrun's workers" {
    export PYTHONUNBUFFERED=1 # for the control, whose torchrun would hold back its workers' lines
    survives_preemption "torchrun --nnodes 2 --rdzv_backend c10d --rdzv_endpoint n1:29400 $AGENT save 12"
}

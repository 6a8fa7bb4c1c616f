# shellcheck shell=bash
# preemptible.sh under each way in which Slurm takes a job's nodes.
# shellcheck source=common.bash
. "${BASH_SOURCE[0]%/*}/common.bash"

preempting_cluster_start() {
    cluster_start -N2 --conf PreemptType=preempt/partition_prio --conf PreemptMode=REQUEUE \
        --conf KillWait=60
    scontrol create PartitionName=urgent Nodes=ALL PriorityTier=2 State=UP
}

# launch COMMAND: submits the template with that after `srun --ddp`, and adds the job to $jobs.
launch() {
    COMMAND=$1 awk '/^srun/ { print "srun --ddp " ENVIRON["COMMAND"] " &"; getline; next } 1' \
        preemptible.sh >own.sh
    jobs+=("$(sbatch --parsable --ntasks-per-node=1 own.sh)")
}

# all_logged COUNT REGEX
all_logged() {
    local job
    for job in "${jobs[@]}"; do
        [[ -e slurm-$job.out ]] && (($(grep -Ec "$2" "slurm-$job.out") == $1)) || return
    done
}

none_running() {
    [[ -z $(squeue -h -t RUNNING,SIGNALING,COMPLETING -p main) ]]
}

# evict HOW: with a grace time, without one, or by the time limit's warning. All must be requeued.
evict() {
    if [[ $1 == warning ]]; then
        scancel --batch --signal=USR1 "${jobs[@]}"
    else
        scontrol update PartitionName=main GraceTime="$([[ $1 == grace ]] && echo 600 || echo 0)"
        sbatch --partition=urgent --nodes=2 --ntasks=16 --output=/dev/null --wrap=true
    fi
    wait_until 90 none_running
    tail -n 5 slurm-*.out
    assert_equal "$(squeue -h -t PENDING -p main -S i -o %i | xargs)" "${jobs[*]}"
}

no_step_daemons() {
    ! on login pgrep -x slurmstepd >/dev/null
}

# Slurm would wait two minutes. A node refuses a job that it has ended in the same second, and PMIx
# a step whose namesake has not left yet.
restart() {
    local job
    sleep 1.1
    wait_until 90 no_step_daemons
    for job in "${jobs[@]}"; do scontrol update job "$job" StartTime=now; done
}

#!/usr/bin/env bats
# No kind of cancel is followed by a restart. Each kind hits 20 jobs, ten by each way, whose ranks
# die at once of any signal, each in a way that would pass for a failure.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load ../retry

setup_file() {
    cluster_start -N2 --cpus 20 --conf PreemptType=preempt/partition_prio --conf PreemptMode=CANCEL
    scontrol create PartitionName=urgent Nodes=ALL PriorityTier=2 State=UP
}

# begin_jobs [SBATCH_FLAG [SRUN_FLAG]]: each script outlives signals, and writes down its srun's pid.
begin_jobs() {
    local i
    cat >script <<'END'
#!/bin/bash
trap : TERM INT USR1
set -m
again --ddp-restarts=3 "$@" -- sh -c 'trap "exit 3" TERM INT USR1; echo attempt $DDP_RESTART_COUNT
    sleep 1000 & wait; exit 3' &
echo $! >"pid.$SLURM_JOB_ID"
while wait $!; kill -0 $! 2>/dev/null; do :; done
END
    JOBS=()
    for ((i = 0; i < 20; i++)); do
        JOBS+=("$(WAY=${WAYS[i % 2]} sbatch --parsable -N2 -o 'job.%j' ${1:+"$1"} script "${@:2}")")
    done
    wait_until 120 all_have_started
}

all_have_started() {
    (($(cat job.* 2>/dev/null | grep -c '^attempt 0') == 40))
}

all_have_ended() {
    [[ -z $(squeue -h -p main -t RUNNING,SIGNALING,COMPLETING) ]]
}

assert_no_restart() {
    wait_until 200 all_have_ended || fail "$(tail job.*)" || return
    assert_equal "$(grep -h 'ddp: restart\|^attempt [^0]' job.*)" ''
    assert_equal "$(grep -l '^ddp: not restarting' job.* | wc -l)" 20 || fail "$(tail job.*)"
}

# signal_sruns SIGNAL [-]: with a dash, their process groups, as a terminal does.
signal_sruns() {
    # shellcheck disable=SC2046 # one word for each
    on n1 bash -c 'kill "$@"' - -s "$1" -- $(sed "s/^/${2:-}/" pid.*)
}

@test "scancel of the job" {
    begin_jobs
    scancel "${JOBS[@]}"
    assert_no_restart
}

@test "scancel of the step" {
    begin_jobs
    scancel "${JOBS[@]/%/.0}"
    assert_no_restart
}

@test "SIGTERM to the step" {
    begin_jobs
    scancel --signal=TERM "${JOBS[@]/%/.0}"
    assert_no_restart
}

@test "SIGUSR1 to the step" {
    begin_jobs
    scancel --signal=USR1 "${JOBS[@]/%/.0}"
    assert_no_restart
}

@test "SIGTERM to srun" {
    begin_jobs
    signal_sruns TERM
    assert_no_restart
}

@test "Ctrl-C" {
    begin_jobs '' --quit-on-interrupt
    signal_sruns INT -
    assert_no_restart
}

@test "the job's time limit" {
    begin_jobs --time=10
    for job in "${JOBS[@]}"; do scontrol update job "$job" EndTime=now+1; done
    assert_no_restart
}

@test "the step's time limit" {
    begin_jobs '' --time=1
    assert_no_restart
}

@test "pre-emption" {
    begin_jobs
    sbatch -p urgent -N2 -n40 -o /dev/null --wrap true
    assert_no_restart
}

@test "pre-emption with a grace time" {
    scontrol update PartitionName=main GraceTime=600
    begin_jobs
    sbatch -p urgent -N2 -n40 -o /dev/null --wrap true
    assert_no_restart
}

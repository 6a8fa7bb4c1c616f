#!/usr/bin/env bats
# preemptible.sh with any program that saves on SIGTERM. PyTorch is in frameworks/preemption.bats.
# shellcheck disable=SC2154 # `launch` sets jobs

load preemption

setup_file() { preempting_cluster_start; }

# saver STATUS: it handles only SIGTERM, takes a moment to save, and exits with STATUS.
saver() {
    cat >saver <<'END'
#!/bin/bash
trap 'trap "" TERM; ((RANK)) || { sleep 1; echo saved; }; exit $1' TERM
((RANK)) || echo started
while :; do sleep 1 & wait; done
END
    chmod +x saver
    launch "./saver $1"
}

@test "with a grace time, without, and before the time limit, each program saves and is requeued" {
    launch 'ddp-mlp --steps 1e12 --log-interval 1e12 --hidden 1 --checkpoint c --resume'
    saver 0
    saver 143
    round=0
    for how in grace at-once warning; do
        ((round++ == 0)) || restart
        wait_until 60 all_logged $round '^(started|rank 0 of)'
        evict $how
        all_logged $round '^saved'
    done
    assert_equal "$(grep -c '^resumed from c' "slurm-${jobs[0]}.out")" 2
}

@test "a job that is cancelled in its grace time stays cancelled" {
    launch 'bash -c "trap \"echo warned\" TERM; echo started; until [ -e end ]; do sleep 0.2; done"'
    wait_until 60 all_logged 2 '^started'
    scontrol update PartitionName=main GraceTime=600
    sbatch --partition=urgent --nodes=2 --ntasks=16 --output=/dev/null --wrap=true
    wait_until 60 all_logged 2 '^warned'
    scancel "${jobs[0]}"
    touch end
    wait_until 90 none_running
    assert_contains JobState=CANCELLED "$(scontrol show job "${jobs[0]}")"
}

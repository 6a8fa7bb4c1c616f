#!/bin/bash
# A job that outlasts pre-emption and its own time limit: it saves, is requeued, and resumes.
# Put any program on the srun line that saves on SIGTERM, within the site's KillWait (often 30 s),
# and resumes by itself. Such as: srun --ddp torchrun train.py "$@" &
#SBATCH --job-name=preemptible
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

job=$SLURM_JOB_ID
[[ -z ${SLURM_ARRAY_JOB_ID:-} ]] || job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID

# Two minutes before the time limit. Requeueing sends the SIGTERM on which the program saves.
trap 'scontrol requeue "$job"' USR1
# This script gets that SIGTERM too. It stays, or the program's last lines would be lost.
trap : TERM

srun --ddp ddp-mlp --batch-size 32 --epochs 1000 --optimizer adam \
    --checkpoint "job-$SLURM_JOB_ID.safetensors" --checkpoint-interval 1000 --resume "$@" &

until
    wait $!
    status=$?
    ! kill -0 $! 2>/dev/null # a signal ends the wait too
do :; done

# With a GraceTime, pre-emption signals only the program, and a job that then ends is not requeued.
state=$(scontrol --oneliner show job "$job") || exit
if [[ $state == *JobState=RUNNING*PreemptTime=* && $state != *PreemptTime=None* ]]; then
    scontrol requeue "$job" || exit
fi
exit "$status"

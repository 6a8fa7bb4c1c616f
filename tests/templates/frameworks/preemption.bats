#!/usr/bin/env bats
# train.py stopped and resumed: by preemptible.sh, alone and under torchrun, and by hand.
# shellcheck disable=SC2154 # `launch` sets jobs

load ../preemption

setup_file() {
    prefix=$("$ROOT/contrib/deps/conda-env" frameworks)
    PATH=$prefix/bin:$PATH
    preempting_cluster_start
}

@test "train.py saves, is requeued and resumes, with a grace time and before the time limit" {
    launch 'python3 train.py --epochs 1000000'
    launch 'torchrun train.py --epochs 1000000'
    for how in grace warning; do
        wait_until 120 training
        evict $how
        all_logged $((++round)) '^stopped in epoch'
        restart
    done
    wait_until 120 all_logged 2 '^resumed from'
}

# Each job's last word is of a finished epoch.
training() {
    for job in "${jobs[@]}"; do
        grep -Es '^(epoch=|stopped)' "slurm-$job.out" | tail -1 | grep -q ^epoch= || return
    done
}

@test "train.py saves on SIGTERM to one rank, resumes to the same weights, and keeps an earlier model" {
    cat >signalled.py <<'END'
import itertools, os, signal, torch, train
calls = itertools.count(1)
def loss(*tensors, real=torch.nn.functional.mse_loss):
    if next(calls) == 40 and os.environ["RANK"] == "1":
        os.kill(os.getpid(), signal.SIGTERM)
    return real(*tensors)
torch.nn.functional.mse_loss = loss
train.main()
END
    step=(timeout 100 srun -N2 --ddp python3)
    "${step[@]}" train.py --epochs 2 3>&- &
    run -143 "${step[@]}" signalled.py --epochs 2 --checkpoint new/c
    assert_contains 'stopped in epoch 2; saved new/c'
    wait $!
    run -0 "${step[@]}" train.py --epochs 2 --checkpoint new/c
    assert_contains 'resumed from new/c in epoch 2'
    assert_contains 'the earlier model.pt is now model.pt.1'
    cmp model.pt model.pt.1
}

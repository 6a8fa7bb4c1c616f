#!/usr/bin/env bats
# Under Debian's kernel: Yama, and perf_event_paranoid=3. Slurm's daemons start too slowly in an
# emulator, so its variables are set by hand for ddp-run.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load ../watch

setup_file() {
    [[ ${IN_GUEST:-} ]] || skip "it needs the guest of make test-yama"
    install -D -m 644 -t /srv/watch "$ROOT"/tests/watch/{faults,hang_standin}.py "$NCCL"
    install -D -t /srv/watch/bin "$BUILD/bin/ddp-run"
    install -D -t /srv/watch/lib/slurm-ddp "$BUILD/lib/slurm-ddp/ddp-watch"
    install -d -o nobody /srv/watch/home
}

teardown_file() {
    :
}

teardown() {
    :
}

# hang SCOPE FLAG...: as an ordinary user, whose ranks are the watchers' grandchildren.
hang() {
    local rank
    echo "$1" >/proc/sys/kernel/yama/ptrace_scope
    for rank in 0 1; do
        env -C /srv/watch/home HOME=/srv/watch/home NCCL=/srv/watch/libnccl.so.2 SLURMD_NODENAME=n1 \
            SLURM_JOB_ID="$1" SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=$rank SLURM_LOCALID=$rank \
            SLURM_GTIDS=0,1 SLURM_SRUN_COMM_HOST=127.0.0.1 setpriv --reuid=65534 --regid=65534 --clear-groups \
            timeout 150 /srv/watch/bin/ddp-run "${@:2}" \
            sh -c '"$@"; exit' - "$PYTHON" /srv/watch/hang_standin.py lock 1 &
    done
    wait -n
}

@test "at scope 1 a hang is named with its line" {
    capture hang 1 --ddp-hang-limit=20
    assert_hung "rank 1 on n1: fetch_batch ($(in_python lock))"
}

@test "at scope 2 the states are reported, and why there are no lines" {
    begin hang 2 --ddp-watch=20
    await_said 140 'ptrace_scope is 2'
    assert_contains 'rank 1: no line, asleep for' "$(<err)"
    refute_contains 'ddp: waiting for' "$(<err)"
}

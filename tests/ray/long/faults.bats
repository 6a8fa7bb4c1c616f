#!/usr/bin/env bats
# What can go wrong under ddp-ray, with a stand-in for Ray.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load ../ray

setup_file() {
    use_standin
    ray_cluster_start --gpus 4
}

forget_logs() {
    on "$1" sh -c 'rm -r /var/tmp/ray-*'
    assert_nothing_left
}

@test "what cannot work is refused once, before any driver" {
    capture srun ddp-ray echo ran
    assert_refused 'needs the variables of --ddp'
    for mistake in '-n4 ddp-ray:one task on each node' 'ddp-ray --timeout=soon:--timeout' \
        'ddp-ray --start=num-cpus=1:no flag' 'env VERSION=2.51.1 ddp-ray:Ray 2.51 has no authentication' \
        'env RAY_TMPDIR=/var/tmp/that/is/much/too/long ddp-ray:at most 26' \
        'env RAY_USAGE_STATS_ENABLED=maybe ddp-ray:RAY_USAGE_STATS_ENABLED' \
        "env PATH=$BUILD/bin ddp-ray:cannot run ray"; do
        # shellcheck disable=SC2086 # words
        capture timeout 60 srun -N2 --ddp ${mistake%%:*} echo ran
        assert_failure
        assert_equal "$output" ''
        assert_equal "$(grep -cF -e "${mistake#*:}" <<<"$stderr")" 1
    done
    capture srun --mem=100 --ddp ddp-ray echo ran
    assert_contains 'ddp: error: n1: 100 MB' "$stderr"
    assert_nothing_left
}

@test "a node whose Ray fails or hangs is named, with Ray's words, and gets the blame" {
    for node in n1 n2; do
        FAULT=$node:fail capture start -N3 -- ddp-ray echo ran
        assert_equal "$status $output" '1 '
        assert_contains "ddp: error: $node: ray failed with status 5. Ray's logs stay there" "$stderr"
        assert_contains $'\nit went wrong\n' "$stderr"
        assert_contains "on $node exited with status 1" "$stderr"
        forget_logs $node
        FAULT=$node:hang capture start -N3 -- ddp-ray --timeout=2s echo ran
        assert_equal "$status $output" '1 '
        assert_equal "$(grep -c 'ddp: error' <<<"$stderr")" 1
        assert_contains "ddp: error: $node: Ray has not started after 2 s" "$stderr"
        forget_logs $node
    done
}

@test "a start that Ray itself gives up as slow is made again, three times in all" {
    for node in n1 n2; do
        FAULT=$node:slow SLOW=2 capture start -N2 -- ddp-ray sh -c 'pgrep -cf "^sleep 300"; echo ran'
        assert_lines 0 ran
        assert_equal "$(grep -c "ddp: notice: $node: Ray timed out" <<<"$stderr")" 2
    done
    rm starts.*
    FAULT=n2:slow SLOW=3 capture start -N2 -- ddp-ray echo ran
    assert_equal "$status $output" '1 '
    forget_logs n2
}

@test "without anyone to end the step, a failure at the start still ends all of it" {
    use ddp-run
    for node in n1 n2; do
        FAULT=$node:fail capture start -N3 -- ddp-ray echo ran
        assert_equal "$status $output" '1 '
        forget_logs $node
    done
}

@test "a task that runs no ddp-ray is named at the deadline" {
    capture start -N3 -- sh -c '[ $RANK = 2 ] || exec ddp-ray --timeout=3 echo ran'
    assert_equal "$status $output" '1 '
    assert_contains 'Ray is still without the node of rank 2 after 3 s' "$stderr"
    capture start -N2 -- sh -c '[ $RANK = 0 ] || exec ddp-ray --timeout=1 echo ran'
    assert_equal "$status $output" '1 '
    assert_contains "n2: no word from Ray's head, at 10.77.0.1" "$stderr"
    assert_nothing_left
}

@test "a daemon's death ends the step, and with -K0 a worker's does not end the driver" {
    for node in n1 n2; do
        capture start -N2 -- ddp-ray sh -c "kill -9 \$(cat raylet.$node); sleep 300"
        assert_equal "$status" 1
        assert_contains "ddp: error: $node: Ray's raylet was killed by signal 9" "$stderr"
        forget_logs $node
    done
    capture start -K0 -N2 -- ddp-ray sh -c 'kill -9 $(cat raylet.n2); sleep 4; echo finished'
    assert_equal "$status $output" '1 finished'
    forget_logs n2
}

@test "workers clear up after a head that was killed" {
    capture start -K0 -N2 -- ddp-ray sh -c 'kill -9 $PPID $(cat raylet.n1)'
    assert_failure
    assert_contains "n2: lost Ray's head" "$stderr"
    forget_logs n1
}

@test "the driver gets each signal once, Ray outlives a warning, and a cancel leaves time to save" {
    cat >driver.sh <<'END'
        trap 'echo warned >>heard' USR1
        trap 'sleep 2; echo saved >>heard; exit' TERM
        echo $PPID >ready
        while :; do sleep 0.1; done
END
    sbatch -Q -N2 -o out --wrap 'srun --ddp ddp-ray bash driver.sh'
    wait_until 60 has_lines 1 ready
    scancel -s USR1 "$(squeue -h -o %i)"
    wait_until 20 has_lines 1 heard
    on n1 kill -USR1 "$(<ready)"
    wait_until 20 has_lines 2 heard
    on n1 kill -0 "$(<raylet.n1)" "$(<raylet.n2)"
    cluster_reset
    assert_equal "$(xargs <heard)" 'warned warned saved'
    refute_contains 'ddp: ' "$(<out)"
    assert_nothing_left
}

@test "a process that ignores SIGTERM is killed, and another's raylet is left alone" {
    ln -s "$(command -v sleep)" raylet
    on n1 sh -c './raylet 200 >/dev/null 2>&1 3>&- & echo $! >other'
    capture start -N2 -- ddp-ray sh -c 'trap "" TERM; setsid sleep 300 &'
    assert_success
    on n1 kill "$(<other)"
    assert_nothing_left
}

@test "the user's token, usage report and folder are kept, and the ray beside the driver is used" {
    mkdir bin
    printf '#!/bin/sh\ntouch used; exec ray "$@"\n' | install /dev/stdin bin/ray
    ln -s "$ROOT/tests/slurm/show" bin
    RAY_AUTH_TOKEN=mine RAY_USAGE_STATS_ENABLED=Yes RAY_TMPDIR=/var/tmp/ray-mine capture start -N2 -- \
        ddp-ray bin/show RAY_AUTH_TOKEN RAY_USAGE_STATS_ENABLED RAY_USAGE_STATS_REPORT_URL
    assert_lines 'n1 mine 1 -'
    test -e used
    assert_equal "$(on n2 sh -c 'stat -c %a /var/tmp/ray-mine/*')" 700
    on n1 rm -r /var/tmp/ray-mine
    forget_logs n2
    run -127 start -N2 -- ddp-ray no-such-driver
    assert_contains 'ddp: error: cannot run no-such-driver'
}

@test "Ray is offered what Slurm granted, however that was asked for" {
    offered() {
        grep -E -- '--(num-|.*memory)' "flags.$1" | cut -d= -f2 | xargs |
            awk '{print $1, $2, ($3 + $4) / 1048576}'
    }
    job -N2 --ntasks-per-node=1 -c4 <<<'srun --ddp ddp-ray true'
    assert_equal "$(offered n2)" '0 4 2000'
    job -N2 --ntasks-per-node=1 -c4 --mem-per-cpu=1G <<<'srun --ddp -c2 ddp-ray true'
    assert_equal "$(offered n2)" '0 2 2048'
    job -N2 --ntasks-per-node=1 -c4 --mem-per-cpu=1G <<<'srun --ddp --mem=600 ddp-ray true'
    assert_equal "$(offered n2)" '0 4 600'
    job -N2 --ntasks-per-node=1 --gres=gpu:3 --mem-per-gpu=1G <<<'srun --ddp ddp-ray true'
    assert_equal "$(offered n2)" '3 1 3072'
    job -N2 --exclusive --mem=3G <<<'srun --ddp ddp-ray true'
    assert_equal "$(offered n2 | cut -d' ' -f2-)" '8 3072'
    capture srun --ddp -w n1 -c2 --mem=1G : -w n2 -c5 --mem=2G --gres=gpu:1 ddp-ray true
    assert_equal "$(offered n1), $(offered n2)" '0 2 1024, 1 5 2048'
    job -N2 --ntasks-per-node=1 -c4 --mem=900 <<<'srun ddp-run ddp-ray true'
    assert_equal "$(offered n2)" '0 4 900'
    job -w n1 -c2 --mem=1G : -w n2 -c5 --mem=2000 --gres=gpu:1 <<<'srun --ddp --het-group=0,1 ddp-ray true'
    assert_equal "$(offered n1), $(offered n2)" '0 2 1024, 1 5 2000'
}

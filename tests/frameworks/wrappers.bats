#!/usr/bin/env bats
# What frameworks.md says of Hugging Face's Trainer and of submitit: make test-frameworks.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load ../slurm/steps

setup_file() {
    PYTHON=$("$ROOT/contrib/deps/conda-env" frameworks)/bin/python
    export PYTHON HERE=$BATS_TEST_DIRNAME HF_HUB_OFFLINE=1 HF_HUB_DISABLE_TELEMETRY=1
    cluster_start -N2
}

fit() {
    capture start -N2 -- "$PYTHON" "$HERE/trainer_fit.py" --output_dir=out --report_to=none \
        --save_strategy=no --max_steps=2 --per_device_train_batch_size=2 "$@"
    assert_success
    output=$(grep '^world ' <<<"$output")
}

# It also prints warnings where Slurm keeps no accounts.
submit() {
    capture on login timeout 100 "$PYTHON" "$HERE/submitit_mean.py" "$1"
    output=$(sed -n '/^rank /p' <<<"$output")
}

@test "on CPUs, the Trainer trains one model only with --use_cpu" {
    fit --use_cpu
    assert_equal "$(cut -d' ' -f2 <<<"$output" | xargs) $(distinct 4)" '2 2 1'
    fit
    assert_equal "$(cut -d' ' -f2 <<<"$output" | xargs) $(distinct 4)" '1 1 2'
}

@test "submitit's jobs need no helper, which raises unless it may overwrite" {
    submit nothing
    assert_lines 'rank '{0,1}' mean 1.5 10.77.0.1'
    submit overwrite
    assert_lines 'rank '{0,1}' mean 1.5 n1'
    submit helper
    assert_failure
    assert_contains 'MASTER_ADDR is already set' "$stderr"
}

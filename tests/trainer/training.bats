#!/usr/bin/env bats
# What a run prints and writes, and how it fails.
# shellcheck disable=SC2154 # `run --separate-stderr` sets stderr

load common

@test "with no flags: start lines on stderr, then the loss, the comparison and the last line" {
    run -0 --separate-stderr train 3
    for rank in 0 1 2; do
        assert_matches "^rank $rank of 3 on [^ ]+: 385 parameters, OpenBLAS " "$stderr"
    done
    assert_equal "${#lines[@]}" 3
    assert_matches '^step=1 epoch=0.01 loss=[0-9.]+ samples_per_s=[0-9]+$' "${lines[0]}"
    assert_equal "${lines[1]}" 'gradients and weights are identical on 3 ranks'
    assert_matches '^done steps=1 loss=[0-9.]+ samples_per_s=[0-9.]+ weights=[0-9a-f]{16}$' "${lines[2]}"
}

@test "alone it is a world of one, and both optimisers learn" {
    for flags in '--lr 0.05' '--optimizer adam --lr 0.01'; do
        # shellcheck disable=SC2086
        run -0 ddp-mlp --batch-size 32 --epochs 20 $flags
        assert_contains 'rank 0 of 1 '
        assert_equal "$(field steps)" 320
        holds "$(field loss) < 0.02"
    done
}

@test "the seed fixes the result" {
    run -0 ddp-mlp --steps 5 --seed 1
    first=$(field weights)
    run -0 ddp-mlp --steps 5 --seed 1
    assert_equal "$(field weights)" "$first"
    run -0 ddp-mlp --steps 5 --seed 2
    refute_contains "$first"
}

@test "--steps and --epochs end the run, whichever comes first" {
    run -0 train 2 --num-samples 9 --batch-size 2 --epochs 2 --steps 100
    assert_equal "$(field steps)" 6
    run -0 train 2 --num-samples 9 --batch-size 2 --epochs 2 --steps 4
    assert_equal "$(field steps)" 4
}

@test "a log gets plain lines, and --metrics the same as JSON Lines" {
    files dataset data
    run -0 train 2 --data data --hidden 8 --batch-size 5 --epochs 2 --log-interval 4 --metrics m.jsonl
    refute_contains $'\r'
    assert_equal "$(grep -o '^step=[0-9]*' <<<"$output" | xargs)" 'step=4 step=5 step=8 step=10'
    assert_equal "$(jq -cs 'map([.step, .epoch + 0, has("accuracy")])' m.jsonl)" \
        '[[4,0.8,false],[5,1,true],[8,1.6,false],[10,2,true]]'
    jq -es 'all(0 < .comm_wait_s and .comm_wait_s < .train_s)' m.jsonl
    jq -es 'map(.samples_per_s * .train_s | round) == [40, 10, 30, 20]' m.jsonl
    assert_equal "$(printf %.6g "$(jq -s '.[-1].loss' m.jsonl)")" "$(field loss)"
}

@test "a terminal gets a bar with rate and time left, which is gone at the end" {
    TERM=xterm run -0 script -qec 'ddp-mlp --steps 25' /dev/null
    assert_matches '[0-9]+% \[#+ *\] [0-9]+/25, [0-9]+ samples/s, [0-9]{2}:[0-9]{2} left'
    assert_matches $'\r\e\\[Kstep=10 '
    assert_matches '^done steps=25 ' "${lines[-1]}"
    TERM=xterm run script -qec 'ddp-mlp --steps 1e12 --lr 1000' /dev/null
    assert_matches ' [0-9]+:[0-5][0-9]:[0-5][0-9] left'
    assert_matches $'\r\e\\[Kddp-mlp: the loss turned'
}

# diverge RANK FLAG...: on three ranks, of which RANK gets wrong sums.
diverge() {
    SPOIL=$BUILD/tests/wrong_sums.so "$LAUNCH" 3 sh -c \
        "[ \$RANK != $1 ] || export LD_PRELOAD=\$SPOIL; exec ddp-mlp \"\$@\"" - "${@:2}"
}

# differ RANK 'ITS FLAGS': on three ranks.
differ() {
    "$LAUNCH" 3 sh -c "exec ddp-mlp \$([ \$RANK != $1 ] || echo $2)"
}

@test "a rank that diverges is named with the tensor, and its files are kept" {
    run diverge 2 --steps 2 --param-dir params --cleanup --checkpoint c
    refused 'rank 2 differs from rank 0 in the values of 0.weight'
    assert_equal "$(echo params/*)" "$(echo params/rank-{0,1,2}.safetensors)"
    [ ! -e c ]
}

@test "a rank with a wrong copy of another's shard is named" {
    run diverge 2 --input-dim 2000
    refused 'rank 2 differs from rank 0 in the gradient of 0.weight'
}

@test "rank 0 is named when it is the odd one" {
    run diverge 0 --steps 2
    refused 'rank 0 differs from rank 2 in the values of 0.weight'
}

@test "ranks with different flags are refused before training" {
    for flags in '--batch-size 2' '--parallelism tensor' '--hidden 31' '--checkpoint c' \
        '--lr 0.002' '--seed 5'; do
        run differ 1 "$flags"
        refused "ranks 1 and 2 differ in ${flags% *};"
    done
}

@test "under tensor parallelism the shared gradients are compared" {
    run diverge 1 --parallelism tensor
    refused 'rank 1 differs from rank 2 in the gradient of 2.bias'
}

@test "--no-compare-params does not compare" {
    run -0 diverge 2 --no-compare-params
    refute_contains identical
}

@test "--param-dir writes a file for each rank, and --cleanup removes only such files" {
    run -0 train 3 --param-dir params
    cmp params/rank-0.safetensors params/rank-2.safetensors
    run -0 files show params/rank-1.safetensors
    assert_contains '0.weight=[32, 10]'
    assert_contains '2.bias.grad=[1]'
    touch params/rank-best.safetensors
    run -0 train 2 --param-dir params --cleanup
    assert_equal "$(ls params)" rank-best.safetensors
}

@test "bad flags end all ranks with one message and status 2" {
    run train 3 --batch-size 0
    refused "--batch-size needs a whole number from 1 to 16777216, not '0'"
    assert_contains 'statuses: 2 2 2'
}

@test "a loss that turns NaN ends all ranks with one message" {
    for parallelism in data tensor; do
        run train 3 --lr 1000 --steps 1000 --parallelism $parallelism
        refused 'the loss turned NaN or infinite at step'
    done
}

@test "a model beyond the memory is refused at once" {
    run train 2 --hidden 16000000,16000000
    refused 'out of memory: the model needs'
}

@test "outputs that cannot be written end all ranks with one message" {
    run train 2 --metrics /dev/full --steps 100
    refused 'cannot write /dev/full: No space left on device'
    touch file
    run train 2 --metrics file/m.jsonl
    refused 'cannot write file/m.jsonl: Not a directory'
    run train 2 --param-dir file
    refused 'cannot write into file: Not a directory'
}

@test "metrics that run out of room end with a whole line" {
    run -1 prlimit --fsize=1000 ddp-mlp --metrics m.jsonl --steps 1000
    assert_contains 'cannot write m.jsonl: File too large'
    jq -es 'length > 3' m.jsonl
}

@test "SIGTERM ends the wait for a rank that never comes" {
    run "$LAUNCH" 2 sh -c '[ $RANK = 1 ] || exec timeout -k 20 1 ddp-mlp'
    assert_contains 'statuses: 124 0'
}

@test "--help lists the flags that the man page and the manual describe" {
    run -0 ddp-mlp --version
    assert_matches '^ddp-mlp [0-9]+\.[0-9]+\.[0-9]+$'
    assert_equal "$(ddp-mlp -h)" "$(ddp-mlp --help)"
    flags=$(ddp-mlp --help | grep -o '^  --[a-z-]*')
    assert_contains --checkpoint-interval "$flags"
    for flag in $flags; do
        assert_contains "$flag" "$(tr -d '\134' <"$ROOT/examples/mlp/ddp-mlp.1")"
        assert_contains "\`$flag" "$(<"$ROOT/docs/trainer.md")"
    done
}

@test "OpenBLAS runs one thread unless told, and a modern kernel on an unknown processor" {
    run -0 env -u OMP_NUM_THREADS -u OPENBLAS_NUM_THREADS ddp-mlp
    assert_matches ', 1 thread$'
    grep -qw avx2 /proc/cpuinfo || skip "this processor has no AVX2"
    LD_PRELOAD=$BUILD/tests/unknown_cpu.so run -0 ddp-mlp --steps 3
    assert_matches 'OpenBLAS (Haswell|SkylakeX),'
    assert_equal "$(field steps)" 3
}

@test "the allreduce example sums" {
    run -0 "$LAUNCH" 4 "$BUILD/tests/allreduce"
    assert_equal "$(sort <<<"$output")" "$(printf 'rank %d of 4: sums 4 6\n' 0 1 2 3)"
}

#!/usr/bin/env bats
# Ranks and nodes under every way of laying out a step.

load steps

setup_file() {
    cluster_start
}

@test "overlapping steps on part of a job each have their own master and ports" {
    for way in "${WAYS[@]}"; do
        use "$way"
        job -N3 -n3 <<'END'
            step() {
                start --overlap -N2 -n2 -w n2,n3 -- sh -c 'echo >>$WAY.met
                    until [ $(wc -l <$WAY.met) = 4 ]; do sleep 0.1; done
                    exec forms RANK NNODES MASTER_ADDR MASTER_PORT'
            }
            step & step
            wait $!
END
        assert_equal "$(distinct 5)" 2
        output=$(cut -d' ' -f1-4 <<<"$output")
        assert_lines 'n2 0 2 10.77.0.2'{,} 'n3 1 2 10.77.0.2'{,}
    done
}

@test "a host file puts the master where rank 0 is, for env:// and for torchrun" {
    printf '%s\n' n3 n1 n2 >hosts
    for way in "${WAYS[@]}"; do
        use "$way"
        SLURM_HOSTFILE=hosts capture start -m arbitrary -n3 -- forms RANK NODE_RANK MASTER_ADDR
        assert_lines 'n1 1 1 10.77.0.3' 'n2 2 2 10.77.0.3' 'n3 0 0 10.77.0.3'
        # Debian 12's torchrun crashes without these two flags.
        SLURM_HOSTFILE=hosts capture start -m arbitrary -n3 -- \
            torchrun --redirects=1 --tee=1 --log_dir=. --monitor_interval=0.1 \
            "$ROOT/tests/slurm/forms" RANK WORLD_SIZE
        output=$(grep -o 'n[123] .*' <<<"$output" | sort)
        assert_lines 'n1 1 3' 'n2 2 3' 'n3 0 3'
    done
}

@test "a host list that can be read only once survives the implied flags" {
    capture on login bash -c 'srun --ddp -m arbitrary -w <(printf "n2\nn1\nn2\n") show RANK LOCAL_RANK NODE_RANK'
    assert_lines 'n1 1 0 1' 'n2 0 0 0' 'n2 2 1 0'
}

@test "uneven, cyclic and plane layouts have dense local ranks, and RANK is SLURM_PROCID" {
    local distribution
    for way in "${WAYS[@]}"; do
        use "$way"
        job -N3 --ntasks-per-node=4 <<'END'
            for layout in block cyclic plane=2; do
                start -n11 -m $layout -- show RANK SLURM_PROCID LOCAL_RANK LOCAL_WORLD_SIZE \
                    NODE_RANK WORLD_SIZE PET_NNODES | sort -k2n >$layout
            done
END
        assert_success
        for distribution in block cyclic plane=2; do
            awk '!($1 in order) { order[$1] = nodes++ }
                 $2 != NR - 1 || $3 != $2 || $4 != seen[$1]++ || $6 != order[$1] { exit 1 }
                 $7 != 11 || $8 != "-" { exit 1 }' "$distribution"
            assert_equal "$(cut -d' ' -f1,5 "$distribution" | sort | uniq -c | xargs)" \
                '4 n1 4 4 n2 4 3 n3 3'
        done
    done
}

@test "a cyclic layout forms on three nodes" {
    for way in "${WAYS[@]}"; do
        use "$way"
        capture start -N3 -n4 -m cyclic -- forms RANK LOCAL_RANK LOCAL_WORLD_SIZE
        assert_lines 'n1 0 0 2' 'n1 3 1 2' 'n2 1 0 1' 'n3 2 0 1'
    done
}

@test "a heterogeneous step is one world, with rank 0 on a later node" {
    for way in "${WAYS[@]}"; do
        use "$way"
        capture start -n2 -w n3 : -n3 -N2 -w n1,n2 -- forms RANK WORLD_SIZE NODE_RANK MASTER_ADDR
        assert_lines 'n1 '{2,3}' 5 1 10.77.0.3' 'n2 4 5 2 10.77.0.3' 'n3 '{0,1}' 5 0 10.77.0.3'
    done
}

@test "a heterogeneous step inside one allocation keeps its flags over the job's" {
    job -N3 -n6 --ddp=neuron <<'END'
        srun --ddp=deepspeed -w n1 -N1 -n2 : -w n2 -N1 -n1 show RANK CROSS_RANK TORCHELASTIC_RUN_ID
        srun --ddp=off -w n1 -N1 -n1 : -w n2 -N1 -n1 show RANK
END
    assert_lines 'n1 -' 'n1 '{0,1}' 0 -' 'n2 -' 'n2 2 1 -'
}

@test "sbatch warns of options in a later component, which Slurm does not hand on" {
    submit() {
        capture sbatch --hold <<<$'#!/bin/sh\n#SBATCH -N1 '"$1"$'\n#SBATCH hetjob\n#SBATCH -N1 '"$2"
        assert_success
    }
    submit '' --ddp
    assert_said 'ddp: warning: ' 'first component'
    submit --ddp --ddp-net=eth0
    assert_said 'first component'
    submit '--ddp=neuron --ddp-net=eth0' ''
    assert_quiet
    submit '--ddp --ddp-port=30000' '--ddp --ddp-port=30000'
    assert_quiet
}

@test "heterogeneous steps end every time" {
    # With PMIx, srun before 24.11 hangs in about one of six.
    job -n1 -w n1 : -n1 -w n2 <<<'for step in {1..15}; do srun --ddp : true; done'
    assert_success
}

@test "one component of a heterogeneous job is a world of its own" {
    for way in "${WAYS[@]}"; do
        use "$way"
        job -n1 -w n1 : -n2 -w n2 <<<'start --het-group=1 -- ddp-run show RANK WORLD_SIZE MASTER_ADDR'
        assert_lines 'n2 '{0,1}' 2 10.77.0.2'
    done
}

@test "one task alone is a world of one" {
    for way in "${WAYS[@]}"; do
        use "$way"
        capture start -w n2 -- show RANK WORLD_SIZE NNODES MASTER_ADDR PET_NNODES OMP_NUM_THREADS
        assert_lines 'n2 0 1 1 10.77.0.2 1 -'
    done
}

@test "--ddp-explain prints one table, before the program and without the secret" {
    for way in "${WAYS[@]}"; do
        use "$way"
        OMP_NUM_THREADS=3 run -0 start -N2 --ntasks-per-node=2 --ddp-explain --ddp-net=eth0 -- \
            sh -c '[ $RANK != 0 ] || echo $COLL_SECRET >&2'
        assert_equal "$(without_queueing <<<"$output" | head -n1)" 'ddp: 4 ranks on 2 nodes'
        assert_equal "$(grep -c 'NODE_RANK  NODE' <<<"$output")" 1
        assert_matches '^  1 +n2 +2-3 +2 +- +10.77.0.2 +eth0 +'"$(ddp-run --version | cut -d' ' -f2)$"
        assert_matches '--ddp-net +MASTER_ADDR=10.77.0.1 DDP_NODE_ADDR=10.77.0.1$'
        assert_matches 'left to your settings +OMP_NUM_THREADS$'
        assert_matches '^[0-9a-f]{32}$' "${lines[-1]}"
        assert_equal "$(grep -c "${lines[-1]}" <<<"$output")" 1
    done
}

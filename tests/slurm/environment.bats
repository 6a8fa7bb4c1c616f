#!/usr/bin/env bats
# What tasks inherit, what --ddp implies, and how the options travel.

load steps

setup_file() {
    cluster_start -N2
}

# The names that a step's environment has and that are not Slurm's or PMIx's.
names() {
    cut -d= -f1 <<<"$output" | grep -Ev '^(SLURM|SRUN_|PMIX|HWLOC|OMPI_MCA_orte_|TMPDIR$)' |
        LC_ALL=C sort -u | xargs
}

@test "with --export=NONE and no PATH a task gets exactly the documented variables" {
    for way in "${WAYS[@]}"; do
        use "$way"
        capture start -N2 --export=NONE -- /usr/bin/env
        assert_success
        assert_equal "$(names)" "COLL_PORT COLL_SECRET DDP_INIT_METHOD DDP_NODE_ADDR DDP_NODE_ADDRS DDP_RUN_ID GROUP_RANK \
GROUP_WORLD_SIZE JAX_COORDINATOR_ADDRESS LOCAL_RANK LOCAL_WORLD_SIZE MASTER_ADDR MASTER_PORT NNODES \
NODE_RANK PET_MASTER_ADDR PET_MASTER_PORT PET_NNODES PET_NODE_RANK PYTHONFAULTHANDLER \
PYTHONUNBUFFERED RANK WORLD_SIZE"
        assert_equal "$(grep -E '^(COLL|DDP|MASTER|JAX)' <<<"$output" | uniq -u | xargs)" \
            'DDP_NODE_ADDR=10.77.0.1 DDP_NODE_ADDR=10.77.0.2'
        assert_equal "$(grep -E '^(GROUP_RANK|GROUP_WORLD_SIZE|PET_NODE_RANK)=' <<<"$output" | xargs)" \
            'GROUP_RANK=0 GROUP_RANK=1 GROUP_WORLD_SIZE=2 GROUP_WORLD_SIZE=2 PET_NODE_RANK=0 PET_NODE_RANK=1'
    done
}

@test "without --ddp the environment and the open sockets are the same as without the plugin" {
    local with
    cat >probe <<'END'
        srun "$@" sh -c 'env | sed -E "s/(PID|PORT|_?ID|_TIME)=.*/\1/"
            ls /proc/self/fd
            ss -Hxa | grep -c slurm-ddp
            minicluster exec login ss -Hltn | wc -l'
END
    local path=${SLURM_PREFIX:+$SLURM_PREFIX/bin:}${PATH//$CLUSTER_COMMANDS:/}
    local clean=(on login env -i PATH="$path" SLURM_CONF=/var/spool/minicluster/slurm.conf)
    with=$("${clean[@]}" sh probe)
    assert_contains SLURM_PROCID "$with"
    run -0 "${clean[@]}" sh probe --ddp-port=30000 --ddp-explain
    refute_contains MASTER_ADDR
    refute_contains 'ddp: '
    plugstack none
    run -0 "${clean[@]}" sh probe
    assert_equal "$with" "$output"
}

@test "stale rendezvous variables are replaced or removed with one notice, and the group forms" {
    for way in "${WAYS[@]}"; do
        use "$way"
        RANK=0 WORLD_SIZE=99 MASTER_ADDR=old TORCHELASTIC_USE_AGENT_STORE=True PET_RDZV_ENDPOINT=old:1 \
            capture start -N2 -- forms RANK WORLD_SIZE TORCHELASTIC_USE_AGENT_STORE PET_RDZV_ENDPOINT
        assert_lines 'n1 0 2 - -' 'n2 1 2 - -'
        assert_said notice ' RANK' WORLD_SIZE MASTER_ADDR TORCHELASTIC_USE_AGENT_STORE
        WORLD_SIZE=2 capture start -N2 -- true
        assert_quiet
        capture start -N2 --export=ALL,NODE_RANK=0 -- show NODE_RANK
        assert_lines 'n1 0' 'n2 1'
        assert_said NODE_RANK
    done
}

@test "what an outer step set is not the user's, but what the user changed is" {
    for way in "${WAYS[@]}"; do
        use "$way"
        job -N2 -n4 -c2 <<'END'
            start -N1 -n2 -c2 --ddp=deepspeed,apptainer --ddp-net=eth0 -- bash -c '[ $RANK = 1 ] ||
                NCCL_SOCKET_IFNAME=mine start --overlap -N1 -n2 -c1 -w n2 -- show OMP_NUM_THREADS \
                    MASTER_ADDR GLOO_SOCKET_IFNAME NCCL_SOCKET_IFNAME LOCAL_SIZE APPTAINERENV_RANK'
END
        assert_lines 'n2 1 10.77.0.2 - mine - -'{,}
        assert_quiet
    done
}

@test "profiles add their variables, in any letter case, beside the site's" {
    for way in "${WAYS[@]}"; do
        use "$way"
        capture start -N2 -n3 --ddp='DeepSpeed, neuron,apptainer' --ddp-port=30000 -- bash -c \
            '[ $TORCHELASTIC_RUN_ID = $DDP_RUN_ID ] && show LOCAL_SIZE CROSS_RANK CROSS_SIZE \
                NEURON_RT_ROOT_COMM_ID APPTAINERENV_RANK APPTAINERENV_CROSS_RANK'
        assert_lines 'n1 2 0 2 10.77.0.1:30005 '{0,1}' 0' 'n2 1 1 2 10.77.0.1:30005 2 1'
    done
    plugstack 'optional profile=apptainer'
    capture srun --ddp=deepspeed show APPTAINERENV_LOCAL_SIZE
    assert_lines 'n1 1'
}

@test "sbatch and salloc hand their options to each srun, and off cancels them" {
    job -N2 --ddp=deepspeed --ddp-port=30008 <<'END'
        show RANK
        srun --export=NONE "$(command -v show)" MASTER_PORT CROSS_RANK
        srun --ddp -w n1 -N1 -n1 show SLURM_STEP_ID CROSS_RANK
        srun --ddp=off -w n1 -N1 -n1 show SLURM_STEP_ID RANK PMIX_RANK SLURM_KILL_BAD_EXIT
END
    assert_lines 'n1 -' 'n1 1 0' 'n1 2 - - -' 'n1 30008 0' 'n2 30008 1'
    job -N2 --ddp --export=NONE <<<"${SLURM_PREFIX:+$SLURM_PREFIX/bin/}srun $ROOT/tests/slurm/show RANK"
    assert_lines 'n1 0' 'n2 1'
    capture salloc -N2 --ddp srun show RANK
    assert_lines 'n1 0' 'n2 1'
}

@test "the interactive step of salloc --ddp is left alone, and its own steps are not" {
    plugstack 'optional timeout=1'
    capture salloc -N2 --ddp srun --interactive --preserve-env bash -c \
        'show RANK SLURM_DDP_TICKET SLURM_KILL_BAD_EXIT; sleep 1.5; srun show RANK'
    assert_lines 'n1 - - -' 'n1 0' 'n2 1'
    assert_quiet
}

@test "a failure ends the step unless the user or the site chose otherwise" {
    local task='[ $RANK = 0 ] && exit 3; sleep $0; echo survived'
    capture srun -N2 --mpi=none --ddp sh -c "$task" 100
    assert_failure
    assert_equal "$output" ''
    capture srun -N2 --mpi=none --ddp -K0 sh -c "$task" 1
    assert_equal "$status $output" '3 survived'
    plugstack 'optional kill_on_bad_exit=no'
    capture srun -N2 --mpi=none --ddp sh -c "$task" 1
    assert_equal "$status $output" '3 survived'
}

@test "each task gets the job's CPUs per task, unless srun names its own" {
    job -n2 -c4 <<'END'
        cpus='echo $(scontrol show step $SLURM_JOB_ID.$SLURM_STEP_ID | grep -o " CPUs=[0-9]*") $OMP_NUM_THREADS ${SRUN_CPUS_PER_TASK--}'
        srun --ddp --exact sh -c "$cpus"
        srun --ddp --exact -c2 sh -c "$cpus"
        OMP_NUM_THREADS=3 srun --ddp --exact sh -c "$cpus"
END
    assert_lines 'CPUs=4 2 -'{,} 'CPUs=8 3 -'{,} 'CPUs=8 4 -'{,}
    job -n2 -c3 -w n1 : -n2 -c2 -w n2 <<<'srun --ddp : show OMP_NUM_THREADS'
    assert_lines 'n1 3'{,} 'n2 2'{,}
}

@test "--preserve-env gives the right world, and a warning about SLURM_NTASKS" {
    for way in "${WAYS[@]}"; do
        use "$way"
        job -N2 -n4 <<<'start --preserve-env -n2 -- show WORLD_SIZE LOCAL_WORLD_SIZE'
        assert_lines {n1,n2}' 2 1'
        assert_said 'SLURM_NTASKS is 4' --preserve-env
    done
}

@test "a mistyped option, profile, subnet or port is refused before anything is queued" {
    local command before
    before=$(srun printenv SLURM_JOB_ID)
    for command in 'srun true' 'sbatch --wrap=true' 'salloc true'; do
        read -r program rest <<<"$command"
        capture "$program" --ddp=deepsped "$rest"
        assert_refused deepsped 'deepspeed, neuron, apptainer'
        capture "$program" --ddp --ddp-net=10.0.0/24 "$rest"
        assert_refused 10.0.0/24 10.1.0.0/16 ib0
        capture "$program" --ddp --ddp-port=80 "$rest"
        assert_refused '1024 to 65528'
        capture "$program" --ddp --ddp-prot=2000 "$rest"
        assert_refused --ddp-prot '--ddp-net, --ddp-port, --ddp-explain'
    done
    printf '#!/bin/sh\n#SBATCH --ddp=nueron\n' >script
    capture sbatch script
    assert_refused nueron
    printf '#!/bin/sh\n\n# A comment\n#SBATCH -n1 --ddp --ddp_net=eth0\ntrue\n' >script
    capture sbatch script
    assert_refused --ddp_net '--ddp-net, --ddp-port, --ddp-explain'
    assert_equal "$(srun printenv SLURM_JOB_ID)" $((before + 1))
}

@test "a program's own --ddp flags are not blamed for another mistake" {
    capture srun --no-such-flag python train.py --ddp-backend=nccl
    assert_failure
    assert_quiet
    printf '#!/bin/sh\n#SBATCH --no-such-flag # --ddpp\ntrue\n#SBATCH --ddpp\n' >script
    capture sbatch script --ddp.rank 0
    assert_failure
    assert_quiet
}

@test "flags before and after --ddp, empty words and limits survive srun's restart" {
    capture on login bash -c 'ulimit -Sn 777; umask 027
        echo input | srun --export=ALL,A=1,B=2 -m block:cyclic --propagate=NOFILE --ddp -J "a b" sh -c \
            "echo \$A \$B \$SLURM_JOB_NAME \$(ulimit -Sn) \$(umask) \$(cat) \$# \$2" name "" last'
    assert_lines '1 2 a b 777 0027 input 2 last'
}

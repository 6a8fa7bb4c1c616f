#!/usr/bin/env bats
# What an administrator must be able to rely on.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load steps

# Unlike the other files' clusters: debug logs, daemons that also listen on IPv6, and no PMIx.
setup_file() {
    cluster_start -N2 --no-pmix --conf SrunPortRange=40000-40099 --conf SlurmdDebug=debug3 \
        --conf CommunicationParameters=EnableIPv6 \
        --hook 'minicluster link six eth1 "fd00::1:$MINICLUSTER_INDEX/64"'
}

assert_healthy() {
    assert_equal "$(sinfo -hR)" ''
    refute_contains 'Segmentation' "$(cluster_log n1)"
    assert_equal "$(srun -N2 hostname | sort | xargs)" 'n1 n2'
}

@test "the plugin links only libc and exports only hooks" {
    local plugin=$BUILD/lib/slurm/spank_ddp.so
    assert_equal "$(objdump -p "$plugin" | awk '/NEEDED/ && !/lib(c|dl|pthread)\.so|ld-linux/')" ''
    run nm -D --defined-only "$plugin"
    assert_contains slurm_spank_task_init
    assert_equal "$(grep -Ev ' (slurm_spank_|plugin_|spank_plugin_version)' <<<"$output")" ''
}

@test "Slurm without PMIx gives the same variables, and no complaint" {
    capture srun -N2 --ddp show PMIX_RANK RANK WORLD_SIZE MASTER_ADDR
    assert_lines 'n1 - 0 2 10.77.0.1' 'n2 - 1 2 10.77.0.1'
    assert_equal "$stderr" ''
}

@test "where srun reaches the nodes over IPv6, so does training" {
    on login sed 's/NodeAddr=10.77.0./NodeAddr=fd00::1:/' /var/spool/minicluster/slurm.conf >slurm.conf
    for way in "${WAYS[@]}"; do
        use "$way"
        capture on login env SLURM_CONF="$PWD/slurm.conf" start -N2 --ddp-port=30000 -- \
            show SLURM_SRUN_COMM_HOST DDP_INIT_METHOD
        assert_lines {n1,n2}' fd00::1:0 tcp://[fd00::1:1]:30000'
        capture start -N2 -- show MASTER_ADDR
        assert_lines {n1,n2}' 10.77.0.1'
    done
}

@test "a PMIx plugin that cannot start counts as none" {
    local folder
    folder=$(scontrol show config | awk '/^PluginDir/ { print $3 }')
    echo 'int init(void) { return -1; }' | cc -shared -fPIC -xc -o mpi_pmix.so -
    on login sed "\$aPluginDir=$PWD:$folder" /var/spool/minicluster/slurm.conf >slurm.conf
    capture on login env SLURM_CONF="$PWD/slurm.conf" srun --ddp=mpi show RANK
    assert_lines 'n1 0'
    assert_said warning 'cannot load pmix' --mpi=list
    assert_equal "$(wc -l <<<"$stderr")" 1
}

@test "a wrong site argument fails only --ddp steps, and is named" {
    local flag
    for flag in optional required; do
        plugstack "$flag ports=80-90"
        capture srun --ddp true
        assert_refused "'ports=80-90'" plugstack.conf
        capture sbatch --ddp --wrap=true
        assert_refused "'ports=80-90'"
        job -N2 <<<'srun show RANK'
        assert_lines 'n1 -' 'n2 -'

        plugstack "$flag"
        plugstack "$flag tiemout=5" n1
        job -N2 --ddp <<<'srun --ddp=off show RANK'
        assert_lines 'n1 -' 'n2 -'
        capture srun -N2 --ddp show RANK
        assert_refused "n1: the argument 'tiemout=5'" timeout=
        assert_healthy
    done
}

@test "no value that a user passes drains a node or gets a privileged port" {
    local flag token ticket long
    token=$(printf '%032d' 0) long=$(printf '%%n%0100000d' 0)
    for flag in optional required; do
        plugstack "$flag"
        # From a submit host without the plugin, nothing checks these before the node does.
        plugstack none login
        for ticket in '' junk "$long" \
            "2\t"{"22\t$token\t5\t0\t0\t","2000\t$token\t"{'5\t0\t80\t','5\t0\t0\t%s/-1','99999999999\t0\t0\t'}}'\t0\t0\t0\t0\t'; do
            capture on --user user1 login env SLURM_DDP_TICKET="${ticket//\\t/$'\t'}" srun -n2 echo ran
            assert_refused SLURM_DDP_TICKET
        done
        # A batch step is where a failure would drain the node.
        SLURM_DDP_TICKET=junk _SLURM_SPANK_OPTION_ddp_ddp=$long _SLURM_SPANK_OPTION_ddp_ddp_port=80 \
            job -N1 <<<'show MASTER_PORT'
        assert_lines 'n1 -'

        plugstack "$flag" login
        capture on --user user1 login env SLURM_PROCID=9 SLURM_GTIDS=x SLURM_SRUN_COMM_HOST=x \
            SLURM_DDP_TICKET=junk SLURM_DDP_OURS="$long" RANK="$long" SLURM_DDP_IMPLIED="$long" \
            _SLURM_SPANK_OPTION_ddp_ddp_port=80 srun --ddp sh -c 'echo $RANK $((MASTER_PORT >= 20000))'
        assert_lines '0 1'
        assert_healthy
    done
}

@test "stray, silent and oversized connections neither stall nor steer the exchange" {
    capture srun -N2 --ddp --prolog="$ROOT/tests/slurm/strays" show RANK MASTER_ADDR
    touch finished
    test -s token
    assert_lines 'n1 0 10.77.0.1' 'n2 1 10.77.0.1'
    assert_equal "$stderr" ''
}

@test "the exchange stays in SrunPortRange, shows no secret, and leaves no port behind" {
    local port token secret
    printf '#!/bin/sh\necho "$SLURM_DDP_TICKET" >ticket\n' >prolog
    chmod +x prolog
    run --separate-stderr srun -vvvv -N2 --ddp --ddp-explain --prolog=./prolog sh -c \
        'echo $COLL_SECRET >secret; env | grep ^SLURM; cat /proc/[0-9]*/cmdline 2>&1 | tr "\0" " " >>commands'
    assert_success
    read -r _ port token _ <ticket
    secret=$(<secret)
    ((port >= 40000 && port <= 40099 && ${#token} == 32 && ${#secret} == 32))
    refute_contains "$token" "$output$stderr"
    refute_contains "$secret" "$stderr"
    assert_contains slurmstepd "$(<commands)"
    run -1 grep -l -e "$token" -e "$secret" commands "$MINICLUSTER_DIR"/*.{log,out}
    assert_equal "$(on login ss -Hltn "sport = :$port")" ''
    refute_contains slurm-ddp "$(on n1 cat /proc/net/unix)"
}

@test "a --ddp step makes no more calls to slurmctld than a plain one" {
    job -N2 -n8 <<'END'
        calls() {
            sdiag --reset >/dev/null
            srun "$@" true
            sdiag | awk '/^Remote Procedure Call statistics by user/ { exit }
                /^\t(REQUEST|MESSAGE)/ && !/STATS_INFO|STEP_COMPLETE|REGISTRATION|EPILOG|PROLOG/ { printf "%s %s ", $1, $(NF - 2) }'
            echo
        }
        calls
        calls --ddp
END
    assert_success
    assert_contains REQUEST_JOB_STEP_CREATE
    assert_equal "$(uniq <<<"$output" | wc -l)" 1
}

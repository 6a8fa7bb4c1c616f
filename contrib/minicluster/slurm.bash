# shellcheck shell=bash disable=SC2154 # variables come from common.bash
# Slurm's configuration files and daemons.

# The name is random, since clusters that share a home folder also share job ids.
slurm_defaults() {
    cat <<END
ClusterName=mini$SRANDOM
SlurmctldHost=login($(host_address 0))
SlurmUser=root
AuthInfo=socket=$top/local/munge.socket
StateSaveLocation=$top/state
SlurmctldPidFile=$top/local/slurmctld.pid
SlurmdPidFile=$top/local/slurmd.pid
SlurmdSpoolDir=$top/local/spool
TmpFS=$top/local/tmp
PlugStackConfig=$top/local/plugstack.conf
SlurmctldLogFile=$top/log/slurmctld.log
SlurmdLogFile=$top/log/%n.log
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
GresTypes=gpu
SlurmdParameters=config_overrides
PropagateResourceLimits=NONE
SchedulerParameters=bf_interval=1,sched_interval=1,sched_min_interval=0,batch_sched_delay=0
KillWait=5
MessageTimeout=30
TCPTimeout=10
PartitionName=main Nodes=ALL Default=YES
END
}

# Adds the nodes to slurm.conf and their GPUs to gres.conf. Slurm wants a character device for
# each GPU, and a user namespace may bind /dev/null where it may not mknod.
slurm_write_nodes() {
    local i gpu count gres
    for i in "${!nodes[@]}"; do
        count=${gpus[i]:-${gpus[0]}} gres=''
        for ((gpu = 0; gpu < count; gpu++)); do
            touch "$top/dev/gpu$gpu"
            mount --bind /dev/null "$top/dev/gpu$gpu"
            echo "NodeName=${nodes[i]} Name=gpu Type=a100 File=$top/dev/gpu$gpu" >>"$top/gres.conf"
            gres=Gres=gpu:a100:$count
        done
        echo "NodeName=${nodes[i]} NodeAddr=$(host_address $((i + 1))) CPUs=$cpus" \
            "RealMemory=1048576 $gres" >>"$top/slurm.conf"
    done
}

slurm_write_plugstack() {
    local flag arguments file=${plugin:-${BUILD:-$checkout/build}/lib/slurm/spank_ddp.so}
    : >"$top/plugstack.conf"
    [[ $plugin != none ]] || return 0
    [[ -f $file ]] || { say "$file is not built, so srun will have no --ddp" && return; }
    # A copy, since user1 and user2 may not be able to read the checkout.
    install -D -m 644 "$file" "$top/lib/slurm/spank_ddp.so"
    ln -s lib/slurm/spank_ddp.so "$top/spank_ddp.so"
    [[ ! -d ${file%/*}/../slurm-ddp ]] || cp -rL "${file%/*}/../slurm-ddp" "$top/lib"
    chmod -R a+rX "$top/lib"
    read -r flag arguments <<<"$plugstack"
    echo "$flag $top/spank_ddp.so $arguments" >"$top/plugstack.conf"
}

slurm_hide_pmix() {
    local plugins
    plugins=$(ldd "$(command -v srun)" | awk '/libslurmfull/ {print $3}' | xargs -r dirname)
    [[ -d $plugins ]] || die "--no-pmix: cannot find the plugin folder of $(command -v srun)"
    cp -r "$plugins" "$top/plugins"
    rm -f "$top"/plugins/mpi_pmix*
    mount --bind "$top/plugins" "$plugins"
}

slurm_configure() {
    local line release cgroup=disabled
    slurm_defaults >"$top/slurm.conf"
    : >"$top/gres.conf"
    slurm_write_nodes
    for line in "${conf[@]}"; do
        # Only partitions and nodes may have several lines.
        [[ ${line,,} =~ ^(partition|node)name= || ! $line =~ ^[A-Za-z]+= ]] ||
            sed -i "/^${line%%=*}=/Id" "$top/slurm.conf"
        echo "$line" >>"$top/slurm.conf"
    done
    # Older releases cannot turn cgroups off, but their v1 plugin does nothing unless it is used.
    release=$(slurmd -V | grep -o '[0-9]\+' | head -n 1)
    ((release >= 24)) || cgroup=cgroup/v1
    echo "CgroupPlugin=$cgroup" >"$top/cgroup.conf"
    slurm_write_plugstack
    [[ $pmix == yes ]] || slurm_hide_pmix
    # Also a program with an empty environment must not find the machine's own configuration.
    if [[ -d /etc/slurm ]]; then
        mount -t tmpfs -o mode=755 tmpfs /etc/slurm
        ln -s "$top"/{slurm,gres,cgroup}.conf /etc/slurm
    fi
}

# daemon_start HOST NAME COMMAND...: in its own session, out of the terminal's reach.
daemon_start() {
    (host_exec "$1" setsid env --default-signal "${@:3}") >"$top/log/$2.out" 2>&1 </dev/null &
    daemons[$!]=$2
    disown
}

# await WHAT COMMAND...
await() {
    local pid deadline=$((SECONDS + 60))
    until "${@:2}"; do
        for pid in "${!daemons[@]}"; do
            [[ ! -d /proc/$pid ]] || continue
            tail -n 10 "$top/log/${daemons[pid]}.out" >&2
            die "${daemons[pid]} stopped while starting"
        done
        if ((SECONDS > deadline)); then
            tail -n 5 "$top"/log/*.out >&2
            die "$1 did not start within a minute"
        fi
        sleep 0.03
    done
}

munge_listens() {
    (host_exec "$1" test -S "$top/local/munge.socket")
}

controller_listens() {
    [[ -n $(host_exec login ss -Hltn) ]]
}

nodes_idle() {
    [[ $(host_exec login sinfo -h -o %t 2>/dev/null | sort -u) == idle ]]
}

# One munged for each host: a shared one would take the second node's use of a job's credential for
# a replay. --force, because in a user namespace / belongs to nobody.
munge_start() {
    local host
    (umask 077 && head -c 128 /dev/urandom >"$top/munge.key")
    for host in login "${nodes[@]}"; do
        daemon_start "$host" "munged-$host" munged --foreground --force --key-file="$top/munge.key" \
            --socket="$top/local/munge.socket" --pid-file="$top/local/munge.pid" \
            --seed-file="$top/local/munge.seed"
    done
    for host in login "${nodes[@]}"; do
        await munged munge_listens "$host"
    done
}

# In order, because a daemon that finds its server absent waits a second to try again.
slurm_start() {
    local node daemons=()
    munge_start
    daemon_start login slurmctld slurmctld -D
    await slurmctld controller_listens
    for node in "${nodes[@]}"; do
        daemon_start "$node" "slurmd-$node" slurmd -D -N "$node"
    done
    await "the nodes" nodes_idle
}

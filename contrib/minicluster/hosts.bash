# shellcheck shell=bash disable=SC2154 # variables come from common.bash
# A host is a sleeping process that holds its own network, mount, UTS and IPC namespaces.
# The switches are bridges in the network namespace of the cluster's init, which is no host.

# host_address INDEX: the login host is 0, and nodes count from 1.
host_address() {
    echo "10.77.0.$(($1 ? $1 : 254))"
}

# Prints the lines for /etc/hosts.
host_table() {
    local index=0 name
    printf '127.0.0.1 localhost\n::1 localhost\n'
    for name in login "${nodes[@]}"; do
        echo "$(host_address "$index") $name"
        index=$((index + 1))
    done
}

# host_link SWITCH INTERFACE [ADDRESS...], on a host.
host_link() {
    local switch=$1 interface=$2 port=p$BASHPID address
    ip link add "$interface" up type veth peer name "$port" netns 1
    # Another host may have made the switch already.
    nsenter -t 1 -n ip link add "sw-$switch" up type bridge mcast_snooping 0 2>/dev/null || true
    nsenter -t 1 -n ip link set "$port" master "sw-$switch" up
    for address in "${@:3}"; do
        if [[ $address == *:* ]]; then
            ip address add "$address" dev "$interface" nodad
        else
            ip address add "$address" dev "$interface"
        fi
    done
}

# host_set_up NAME INDEX, inside the host's new namespaces.
host_set_up() {
    hostname "$1"
    # A sysfs shows the interfaces of whoever mounted it, and UCX reads them there.
    mount -t sysfs sysfs /sys
    mount -t tmpfs tmpfs /dev/shm
    mount -t tmpfs -o mode=755 tmpfs "$top/local"
    mkdir "$top/local/spool"
    mkdir -m 1777 "$top/local/tmp"
    cp "$top"/{hosts,plugstack.conf} "$top/local"
    mount --bind "$top/local/hosts" /etc/hosts
    # UCX tells hosts apart by their boot id.
    cat /proc/sys/kernel/random/uuid >"$top/local/boot_id"
    mount --bind "$top/local/boot_id" /proc/sys/kernel/random/boot_id
    ip link set lo up
    host_link main eth0 "$(host_address "$2")/24"
}

# host_create NAME INDEX
host_create() {
    local pid
    read -r pid < <(setsid unshare --net --mount --uts --ipc bash -euc \
        '. "$0/common.bash"; . "$0/hosts.bash"; host_set_up "$@"; echo $$; exec sleep infinity' \
        "$here" "$@" </dev/null) || die "could not create host $1"
    echo "$pid $2" >"$top/pids/$1"
}

# host_exec HOST COMMAND...: replaces this process.
host_exec() {
    local pid index
    [[ -f $top/pids/$1 ]] || die "no host '$1'; there are: $(cd "$top/pids" && echo *)"
    read -r pid index <"$top/pids/$1"
    exec nsenter -t "$pid" --net --mount --uts --ipc env -C "$PWD" "SLURM_CONF=$top/slurm.conf" \
        "MINICLUSTER_HOST=$1" "MINICLUSTER_INDEX=$index" "${@:2}"
}

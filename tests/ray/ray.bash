# shellcheck shell=bash
# Shared by ddp-ray's tests.

# shellcheck source=../slurm/steps.bash
. "${BASH_SOURCE[0]%/*}/../slurm/steps.bash"

# ray_cluster_start [OPTION...]: each node has its own TMPDIR, and Slurm hands out memory.
ray_cluster_start() {
    cluster_start --conf SelectTypeParameters=CR_CPU_Memory --conf DefMemPerCPU=500 \
        --hook 'mount -t tmpfs tmpfs /var/tmp' "$@"
    export TMPDIR=/var/tmp
}

use_standin() {
    PATH=$ROOT/tests/ray/standin:$PATH
}

# The cluster has its own process table.
assert_no_ray() {
    assert_equal "$(on login ps -eo stat,args | grep -E '^[^Z]* .*(raylet|gcs_server|ray::|site-packages/ray/|sleep 300)')" ''
}

assert_nothing_left() {
    assert_no_ray
    assert_equal "$(on n1 ls /var/tmp)$(on n2 ls /var/tmp)" ''
}

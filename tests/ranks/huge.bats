load ranks

setup() {
    (($(awk '/^MemAvailable/ {print $2}' /proc/meminfo) > 6 << 20)) || skip "needs 6 GiB of memory"
}

@test "counts past 2^31 in a node" {
    ranks 2 footprint counts_past_2_to_the_31
}

@test "counts past 2^31 across nodes" {
    UCX_TLS=tcp,self ranks 0,1 footprint counts_past_2_to_the_31
}

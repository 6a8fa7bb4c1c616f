#!/usr/bin/env bats
# Scripts that run without --ddp run with it too: make test-frameworks.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load ../slurm/steps

setup_file() {
    BIN=$("$ROOT/contrib/deps/conda-env" frameworks)/bin
    MPI_PYTHON=$("$ROOT/contrib/deps/conda-env" mpi4py)/bin/python
    export BIN MPI_PYTHON HERE=$BATS_TEST_DIRNAME
    cluster_start -N2
}

# own_names 127.0.1.1|real: what each node's own name maps to.
own_names() {
    local i own
    for i in 1 2; do
        own=${1/real/10.77.0.$i}
        printf '127.0.0.1 localhost\n%s n%s\n10.77.0.%s n%s\n' "$own" $i $((3 - i)) $((3 - i)) |
            on n$i tee /etc/hosts >/dev/null
    done
}

# assert_ranks N: so many ranks printed a right sum.
assert_ranks() {
    assert_success
    assert_equal "$(grep -c "rank [0-9] mean 1.5" <<<"$output")" "$1"
}

@test "a loop of one-node steps forms one torchrun group, without an id or a port" {
    own_names real
    for flag in '' --ddp; do
        FLAG=$flag job -N2 <<'END'
            for meeting in '--rdzv_backend c10d --rdzv_endpoint n1:29400' '--master_addr n1'; do
                for i in 0 1; do
                    srun $FLAG -N1 -w n$((i + 1)) "$BIN/torchrun" --nnodes 2 --node_rank $i $meeting \
                        "$HERE/torch_mean.py" &
                done
                wait
            done
END
        assert_ranks 4
    done
}

@test "c10d meets at MASTER_ADDR or on another node, though own names map to loopback" {
    own_names 127.0.1.1
    local run=("$BIN/torchrun" --nnodes 2 --rdzv_backend c10d "$HERE/torch_mean.py") endpoint
    MASTER_ADDR=n1 MASTER_PORT=29400 GLOO_SOCKET_IFNAME=eth0 capture timeout 100 srun -N2 \
        bash -c '"$0" --rdzv_endpoint $MASTER_ADDR:$MASTER_PORT "$@"' "${run[@]}"
    assert_ranks 2
    for endpoint in '$MASTER_ADDR:$MASTER_PORT' n2:29401; do
        capture start -N2 -- bash -c '"$0" --rdzv_endpoint '"$endpoint"' "$@"' "${run[@]}"
        assert_ranks 2
    done
}

@test "Lightning starts its own workers in an interactive shell" {
    own_names real
    for flag in '' --ddp; do
        capture on login timeout 100 at-terminal salloc -Q $flag srun --pty bash --norc \
            <<<"$BIN/python $HERE/lightning_spawn.py; exit"
        assert_ranks 2
    done
}

@test "JAX forms beside a proxy from which the nodes are exempt by name" {
    own_names real
    for flag in '' --ddp; do
        # Nothing listens there.
        https_proxy=http://127.0.0.1:9 no_proxy=n1,n2 capture timeout 100 srun -N2 $flag \
            "$BIN/python" "$HERE/jax_mean.py"
        assert_ranks 2
    done
}

@test "a program built with conda's MPICH runs alone as without --ddp, and forms one world" {
    local prefix=${MPI_PYTHON%/bin/python}
    echo '#include <mpi.h>
        #include <stdio.h>
        int main(void) { int size; MPI_Init(0, 0); MPI_Comm_size(MPI_COMM_WORLD, &size);
                         printf("%d", size); puts(""); return MPI_Finalize(); }' >size.c
    cc -o size size.c -I"$prefix/include" -L"$prefix/lib" -lmpi -Wl,-rpath,"$prefix/lib"
    for flag in '' --ddp; do
        capture timeout 100 srun -n1 $flag ./size
        assert_lines 1
    done
    capture timeout 100 srun -N2 --ddp ./size
    assert_lines 2 2
}

@test "importing mpi4py with conda's MPICH does no harm" {
    for flag in '' --ddp; do
        capture timeout 100 srun -N2 $flag "$MPI_PYTHON" -c 'from mpi4py import MPI; print(MPI.COMM_WORLD.size)'
        assert_lines 1 1
    done
}

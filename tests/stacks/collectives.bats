#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2034,SC2030,SC2031 # shared with look.bash

load look
load native
OPEN_MPI=(mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none --mca btl 'self,vader')

setup_file() {
    make_programs_folder
}

mpi_ranks_wait() {
    SOURCE=$STACKS/on_mpi.c
    start "$@" -n 2 "$PROGRAMS/mpi"
    passes init 'rendezvous in MPI_Init at main'
    waits allreduce 'MPI_Allreduce at main'
    waits barrier 'MPI_Barrier at main'
    waits recv 'MPI_Recv at main'
    passes operator 'work in - at stuck_sum'
    passes finalize 'rendezvous in MPI_Finalize at main'
    wait_until 30 answers 0 ended
}

@test "Open MPI" {
    COMPILER=mpicc.openmpi compile mpi on_mpi.c -g -O2
    mpi_ranks_wait "${OPEN_MPI[@]}"
}

@test "MPICH, with the tripwire by ptrace" {
    COMPILER=mpicc.mpich compile mpi on_mpi.c -g
    UCX_TLS=self,sm WAY=ptrace mpi_ranks_wait --no-perf mpiexec.mpich -hosts 127.0.0.1
}

@test "mpi4py" {
    SOURCE=$STACKS/on_mpi4py.py
    start "${OPEN_MPI[@]}" -n 2 /usr/bin/python3 "$SOURCE"
    passes init 'rendezvous in MPI_Init* at <module>'
    waits allreduce 'MPI_* at <module>'
    enter finalize
    sees 'rendezvous in *inalize at *'
}

@test "libcoll" {
    SOURCE=$STACKS/on_coll.c
    compile coll on_coll.c -g -O2 -I"$ROOT/libcoll/include" -L"$BUILD/lib" -lcoll -Wl,-rpath,"$BUILD/lib"
    start "$ROOT/tests/ranks/launch" 2 "$PROGRAMS/coll"
    passes init 'rendezvous in coll_init at main'
    waits allreduce 'coll_allreduce at main'
    waits recv 'coll_recv at main'
    passes finalize 'rendezvous in coll_finalize at main'
}

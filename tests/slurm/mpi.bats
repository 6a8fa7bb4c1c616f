#!/usr/bin/env bats
# Which steps get PMIx, and that the others run as they do without --ddp.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load steps

setup_file() {
    cluster_start -N2
    cd "$BATS_FILE_TMPDIR" || return
    # Each prints whether it was given PMIx. One needs libmpi, and one only a library that does.
    echo '#include <stdio.h>
        #include <stdlib.h>
        int main(void) { return puts(getenv("PMIX_RANK") ? "pmix" : getenv("PMI_FD") ? "pmi2" : "none") < 0; }' >probe.c
    cc -o plain probe.c
    mpicc.openmpi -Wl,--no-as-needed -o direct probe.c
    mpicc.openmpi -Wl,--no-as-needed -shared -o libsolver.so -xc /dev/null
    cc -Wl,--no-as-needed,-rpath,"$PWD" -o indirect probe.c -L. -lsolver
    mpicc.openmpi -o sum "$ROOT/tests/templates/standins/mpi_sum.c"
    export PROGRAMS=$PWD
}

# gets pmix|pmi2|none SRUN_ARGUMENT...
gets() {
    capture srun "${@:2}"
    assert_lines "$1"
    assert_quiet
}

@test "only a program that needs libmpi gets PMIx, however it is named" {
    gets none "$PROGRAMS/direct"
    gets none --ddp "$PROGRAMS/plain" "$PROGRAMS/direct"
    gets none --ddp -J "$PROGRAMS/direct" "$PROGRAMS/plain"
    gets pmix --ddp -J test "$PROGRAMS/direct"
    gets pmix --ddp "$PROGRAMS/indirect"
    capture env --ignore-signal=CHLD srun --ddp "$PROGRAMS/direct"
    assert_lines pmix
    gets pmix --ddp --chdir "$PROGRAMS" ./direct
    PATH=$PATH:$PROGRAMS gets pmix --ddp ddp-run --timeout 1m -- direct
}

@test "an MPICH that was built without PMIx gets PMI-2" {
    cc -shared -Wl,-soname,libmpi.so.12 -o libmpi.so.12 -xc /dev/null
    cc -Wl,--no-as-needed,-rpath,"$PWD" -o mpich "$PROGRAMS/probe.c" libmpi.so.12
    gets pmi2 --ddp ./mpich
    gets pmi2 --ddp -J "$PROGRAMS/direct" ./mpich
    gets pmix --ddp -J ./mpich "$PROGRAMS/direct"
    gets none --ddp -J ./mpich "$PROGRAMS/plain"
    I_MPI_PMI_LIBRARY=libpmix.so gets pmix --ddp ./mpich
    # shellcheck disable=SC2046
    cc -shared -Wl,--no-as-needed,-soname,libmpi.so.12 -o libmpi.so.12 -xc /dev/null $(pkg-config --libs pmix)
    gets pmix --ddp ./mpich
}

@test "the profile and the site give PMIx to any program, and the user's own choice wins" {
    gets pmix --ddp=MPI "$PROGRAMS/plain"
    gets none --ddp=mpi --mpi=none "$PROGRAMS/plain"
    SLURM_MPI_TYPE=pmi2 gets pmi2 --ddp "$PROGRAMS/direct"
    on login sed s/MpiDefault=none/MpiDefault=pmi2/ /var/spool/minicluster/slurm.conf >slurm.conf
    capture on login env SLURM_CONF="$PWD/slurm.conf" srun --ddp=mpi show PMIX_RANK PMI_RANK
    assert_lines 'n1 - 0'
    plugstack "optional mpi=$(srun --mpi=list 2>&1 | grep -om1 'pmix_v[0-9]*')" login
    gets pmix --ddp "$PROGRAMS/plain"
    plugstack 'optional mpi=none' login
    gets none --ddp "$PROGRAMS/direct"
    gets pmix --ddp=mpi "$PROGRAMS/plain"
}

@test "nothing implied reaches an srun inside the task" {
    capture srun --ddp=mpi show PMIX_RANK SLURM_MPI_TYPE SLURM_DDP_IMPLIED SLURM_DDP_TICKET
    assert_lines 'n1 0 - - -'
}

@test "--ddp=off over a script's --ddp gives a plain step" {
    job --ddp=off -n1 -c2 <<'END'
#SBATCH --ddp=mpi
        srun "$PROGRAMS/direct"
        srun show RANK SLURM_KILL_BAD_EXIT SRUN_CPUS_PER_TASK SLURM_DDP_IMPLIED
END
    assert_lines 'n1 - - - -' none
}

@test "two Open MPI children at once in each task run alone, as without --ddp" {
    local flag plain
    for flag in '' --ddp; do
        capture timeout 100 srun -N2 $flag bash -c 'unset ${!SLURM*}; "$0" & "$0" && wait $!' "$PROGRAMS/sum"
        assert_success
        assert_equal "$(wc -l <<<"$output")" 4
        assert_equal "$output" "${plain:=$output}"
    done
}

@test "a node on which PMIx cannot start runs an ordinary program" {
    local folder flag
    folder=$(on n2 scontrol show config | awk '/^TmpFS/ { print $3 }')
    folder=${folder//%n/n2}
    on n2 mv "$folder" "$folder.away"
    for flag in '' --ddp --ddp=mpi; do
        capture timeout 60 srun -w n2 $flag hostname
        echo "$status$output" >>results
    done
    on n2 mv "$folder.away" "$folder"
    assert_matches '^0n2 0n2 [1-9][0-9]*$' "$(xargs <results)"
}

@test "asking for a program's libraries runs none of it" {
    echo '#include <stdio.h>
        int main(void) { return fputs("ran ", fopen("runs", "a")) < 0; }' >note.c
    for form in -static -static-pie -pie; do
        cc "$form" -o note note.c
        srun --ddp ./note
    done
    assert_equal "$(xargs <runs)" 'ran ran ran'
}

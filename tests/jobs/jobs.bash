# shellcheck shell=bash disable=SC2154 # bats' `run` sets output and stderr
# Runs the job scripts beside this file, with conda-forge's frameworks.

# shellcheck source=../watch/watch.bash
. "${BASH_SOURCE[0]%/*}/../watch/watch.bash"

setup_file() {
    PATH=$("$ROOT/contrib/deps/conda-env" frameworks)/bin:$PATH
    /usr/bin/mpicc.openmpi -o "$BATS_FILE_TMPDIR/mpi_sum" "$ROOT/tests/templates/standins/mpi_sum.c"
    cluster_start -N2 --gpus 2
}

# submit SCRIPT [FLAG]: adds the flag to each srun. The job writes the files out, err and status.
submit() {
    rm -f out err status
    cp "$BATS_TEST_DIRNAME"/*.py "$ROOT/tests/frameworks/jax_mean.py" "$BATS_FILE_TMPDIR/mpi_sum" .
    sed -e "s/\bsrun /srun ${2:-} /" \
        -e "0,/^$/s||trap 'echo \$? >status.new; mv status.new status' EXIT; set -e|" \
        "$BATS_TEST_DIRNAME/$1.sbatch" | sbatch -o out -e err
}

# shellcheck shell=bash
# Jobs run on a minicluster, from a copy of the templates, as a user's would.
# shellcheck source=../lib/cluster.bash
. "${BASH_SOURCE[0]%/*}/../lib/cluster.bash"

teardown_file() {
    cluster_stop
}

setup() {
    cd "$BATS_TEST_TMPDIR" && cp "$ROOT"/examples/sbatch/* .
}

teardown() {
    cluster_reset
}

job_ended() {
    [[ -z $(squeue -h -j "$1") ]]
}

# finish JOB: waits for it, and sets $output to what it wrote. Fails unless the job succeeded.
# sbatch --wait would do, but it polls too slowly.
finish() {
    wait_until 100 job_ended "$1"
    output=$(cat slurm-"$1"*.out)
    echo "$output"
    assert_equal "$(scontrol show job "$1" | grep -o 'JobState=[A-Z]*' | sort -u)" JobState=COMPLETED
}

# submit SBATCH_ARGUMENT...
submit() {
    finish "$(sbatch --parsable "$@")"
}

# formed N: the allreduce example ran as one group of N ranks.
formed() {
    assert_equal "$(grep '^rank .* sums' <<<"$output" | sort -V)" \
        "$(seq -f "rank %g of $1: sums $1 $(($1 * ($1 - 1) / 2))" 0 $(($1 - 1)))"
}

# provide NAME FILE: jobs find FILE on PATH as NAME.
provide() {
    mkdir -p bin
    ln -s "$2" "bin/$1"
    PATH=$PWD/bin:$PATH
}

#!/usr/bin/env bats
# What contrib/deps/install would do, on machines other than this one. Nothing is installed.

load ../lib/assert

# A PATH with the tools that the script needs, and a dpkg that knows only the packages in ./installed.
setup() {
    cd "$BATS_TEST_TMPDIR" || return
    mkdir bin
    for tool in awk grep realpath sed sort uniq xargs echo; do
        ln -s "$(type -P "$tool")" bin
    done
    ln -s "$(type -P false)" bin/apt-get
    cat >bin/dpkg-query <<'END'
#!/bin/sh
case $1 in
-W) sed -n "s/^$4 /installed /p" installed ;;
-S) case $2 in /usr/*) echo "slurmd: $2" ;; *) exit 1 ;; esac ;;
esac
END
    chmod +x bin/dpkg-query
    echo "gcc 12" >installed
}

plan() {
    run env -u SLURM_PREFIX PATH="$PWD/bin" "$ROOT/contrib/deps/install" --dry-run "$@"
}

@test "only missing packages are installed" {
    plan demo
    assert_matches 'would install: .*libucx-dev .*munge .*slurmd '
    refute_contains gcc
}

@test "a Slurm from source is used, not replaced" {
    cp "$(type -P true)" bin/srun
    plan demo
    assert_contains "using the Slurm that is already here"
    assert_contains libucx-dev "${lines[1]}"
    refute_contains slurm "${lines[1]}"
}

@test "Debian's Slurm is completed at its present version" {
    printf '%s 22.05.1-1\n' slurm-wlm-basic-plugins slurm-client >>installed
    plan cluster
    assert_contains "slurmd=22.05.1-1"
    refute_contains slurm-client
}

@test "other systems are told what to install" {
    rm bin/apt-get
    plan build
    assert_success
    assert_matches 'not Debian.* libucx-dev'
}

@test "an unknown group is refused, also after a good one" {
    plan build tset
    assert_failure
    assert_contains "no group 'tset'"
}

@test "plain make and make install never install packages" {
    run -0 make -n -C "$ROOT" BUILD="$PWD/build" all install
    refute_contains contrib/deps
}

#!/usr/bin/env bats
# `make install`, and the installed product on its own.

load ../lib/cluster

project_make() {
    make -s -C "$ROOT" BUILD="$(realpath -s --relative-base="$ROOT" "$BUILD")" "$@"
}

setup_file() {
    export SITE=$BATS_FILE_TMPDIR/site
    project_make install PREFIX="$SITE"
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

@test "a program built with pkg-config runs under srun --ddp with the checkout gone" {
    read -ra flags < <(PKG_CONFIG_PATH=$SITE/lib/pkgconfig pkg-config --cflags --libs coll)
    cc -o sum "$BATS_TEST_DIRNAME/sum.c" "${flags[@]}"
    cluster_start -N2 --plugin none --hook "
        cp '$SITE/share/slurm-ddp/ddp.conf' /var/spool/minicluster/local/plugstack.conf
        mount -t tmpfs tmpfs '$BUILD'; mount -t tmpfs tmpfs '$ROOT'"
    on n1 test ! -e "$ROOT/Makefile"

    run timeout 60 srun -Q -N2 -n3 --ddp ./sum
    assert_success
    assert_equal "$(sort <<<"$output")" $'0 of 3: 6\n1 of 3: 6\n2 of 3: 6'
    run timeout 60 srun -N2 --ddp "$SITE/bin/ddp-mlp"
    assert_success
    assert_matches '^done steps=1 '
    cluster_stop
}

@test "admin.md's commands enable the plugin after an install under /usr/local" {
    awk '/^## Enable/ {section = 1} section && /^```/ {if (block++) exit; next} block' \
        "$ROOT/docs/admin.md" >enable
    project_make install-plugin DESTDIR="$PWD/stage"
    cluster_start -N1 --plugin none --conf PlugStackConfig=/etc/slurm/plugstack.conf --hook "
        mount --bind '$PWD/stage/usr/local' /usr/local && mount -t tmpfs tmpfs /etc/slurm &&
        bash -e '$PWD/enable'"
    run -0 timeout 60 srun -Q --ddp printenv RANK
    assert_equal "$output" 0
    cluster_stop
}

@test "every installed program has --help, --version and a manual page" {
    version=$(PKG_CONFIG_PATH=$SITE/lib/pkgconfig pkg-config --modversion coll)
    assert_equal "$(cd "$SITE/bin" && echo *)" "coll-bench ddp-check ddp-mlp ddp-ray ddp-retry ddp-run ddp-stacks"
    for program in "$SITE"/bin/*; do
        run -0 "$program" --version
        assert_contains "$version"
        run -0 "$program" --help
        assert_contains "${program##*/}"
        [[ -s $SITE/share/man/man1/${program##*/}.1 ]]
    done
}

@test "the manual pages, with the plugin's and the library's, render without warnings" {
    for page in "$SITE"/share/man/man{1,3,8}/*; do
        run -0 --separate-stderr env -C "$SITE/share/man" man --warnings -l "$page"
        # shellcheck disable=SC2154 # set by run
        assert_equal "$stderr" ""
    done
}

@test "DESTDIR stages the files, and uninstall removes ours and no others" {
    mkdir -p "stage dir/opt/ddp/bin"
    touch "stage dir/opt/ddp/bin/other"
    project_make install PREFIX=/opt/ddp DESTDIR="$PWD/stage dir"
    assert_equal "$(cd "stage dir/opt/ddp" && find . ! -name other | sort)" "$(cd "$SITE" && find . | sort)"
    run -1 grep -rlI "stage dir" "stage dir"
    project_make uninstall PREFIX=/opt/ddp DESTDIR="$PWD/stage dir"
    assert_equal "$(find "stage dir" ! -type d -o -name slurm-ddp)" "stage dir/opt/ddp/bin/other"
}

@test "a PREFIX that is relative or starts with ~ is written into the files as an absolute one" {
    HOME=$PWD project_make install-plugin PREFIX='~'/home/
    assert_matches "^optional $PWD/home/lib/slurm/spank_ddp.so" "$(<home/share/slurm-ddp/ddp.conf)"
    relative=$(realpath --relative-to="$ROOT" .)
    project_make install-plugin PREFIX="$relative/here"
    assert_matches "^optional $PWD/here/lib/slurm/spank_ddp.so" "$(<here/share/slurm-ddp/ddp.conf)"
    project_make uninstall-plugin PREFIX=/here DESTDIR="$relative"
    assert_equal "$(find here ! -type d)" ""
}

@test "a SLURM_PREFIX without Slurm, and an unknown PMIX, are refused" {
    run -2 project_make -n SLURM_PREFIX="$PWD"
    assert_contains "there is no $PWD/include/slurm/spank.h"
    run -2 project_make -n PMIX=off
    assert_contains "not 'off'"
}

@test "removing a package takes the plugin out of plugstack.conf, and leaves the rest" {
    mkdir -p etc/plugstack.conf.d etc/site
    ln -s "$SITE/share/slurm-ddp/ddp.conf" etc/plugstack.conf.d/link.conf
    others=$'optional /usr/lib/spank_ddp.so.other\nrequired /opt/lib/spank_ddp.so'
    echo "$others" >etc/plugstack.conf.d/other.conf
    echo "required spank_ddp.so" >etc/site/by-name
    printf 'include site/*\n required\t/lib/spank_ddp.so net=ib0\n' >etc/plugstack.conf
    "$ROOT/contrib/packaging/disable-plugin" /usr/lib/spank_ddp.so "$SITE/share/slurm-ddp/ddp.conf" \
        "" gone etc
    assert_equal "$(cat etc/plugstack.conf.d/*)" "$others"
    assert_equal "$(<etc/site/by-name)" "# required spank_ddp.so"
    assert_equal "$(<etc/plugstack.conf)" $'include site/*\n#  required\t/lib/spank_ddp.so net=ib0'
}

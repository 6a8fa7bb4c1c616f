#!/usr/bin/env bats
# The tarball, the packages and the partial builds. Run by `make test-packages`.

load ../lib/assert

# Everything is built from the tarball, where there is no git.
setup_file() {
    make -s -C "$ROOT" BUILD="$BATS_FILE_TMPDIR/dist" dist
    tar -xzf "$BATS_FILE_TMPDIR"/dist/packages/*.tar.gz -C "$BATS_FILE_TMPDIR"
    # The release, in Slurm's own words.
    RELEASE=$(SLURM_CONF=/dev/null PATH=$PATH:/usr/sbin slurmd -V | grep -Eo '[0-9]+\.[0-9]+')
    # lintian objects to a maintainer script that names a folder under /tmp.
    OTHER_SLURM=$(mktemp -d /dev/shm/slurm.XXXXXX)
    export RELEASE OTHER_SLURM
    unset BUILD SLURM_PREFIX
}

teardown_file() {
    rm -rf "$OTHER_SLURM"
}

setup() {
    cd "$BATS_FILE_TMPDIR"/slurm-ddp-*/ || return
}

# without 'HEADER...' COMMAND...: runs it where including those headers is an error.
without() {
    local header hidden=$BATS_TEST_TMPDIR/hidden
    for header in $1; do
        install -D /dev/stdin "$hidden/$header" <<<"#error $header is not installed"
    done
    CPPFLAGS=-I$hidden "${@:2}"
}

# Debian's headers, under another prefix and claiming to be Slurm 23.02.
other_slurm() {
    mkdir -p "$OTHER_SLURM/include"
    cp -r /usr/include/slurm "$OTHER_SLURM/include"
    sed -i 's/\(define SLURM_VERSION_NUMBER\).*/\1 0x170203/' \
        "$OTHER_SLURM/include/slurm/slurm_version.h"
    echo "$OTHER_SLURM"
}

# The Slurm version that a plugin declares. Constants lie at their address in the file.
plugin_version() {
    local address
    address=$(nm -D "$1" | awk '$3 == "plugin_version" {print $1}')
    printf '%#x\n' "$(od -An -tu4 -N4 -j "$((16#$address))" "$1" | xargs)"
}

@test "the plugin builds without UCX and PMIx, for the Slurm of SLURM_PREFIX" {
    PKG_CONFIG_LIBDIR=/nonexistent without "ucp/api/ucp.h pmix.h" \
        make -s -j2 BUILD=build-plugin SLURM_PREFIX="$(other_slurm)" plugin
    # A later install remembers the prefix.
    make -s BUILD=build-plugin PREFIX="$BATS_TEST_TMPDIR" install-plugin
    assert_equal "$(plugin_version "$BATS_TEST_TMPDIR/lib/slurm/spank_ddp.so")" 0x170203
}

@test "the plugin is rebuilt after an upgrade of Slurm, whose headers keep their old times" {
    slurm=$(other_slurm)
    make -s -j2 BUILD=build-plugin SLURM_PREFIX="$slurm" plugin
    sed -i s/0x170203/0x170b01/ "$slurm/include/slurm/slurm_version.h"
    touch -d 2020-01-01 "$slurm"/include/slurm/*
    make -s -j2 BUILD=build-plugin plugin
    assert_equal "$(plugin_version build-plugin/lib/slurm/spank_ddp.so)" 0x170b01
}

@test "the library builds without Slurm and PMIx, and its programs find it in another LIBDIR" {
    without "slurm/spank.h slurm/slurm.h pmix.h" make -s -j2 BUILD=build-library PMIX=no library
    refute_contains pmix "$(objdump -p build-library/lib/libcoll.so)"
    make -s -j2 BUILD=build-library PREFIX="$BATS_TEST_TMPDIR" LIBDIR="$BATS_TEST_TMPDIR/lib64" install
    rm -r build-library
    refute_contains pmix "$(objdump -p "$BATS_TEST_TMPDIR/lib64/libcoll.so")"
    run -0 "$BATS_TEST_TMPDIR/bin/ddp-mlp"
    assert_matches '^done steps=1 '
}

@test "make deb gives four lintian-clean packages, and the plugin's is tied to its Slurm" {
    make -s deb
    cd build/packages
    assert_equal "$(printf '%s\n' *.deb | grep -v dbgsym | cut -d_ -f1 | LC_ALL=C sort | xargs)" \
        "libcoll-dev libcoll0 slurm-ddp-plugin slurm-ddp-tools"
    run dpkg-deb -f slurm-ddp-plugin_*.deb Depends
    assert_contains "slurm-wlm-basic-plugins (>= $RELEASE)"
    assert_contains "slurm-wlm-basic-plugins (<< ${RELEASE%.*}."
    refute_contains ucx
}

@test "make rpm gives the same four, and the plugin's is tied to its Slurm" {
    make -s rpm
    cd build/packages
    assert_equal "$(rpm -qp --qf '%{name}\n' ./*.rpm | grep -v debug | LC_ALL=C sort | xargs)" \
        "libcoll libcoll-devel slurm-ddp-plugin slurm-ddp-tools"
    run rpm -qp --requires slurm-ddp-plugin-[0-9]*.rpm
    assert_contains "slurm >= $RELEASE"
    assert_contains "slurm < ${RELEASE%.*}."
}

@test "packages for a Slurm from source name its release, and depend on no Slurm package" {
    make -s BUILD=build-source SLURM_PREFIX="$(other_slurm)" deb rpm
    cd build-source/packages
    refute_contains slurm "$(dpkg-deb -f slurm-ddp-plugin_*+slurm23.02_*.deb Depends)"
    assert_contains "$OTHER_SLURM/etc" "$(dpkg-deb -I slurm-ddp-plugin_*.deb prerm)"
    run -0 rpm -qp --requires slurm-ddp-plugin-[0-9]*.slurm23.02*.rpm
    refute_contains slurm
}

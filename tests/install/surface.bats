#!/usr/bin/env bats
# What the library and the plugin show to other programs, which later releases must keep.

load ../lib/assert

LIBRARY=$BUILD/lib/libcoll.so
PLUGIN=$BUILD/lib/slurm/spank_ddp.so
BASELINE=$BATS_TEST_DIRNAME/libcoll.abi

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

exports() {
    nm -D --defined-only "$1" | awk '$2 != "A" {print $3}' | sort
}

needed() {
    objdump -p "$1" | awk '$1 == "NEEDED" && $2 !~ /^ld-/ {print $2}'
}

@test "libcoll exports exactly the functions of coll.h, each with a version" {
    declared=$(cc -E -P "$ROOT/libcoll/include/coll.h" | grep -Po '\bcoll_\w+(?=\()' | sort -u)
    assert_contains coll_allreduce "$declared"
    assert_equal "$(exports "$LIBRARY" | sed 's/@@COLL_[0-9.]*$/ versioned/' | sort)" \
        "$(xargs printf '%s versioned\n' <<<"$declared" | sort)"
    assert_matches 'SONAME +libcoll\.so\.0$' "$(objdump -p "$LIBRARY")"
}

@test "the plugin exports only SPANK's symbols, and needs only libc" {
    run exports "$PLUGIN"
    assert_contains slurm_spank_init
    run -1 grep -Ev '^(slurm_spank_\w+|plugin_(name|type|version)|spank_plugin_version)$' <<<"$output"
    assert_equal "$(needed "$PLUGIN")" libc.so.6
}

@test "coll.h compiles as strict C99 and C++11, and links from C++" {
    flags=(-Wall -Wextra -Werror -pedantic -I"$ROOT/libcoll/include")
    cc -std=c99 "${flags[@]}" -fsyntax-only "$BATS_TEST_DIRNAME/sum.c"
    c++ -std=c++11 "${flags[@]}" -o sum -x c++ "$BATS_TEST_DIRNAME/sum.c" -L"$BUILD/lib" -lcoll
    assert_equal "$(LD_LIBRARY_PATH=$BUILD/lib ./sum)" "0 of 1: 1"
}

@test "the ABI only grows from the baseline" {
    [[ $(objdump -h "$LIBRARY") == *.debug_info* ]] || skip "the library was built without -g"
    "$BATS_TEST_DIRNAME/dump-abi" "$LIBRARY" >now.abi
    abidiff --no-added-syms "$BASELINE" now.abi
    # The comparison must notice a renumbered constant.
    sed "/name='COLL_FLOAT32'/s/value='[0-9]*'/value='99'/" "$BASELINE" >changed.abi
    run abidiff --no-added-syms changed.abi now.abi
    assert_failure
    assert_contains COLL_FLOAT32
}

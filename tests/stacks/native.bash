# shellcheck shell=bash disable=SC2034 # for the tests
# Builds the C programs as users would. The folder is open to all, for tests as another user.

# compile NAME SOURCE FLAGS...
compile() {
    "${COMPILER:-cc}" -D_GNU_SOURCE -I"$ROOT" -o "$PROGRAMS/$1" "$STACKS/$2" "${@:3}"
}

make_programs_folder() {
    PROGRAMS=$(mktemp -d)
    chmod 755 "$PROGRAMS"
    export PROGRAMS
    compile libcuda.so.1 spinner.c -O2 -s -shared -fPIC -Wl,-soname,libcuda.so.1
}

# compile_on_c NAME FLAGS...
compile_on_c() {
    # shellcheck disable=SC2016 # for the loader
    compile "$1" on_c.c "${@:2}" -pthread "$PROGRAMS/libcuda.so.1" -Wl,-rpath,'$ORIGIN'
}

teardown_file() {
    rm -rf "$PROGRAMS"
}

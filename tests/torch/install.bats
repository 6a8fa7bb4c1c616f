# torch_coll as a user without root installs and runs it.

load ../lib/cluster

setup_file() {
    cluster_start
}

teardown_file() {
    cluster_stop
}

# pip builds inside the source folder, so it gets a copy.
setup() {
    python=${TORCH_PYTHON:-/usr/bin/python3}
    home=$BATS_TEST_TMPDIR/home source=$BATS_TEST_TMPDIR/source
    mkdir -p "$home" "$source/contrib"
    cp -r "$ROOT/contrib/torch" "$source/contrib"
    cp "$BATS_TEST_DIRNAME/train_under_srun.py" "$home"
    cd "$home" || return
}

pip() {
    "$python" -m pip --quiet --no-cache-dir "$1" --no-index --no-build-isolation "${@:2}"
}

# check_training PREFIX PATH SRUN_OPTION...: with libcoll under PREFIX, and no build folder in sight.
check_training() {
    mkdir -p "$1/lib"
    cp -P "$BUILD"/lib/libcoll.so.* "$1/lib"
    rm -rf "$source"
    run -0 srun --ddp "${@:3}" env -u LD_LIBRARY_PATH HOME="$home" PATH="$2" \
        PYTHONPATH="$home/site" "$python" train_under_srun.py
    for rank in 0 1; do
        assert_contains "rank $rank: 2.000 -3.000 with $home/site/torch_coll/__init__.py and $1/lib/"
    done
}

@test "a wheel installs, finds libcoll in ~/.local, and trains across nodes" {
    pip wheel --no-deps --wheel-dir wheels "$source/contrib/torch"
    version=$(basename "$(realpath "$BUILD/lib/libcoll.so")")
    pip install --no-deps --target site "wheels/torch_coll-${version#libcoll.so.}-py3-none-any.whl"
    [ -e site/torch_coll/py.typed ]
    check_training "$home/.local" /usr/bin -N2 -n2
}

@test "a git URL installs, finds libcoll through PATH, and trains in a node" {
    git -C "$source" init --quiet
    git -C "$source" add .
    git -C "$source" -c user.name=test -c user.email=test@localhost commit --quiet -m test
    pip install --no-deps --target site "git+file://$source#subdirectory=contrib/torch"
    check_training "$home/opt/ddp" "$home/opt/ddp/bin:/usr/bin" -N1 -n2
}

#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2034,SC2030,SC2031 # shared with look.bash

load ../look
load ../native
load ../python
load ../torch
load ../../lib/apptainer

setup_file() {
    make_programs_folder
}

python_of() {
    echo "$("$ROOT/contrib/deps/conda-env" "$1")/bin/python"
}

# conda's own program has libpython linked in.
static_and_shared() {
    local python
    python=$(python_of "python$1")
    offsets_match_headers "$python"
    plays_scenes "$python"
    PYTHONHOME=${python%/bin/*} plays_scenes "$PROGRAMS/embedded"
}

@test "CPython 3.9" { static_and_shared 3.9; }
@test "CPython 3.10" { static_and_shared 3.10; }
@test "CPython 3.11" { static_and_shared 3.11; }
@test "CPython 3.12" { static_and_shared 3.12; }
@test "CPython 3.13" { static_and_shared 3.13; }
@test "CPython 3.14" { static_and_shared 3.14; }
@test "CPython 3.13, free-threaded" { static_and_shared 3.13t; }
@test "CPython 3.14, free-threaded" { static_and_shared 3.14t; }

@test "Debian's Python on its shared library" {
    offsets_match_headers /usr/bin/python3
    plays_scenes "$PROGRAMS/embedded"
}

@test "PyTorch 2 on Gloo" {
    PYTHON=$(python_of frameworks) ranks_wait gloo
}

@test "PyTorch 2 on coll" {
    PYTHON=$(python_of frameworks) ranks_wait coll
}

@test "PyTorch 2's launchers" {
    PYTHON=$(python_of frameworks) launchers_wait
}

@test "Debian's PyTorch on coll" {
    PYTHON=/usr/bin/python3 ranks_wait coll
}

@test "Debian's PyTorch's launchers" {
    PYTHON=/usr/bin/python3 launchers_wait
}

@test "JAX" {
    SOURCE=$STACKS/frameworks/on_jax.py
    PYTHONPATH=$STACKS JAX_PLATFORMS=cpu start "$(python_of frameworks)" "$SOURCE" "$(free_port)"
    passes init 'rendezvous in initialize at main'
    passes devices 'rendezvous in devices at main'
    waits connect '* at main'
    waits psum '* at main'
    waits item '* at main'
    waits gather 'process_allgather at main'
    waits warm '* at main'
    waits pool '*AllReduce* at main'
    passes callback 'work in - at callback'
    enter exit
    sees 'rendezvous in * at *'
    release
    enter compute
    for _ in {1..10}; do
        sleep 0.2
        answers 'work in - at *' quick "$pid"
    done
    scene compute 'work in - at main'
}

@test "inside Apptainer, from a folder and from an image" {
    use_apptainer
    make_sandbox "$PROGRAMS/box" /usr/bin/python3
    cp "$PROGRAMS/libcuda.so.1" "$STACKS"/{on_python,scenes}.py "$PROGRAMS/box/opt"
    make_image "$PROGRAMS/box.sif" "$PROGRAMS/box"
    for image in box box.sif; do
        in_container apptainer exec --userns --pid "$PROGRAMS/$image" \
            python3 /opt/on_python.py /opt/libcuda.so.1 thread
        stop
    done
}

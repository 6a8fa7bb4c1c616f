# shellcheck shell=bash
# Real Apptainer, from conda-forge, with images made of this machine's files. No image is fetched.
#
#     use_apptainer
#     make_sandbox "$dir/box" bash sleep /usr/bin/python3
#     make_image "$dir/box.sif" "$dir/box"
#     apptainer exec --userns --pid "$dir/box.sif" python3 ...

# Last on PATH, so that its other programs hide none of the system's.
use_apptainer() {
    local prefix
    prefix=$("${BASH_SOURCE[0]%/*}/../../contrib/deps/conda-env" apptainer) || return
    export PATH=$PATH:$prefix/bin
}

# make_sandbox DIR PROGRAM...: with sh, their libraries, and for Debian's Python its standard library.
make_sandbox() {
    local box=$1 program files=() folder
    shift
    mkdir -p "$box"/{usr/{bin,lib,lib64},etc,tmp,var/tmp,proc,sys,dev,root,home,opt}
    for folder in bin lib lib64; do
        ln -sfn "usr/$folder" "$box/$folder"
    done
    touch "$box"/etc/{passwd,group,hosts,resolv.conf}
    for program in sh env "$@"; do
        program=$(type -P "$program") || return
        files+=("$program")
        if [[ $program == /usr/bin/python3* ]]; then
            folder=$("$program" -c 'import os; print(os.path.dirname(os.__file__))')
            tar -c --exclude test --exclude 'config-*' -C / "${folder#/}" | tar -x -C "$box"
            files+=("$folder"/lib-dynload/*.so)
        fi
    done
    { printf '%s\n' "${files[@]}" && ldd "${files[@]}" | grep -oP '\s\K/\S+(?= \()'; } | sort -u |
        while read -r program; do
            install -D "$program" "$box$program"
        done
}

# make_image FILE.sif SANDBOX
make_image() {
    apptainer --silent build --force --mksquashfs-args "-noD -noF" "$1" "$2"
}

# shellcheck shell=bash disable=SC2154,SC2034 # shared with look.bash
# What any PyTorch must show. $PYTHON has it.

# torchrun's agent alone, and then with its peer; and mp.spawn's parent.
launchers_wait() {
    SOURCE=$STACKS/on_launcher.py
    local agent=("$PYTHON" -m torch.distributed.run --nnodes 2 --master_addr 127.0.0.1
        --master_port "$(free_port)")
    # shellcheck disable=SC2016 # for that shell
    PET_REDIRECTS=1 PET_TEE=1 start bash -c '"$@" --node_rank 0 "$0" & echo $! >"$SCENES/agent"
        until [[ -e $SCENES/agent.go ]]; do sleep 0.1; done
        exec "$@" --node_rank 1 --no_python sleep 1000' "$SOURCE" "${agent[@]}"
    enter agent
    PATIENCE=100 sees 'rendezvous in * at *'
    release
    scene spawn 'children in spawn at <module>'
    enter agent
    sees 'children in * at *'
}

# ranks_wait BACKEND
ranks_wait() {
    SOURCE=$STACKS/on_torch.py
    PYTHONPATH=$ROOT/contrib/torch LD_LIBRARY_PATH=$BUILD/lib GLOO_SOCKET_IFNAME=lo \
        start "$PYTHON" "$SOURCE" "$1" "$(free_port)" "$(free_port)"
    passes init_server 'rendezvous in init_process_group at join'
    passes init_client 'rendezvous in init_process_group at join'
    passes group_server 'rendezvous in new_group at collectives'
    passes group_client 'rendezvous in new_group at collectives'
    waits all_reduce 'all_reduce at collectives'
    waits barrier 'barrier at collectives'
    waits recv 'recv at collectives'
    waits handle '*wait at collectives'
    waits forward 'forward at train'
    waits backward 'backward at train'
    passes hook 'work in - at hook'

    enter loader
    sees "loader in * at __getitem__ ($(line_of worker))"
    assert_contains "frame: __getitem__ ($(line_of worker)) in a worker"
    assert_contains "frame: alone ($(line_of loader))"
    assert_contains "at alone ($(line_of loader))" "$quick"
    assert_contains 'exit: none'
    release
    passes compute 'work in - at alone'
    passes save 'work in - at alone'
}

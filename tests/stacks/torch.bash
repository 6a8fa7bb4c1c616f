# shellcheck shell=bash disable=SC2154,SC2034 # shared with look.bash
# What any PyTorch must show. $PYTHON has it.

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

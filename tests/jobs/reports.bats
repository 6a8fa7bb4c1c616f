#!/usr/bin/env bats
# Scripts that people have reported to hang or to train twice, and what --ddp says of them.
# shellcheck disable=SC2154 # `conclude` sets stderr

load jobs

# says SCRIPT TEXT
says() {
    submit "reports/$1" --ddp
    await_said 200 "$2"
    cat err
}

# refuses SCRIPT TEXT
refuses() {
    says "$@"
    conclude
    assert_status 1
    assert_said 'ddp: error: '
}

@test "launch-node" {
    says launch-node 'gets no connection to login:15213'
}

@test "loopback-head" {
    refuses loopback-head 'n2 would look for n1 on 127.0.1.1'
}

@test "fallback-host" {
    refuses fallback-host 'n2 would look for n1 on localhost'
}

@test "no-host" {
    says no-host 'gets no connection to n1:29400'
}

@test "own-port" {
    says own-port 'waits at n1:29500, but on n2 at n1:29501'
}

@test "localhost-in-code" {
    says localhost-in-code 'init_process_group'
}

@test "early-machine-rank" {
    refuses early-machine-rank '--machine_rank=0 on both n1 and n2'
}

@test "rank-in-config" {
    refuses rank-in-config '--machine_rank=0 on both n1 and n2'
}

@test "steps-in-turn" {
    says steps-in-turn '--num_machines asks for 2 nodes, and this step gives it 1'
}

@test "world-per-node" {
    says world-per-node 'n1 and n2 each train a whole world of 2 ranks'
}

@test "same-node-rank" {
    refuses same-node-rank '--node-rank=0 on both n1 and n2'
}

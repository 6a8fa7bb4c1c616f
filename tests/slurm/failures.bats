#!/usr/bin/env bats
# A step that goes wrong ends soon, and says where.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load steps

setup_file() {
    cluster_start
}

@test "a killed rank is named with its node, and the ranks that Slurm then ends are not" {
    local signal
    for signal in 9 11 15; do
        capture srun -N3 --ntasks-per-node=2 --ddp sh -c '[ $RANK = 2 ] && kill -$0 $$; exec sleep 100' $signal
        assert_failure
        assert_said "rank 2 on n2 was killed by signal $signal"
    done
}

@test "a rank that fails in a later component has its rank in the whole step" {
    capture srun --ddp -n2 -w n1 : -n2 -w n3 sh -c '[ $RANK = 3 ] && exit 7; exec sleep 100'
    assert_failure
    assert_said 'rank 3 on n3 exited with status 7'
}

@test "a rank that left early with status 0 is named when its peers fail" {
    capture srun -N3 --ddp bash -c 'case $RANK in
        2) echo $$ >left ;;
        0) until [ -s left ] && [ ! -d /proc/$(<left) ]; do sleep 0.1; done; sleep 1; exit 1 ;;
        1) exec sleep 100 ;;
        esac'
    assert_failure
    assert_said 'rank 0 on n1 exited with status 1' 'rank 2 on n3 had already exited, with status 0'
}

@test "a program that does not exist is a failure like any other, and success says nothing" {
    capture srun --ddp ./no-such-program
    assert_failure
    assert_said 'rank 0 on n1 exited with status 2'
    capture srun -N3 --ddp true
    assert_success
    assert_equal "$stderr" ''
}

@test "if the program fails on a node without the plugin, the waiting nodes end too, and it is still named" {
    plugstack none n3
    capture srun -N3 -n6 --ddp sh -c 'sleep 1; echo ${RANK:?}'
    assert_refused 'no report from' n3
    refute_contains Killed "$stderr"
}

@test "a node with another protocol version ends the step at once, and is named" {
    plugstack optional n2
    on n2 tee /var/spool/minicluster/local/plugstack.conf <<<"optional $BUILD/tests/spank_ddp_next.so"
    capture srun -N3 --ddp show RANK
    assert_refused 'n2 speaks protocol version 1000' 'speaks 2'
}

@test "a node that a firewall keeps from the exchange says so" {
    capture srun -N2 --ddp --prolog="$ROOT/tests/slurm/block-exchange" show RANK
    on n2 nft delete table ip exchange
    assert_failure
    assert_equal "$output" ''
    assert_matches 'n2: no answer from 10.77.0.254 port .*SrunPortRange' "$stderr"
}

@test "a step that Slurm cannot start is not blamed on the plugin's installation alone" {
    capture srun --ddp -o /dev/null/out%t true
    assert_said 'the step ended with no report from' 'If nothing above says why'
}

#!/usr/bin/env bats
# A program runs as it would without a watcher for its parent.
# shellcheck disable=SC2154 # bats' `run` sets stderr

load watch

setup_file() {
    cluster_start
}

# same_as_control ARGUMENT...: the same status and output with and without --ddp.
same_as_control() {
    run --separate-stderr srun "$@" <<<input
    local control="$status $output"
    run --separate-stderr srun --ddp "$@" <<<input
    assert_equal "$status $output" "$control"
}

@test "statuses, input, signal masks and waiting for all children are as without --ddp" {
    same_as_control sh -c 'cat; exit 42'
    assert_equal "$status $output" '42 input'
    same_as_control sh -c 'kill -USR2 $$'
    same_as_control grep -E '^Sig(Blk|Ign)' /proc/self/status
    same_as_control sh -c 'test $SLURM_TASK_PID = $$; echo $?'
    same_as_control "$PYTHON" -c 'import os; os.wait()'
}

@test "the parent is a watcher with the user's rights and none of the user's variables" {
    run on --user user1 login srun -Q --ddp sh -c 'cd /proc/$PPID; cat comm; grep -E "^(Uid|CapEff)" status
        tr "\0" "\n" <environ | cut -d= -f1'
    local id
    id=$(on login id -u user1)
    assert_equal "$(xargs <<<"$output")" "ddp-watch Uid: $id $id $id $id CapEff: 0000000000000000 DDP_WATCH_ORDERS"
}

@test "each signal arrives once, whether it is sent to every process or to the task alone" {
    begin srun --ddp "$PYTHON" -uc 'import os, signal
wanted = {signal.SIGRTMIN, signal.SIGUSR1, signal.SIGABRT}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted); print(os.getppid())
while (number := signal.sigwait(wanted)) != signal.SIGABRT: print(int(number))'
    wait_until 30 has_lines 1 out
    scancel -s 34 "$(the_job).0"
    wait_until 30 has_lines 2 out
    on n1 kill -34 "$(head -1 out)"
    wait_until 30 has_lines 3 out
    on n1 kill -USR1 "$(head -1 out)"
    wait_until 30 has_lines 4 out
    scancel -s ABRT "$(the_job).0"
    conclude
    assert_success
    assert_equal "$(tail -n +2 out | xargs)" '34 34 10'
}

@test "--pty has job control, and Ctrl-C reaches only the foreground command" {
    run on login "$PYTHON" -c 'import os, pty
child, terminal = pty.fork()
if not child: os.execlp("srun", "srun", "--ddp", "--pty", "bash", "--norc")
def type_and_await(keys, answer, seen=b""):
    os.write(terminal, keys)
    while answer not in seen: seen += os.read(terminal, 999)
type_and_await(b"sh -c \"echo $((6*7)); exec sleep 100\"\n", b"42")
type_and_await(b"\x1a", b"Stopped")
type_and_await(b"kill -9 %1; sh -c \"echo $((6*8)); exec sleep 100\"\n", b"48")
type_and_await(b"\x03", b"^C")
type_and_await(b"echo status $?; exit 5\n", b"status 130")
print(os.waitstatus_to_exitcode(os.wait()[1]))'
    assert_equal "$output" 5
}

@test "a watcher that crashes, or cannot start, does not take the task along" {
    capture srun --ddp sh -c 'kill -SEGV $PPID; sleep 0.5; echo alive; exit 4'
    assert_equal "$status $output" '4 alive'
    assert_said 'has crashed; the task goes on'
    on n2 mount --bind /bin/false /var/spool/minicluster/lib/slurm-ddp/ddp-watch
    capture srun -N2 --ddp show RANK
    on n2 umount /var/spool/minicluster/lib/slurm-ddp/ddp-watch
    assert_lines 'n1 0' 'n2 1'
    assert_said 'n2 is not watched'
}

@test "it works before and after a plugin that changes the root folder" {
    local ours='optional /var/spool/minicluster/spank_ddp.so' theirs="required $BUILD/tests/spank_container.so $PWD/root"
    mkdir -p root/proc
    printf '%s\n' '#include <stdio.h>' '#include <stdlib.h>' '#include <unistd.h>' \
        'int main(void) { return access("/usr", F_OK) == 0 ? 9 : atoi(getenv("RANK")) ? 7 : pause(); }' |
        cc -static -x c -o root/program -
    touch plugstack-changed
    for order in "$ours"$'\n'"$theirs" "$theirs"$'\n'"$ours"; do
        on n1 tee /var/spool/minicluster/local/plugstack.conf <<<"$order"
        capture timeout 30 srun -w n1 -n2 --ddp /program
        assert_status 7
        assert_said 'rank 1 on n1 exited with status 7'
    done
}

#include "spank/watch/signals.h"

#include "spank/base/procfs.h"
#include "spank/base/text.h"
#include "spank/watch/witness.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};

/* Global for the signal handler. */
static struct {
    pid_t self, program, slurmstepd;
    struct witness witness;
    sigjmp_buf *rescue;
    int fd, last_signal;
} own;

static _Noreturn void die_of(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    /* A core of ours would overwrite the program's. */
    prctl(PR_SET_DUMPABLE, 0);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    _exit(128 + number);
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (getpid() != own.self)
        die_of(number);
    if (info->si_code != SI_USER || info->si_pid != own.slurmstepd)
        siglongjmp(*own.rescue, 1);
    if (!witness_saw(&own.witness, number))
        kill(own.program, number);
}

pid_t signals_start(pid_t program, pid_t slurmstepd, sigjmp_buf *rescue)
{
    sigset_t blocked;
    sigfillset(&blocked);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    own.self = getpid();
    own.program = program;
    own.slurmstepd = slurmstepd;
    own.rescue = rescue;
    witness_start(&own.witness);
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        sigaction(faults[i], &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO},
                  NULL);
        sigdelset(&blocked, faults[i]);
    }
    own.fd = signalfd(-1, &blocked, SFD_NONBLOCK | SFD_CLOEXEC);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    return own.witness.process;
}

int signals_fd(void)
{
    return own.fd;
}

bool signals_next(struct signalfd_siginfo *signal)
{
    while (read(own.fd, signal, sizeof *signal) == sizeof *signal)
        if (signal->ssi_signo != SIGCHLD)
            return true;
    return false;
}

/* Such as SIGPIPE for our own output, or a script's `kill 0`. */
static bool comes_from_inside(const struct signalfd_siginfo *signal)
{
    pid_t sender = (pid_t)signal->ssi_pid;
    return sender == own.self || (sender && process_descends_from(sender, own.self));
}

/* A node's tasks share a process group, so one's `kill 0` reaches all. It may be gone by now. */
static bool comes_from_neighbour(const struct signalfd_siginfo *signal)
{
    pid_t sender = (pid_t)signal->ssi_pid;
    struct process_state state;
    return sender && signal->ssi_uid == getuid() &&
           ((own.slurmstepd && process_descends_from(sender, own.slurmstepd)) ||
            !process_state(sender, 0, &state));
}

static bool is_job_control(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

bool signals_is_request(const struct signalfd_siginfo *signal)
{
    int number = (int)signal->ssi_signo;
    return number != SIGCONT && number != SIGWINCH && !is_job_control(number) &&
           !comes_from_inside(signal) && !comes_from_neighbour(signal);
}

void signals_pass_on(const struct signalfd_siginfo *signal, bool has_ended)
{
    int number = own.last_signal = (int)signal->ssi_signo;
    bool is_ours = comes_from_inside(signal);
    if (!has_ended && !witness_saw(&own.witness, number) && !is_ours)
        kill(own.program, number);
}

void signals_take_stop(int status)
{
    if (is_job_control(own.last_signal) && WSTOPSIG(status) == own.last_signal)
        raise(SIGSTOP);
}

void signals_exit_as(int status)
{
    /* Or it would be left to init, which may not reap it. */
    if (own.witness.process > 0 && waitpid(own.witness.process, NULL, WNOHANG) == 0) {
        kill(own.witness.process, SIGKILL);
        waitpid(own.witness.process, NULL, 0);
    }
    if (WIFSIGNALED(status))
        die_of(WTERMSIG(status));
    _exit(WEXITSTATUS(status));
}

void signals_only_wait(void)
{
    for (;;) {
        struct signalfd_siginfo signal;
        int status;
        while (signals_next(&signal))
            signals_pass_on(&signal, false);
        for (pid_t child; (child = waitpid(-1, &status, WNOHANG)) > 0;)
            if (child == own.program && !WIFSTOPPED(status))
                signals_exit_as(status);
        poll(&(struct pollfd){.fd = own.fd, .events = POLLIN}, 1, 1000);
    }
}

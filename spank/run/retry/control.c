#include "spank/run/retry/control.h"

#include "spank/base/clock.h"
#include "spank/step/outcome.h"
#include "spank/watch/witness.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* Those that srun answers or passes on to its tasks. */
static const int heeded[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGCHLD};

static struct {
    int fd, interruption;
    struct witness witness;
} own;

static void dismiss_witness(void)
{
    control_kill(&own.witness.process);
}

void control_start(void)
{
    sigset_t set;
    sigfillset(&set);
    sigprocmask(SIG_SETMASK, &set, NULL);
    signal(SIGCHLD, SIG_DFL);
    witness_start(&own.witness);
    atexit(dismiss_witness);
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(heeded); i++)
        sigaddset(&set, heeded[i]);
    own.fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    sigaddset(&set, SIGPIPE);
    sigprocmask(SIG_SETMASK, &set, NULL);
}

static _Noreturn void become(char *const *words, char *const *variables, bool quiet, pid_t parent)
{
    sigset_t none;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    for (int fd = 0, nowhere = open("/dev/null", O_RDWR | O_CLOEXEC); quiet && fd < 3; fd++)
        dup2(nowhere, fd);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvpe(*words, words, variables);
    int status = errno == ENOENT ? 127 : 126;
    dprintf(STDERR_FILENO, "ddp: error: cannot run %s: %m\n", *words);
    _exit(status);
}

pid_t control_spawn(char *const *words, char *const *variables, bool quiet, struct problem *problem)
{
    pid_t parent = getpid(), child = fork();
    if (child == 0)
        become(words, variables, quiet, parent);
    return child > 0 ? child : fail(problem, "cannot start %s: %m", *words);
}

bool control_reap(pid_t *child, uint32_t *status)
{
    int raw;
    if (*child <= 0 || waitpid(*child, &raw, WNOHANG) != *child)
        return false;
    *child = 0;
    *status = outcome_exit_code((uint32_t)raw);
    return true;
}

void control_kill(pid_t *child)
{
    if (*child > 0 && kill(*child, SIGKILL) == 0)
        waitpid(*child, NULL, 0);
    *child = 0;
}

static void take_signal(int number, pid_t srun)
{
    /* These ask a program to save, and it may go on. Its watchers judge that. */
    bool is_for_tasks = srun && (number == SIGUSR1 || number == SIGUSR2 || number == SIGALRM);
    if (srun && number == SIGINT && !own.interruption)
        fputs("ddp: interrupted: the step will not be restarted\n", stderr);
    if (!is_for_tasks)
        own.interruption = number;
    /* One for the whole process group has reached srun, for which two Ctrl-C differ from one. */
    if (!witness_saw(&own.witness, number) && srun)
        kill(srun, number);
}

void control_poll(struct pollfd *fds, size_t count, int wait, pid_t srun)
{
    struct signalfd_siginfo signal;
    fds[0] = (struct pollfd){.fd = own.fd, .events = POLLIN};
    poll(fds, count, wait);
    while (read(own.fd, &signal, sizeof signal) == sizeof signal)
        if (signal.ssi_signo != SIGCHLD)
            take_signal((int)signal.ssi_signo, srun);
}

void control_sleep_until(int64_t end)
{
    for (int64_t left; !control_interruption() && (left = end - clock_now()) > 0;)
        control_poll(&(struct pollfd){0}, 1, (int)left, 0);
}

int control_interruption(void)
{
    control_poll(&(struct pollfd){0}, 1, 0, 0);
    return own.interruption;
}

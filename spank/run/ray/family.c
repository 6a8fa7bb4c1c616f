#include "spank/run/ray/family.h"

#include "spank/base/clock.h"
#include "spank/base/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };
enum { KILL_AFTER = 3 * SECOND, GIVE_UP_AFTER = 30 * SECOND, ENDING_TICK = SECOND / 20 };

bool family_open(struct family *family, struct problem *problem)
{
    static const int job_control[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT};
    sigset_t taken;
    sigfillset(&taken);
    for (size_t i = 0; i < COUNT_OF(job_control); i++)
        sigdelset(&taken, job_control[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_SETMASK, &taken, &family->first_mask);
    witness_start(&family->witness);
    family->fd = signalfd(-1, &taken, SFD_NONBLOCK | SFD_CLOEXEC);
    return (family->fd >= 0 && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0) ||
           fail(problem, "cannot look after child processes: %m");
}

static _Noreturn void become(const struct family *family, char *const *words, const char *prefix)
{
    sigprocmask(SIG_SETMASK, &family->first_mask, NULL);
    execvp(*words, words);
    int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    dprintf(STDERR_FILENO, "%scannot run %s: %m\n", prefix, *words);
    _exit(status);
}

static bool note_child(struct family *family, pid_t child, bool is_driver, struct problem *problem)
{
    family->child = child > 0 ? child : 0;
    family->child_is_driver = is_driver;
    return child > 0 || fail(problem, "cannot start a process: %m");
}

bool family_start_ray(struct family *family, const char *const *words, int output, const char *turn,
                      struct problem *problem)
{
    pid_t child = fork();
    if (child != 0)
        return note_child(family, child, false, problem);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    /* Slurm may send a job's warning signal to every process, and it is meant for the driver. */
    signal(SIGUSR1, SIG_IGN);
    signal(SIGUSR2, SIG_IGN);
    /* Held until the command ends: Python hands its daemons no descriptors. */
    if (turn)
        flock(open(turn, O_RDWR | O_CREAT, 0600), LOCK_EX);
    become(family, (char *const *)words, "");
}

bool family_start_driver(struct family *family, char *const *words, struct problem *problem)
{
    pid_t child = fork();
    if (child == 0)
        become(family, words, "ddp: error: ");
    return note_child(family, child, true, problem);
}

static void take_signal(struct family *family, int number)
{
    if (number == SIGCHLD || number == SIGPIPE)
        return;
    if (number == SIGTERM || number == SIGINT || number == SIGHUP || number == SIGQUIT)
        family->request = number;
    if (!witness_saw(&family->witness, number) && family->child && family->child_is_driver)
        kill(family->child, number);
}

static void take_end(struct family *family, const siginfo_t *end)
{
    struct process_state state;
    bool has_exited = end->si_code == CLD_EXITED;
    if (end->si_pid == family->child) {
        family->child = 0;
        family->status = has_exited ? end->si_status : 128 + end->si_status;
    } else if (!*family->lost && process_state(end->si_pid, 0, &state) &&
               (strcmp(state.name, "raylet") == 0 || strcmp(state.name, "gcs_server") == 0)) {
        text_append(family->lost, sizeof family->lost, "%s %s %d", state.name,
                    has_exited ? "exited with status" : "was killed by signal", end->si_status);
    }
}

void family_take_news(struct family *family)
{
    struct signalfd_siginfo signal;
    while (read(family->fd, &signal, sizeof signal) == sizeof signal)
        take_signal(family, (int)signal.ssi_signo);
    /* A zombie still has its name. */
    for (siginfo_t end = {0};
         waitid(P_ALL, 0, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid; end.si_pid = 0) {
        take_end(family, &end);
        waitpid(end.si_pid, NULL, 0);
    }
}

static void signal_descendants(int number)
{
    struct pids all = {0};
    pids_add_children(&all, getpid(), false);
    pids_add_descendants(&all);
    for (size_t i = 0; i < all.count; i++)
        kill(all.at[i], number);
    free(all.at);
}

/* Every descendant that is left has a child of ours above it. */
static bool reap_all(void)
{
    pid_t child;
    while ((child = waitpid(-1, NULL, WNOHANG)) > 0)
        ;
    return child < 0;
}

void family_end(struct family *family)
{
    close(family->witness.fd); /* at which it leaves */
    signal_descendants(SIGTERM);
    for (int64_t start = clock_now(); !reap_all() && clock_now() - start < GIVE_UP_AFTER;) {
        if (clock_now() - start >= KILL_AFTER)
            signal_descendants(SIGKILL);
        poll(NULL, 0, ENDING_TICK);
    }
}

void family_renew(struct family *family)
{
    family_end(family);
    witness_start(&family->witness);
    *family->lost = '\0';
    family->status = 0;
}

/*
 * look [--no-perf] PROGRAM...
 *
 * Starts a program as the watcher would, and answers commands on stdin, each answer ending in ".":
 *   quick PID, full PID   inspect
 *   late PID              give up on the reader at once
 *   storm PID             inspect, arm and disarm, 100 times
 *   arm, tripped, disarm  a tripwire at the exit that the last inspection found
 *   program               the program's pid
 *   ended                 the program's wait status, once there is one
 * The program's output goes to stderr. At the end of the input, all that it started is killed.
 */
#include "spank/base/procfs.h"
#include "spank/base/text.h"
#include "spank/watch/inspection.h"
#include "spank/watch/tripwire.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t program;
static int children, program_status = -1;
static struct tripwire tripwire;
static struct inspected seen;

/* As kernel.perf_event_paranoid=3 does. */
static void refuse_perf(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(filter), filter}))
        abort();
}

static void reap(void)
{
    struct signalfd_siginfo info;
    while (read(children, &info, sizeof info) > 0)
        continue;
    int status;
    for (pid_t child; (child = waitpid(-1, &status, __WALL | WNOHANG)) > 0;) {
        if (child == tripwire.thread)
            tripwire_take_status(&tripwire, status);
        if (child == program && !WIFSTOPPED(status))
            program_status = status;
    }
}

static void serve_until_readable(int fd)
{
    struct pollfd events[] = {{fd, POLLIN, 0}, {children, POLLIN, 0}};
    do {
        poll(events, 2, -1);
        reap();
    } while (!events[0].revents);
}

static long microseconds(const struct rusage *usage)
{
    return (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * 1000000 + usage->ru_utime.tv_usec +
           usage->ru_stime.tv_usec;
}

/* Ours and our readers'. */
static long cpu_time(void)
{
    struct rusage own, reaped;
    getrusage(RUSAGE_SELF, &own);
    getrusage(RUSAGE_CHILDREN, &reaped);
    return microseconds(&own) + microseconds(&reaped);
}

static void inspect(pid_t process, enum depth depth, bool patient)
{
    struct inspection inspection;
    if (!inspection_start(&inspection, process, depth))
        abort();
    if (patient)
        serve_until_readable(inspection.fd);
    inspection_finish(&inspection, &seen);
    waitpid(inspection.reader, NULL, 0);
}

static void show(pid_t process, enum depth depth, bool patient)
{
    static const char *const kinds[] = {"work",     "import",     "loader",
                                        "children", "rendezvous", "peers"};
    long before = cpu_time();
    inspect(process, depth, patient);
    const struct sighting *sighting = &seen.sighting;
    printf("%s in %s at %s\n", kinds[sighting->kind], *sighting->call ? sighting->call : "-",
           sighting->place);
    for (size_t i = 0; i < SIGHTING_FRAMES && *sighting->frames[i]; i++)
        printf("frame: %s\n", sighting->frames[i]);
    if (*sighting->unreadable)
        printf("unreadable: %s\n", sighting->unreadable);
    printf("thread: %s\nexit: %s\nidentity: %" PRIx64 "\ncpu: %ld us\n",
           seen.thread == process ? "main" : "other", seen.exit_address ? "yes" : "none",
           seen.identity, cpu_time() - before);
}

static uint64_t exit_address(void)
{
    enum { NEVER_REACHED = 4096 };
    return seen.exit_address ? seen.exit_address : NEVER_REACHED;
}

static void storm(pid_t process)
{
    for (int i = 0; i < 100; i++) {
        inspect(process, DEPTH_QUICK, true);
        if (i % 2)
            tripwire_disarm(&tripwire);
        else
            tripwire_arm(&tripwire, process, exit_address());
        if (i % 4 == 0) /* races the trap */
            tripwire_disarm(&tripwire);
    }
}

static void obey(const char *command)
{
    pid_t process = (pid_t)strtol(command + strcspn(command, " "), NULL, 10);
    if (text_starts_with(command, "quick"))
        show(process, DEPTH_QUICK, true);
    else if (text_starts_with(command, "full") || text_starts_with(command, "late"))
        show(process, DEPTH_FULL, *command == 'f');
    else if (text_starts_with(command, "storm"))
        storm(process);
    else if (text_starts_with(command, "arm"))
        puts(!tripwire_arm(&tripwire, seen.thread, exit_address()) ? "refused"
             : tripwire.by_ptrace                                  ? "ptrace"
                                                                   : "perf");
    else if (text_starts_with(command, "tripped"))
        puts(tripwire_tripped(&tripwire) ? "yes" : "no");
    else if (text_starts_with(command, "disarm"))
        tripwire_disarm(&tripwire);
    else if (text_starts_with(command, "ended"))
        printf("%d\n", program_status);
    else
        printf("%d\n", program);
    puts(".");
    fflush(stdout);
}

static void end_descendants(void)
{
    do {
        struct pids all = {0};
        pids_add_children(&all, getpid(), true);
        pids_add_descendants(&all);
        for (size_t i = all.count; i-- > 0;)
            kill(all.at[i], SIGKILL);
        free(all.at);
    } while (waitpid(-1, NULL, __WALL) > 0);
}

int main(int argc, char **argv)
{
    bool no_perf = argc > 1 && strcmp(argv[1], "--no-perf") == 0;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    program = fork();
    if (program == 0) {
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), 0);
        dup2(2, 1);
        execvp(argv[1 + no_perf], argv + 1 + no_perf);
        perror(argv[1 + no_perf]);
        _exit(127);
    }
    if (no_perf)
        refuse_perf();
    clearenv();
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    children = signalfd(-1, &signals, SFD_NONBLOCK);
    setvbuf(stdin, NULL, _IONBF, 0);
    for (char command[64]; serve_until_readable(0), fgets(command, sizeof command, stdin);)
        obey(command);
    end_descendants();
    return 0;
}

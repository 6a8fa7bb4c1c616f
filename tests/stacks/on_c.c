/* on_c SCENE: one process that stays in this scene. */
#include "tests/stacks/scenes.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#define APART __attribute__((noinline))

int synchronize(const char *scene);

static const char *scene;
static volatile long turns, signals;

APART static void leave_old_frames(int depth)
{
    if (depth)
        leave_old_frames(depth - 1);
    turns++;
}

/* Its frame is large and unwritten, and pause() saves no frame pointer. */
APART static void sleeps(void)
{
    volatile char room[1024];
    room[0] = 0;
    pause(); /* @sleep */
    turns += room[0];
}

static inline __attribute__((always_inline)) void inlined(pthread_mutex_t *lock)
{
    pthread_mutex_lock(lock); /* @lock */
    turns++;
}

APART static void locks_twice(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    inlined(&lock); /* @outer */
}

APART static void loops(void)
{
    /* clang-format off */
    for (;;) turns++; /* @loop */
    /* clang-format on */
}

APART static void *waits(void *unused)
{
    synchronize(scene); /* @gpu @thread */
    turns++;
    return unused;
}

static void stay_in_handler(int signal)
{
    pause(); /* @handler */
    turns += signal;
}

static void count_signal(int signal)
{
    signals += signal > 0;
}

/* Ends with status 0 if no call was interrupted, and each signal came once. */
static int be_fussy(bool spins)
{
    int poller = epoll_create1(0);
    bool interrupted = false;
    while (held(scene)) {
        for (int i = 0; spins && i < 100; i++)
            synchronize("passed");
        interrupted |= epoll_wait(poller, &(struct epoll_event){0}, 1, spins ? 1 : 20) < 0;
    }
    return interrupted;
}

static int count_signals(void)
{
    signal(SIGRTMIN, count_signal);
    pid_t parent = getpid();
    int ends[2];
    long sent = 0;
    if (pipe(ends) != 0)
        return 2;
    if (fork() == 0) {
        for (; held(scene); usleep(100))
            sent += kill(parent, SIGRTMIN) == 0;
        _exit(write(ends[1], &sent, sizeof sent) < 0);
    }
    while (held(scene))
        for (int i = 0; i < 100; i++)
            synchronize("passed");
    return read(ends[0], &sent, sizeof sent) != sizeof sent || sent != signals || !sent;
}

static void be_debugged(void)
{
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0) {
            announce(scene);
            loops();
        }
        _exit(1);
    }
    waitpid(child, NULL, 0);
}

APART static void block_uninterruptibly(void)
{
    /* NOLINTBEGIN: a child that does not leave keeps its parent in that state */
    if (vfork() == 0) /* @disk */
        _exit(pause());
    /* NOLINTEND */
    turns++;
}

static bool is(const char *name)
{
    return strcmp(scene, name) == 0;
}

int main(int argc, char **argv)
{
    scene = argv[argc - 1];
    if (is("debugged"))
        be_debugged();
    if (is("undumpable"))
        prctl(PR_SET_DUMPABLE, 0);
    signal(SIGUSR1, stay_in_handler);
    announce(scene);
    pthread_t thread;
    if (is("sleep") || is("undumpable")) {
        leave_old_frames(20);
        sleeps(); /* @caller */
    } else if (is("lock")) {
        locks_twice();
    } else if (is("disk")) {
        block_uninterruptibly();
    } else if (is("loop")) {
        loops();
    } else if (is("thread")) {
        return pthread_create(&thread, NULL, waits, NULL) || pthread_join(thread, NULL);
    } else if (is("epoll") || is("busy_epoll")) {
        return be_fussy(is("busy_epoll"));
    } else if (is("signals")) {
        return count_signals();
    } else {
        waits(NULL);
        announce("after");
        while (held("after"))
            usleep(10000);
    }
    return 7;
}

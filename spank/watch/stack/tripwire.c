#include "spank/watch/tripwire.h"

#include "spank/base/clock.h"
#include "spank/base/procfs.h"
#include "spank/watch/stack/machine.h"
#include "spank/watch/stack/tracee.h"

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE = 100 };

static int open_counter(pid_t thread, uint64_t address)
{
    struct perf_event_attr event = {.type = PERF_TYPE_BREAKPOINT,
                                    .size = sizeof event,
                                    .bp_type = HW_BREAKPOINT_X,
                                    .bp_addr = address,
                                    .bp_len = BREAKPOINT_LENGTH,
                                    .sample_period = 1,
                                    .disabled = 1,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1};
    int fd = (int)syscall(SYS_perf_event_open, &event, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
    /* Enables it for one hit. */
    if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_REFRESH, 1) != 0) {
        close(fd);
        return -1;
    }
    return fd;
}

static bool is_our_trap(const siginfo_t *signal)
{
    return signal->si_signo == SIGTRAP && signal->si_code == TRAP_HWBKPT;
}

/* A stop that we ask for overtakes a trap that has already happened, and which would kill. */
static bool trap_is_queued(pid_t thread)
{
    siginfo_t queued[32];
    struct __ptrace_peeksiginfo_args range = {.nr = 32};
    long count = ptrace(PTRACE_PEEKSIGINFO, thread, &range, queued);
    for (long i = 0; i < count; i++)
        if (is_our_trap(&queued[i]))
            return true;
    return false;
}

static void take_stop(struct tripwire *tripwire, int status)
{
    pid_t thread = tripwire->thread;
    int signal = tracee_signal(status);
    siginfo_t info;
    if (signal == SIGTRAP && ptrace(PTRACE_GETSIGINFO, thread, NULL, &info) == 0 &&
        is_our_trap(&info)) {
        tripwire->tripped = true;
        signal = 0;
    }
    /* One that cannot be set must not pass for one that is never reached. */
    if (tripwire->to_set && !tripwire->leaving && !machine_set_breakpoint(thread, tripwire->to_set))
        tripwire->tripped = true;
    else
        tripwire->to_set = 0;

    bool done = tripwire->tripped || tripwire->leaving;
    if (done && !trap_is_queued(thread)) {
        machine_set_breakpoint(thread, 0);
        tracee_release(thread, signal);
        tripwire->attached = false;
        return;
    }
    bool job_control = status >> 16 == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP;
    machine_resume_call(thread);
    ptrace(job_control && !done ? PTRACE_LISTEN : PTRACE_CONT, thread, NULL, (long)signal);
}

void tripwire_take_status(struct tripwire *tripwire, int status)
{
    if (!tripwire->attached || WIFCONTINUED(status))
        return;
    if (WIFSTOPPED(status)) {
        take_stop(tripwire, status);
    } else {
        tripwire->attached = false;
        tripwire->tripped = true;
    }
    if (tripwire->leaving && !tripwire->attached)
        *tripwire = (struct tripwire){0};
}

/* The kernel would undo either to deliver a trap. */
static bool shuns_traps(pid_t thread)
{
    return (process_status(thread, "SigBlk", 16) | process_status(thread, "SigIgn", 16)) >>
               (SIGTRAP - 1) &
           1;
}

bool tripwire_arm(struct tripwire *tripwire, pid_t thread, uint64_t address)
{
    tripwire_disarm(tripwire);
    if (tripwire->thread || !MACHINE_KNOWN || !address)
        return false;
    int fd = open_counter(thread, address);
    if (fd >= 0) {
        *tripwire = (struct tripwire){.thread = thread, .fd = fd};
        return true;
    }
    if (shuns_traps(thread) || ptrace(PTRACE_SEIZE, thread, NULL, NULL) != 0)
        return false;
    *tripwire = (struct tripwire){
        .thread = thread, .fd = -1, .by_ptrace = true, .attached = true, .to_set = address};
    ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
    int status;
    if (tracee_await_stop(thread, clock_now() + PATIENCE, &status))
        tripwire_take_status(tripwire, status);
    if (!tripwire->attached)
        *tripwire = (struct tripwire){0};
    return tripwire->attached;
}

bool tripwire_tripped(struct tripwire *tripwire)
{
    uint64_t hits;
    if (tripwire->thread && !tripwire->by_ptrace && !tripwire->tripped)
        tripwire->tripped = read(tripwire->fd, &hits, sizeof hits) != sizeof hits || hits > 0;
    return tripwire->tripped;
}

void tripwire_disarm(struct tripwire *tripwire)
{
    if (tripwire->thread && !tripwire->by_ptrace)
        close(tripwire->fd);
    if (tripwire->attached && !tripwire->leaving) {
        tripwire->leaving = true;
        ptrace(PTRACE_INTERRUPT, tripwire->thread, NULL, NULL);
        int64_t deadline = clock_now() + PATIENCE;
        for (int status;
             tripwire->attached && tracee_await_stop(tripwire->thread, deadline, &status);)
            tripwire_take_status(tripwire, status);
    }
    if (!tripwire->attached)
        *tripwire = (struct tripwire){0};
}

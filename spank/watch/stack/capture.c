#include "spank/watch/stack/capture.h"

#include "spank/base/clock.h"
#include "spank/base/procfs.h"
#include "spank/base/text.h"
#include "spank/watch/stack/tracee.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A thread that shares its processor stops only when its turn comes. */
enum { PATIENCE = 80, FULL_PATIENCE = 800 };
enum { TRIES = 3, MOST_STOPS = 8, MAIN_COPY = 64 << 10, OTHER_COPY = 8 << 10 };
enum { NO_CALL = -1, CALL_ARGUMENTS = 6 };

static void explain_refusal(struct capture *capture, int error)
{
    char scope[4] = "", path[32];
    int fd = open("/proc/sys/kernel/yama/ptrace_scope", O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && read(fd, scope, 1) != 1)
        *scope = '\0';
    if (fd >= 0)
        close(fd);
    struct stat owner;
    snprintf(path, sizeof path, "/proc/%d/mem", capture->process);
    pid_t tracer = (pid_t)process_status(capture->process, "TracerPid", 10);

    char *text = capture->refusal;
    size_t size = sizeof capture->refusal;
    if (!process_status(capture->process, "VmSize", 10) || stat(path, &owner) != 0)
        text_copy(text, size, "its main thread has ended");
    else if (error != EACCES && error != EPERM)
        snprintf(text, size, "its memory cannot be opened: %s", strerror(error));
    else if (capture->memory >= 0 && tracer)
        snprintf(text, size, "a debugger (pid %d) is attached; detach it for native lines", tracer);
    else if (*scope >= '2')
        snprintf(text, size, "kernel.yama.ptrace_scope is %s; an admin can set it to 1", scope);
    else if (owner.st_uid != geteuid())
        text_copy(text, size,
                  "it is not dumpable: a setuid or unreadable program, or PR_SET_DUMPABLE is off");
    else
        text_copy(text, size, "ptrace is forbidden here, by seccomp or a security module");
}

static void copy_stack(struct capture *capture, struct captured_thread *thread)
{
    size_t size = thread == capture->threads ? MAIN_COPY : OTHER_COPY;
    if (capture->blocked)
        return;
    if (!thread->copy) {
        if (capture->copied + size > sizeof capture->copies)
            return;
        thread->copy = capture->copies + capture->copied;
        capture->copied += size;
    }
    ssize_t got = pread(capture->memory, (void *)thread->copy, size,
                        (off_t)thread->registers.values[STACK_POINTER]);
    thread->copy_size = got > 0 ? (size_t)got : 0;
}

/* Needs no stop. The file has the call's number and arguments, the stack pointer and the pc. */
static bool catch_asleep(struct capture *capture, struct captured_thread *thread, long *call)
{
    char before[256], after[256];
    process_read(before, sizeof before, "%d/task/%d/syscall", capture->process, thread->id);
    if (!strchr(before, ' '))
        return false;
    char *next;
    *call = strtol(before, &next, 10);
    struct registers *registers = &thread->registers;
    uint64_t numbers[CALL_ARGUMENTS + 2] = {0};
    for (size_t i = *call < 0 ? CALL_ARGUMENTS : 0; i < COUNT_OF(numbers); i++)
        numbers[i] = strtoull(next, &next, 16);
    registers->values[FIRST_ARGUMENT] = numbers[0]; /* where vfork keeps its return address */
    registers->values[STACK_POINTER] = numbers[CALL_ARGUMENTS];
    registers->pc = numbers[CALL_ARGUMENTS + 1];
    copy_stack(capture, thread);
    process_read(after, sizeof after, "%d/task/%d/syscall", capture->process, thread->id);
    if (strcmp(before, after) != 0) {
        *call = NO_CALL;
        registers->pc = 0;
        return false;
    }
    bool reaping = *call == SYS_wait4 || *call == SYS_waitid;
    thread->activity = reaping ? REAPING : *call < 0 ? RUNNING : ASLEEP;
    return true;
}

/* Without the link register an unwinder cannot start. These calls go on exactly after a stop. */
static bool needs_stop(long call)
{
    if (call < 0) /* stopped, or in a page fault: any register may matter */
        return true;
    return !RETURNS_BY_STACK && (call == SYS_futex || call == SYS_ppoll || call == SYS_pselect6 ||
                                 call == SYS_nanosleep || call == SYS_clock_nanosleep);
}

struct stop {
    struct capture *capture;
    struct captured_thread *thread;
    int64_t deadline;
    int error;
    pid_t tracer;
};

static bool stop_and_copy(struct stop *stop, int *status)
{
    ptrace(PTRACE_INTERRUPT, stop->thread->id, NULL, NULL);
    if (!tracee_await_stop(stop->thread->id, stop->deadline, status)) {
        stop->error = ETIMEDOUT;
        return false;
    }
    if (machine_get_registers(stop->thread->id, &stop->thread->registers))
        copy_stack(stop->capture, stop->thread);
    return true;
}

/* Only a stopped thread can be released, but a tracer's end releases any. Hence a thread. */
static void *trace_briefly(void *argument)
{
    struct stop *stop = argument;
    int status;
    stop->tracer = (pid_t)syscall(SYS_gettid);
    if (ptrace(PTRACE_SEIZE, stop->thread->id, NULL, NULL) != 0)
        stop->error = errno;
    else if (stop_and_copy(stop, &status))
        tracee_release(stop->thread->id, tracee_signal(status));
    return NULL;
}

static int catch_by_stop(struct capture *capture, struct captured_thread *thread, int64_t deadline)
{
    struct stop stop = {capture, thread, deadline, .error = 0};
    if (process_status(thread->id, "TracerPid", 10) == (uint64_t)getpid()) {
        /* A tripwire holds it, and sends it on when the caller's waitpid() finds this stop. */
        stop_and_copy(&stop, &(int){0});
        return stop.error;
    }
    pthread_t tracer;
    pthread_attr_t small; /* the default follows `ulimit -s`, which jobs set to anything */
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 20);
    int error = pthread_create(&tracer, &small, trace_briefly, &stop);
    pthread_attr_destroy(&small);
    if (error)
        return error;
    pthread_join(tracer, NULL);
    /* The join returns a moment before the kernel lets go. */
    while (stop.error == ETIMEDOUT && syscall(SYS_tgkill, getpid(), stop.tracer, 0) == 0 &&
           clock_now() < deadline + 15)
        sched_yield();
    return stop.error;
}

static long take_main_thread(struct capture *capture, int64_t deadline)
{
    struct captured_thread *thread = capture->threads;
    long call = NO_CALL;
    struct process_state state;
    capture->blocked =
        process_state(capture->process, capture->process, &state) && state.state == 'D';
    /* One that naps or does I/O is soon asleep again, and a stop could cut its write short. */
    for (int i = 1; !catch_asleep(capture, thread, &call) && i < TRIES; i++)
        nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
    capture->blocked &= thread->registers.pc != 0;
    bool stops = MACHINE_KNOWN && !capture->blocked && needs_stop(call);
    int error = stops ? catch_by_stop(capture, thread, deadline) : 0;

    if (!MACHINE_KNOWN)
        text_copy(capture->refusal, sizeof capture->refusal,
                  "native stacks are read only on x86-64 and aarch64");
    else if (!thread->registers.pc && (error == EPERM || error == ESRCH))
        explain_refusal(capture, error);
    else if (!thread->registers.pc)
        text_copy(capture->refusal, sizeof capture->refusal,
                  "it could not be stopped in time: it is busy in the kernel, or gets no CPU");
    return call;
}

static void take_other_threads(struct capture *capture, int64_t deadline)
{
    struct pids ids = {0};
    pids_add_threads(&ids, capture->process);
    for (size_t i = 1; i < ids.count && i < CAPTURED_THREADS && clock_now() < deadline; i++) {
        struct captured_thread *thread = &capture->threads[capture->thread_count++];
        thread->id = ids.at[i];
        catch_asleep(capture, thread, &(long){0});
    }
    free(ids.at);
    for (size_t i = 1, stops = 0; i < capture->thread_count && stops < MOST_STOPS; i++) {
        struct captured_thread *thread = &capture->threads[i];
        if (thread->activity != RUNNING || clock_now() >= deadline ||
            (catch_asleep(capture, thread, &(long){0}) && thread->activity != RUNNING))
            continue;
        catch_by_stop(capture, thread, deadline);
        stops++;
    }
}

static void open_descendants(struct capture *capture)
{
    struct pids ids = {0};
    pids_add_children(&ids, capture->process, true);
    pids_add_descendants(&ids);
    for (size_t i = 0; i < ids.count && i < CAPTURED_DESCENDANTS; i++) {
        int memory = process_open_file(ids.at[i], "mem");
        if (memory >= 0)
            capture->descendants[capture->descendant_count++] =
                (struct descendant){ids.at[i], memory};
    }
    free(ids.at);
}

struct capture *capture_take(pid_t process, bool with_descendants)
{
    int64_t deadline = clock_now() + (with_descendants ? FULL_PATIENCE : PATIENCE);
    /* Mostly untouched, and all given back. */
    struct capture *capture =
        mmap(NULL, sizeof *capture, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (capture == MAP_FAILED)
        return NULL;
    capture->process = capture->threads[0].id = process;
    capture->thread_count = 1;
    capture->memory = process_open_file(process, "mem");
    if (capture->memory < 0) {
        explain_refusal(capture, errno);
        char channel[16];
        if (process_read(channel, sizeof channel, "%d/wchan", process) &&
            !strcmp(channel, "do_wait"))
            capture->threads[0].activity = REAPING;
        return capture;
    }
    if (with_descendants)
        open_descendants(capture);
    long call = take_main_thread(capture, deadline);
    /* After a stop, a wait with a time limit goes on under another number. */
    if (MACHINE_KNOWN && (call == SYS_futex || call == SYS_restart_syscall))
        take_other_threads(capture, deadline);
    return capture;
}

void capture_free(struct capture *capture)
{
    if (capture->memory >= 0)
        close(capture->memory);
    for (size_t i = 0; i < capture->descendant_count; i++)
        close(capture->descendants[i].memory);
    munmap(capture, sizeof *capture);
}

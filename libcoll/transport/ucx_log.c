#include "libcoll/transport/ucx_log.h"

#include "libcoll/base/thread.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucs/debug/debug.h>
#include <ucs/debug/log_def.h>
#include <unistd.h>

/* After this many failures to fill a pool, UCX is in its loop. */
enum { MOST_RETRIES = 50, TICKS_PER_SECOND = 10 };

typedef struct {
    ucs_status_t (*work)(void *);
    void *argument;
    ucs_status_t status;
    _Atomic int retries;
    vigil_t vigil;
} attempt_t;

static _Thread_local struct {
    int depth; /* handlers call UCX from within UCX */
    vigil_t *vigil;
    attempt_t *attempt;
    char complaint[REMARK_BYTES];
} own;

static ucs_log_func_rc_t when_kept; /* whether UCX prints it too */

void ucx_enter(vigil_t *vigil)
{
    if (own.depth++ == 0 && (own.vigil = vigil))
        vigil_cross(vigil);
}

void ucx_leave(void)
{
    if (--own.depth == 0 && own.vigil)
        vigil_cross(own.vigil);
}

void ucx_forget_complaint(void)
{
    own.complaint[0] = '\0';
}

void ucx_explain(ucs_status_t status, char *text, size_t size)
{
    snprintf(text, size, "%s%s%s", ucs_status_string(status), own.complaint[0] ? ": " : "",
             own.complaint);
    ucx_forget_complaint();
}

bool ucx_lacks_locked_memory(void)
{
    return own.complaint[0] && strstr(own.complaint, "ulimit -l");
}

__attribute__((format(printf, 6, 0))) static ucs_log_func_rc_t
keep_log(const char *file, unsigned line, const char *function, ucs_log_level_t level,
         const ucs_log_component_config_t *component, const char *format, va_list arguments)
{
    (void)file, (void)line, (void)function, (void)component;
    if (!own.depth || level == UCS_LOG_LEVEL_FATAL || level == UCS_LOG_LEVEL_PRINT)
        return UCS_LOG_FUNC_RC_CONTINUE;
    if (level != UCS_LOG_LEVEL_ERROR)
        return when_kept;
    /* The errors that follow this one are only its echoes. */
    if (!ucx_lacks_locked_memory())
        vsnprintf(own.complaint, sizeof own.complaint, format, arguments);
    if (own.vigil)
        vigil_remark(own.vigil, own.complaint);
    /* At this message UCX holds no lock that other workers need, so the thread can rest here. */
    if (own.attempt && strstr(format, "memory pool") && ++own.attempt->retries >= MOST_RETRIES)
        for (;;)
            pause();
    return when_kept;
}

static void *run_attempt(void *argument)
{
    attempt_t *attempt = own.attempt = argument;
    ucx_enter(&attempt->vigil);
    attempt->status = attempt->work(attempt->argument);
    ucx_leave();
    return NULL;
}

/* Counts ticks, so that a stop of the whole process uses up no time. */
static bool await(pthread_t thread, const attempt_t *attempt, double seconds)
{
    for (long tick = 0; (double)tick < seconds * TICKS_PER_SECOND; tick++) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        long nanoseconds = until.tv_nsec + 1000000000 / TICKS_PER_SECOND;
        until =
            (struct timespec){until.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
        if (pthread_timedjoin_np(thread, NULL, &until) == 0)
            return true;
        if (attempt->retries >= MOST_RETRIES)
            break;
    }
    pthread_detach(thread);
    return false;
}

ucs_status_t ucx_attempt(ucs_status_t (*work)(void *), void *argument, double seconds)
{
    pthread_t thread;
    attempt_t *attempt = malloc(sizeof *attempt);
    if (attempt)
        *attempt = (attempt_t){.work = work, .argument = argument};
    if (!attempt || thread_start(&thread, "coll-open", run_attempt, attempt)) {
        free(attempt);
        return UCS_ERR_NO_MEMORY;
    }
    bool returned = await(thread, attempt, seconds);
    ucs_status_t status = returned ? attempt->status : UCS_ERR_TIMED_OUT;
    for (size_t i = 0; status != UCS_OK && i < REMARK_BYTES; i++)
        own.complaint[i] = attempt->vigil.remark[i];
    if (returned)
        free(attempt);
    return status;
}

static bool handled_by_ucx(int number)
{
    struct sigaction action;
    Dl_info owner;
    return sigaction(number, NULL, &action) == 0 && dladdr((void *)action.sa_sigaction, &owner) &&
           strstr(owner.dli_fname, "libucs");
}

/* Merely loading UCX takes over these signals; with SIGHUP, a program would outlive its terminal.
 */
__attribute__((constructor)) static void restrain_ucx(void)
{
    static const int taken[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGHUP};
    when_kept = getenv("UCX_LOG_LEVEL") ? UCS_LOG_FUNC_RC_CONTINUE : UCS_LOG_FUNC_RC_STOP;
    ucs_log_push_handler(keep_log);
    if (getenv("UCX_HANDLE_ERRORS") || getenv("UCX_ERROR_SIGNALS") || getenv("UCX_DEBUG_SIGNO"))
        return;
    ucx_enter(NULL);
    for (size_t i = 0; i < sizeof taken / sizeof *taken; i++)
        if (handled_by_ucx(taken[i]))
            ucs_debug_disable_signal(taken[i]);
    ucx_leave();
}

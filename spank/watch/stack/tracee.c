#include "spank/watch/stack/tracee.h"

#include "spank/base/clock.h"
#include "spank/watch/stack/machine.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

bool tracee_await_stop(pid_t thread, int64_t deadline, int *status)
{
    /* SIGCHLD is the caller's, so this polls. */
    for (long nap = 20000;; nap += nap < 2000000 ? nap : 0) {
        siginfo_t info = {0};
        if (waitid(P_PID, (id_t)thread, &info, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) !=
            0)
            return false;
        if (info.si_pid) {
            *status = W_STOPCODE(info.si_status);
            return info.si_code == CLD_TRAPPED;
        }
        if (clock_now() >= deadline)
            return false;
        nanosleep(&(struct timespec){.tv_nsec = nap}, NULL);
    }
}

int tracee_signal(int status)
{
    return status >> 16 ? 0 : WSTOPSIG(status);
}

void tracee_release(pid_t thread, int signal)
{
    machine_resume_call(thread);
    ptrace(PTRACE_DETACH, thread, NULL, (long)signal);
}

#include "spank/run/retry/roll_call.h"

#include "spank/base/clock.h"
#include "spank/run/retry/control.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    CALLS_AT_ONCE = 32,
    /* srun gives up on a dead node well before. A spare may first have to run the site's prolog. */
    PATIENCE = 120 * SECOND,
    PATIENCE_WITH_LOST = 15 * SECOND,
};

struct call {
    struct member *member;
    pid_t process;
    uint32_t status;
};

/* The job's variables would give the step the job's size and options. */
static char **plain_variables(void)
{
    size_t count = 0, kept = 0;
    while (environ[count])
        count++;
    char **plain = calloc(count + 1, sizeof *plain);
    for (size_t i = 0; plain && i < count; i++)
        if (text_starts_with(environ[i], "SLURM_CONF") ||
            text_starts_with(environ[i], "SLURM_JWT=") ||
            (!strstr(environ[i], "SLURM_") && !text_starts_with(environ[i], "SRUN_")))
            plain[kept++] = environ[i];
    return plain;
}

static void start_call(struct call *call, const char *srun, const char *job, const char *nodes)
{
    char count[16] = "", **variables = plain_variables();
    text_append(count, sizeof count, "%u", text_count_items(nodes));
    const char *words[] = {
        srun,         "--jobid",   job,          "--overlap", "--nodelist",  nodes,
        "--nodes",    count,       "--ntasks",   count,       "--gres=none", "--cpus-per-task=1",
        "--mpi=none", "--chdir=/", "--job-name", "ddp-retry", "/bin/true",   NULL};
    call->status = EXIT_FAILURE;
    if (variables && nodes)
        call->process = control_spawn((char *const *)words, variables, true, &(struct problem){""});
    free(variables);
}

static void finish_calls(struct call *calls, size_t count)
{
    int64_t start = clock_now();
    for (struct call *call = calls; call < calls + count; call++) {
        bool was_lost = call->member && call->member->lost_in && !call->member->has_worked;
        int64_t end = start + (was_lost ? PATIENCE_WITH_LOST : PATIENCE);
        while (call->process && !control_reap(&call->process, &call->status) &&
               !control_interruption() && clock_now() < end)
            control_poll(&(struct pollfd){0}, 1, SECOND / 20, 0);
        control_kill(&call->process);
    }
}

struct member *roll_call(struct crew *crew, const char *srun, const char *job)
{
    struct call calls[CALLS_AT_ONCE] = {0};
    struct member *next = crew->members, *absent = NULL;
    if (crew_count(crew, POST_WORKER) > CALLS_AT_ONCE) {
        char *all = crew_names(crew, member_works);
        start_call(calls, srun, job, all);
        finish_calls(calls, 1);
        free(all);
        if (!calls->status)
            return NULL;
    }
    while (next < crew->members + crew->count && !control_interruption()) {
        size_t count = 0;
        for (; next < crew->members + crew->count && count < CALLS_AT_ONCE; next++) {
            if (member_works(next)) {
                calls[count].member = next;
                start_call(&calls[count++], srun, job, next->name);
            }
        }
        finish_calls(calls, count);
        for (struct call *call = calls; call < calls + count && !control_interruption(); call++) {
            if (call->status) {
                crew_lose(crew, call->member);
                absent = absent ? absent : call->member;
            }
        }
    }
    return absent;
}

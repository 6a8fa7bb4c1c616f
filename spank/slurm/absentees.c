#include "spank/slurm/absentees.h"

#include "spank/base/clock.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LOOK_INTERVAL = 250,
    /* For a greeting that waits in the listener's queue, and for a node to say why it has none. */
    PATIENCE = 2 * SECOND,
    BATCH = 256,
    NAMES_SHOWN = 8,
};

/* The MPIR interface for debuggers: srun fills in each task once its node has forked it. */
struct started_task {
    char *host_name, *executable_name;
    int pid;
};
extern struct started_task *MPIR_proctable __attribute__((weak));
extern int MPIR_proctable_size __attribute__((weak));

struct census {
    const struct attendance *attendance;
    int memory;
    uint64_t started;
    struct attendance strangers; /* a task for each node */
    char names[NAMES_SHOWN * (NODE_NAME_SIZE + 2)];
};

/* Through the kernel, since srun frees the table without a word when the step ends. */
static ssize_t peek(const struct census *census, const void *from, void *to, size_t size)
{
    return pread(census->memory, to, size, (off_t)(uintptr_t)from);
}

static void note_host(struct census *census, const char *host_name)
{
    struct report stranger = {.tasks = 1};
    if (peek(census, host_name, stranger.node, sizeof stranger.node - 1) <= 0 ||
        attendance_has(census->attendance, stranger.node) ||
        attendance_has(&census->strangers, stranger.node))
        return;
    if (census->strangers.tasks < NAMES_SHOWN)
        text_append(census->names, sizeof census->names, "%s%s", *census->names ? ", " : "",
                    stranger.node);
    attendance_note(&census->strangers, &stranger);
}

static void take_census(struct census *census, bool with_names)
{
    const struct started_task *table = &MPIR_proctable ? MPIR_proctable : NULL;
    int count = table && &MPIR_proctable_size ? MPIR_proctable_size : 0;
    census->memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
    if (census->memory < 0)
        return;
    for (int first = 0; first < count; first += BATCH) {
        struct started_task tasks[BATCH];
        size_t wanted = (size_t)(count - first < BATCH ? count - first : BATCH);
        ssize_t size = peek(census, table + first, tasks, wanted * sizeof *tasks);
        for (ssize_t i = 0; i < size / (ssize_t)sizeof *tasks; i++) {
            census->started += tasks[i].pid > 0;
            if (tasks[i].pid > 0 && with_names)
                note_host(census, tasks[i].host_name);
        }
    }
    close(census->memory);
}

/* Counts decide, not names: a site can have srun list addresses instead. */
void absentees_look(const struct attendance *attendance, struct roster *roster)
{
    static int64_t next_look, suspected_since;
    int64_t now = clock_now();
    if (now < next_look || roster_verdict(roster) != VERDICT_PENDING)
        return;
    next_look = now + LOOK_INTERVAL;
    bool overdue = suspected_since && now - suspected_since >= PATIENCE;
    struct census census = {.attendance = attendance};
    take_census(&census, overdue);
    if (census.strangers.tasks > NAMES_SHOWN)
        text_append(census.names, sizeof census.names, " and %u more",
                    (uint32_t)census.strangers.tasks - NAMES_SHOWN);
    attendance_clear(&census.strangers);
    if (census.started <= attendance->tasks)
        suspected_since = 0;
    else if (!suspected_since)
        suspected_since = now;
    else if (overdue)
        roster_blame(
            roster, census.names,
            "no report from %s, where Slurm has started tasks without their ranks. If "
            "nothing above says why, spank_ddp.so is not in plugstack.conf there: tell the "
            "cluster's administrator, and meanwhile use --exclude",
            *census.names ? census.names : "a node");
}

static int exit_status = -1;

static void note_status(int status, void *unused)
{
    (void)unused;
    exit_status = status;
}

/* Runs before srun's own handler, which unloads the plugin. */
void absentees_watch_status(void)
{
    on_exit(note_status, NULL);
}

void absentees_deny_success(void)
{
    if (exit_status != 0)
        return;
    fflush(NULL);
    _exit(EXIT_FAILURE);
}

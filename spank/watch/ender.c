#include "spank/watch/ender.h"

#include "spank/watch/pace.h"

#include <signal.h>
#include <stdio.h>

enum {
    NOTICE = SECOND / 2, /* in which a peer can print its own error, and writing shows */
    KILL_AFTER = 10 * SECOND,
    WRITING_LIMIT = 300 * SECOND,
    GIVE_UP_AFTER = 5 * SECOND,
    WORTH_A_WORD = 5 * SECOND,
};

static void signal_all(const struct pids *processes, int signal)
{
    for (size_t i = 0; i < processes->count; i++)
        kill(processes->at[i], signal);
}

void ender_kill(struct ender *ender, const struct pids *processes)
{
    signal_all(processes, SIGKILL);
    if (!ender->killed_at)
        ender->begun_at = ender->asked_at = ender->killed_at = pace_now();
}

static bool may_finish_writing(struct ender *ender, const struct pids *processes, const char *node)
{
    struct writing *writing = &ender->writing;
    if (pace_since(writing->looked_at) >= NOTICE)
        writing_look(writing, processes);
    uint32_t waited = pace_since(ender->begun_at);
    bool may = (writing_goes_on(writing) || writing->flushes) && waited < WRITING_LIMIT;
    if (may && waited >= WORTH_A_WORD && !ender->has_said_so) {
        ender->has_said_so = true;
        fprintf(stderr, "ddp: a task on %s may finish writing %s, for up to %d s\n", node,
                *writing->file ? writing->file : "its files", WRITING_LIMIT / SECOND);
    }
    return may;
}

bool ender_advance(struct ender *ender, const struct pids *processes, const char *node)
{
    if (!ender->begun_at)
        ender->begun_at = pace_now();
    if (ender->killed_at) {
        ender_kill(ender, processes);
        return pace_since(ender->killed_at) >= GIVE_UP_AFTER;
    }
    if (may_finish_writing(ender, processes, node) || pace_since(ender->begun_at) < NOTICE)
        return false;
    if (!ender->asked_at) {
        ender->asked_at = pace_now();
        signal_all(processes, SIGTERM);
        signal_all(processes, SIGCONT);
    } else if (pace_since(ender->asked_at) >= KILL_AFTER) {
        ender_kill(ender, processes);
    }
    return false;
}

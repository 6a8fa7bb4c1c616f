#include "spank/run/retry/diary.h"

#include "spank/base/clock.h"
#include "spank/watch/events.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name, *words;
} endings[] = {
    [DECISION_DONE] = {"done", "finished"},
    [DECISION_CANCELLED] = {"cancelled", "not restarting: the step was ended from outside"},
    [DECISION_NO_EVIDENCE] = {"no_evidence",
                              "not restarting: no rank or node was seen to be at fault"},
    [DECISION_USAGE] = {"usage", "not restarting: the command line seems to be wrong"},
    [DECISION_LOOP] = {"loop",
                       "not restarting: the same failure keeps coming soon after the start, "
                       "on different nodes, so it is the program's"},
    [DECISION_NO_RESTARTS] = {"no_restarts", "stopping: no restart is left"},
    [DECISION_NO_SPARE] = {"no_spare", "stopping: no spare is left"},
};

static bool is_spare(const struct member *member)
{
    return member->post == POST_SPARE;
}

static bool has_left(const struct member *member)
{
    return member->has_worked && !member_works(member);
}

static bool has_joined(const struct member *member)
{
    return !member->has_worked && member_works(member);
}

static void append_names(char *text, const char *before, const struct crew *crew,
                         bool (*matches)(const struct member *member))
{
    char *names = crew_names(crew, matches);
    if (names && *names)
        text_append(text, LINE_SIZE, "%s%.256s", before, names);
    free(names);
}

static json_t *list_names(const struct crew *crew, bool (*matches)(const struct member *member))
{
    json_t *names = json_array();
    EACH_MEMBER (crew, member)
        if (matches(member))
            json_array_append_new(names, events_text(member->name));
    return names;
}

void diary_spares(const struct crew *crew, const char *host)
{
    char text[LINE_SIZE] = "";
    text_append(text, sizeof text, "working on %u node%s", crew->needed,
                crew->needed == 1 ? "" : "s");
    append_names(text, ", and holding back ", crew, is_spare);
    if (!crew_count(crew, POST_SPARE))
        text_append(text, sizeof text, ", with no spare left");
    if (*host)
        text_append(text, sizeof text, ". %s runs the batch script, and cannot be replaced", host);
    fprintf(stderr, "ddp: %s\n", text);
}

static void append_fault(char *text, const struct outcome *outcome)
{
    if (outcome->cause != CAUSE_HANG)
        text_append(text, LINE_SIZE, "%s%s", outcome->cause == CAUSE_LOST_NODE ? "lost node: " : "",
                    outcome->text);
    else if (!*outcome->node)
        text_append(text, LINE_SIZE, "all ranks hung");
    else
        text_append(text, LINE_SIZE, "rank %u on %s hung%s%s", outcome->rank, outcome->node,
                    *outcome->place ? " in " : "", outcome->place);
}

/* Takes over `more`. */
static void record(struct diary *diary, const char *event, const struct attempt *attempt,
                   const char *text, json_t *more)
{
    struct problem problem;
    json_t *fields = events_describe_outcome(&attempt->outcome);
    json_object_set_new(fields, "step", events_text(attempt->hub.step));
    json_object_set_new(fields, "text", events_text(text));
    json_object_update(fields, more);
    json_decref(more);
    fprintf(stderr, "ddp: %s\n", text);
    if (!events_append(diary->events, event, fields, &problem)) {
        fprintf(stderr, "ddp: warning: %s\n", problem.text);
        diary->events = NULL;
    }
}

void diary_restart(struct diary *diary, const struct history *history,
                   const struct attempt *attempt, const struct crew *crew)
{
    char text[LINE_SIZE] = "";
    text_append(text, sizeof text, "restart %u of %u: ", history->restarts, history->limit);
    append_fault(text, &attempt->outcome);
    size_t length = strlen(text);
    append_names(text, "; replacing ", crew, has_left);
    append_names(text, " with ", crew, has_joined);
    if (!text[length])
        text_append(text, sizeof text, "; nothing is replaced");
    record(diary, "restart", attempt, text,
           json_pack("{sIsososI}", "restart", (json_int_t)history->restarts, "replaced",
                     list_names(crew, has_left), "replacements", list_names(crew, has_joined),
                     "spares", (json_int_t)crew_count(crew, POST_SPARE)));
}

void diary_summary(struct diary *diary, const struct history *history,
                   const struct attempt *attempt, const struct crew *crew, enum decision decision)
{
    char text[LINE_SIZE] = "";
    uint32_t attempts = history->restarts + 1;
    int64_t total = clock_now() - diary->began_at + 1;
    text_copy(text, sizeof text, endings[decision].words);
    if (decision == DECISION_NO_SPARE)
        append_names(text, " to replace ", crew, has_left);
    if (decision >= DECISION_USAGE) {
        text_append(text, sizeof text, " (");
        append_fault(text, &attempt->outcome);
        text_append(text, sizeof text, ")");
    }
    text_append(text, sizeof text, "; %u attempt%s, %.1f s lost of %.1f s, %.0f%% useful", attempts,
                attempts == 1 ? "" : "s", (double)diary->lost / SECOND, (double)total / SECOND,
                100 - 100 * (double)diary->lost / (double)total);
    record(diary, "summary", attempt, text,
           json_pack("{sssIsIsfsf}", "result", endings[decision].name, "status",
                     (json_int_t)attempt->status, "attempts", (json_int_t)attempts, "seconds_lost",
                     (double)diary->lost / SECOND, "seconds", (double)total / SECOND));
}

#include "spank/watch/hub/journal.h"

#include "spank/base/clock.h"
#include "spank/step/picture.h"
#include "spank/watch/events.h"

#include <stdarg.h>
#include <stdlib.h>

static const char *const hang_names[] = {
    [HANG_NONE] = "none",         [HANG_SLOW] = "slow",         [HANG_ABSENT] = "absent",
    [HANG_MISMATCH] = "mismatch", [HANG_ALL_WAIT] = "all_wait", [HANG_UNSURE] = "unsure",
};

char *journal_text(const struct table *table, struct finding finding)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    picture_print(out, table->rows, table->row_count, finding);
    fclose(out);
    return text;
}

static json_t *describe_group(const struct rank_row *rows, size_t count)
{
    const struct sample *sample = &rows->sample;
    const struct sighting *sighting = &sample->sighting;
    json_t *ranks = json_array(), *stack = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(ranks, json_pack("{sIsosI}", "rank", (json_int_t)rows[i].sample.rank,
                                               "node", events_text(rows[i].node), "process",
                                               (json_int_t)rows[i].sample.process));
    for (size_t i = 0; i < SIGHTING_FRAMES && *sighting->frames[i]; i++)
        json_array_append_new(stack, events_text(sighting->frames[i]));
    bool has_code = sample->activity == ACTIVITY_EXITED && sample->status != STATUS_UNKNOWN;
    return json_pack("{sbsssosososIsososo*so}", "suspect", rows->is_suspect, "activity",
                     picture_activity_name(sample), "place", events_text(sighting->place), "call",
                     events_text(sighting->call), "file", events_text(sample->file), "seconds",
                     (json_int_t)((sample->waits ? sample->waited : sample->held) / SECOND),
                     "stack", stack, "unreadable", events_text(sighting->unreadable), "exit_code",
                     has_code ? json_integer(outcome_exit_code(sample->status)) : NULL, "ranks",
                     ranks);
}

static json_t *describe(const struct journal *journal, const struct table *table,
                        struct finding finding)
{
    json_t *groups = json_array();
    for (size_t first = 0, end; first < table->row_count; first = end) {
        end = hang_group_end(table->rows, table->row_count, first);
        json_array_append_new(groups, describe_group(table->rows + first, end - first));
    }
    return json_pack("{sosssIso}", "step", events_text(journal->step), "finding",
                     hang_names[finding.hang], "waited", (json_int_t)(finding.waited / SECOND),
                     "groups", groups);
}

char *journal_json(const struct journal *journal, const struct table *table, struct finding finding)
{
    json_t *picture = describe(journal, table, finding);
    char *text = json_dumps(picture, JSON_COMPACT);
    json_decref(picture);
    return text;
}

static void record(struct journal *journal, const char *event, json_t *fields)
{
    struct problem problem;
    if (!events_append(journal->events, event, fields, &problem)) {
        fprintf(stderr, "ddp: warning: %s\n", problem.text);
        journal->events = NULL;
    }
}

void journal_picture(struct journal *journal, const struct table *table, struct finding finding)
{
    /* In one write, or the tasks' output would get between the lines. */
    char *text = journal_text(table, finding);
    if (text)
        fputs(text, stderr);
    free(text);
    if (journal->events)
        record(journal, "verdict", describe(journal, table, finding));
}

void journal_line(struct journal *journal, const char *event, const char *format, ...)
{
    char text[LINE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "ddp: %s\n", text);
    record(journal, event,
           json_pack("{soso}", "step", events_text(journal->step), "text", events_text(text)));
}

void journal_outcome(struct journal *journal, const struct outcome *outcome)
{
    json_t *fields = events_describe_outcome(outcome);
    fprintf(stderr, "ddp: %s\n", outcome->text);
    json_object_set_new(fields, "step", events_text(journal->step));
    record(journal, "fault", fields);
}

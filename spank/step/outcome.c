#include "spank/step/outcome.h"

#include "spank/base/clock.h"
#include "spank/base/record.h"
#include "spank/step/picture.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

/* A rank that dies of a signal has closed its sockets well before its parent can reap it, so a peer
 * that fails of that may be heard of first, by up to this long. */
enum { SIGNAL_HEAD_START = 250 };

enum {
    TIMEOUT_SHORTEST = 5 * SECOND,
    TIMEOUT_LIKELY = 60 * SECOND,
    /* Longer than a waiter may take from the end of its wait to its exit. */
    STAYED_LEAST = 6 * SECOND,
};

static const struct field outcome_fields[] = {
    {NUMBER(outcome, cause, CAUSE_LAST)},
    {NUMBER(outcome, exit_code, UINT8_MAX)},
    {NUMBER(outcome, rank, INT32_MAX)},
    {TEXT(outcome, node)},
    {TEXT(outcome, place)},
    {NUMBER(outcome, culprit_code, UINT8_MAX)},
    {FLAG(outcome, is_inflicted)},
    {FLAG(outcome, is_widespread)},
    {NUMBER(outcome, age, UINT32_MAX)},
    {NUMBER(outcome, unsafe_for, INT32_MAX)},
    {TEXT(outcome, text)},
    {0},
};

uint32_t outcome_exit_code(uint32_t status)
{
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static int signal_of(const struct sample *sample)
{
    return sample->status != STATUS_UNKNOWN && WIFSIGNALED(sample->status)
               ? WTERMSIG(sample->status)
               : 0;
}

/* Peers follow with an exit, an abort or SIGPIPE, and a launcher ends its other workers by SIGTERM.
 */
static uint64_t lead_of(const struct sample *sample)
{
    int signal = signal_of(sample);
    bool follows = !signal || signal == SIGABRT || signal == SIGPIPE || signal == SIGTERM;
    return (uint64_t)sample->held + (follows ? 0 : SIGNAL_HEAD_START);
}

const struct rank_row *outcome_first_failure(const struct rank_row *rows, size_t count)
{
    const struct rank_row *first = NULL;
    for (const struct rank_row *row = rows; row < rows + count; row++)
        if (row->sample.activity == ACTIVITY_EXITED && row->sample.status &&
            (!first || lead_of(&row->sample) > lead_of(&first->sample)))
            first = row;
    return first;
}

bool outcome_gave_up(const struct sample *sample)
{
    return sample->waits && !hang_is_unread(sample) && sample->status &&
           (!signal_of(sample) || signal_of(sample) == SIGABRT);
}

void outcome_blame_suspect(struct outcome *outcome, const struct rank_row *rows, size_t count)
{
    for (const struct rank_row *row = rows; row < rows + count; row++)
        if (row->sample.waits && row->sample.waited > outcome->age)
            outcome->age = row->sample.waited;
    outcome->is_widespread = !count || !rows->is_suspect;
    if (outcome->is_widespread)
        return;
    outcome->is_inflicted = rows->sample.activity == ACTIVITY_STOPPED;
    outcome->rank = rows->sample.rank;
    text_copy(outcome->node, sizeof outcome->node, rows->node);
    text_copy(outcome->place, sizeof outcome->place, rows->sample.sighting.place);
}

/* A shell reports its child's signal as a status. An unknown status counts too: it is no sign of a
 * bug. */
static bool was_killed_from_outside(const struct sample *sample)
{
    uint32_t signal = outcome_exit_code(sample->status) - 128;
    return sample->status == STATUS_UNKNOWN || (signal == SIGKILL && !sample->out_of_memory) ||
           signal == SIGTERM || signal == SIGINT || signal == SIGHUP;
}

static void blame_failure(struct outcome *outcome, const struct rank_row *first,
                          const struct rank_row *rows, size_t count)
{
    text_copy(outcome->node, sizeof outcome->node, first->node);
    outcome->culprit_code = outcome_exit_code(first->sample.status) & UINT8_MAX;
    outcome->is_inflicted = was_killed_from_outside(&first->sample);
    outcome->age = first->sample.held;
    for (const struct rank_row *row = rows; row < rows + count; row++)
        outcome->is_widespread |= row->sample.activity == ACTIVITY_EXITED &&
                                  row->sample.status == first->sample.status &&
                                  strcmp(row->node, first->node) != 0;
}

static void mention_early_leaver(struct outcome *outcome, const struct rank_row *first,
                                 const struct rank_row *rows, size_t count)
{
    const struct rank_row *leaver = NULL;
    for (const struct rank_row *row = rows; row < rows + count; row++)
        if (row->sample.activity == ACTIVITY_EXITED && !row->sample.status &&
            row->sample.held >= (leaver ? leaver : first)->sample.held)
            leaver = row;
    if (leaver)
        text_append(outcome->text, sizeof outcome->text,
                    "; rank %u on %s had already exited, with status 0", leaver->sample.rank,
                    leaver->node);
}

/* A rank may also fail just after a wait that ended well. Whom it waited for has then moved on. */
static bool looks_like_timeout(const struct sample *waiter, const struct sample *awaited)
{
    bool has_stayed = hang_is_waiter(awaited) || awaited->activity == ACTIVITY_EXITED ||
                      awaited->activity == ACTIVITY_SILENT || awaited->held >= STAYED_LEAST;
    return waiter->waited >= (has_stayed ? TIMEOUT_SHORTEST : TIMEOUT_LIKELY);
}

/* Ranks that failed after `first` did so of its failure or of the same timeout: they are no
 * suspects. One that is alive, or has left with status 0, and was not waiting, is. */
static struct finding judge_wait(const struct rank_row *first, struct rank_row *rows, size_t count)
{
    for (struct rank_row *row = rows; row < rows + count; row++)
        if (row->sample.activity == ACTIVITY_EXITED && row->sample.status && !row->sample.waits)
            return (struct finding){HANG_NONE, 0};
    struct finding finding = hang_judge(rows, count, first->sample.waited, true);
    return looks_like_timeout(&first->sample, &rows->sample) ? finding
                                                             : (struct finding){HANG_NONE, 0};
}

struct finding outcome_judge(struct outcome *outcome, const struct rank_row *first,
                             struct rank_row *rows, size_t count)
{
    const struct sample *sample = &first->sample;
    struct finding finding = {HANG_NONE, 0};
    *outcome = (struct outcome){.cause = CAUSE_FAILURE, .rank = sample->rank};
    picture_name_ranks(outcome->text, sizeof outcome->text, first, 1);
    text_append(outcome->text, sizeof outcome->text, " ");
    if (outcome_gave_up(sample))
        finding = judge_wait(first, rows, count);
    if (finding.hang != HANG_NONE) {
        outcome->cause = CAUSE_HANG;
        outcome_blame_suspect(outcome, rows, count);
        text_append(outcome->text, sizeof outcome->text, "gave up waiting after %u s, and ",
                    sample->waited / SECOND);
    } else {
        blame_failure(outcome, first, rows, count);
    }
    picture_describe_exit(outcome->text, sizeof outcome->text, sample);
    if (finding.hang == HANG_NONE)
        mention_early_leaver(outcome, first, rows, count);
    return finding;
}

void outcome_write(const char *token, const struct outcome *outcome, char *line)
{
    *line = '\0';
    text_append(line, LINE_SIZE, "%s\t", token);
    record_write(outcome_fields, outcome, line, LINE_SIZE);
}

bool outcome_read(const char *line, const char *token, struct outcome *outcome)
{
    if (strnlen(line, TOKEN_SIZE) < TOKEN_SIZE || !request_has_token(line, token))
        return false;
    line += TOKEN_SIZE;
    return record_read(outcome_fields, outcome, &line);
}

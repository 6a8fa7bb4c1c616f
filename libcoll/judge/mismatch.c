/* Ranks that disagree, in a call or in a setting. The minority is named first. */
#include "libcoll/judge/judge.h"

#include <inttypes.h>
#include <string.h>

/* Each rank's value, or NULL if it has not given one. */
typedef struct {
    int size;
    size_t bytes;
    const void *(*value)(const void *source, int rank);
    const void *source;
    int like; /* for `agrees` */
} ballot_t;

static bool agrees(const void *context, int rank)
{
    const ballot_t *ballot = context;
    const void *value = ballot->value(ballot->source, rank);
    return value && memcmp(value, ballot->value(ballot->source, ballot->like), ballot->bytes) == 0;
}

static int count_like(ballot_t ballot, int like)
{
    int count = 0;
    ballot.like = like;
    for (int rank = 0; rank < ballot.size; rank++)
        count += agrees(&ballot, rank);
    return count;
}

/* The lowest rank of the largest party, or -1. The first few parties stand for all. */
static int find_majority(ballot_t ballot)
{
    enum { MOST_PARTIES = 16 };
    int leaders[MOST_PARTIES], parties = 0, best = -1, most = 0;
    for (int rank = 0; rank < ballot.size && parties < MOST_PARTIES; rank++) {
        bool counted = !ballot.value(ballot.source, rank);
        for (int i = 0; i < parties && !counted; i++) {
            ballot.like = leaders[i];
            counted = agrees(&ballot, rank);
        }
        if (counted)
            continue;
        leaders[parties++] = rank;
        int count = count_like(ballot, rank);
        if (count > most) {
            most = count;
            best = rank;
        }
    }
    return best;
}

static int find_dissenter(ballot_t ballot, int majority)
{
    ballot.like = majority;
    for (int rank = 0; majority >= 0 && rank < ballot.size; rank++)
        if (ballot.value(ballot.source, rank) && !agrees(&ballot, rank))
            return rank;
    return -1;
}

/* Appends " (like ranks 0-2)" where `rank` is not alone. */
static void add_party(verdict_t *verdict, ballot_t ballot, int rank)
{
    if (count_like(ballot, rank) == 1)
        return;
    ballot.like = rank;
    verdict_add(verdict, " (ranks ");
    verdict_add_ranks(verdict, ballot.size, agrees, &ballot);
    verdict_add(verdict, " alike)");
}

static const void *quote_of(const void *records, int rank)
{
    const record_t *record = (const record_t *)records + rank;
    return record->presence == PRESENCE_ANSWERED && record->has_quote ? &record->quoted : NULL;
}

static void add_call(verdict_t *verdict, const roll_t *roll, ballot_t ballot, int rank)
{
    char call[SIGNATURE_TEXT_BYTES];
    verdict_add_rank(verdict, roll->members, rank);
    verdict_add(verdict, " called %s", signature_describe(&roll->records[rank].quoted, call));
    add_party(verdict, ballot, rank);
}

void judge_mismatch(const roll_t *roll, uint64_t number, verdict_t *verdict)
{
    ballot_t ballot = {roll->size, sizeof(signature_t), quote_of, roll->records, 0};
    int majority = find_majority(ballot), minority = find_dissenter(ballot, majority);
    *verdict = (verdict_t){.status = COLL_ERR_MISMATCH};
    if (minority < 0) {
        verdict_add(verdict,
                    "the ranks disagree in a call before call %" PRIu64 ", too long ago to show it",
                    number + 1);
    } else {
        /* In a tie, a call that was refused is the wrong one. */
        bool swap = roll->records[majority].quoted.refused &&
                    count_like(ballot, majority) == count_like(ballot, minority);
        verdict_add(verdict, "the ranks disagree at call %" PRIu64 ": ", number);
        add_call(verdict, roll, ballot, swap ? majority : minority);
        verdict_add(verdict, ", but ");
        add_call(verdict, roll, ballot, swap ? minority : majority);
    }
    verdict_add(verdict, ". All ranks must make the same calls in the same order.");
}

static const void *settings_of(const void *members, int rank)
{
    return &((const member_t *)members)[rank].settings;
}

/* Appends the words of `mine` that `theirs` lacks. */
static void add_own_words(verdict_t *verdict, const char *mine, const char *theirs)
{
    char words[SETTING_BYTES + 1] = "", *rest;
    memcpy(words, mine, SETTING_BYTES);
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        size_t length = strlen(word), others = strnlen(theirs, SETTING_BYTES);
        const char *found = memmem(theirs, others, word, length);
        if (!found || (found + length < theirs + others && found[length] != ' '))
            verdict_add(verdict, " %s", word);
    }
}

void judge_settings(const member_t *members, int size, const char (*settings)[SETTING_BYTES],
                    verdict_t *verdict)
{
    ballot_t ballot = {size, sizeof members->settings, settings_of, members, 0};
    int majority = find_majority(ballot);
    int ranks[2] = {find_dissenter(ballot, majority), majority};
    *verdict = (verdict_t){.status = COLL_ERR_CONFIG};
    for (int i = 0; i < 2 && ranks[0] >= 0; i++) {
        verdict_add(verdict, "%s", i ? ", but " : "the ranks' settings differ: ");
        verdict_add_rank(verdict, members, ranks[i]);
        verdict_add(verdict, " has");
        add_own_words(verdict, settings[ranks[i]], settings[ranks[1 - i]]);
        add_party(verdict, ballot, ranks[i]);
    }
    verdict_add(verdict, ". Give all ranks the same libcoll and the same values.");
}

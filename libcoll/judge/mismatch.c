/* Ranks that disagree, in a call or in a setting. The minority is at fault. */
#include "libcoll/judge/judge.h"

#include <string.h>

static bool has_voted(const roll_t *roll, cause_t cause, int rank)
{
    return cause == CAUSE_SETTINGS ||
           (answered(&roll->records[rank]) && roll->records[rank].has_quote);
}

bool judge_alike(const roll_t *roll, cause_t cause, int rank, int other)
{
    if (cause == CAUSE_SETTINGS)
        return roll->members[rank].settings == roll->members[other].settings;
    return has_voted(roll, cause, rank) &&
           memcmp(&roll->records[rank].quoted, &roll->records[other].quoted, sizeof(signature_t)) ==
               0;
}

/* The lowest rank of the largest party, or -1. The first few parties stand for all. */
static int find_majority(const roll_t *roll, cause_t cause)
{
    enum { MOST_PARTIES = 16 };
    int leaders[MOST_PARTIES], parties = 0, best = -1, most = 0;
    for (int rank = 0; rank < roll->size && parties < MOST_PARTIES; rank++) {
        bool counted = !has_voted(roll, cause, rank);
        for (int i = 0; i < parties && !counted; i++)
            counted = judge_alike(roll, cause, rank, leaders[i]);
        if (counted)
            continue;
        leaders[parties++] = rank;
        /* In a tie, a call that was refused is the wrong one. */
        int weight = cause == CAUSE_MISMATCH && !roll->records[rank].quoted.refused;
        for (int other = rank; other < roll->size; other++)
            weight += 2 * judge_alike(roll, cause, other, rank);
        if (weight > most) {
            most = weight;
            best = rank;
        }
    }
    return best;
}

static finding_t find_dissenters(const roll_t *roll, coll_status_t status, cause_t cause)
{
    finding_t finding = finding_of(status, cause, -1, find_majority(roll, cause));
    for (int rank = 0; finding.witness >= 0 && rank < roll->size; rank++) {
        if (!has_voted(roll, cause, rank) || judge_alike(roll, cause, rank, finding.witness))
            continue;
        rank_set_add(&finding.alike, rank);
        if (finding.culprit < 0)
            finding.culprit = rank;
    }
    return finding;
}

finding_t judge_mismatch(const roll_t *roll, uint64_t number)
{
    finding_t finding = find_dissenters(roll, COLL_ERR_MISMATCH, CAUSE_MISMATCH);
    finding.group = roll->group;
    finding.number = number;
    return finding;
}

finding_t judge_settings(const roll_t *roll)
{
    return find_dissenters(roll, COLL_ERR_CONFIG, CAUSE_SETTINGS);
}

/*
 * Finds the fastest of several ways to do a call, by timing the calls themselves. Now and then a
 * rival runs right after the holder, so that a drifting machine favours neither. It takes over if
 * it wins twice in a row. Pure.
 */
#ifndef COLL_STAGE_CONTEST_H
#define COLL_STAGE_CONTEST_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint16_t key;  /* 0 if unused */
    uint8_t ways;  /* a bit for each; way 0 holds at first */
    uint8_t calls; /* in a turn, of which only the last is timed */
    uint8_t holder, rival, wins;
    uint8_t rest, longest_rest; /* the holder's turns between rivals */
    int16_t left;               /* calls until the rival's turn; not above 0 during it */
    float to_beat;
} contest_t;

enum { CONTESTS = 16 };

typedef struct {
    contest_t at[CONTESTS];
    unsigned oldest;
} contests_t;

/* The contest with this key, these ways and turns. A new one replaces the oldest. */
contest_t *contest_find(contests_t *contests, unsigned key, unsigned ways, int calls,
                        int longest_rest);

static inline int contest_way(const contest_t *contest)
{
    return contest->left > 0 ? contest->holder : contest->rival;
}

/* Only the last call before and of a rival's turn counts, and a short call would feel the clock. */
static inline bool contest_needs_cost(const contest_t *contest)
{
    return contest->left == 1 || contest->left == 1 - contest->calls;
}

/* `cost` is that of a call that took contest_way. */
void contest_record(contest_t *contest, float cost);

#endif

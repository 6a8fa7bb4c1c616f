#include "libcoll/stage/contest.h"

enum { MOST_WAYS = 8, REST_GROWTH = 8, WINS_NEEDED = 2 };
#define CLEAR_WIN 0.95f

/* True if that has begun a new round of all rivals. */
static bool next_rival(contest_t *contest)
{
    int before = contest->rival;
    for (int i = 1; i <= MOST_WAYS; i++) {
        contest->rival = (uint8_t)((before + i) % MOST_WAYS);
        if (contest->ways >> contest->rival & 1 && contest->rival != contest->holder)
            break;
    }
    return contest->rival <= before;
}

contest_t *contest_find(contests_t *contests, unsigned key, unsigned ways, int calls,
                        int longest_rest)
{
    for (contest_t *contest = contests->at; contest < contests->at + CONTESTS; contest++)
        if (contest->key == key && contest->ways == ways && contest->calls == calls)
            return contest;
    contest_t *contest = &contests->at[contests->oldest++ % CONTESTS];
    /* Most rivals lose, so even a short job rests between them. The first call has page faults. */
    int rest = longest_rest / REST_GROWTH;
    *contest = (contest_t){(uint16_t)key,
                           (uint8_t)ways,
                           (uint8_t)calls,
                           .rest = (uint8_t)rest,
                           .longest_rest = (uint8_t)longest_rest,
                           .left = (int16_t)(calls * rest + 1)};
    next_rival(contest);
    return contest;
}

void contest_record(contest_t *contest, float cost)
{
    if (contest->left > 0)
        contest->to_beat = cost;
    if (--contest->left > -contest->calls)
        return;
    contest->wins = cost < CLEAR_WIN * contest->to_beat ? contest->wins + 1 : 0;
    if (contest->wins == WINS_NEEDED) {
        contest->holder = contest->rival;
        contest->wins = 0;
    }
    if (contest->wins == 0 && next_rival(contest) && contest->rest < contest->longest_rest)
        contest->rest *= REST_GROWTH;
    contest->left = (int16_t)(contest->calls * (contest->wins ? 1 : contest->rest));
}

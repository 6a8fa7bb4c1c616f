/* Follows the step's longest wait: when to look, what to report, and when it has passed the limit.
 */
#ifndef DDP_STALL_H
#define DDP_STALL_H

#include "spank/step/watch_orders.h"
#include "spank/watch/hub/journal.h"

enum { PLACES_REMEMBERED = 256 };

/* Of the stall under way. All zeros without one. */
struct standstill {
    int64_t since, next_look, judged_at;
    uint32_t pause;   /* before the look after that */
    uint32_t excused; /* the time in which the suspects were writing */
    uint32_t look;    /* that is under way, or has not been judged */
    bool look_is_full, has_looked, is_slow;
    enum hang told;
    struct place *place; /* that it was told as, or was silent for */
};

struct place {
    uint64_t key;
    uint32_t longest; /* wait there that ended well */
};

/* Starts as zeros, but for the first three. */
struct stall {
    const struct watch_orders *orders;
    struct table *table;
    struct journal *journal;
    struct standstill now;
    uint32_t usual; /* the last wait that ended well */
    struct place places[PLACES_REMEMBERED];
    size_t place_count;
    int64_t advanced_at;
    int64_t moved_at; /* after a reported stall; 0 once that has been said */
    uint32_t moved_after;
};

/* Several times a second. Returns true, with the outcome, when the hang limit has been passed. */
bool stall_advance(struct stall *stall, struct outcome *outcome);

/* For a step that is being ended from outside: whom it was waiting for, by the last look. */
void stall_tell_last_words(struct stall *stall);

/* For a step that has ended well. */
void stall_finish(struct stall *stall);

#endif

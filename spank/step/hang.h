/* Who holds a step up: a pure function of one sample for each rank. */
#ifndef DDP_HANG_H
#define DDP_HANG_H

#include "spank/step/sample.h"

#include <stddef.h>

enum hang {
    HANG_NONE,     /* nobody has waited that long, or those whom they wait for are moving */
    HANG_SLOW,     /* the suspects are writing files */
    HANG_ABSENT,   /* the suspects are not in a wait */
    HANG_MISMATCH, /* all wait, and the suspects at another line than most */
    HANG_ALL_WAIT, /* all wait at one line, or some ranks are unknown: there is no suspect */
    HANG_UNSURE,   /* a rank whose stack cannot be read has not run, while another does */
};

struct finding {
    enum hang hang;
    uint32_t waited; /* the longest wait, in milliseconds */
};

/* Whether it waits for peers, and could go on if they came. */
bool hang_is_waiter(const struct sample *sample);

/* Whether its stack cannot be read. Such a rank counts as waiting for as long as it does not run.
 */
bool hang_is_unread(const struct sample *sample);

/*
 * Marks the suspects of a wait of at least `threshold` milliseconds, and sorts the rows: suspects
 * first, then like with like, by rank. `complete` says that no rank lacks a row.
 */
struct finding hang_judge(struct rank_row *rows, size_t count, uint32_t threshold, bool complete);

/* The end of the run of like rows that starts at `first`. */
size_t hang_group_end(const struct rank_row *rows, size_t count, size_t first);

#endif

/* From a stack to where the thread is. Pure. */
#ifndef DDP_CLASSIFY_H
#define DDP_CLASSIFY_H

#include "spank/step/sighting.h"
#include "spank/watch/stack/stack.h"

struct site {
    enum site_kind kind;
    size_t place;   /* the index of the frame to name; `count` for an empty stack */
    bool is_users;  /* whether that is the user's own code */
    bool is_called; /* whether it is that or an installed Python program's: no library's own thread
                     */
    size_t call;    /* in a wait, the frame that `place` called */
    bool joins;     /* it waits for another thread */
    bool in_engine; /* it is in a framework that hands work to threads of its own */
    uint64_t exit_address, identity;
};

/* Only what the innermost frame of the user's code called counts: a callback is at work, whatever
 * library is further out. */
struct site classify(const struct stack *stack);

/* Whether a thread at `site` is in effect in the wait of another thread, which is at `other`. */
bool classify_waits_through(const struct site *site, const struct site *other);

#endif

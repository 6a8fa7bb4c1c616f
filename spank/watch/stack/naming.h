/* Names for native frames. A pass over a large symbol table takes milliseconds, so questions are
 * gathered, and answers kept. */
#ifndef DDP_NAMING_H
#define DDP_NAMING_H

#include "spank/watch/stack/symbols.h"

struct naming {
    size_t count, answered;
    struct symbol symbols[MOST_SYMBOLS];
};

/* Notes what naming_fill() will need for this stack. */
void naming_ask(struct naming *naming, const struct stack *stack);

/* Fills in `function` and `entry`. */
void naming_fill(struct naming *naming, const struct modules *modules, struct stack *stack);

#endif

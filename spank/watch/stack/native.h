/* Native frames, unwound by libdw. */
#ifndef DDP_NATIVE_H
#define DDP_NATIVE_H

#include "spank/watch/stack/capture.h"
#include "spank/watch/stack/modules.h"

struct unwinder {
    const struct modules *modules;
    const struct captured_thread *thread; /* the one at hand */
    struct registers registers;
    uint64_t highest_read;
};

/* Once for each `modules`. */
bool native_attach(struct unwinder *unwinder, const struct modules *modules);

/* Appends frames without names, up to the first in the module `boundary`, which may be NULL.
 * False if the stack ended before that. */
bool native_unwind(struct unwinder *unwinder, const struct captured_thread *thread,
                   const struct module *boundary, struct stack *stack);

#endif

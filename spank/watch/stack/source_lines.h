/* Files and lines for the user's native frames, from the DWARF in the mapped files. */
#ifndef DDP_SOURCE_LINES_H
#define DDP_SOURCE_LINES_H

#include "spank/watch/stack/modules.h"

/* A function that the compiler inlined becomes a frame of its own. */
void source_lines_add(const struct modules *modules, struct stack *stack);

#endif

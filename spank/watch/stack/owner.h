/* Whose code a frame is in, going by its file's path. */
#ifndef DDP_OWNER_H
#define DDP_OWNER_H

#include "spank/watch/stack/stack.h"

bool owner_is_user(const struct stack *stack, const struct frame *frame);

/* Code that is no framework or language runtime, though it may be installed like one. Without a
 * frame of the user's, this is the next best. */
bool owner_is_application(const struct frame *frame);

/* Python's standard library, and installed packages. */
bool owner_is_library_file(const char *path);

#endif

/* Runs another program for its output. */
#ifndef DDP_CHILD_H
#define DDP_CHILD_H

#include "spank/base/text.h"

#include <sys/types.h>

struct child {
    pid_t process;
    int output; /* its standard output, which the caller closes */
};

/* Looks for words[0] on PATH. It has no input, and shares our standard error. */
bool child_start(struct child *child, const char *const *words, struct problem *problem);

/* Reads its output to the end and waits for it. Returns the text for the caller to free, or NULL if
 * the program failed. */
char *child_finish(struct child *child);

#endif

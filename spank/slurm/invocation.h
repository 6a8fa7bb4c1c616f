/* The command line and environment that this process was started with. */
#ifndef DDP_INVOCATION_H
#define DDP_INVOCATION_H

#include "spank/text.h"

/* Words that each end in a NUL, as <argz.h> and <envz.h> handle them. */
struct words {
    char *text;
    size_t size;
};

/* Reads /proc/self/`name`. The caller frees `text`, also on failure. */
bool invocation_read(const char *name, struct words *words, struct problem *problem);

/* Copies the first argument that `matches`, and returns whether there is one. */
bool invocation_find(bool (*matches)(const char *word), char *found, size_t size);

/* Starts this program over with another environment. Returns only on failure. */
void invocation_repeat(const struct words *environment, struct problem *problem);

#endif

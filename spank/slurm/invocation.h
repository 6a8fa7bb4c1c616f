/* The command line and environment that this process was started with. */
#ifndef DDP_INVOCATION_H
#define DDP_INVOCATION_H

#include "spank/base/text.h"

/* Words that each end in a NUL, as <argz.h> and <envz.h> handle them. */
struct words {
    char *text;
    size_t size;
};

/* Reads /proc/self/`name`. The caller frees `text`, also on failure. */
bool invocation_read(const char *name, struct words *words, struct problem *problem);

/* The command line, ending in NULL. Empty if it cannot be read. Lasts as long as the process. */
char *const *invocation_arguments(int *count);

struct word {
    char text[64];
};

/* The start of the first argument that `matches`; empty if there is none. */
struct word invocation_find(bool (*matches)(const char *word));

/* Starts this program over with another environment. Returns only on failure. */
void invocation_repeat(const struct words *environment, struct problem *problem);

#endif

#ifndef DDP_PLACEHOLDERS_H
#define DDP_PLACEHOLDERS_H

#include "spank/base/text.h"

/* Returns the caller a copy of `word` with each {NAME} of ours replaced from the environment, or
 * NULL. Any other text stays, and so does ${NAME}, which is a shell's. */
char *placeholders_replace(const char *word, struct problem *problem);

#endif

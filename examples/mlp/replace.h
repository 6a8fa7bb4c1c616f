/*
 * Replaces a file atomically and durably. The new content goes to PATH.tmp, which is renamed once
 * it is on disk, so PATH is whole whenever the process dies or the disk fills.
 */
#ifndef MLP_REPLACE_H
#define MLP_REPLACE_H

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

#define REPLACE_SUFFIX ".tmp"

typedef struct {
    FILE *file; /* write the new content here */
    char path[PATH_MAX], temporary[PATH_MAX];
} replace_t;

/* Call replace_end afterwards, also on failure. */
bool replace_begin(replace_t *replace, const char *path);

/* With `keep` puts the new file in place. Without, or on failure, removes it and returns false. */
bool replace_end(replace_t *replace, bool keep);

#endif

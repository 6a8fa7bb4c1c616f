/* Questions about the paths of outputs, which need not exist yet. */
#ifndef MLP_PATH_H
#define MLP_PATH_H

#include <limits.h>
#include <stdbool.h>

/* As realpath, also for missing files and for links to them. */
bool path_resolve(const char *path, char resolved[PATH_MAX]);

/* The resolved path with a suffix, such as ".tmp". */
bool path_beside(const char *path, const char *suffix, char beside[PATH_MAX]);

bool path_same_file(const char *first, const char *second);

/* The descriptor that `path` stands for, as "-" and /dev/stdout do for 1; or -1. */
int path_stream(const char *path);

/* Whether a file is there that its mode protects. That binds root too. */
bool path_read_only(const char *path);

/* Creates the missing folders above `path`. */
bool path_make_parents(const char *path);

#endif

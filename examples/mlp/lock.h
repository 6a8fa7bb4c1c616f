/*
 * Keeps other jobs, on any node, from a file that is replaced again and again. The lock is the
 * kernel's, on PATH.lock, so it ends with its process however that ends.
 */
#ifndef MLP_LOCK_H
#define MLP_LOCK_H

#include <limits.h>
#include <stdbool.h>

#define LOCK_SUFFIX ".lock"

/* All zeros is a lock that was not taken. */
typedef struct {
    bool taken;
    int descriptor;
    char path[PATH_MAX];
    char holder[128]; /* the file's content, such as "process 71 on n1" */
} lock_t;

bool lock_take(lock_t *lock, const char *path, const char *host);
void lock_release(lock_t *lock);

/* False if another job has got in: where locks do not reach across nodes, or the file was removed.
 */
bool lock_is_ours(const lock_t *lock);

/* Locks an open file, and is false if another process has. Without locks it is true. */
bool lock_descriptor(int descriptor);

/* Whether `path` still names the open file, which its last holder may have renamed or removed. */
bool lock_is_named(int descriptor, const char *path);

#endif

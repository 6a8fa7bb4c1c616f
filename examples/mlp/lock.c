#include "examples/mlp/lock.h"

#include "examples/mlp/error.h"
#include "examples/mlp/path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define HOLDER_START "ddp-mlp process "

bool lock_descriptor(int descriptor)
{
    return flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

bool lock_is_named(int descriptor, const char *path)
{
    struct stat opened, named;
    return fstat(descriptor, &opened) == 0 && stat(path, &named) == 0 &&
           opened.st_ino == named.st_ino;
}

static bool sign(lock_t *lock)
{
    char found[sizeof lock->holder] = "";
    bool locked = lock_descriptor(lock->descriptor) && lock_is_named(lock->descriptor, lock->path);
    ssize_t size = pread(lock->descriptor, found, sizeof found - 1, 0);
    bool signed_before = strncmp(found, HOLDER_START, strlen(HOLDER_START)) == 0;
    if (!locked)
        return fail("another job is using it%s%.*s", signed_before ? ": " : "",
                    signed_before ? (int)strcspn(found, "\n") : 0, found);
    if (size > 0 && !signed_before)
        return fail("%s is in the way of its lock; rename that file", lock->path);
    size_t length = strlen(lock->holder);
    if (ftruncate(lock->descriptor, 0) == 0 &&
        pwrite(lock->descriptor, lock->holder, length, 0) == (ssize_t)length &&
        fsync(lock->descriptor) == 0)
        return true;
    error_set("cannot write %s: %s", lock->path, strerror(errno));
    unlink(lock->path);
    return false;
}

bool lock_take(lock_t *lock, const char *path, const char *host)
{
    if (!path_beside(path, LOCK_SUFFIX, lock->path))
        return false;
    snprintf(lock->holder, sizeof lock->holder, HOLDER_START "%d on %s\n", getpid(), host);
    lock->descriptor = open(lock->path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (lock->descriptor < 0)
        return fail("cannot create %s: %s", lock->path, strerror(errno));
    lock->taken = sign(lock);
    if (!lock->taken)
        close(lock->descriptor);
    return lock->taken;
}

bool lock_is_ours(const lock_t *lock)
{
    char found[sizeof lock->holder] = "";
    /* Opened anew, since only that makes NFS show what another node has written. */
    int descriptor = open(lock->path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    bool ours = read(descriptor, found, sizeof found - 1) > 0 && strcmp(found, lock->holder) == 0;
    close(descriptor);
    return ours;
}

void lock_release(lock_t *lock)
{
    if (!lock->taken)
        return;
    if (lock_is_ours(lock))
        unlink(lock->path);
    close(lock->descriptor);
    lock->taken = false;
}

#include "examples/mlp/replace.h"

#include "examples/mlp/error.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/*
 * The temporary name is fixed, so that kill -9 leaves no litter to pile up. The lock keeps two
 * jobs out of one file; a file system without locks is no reason to refuse.
 */
static bool claim(int descriptor, const char *temporary)
{
    struct stat opened, named;
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return false;
    /* The lock's last holder may have renamed the file since it was opened. */
    return fstat(descriptor, &opened) == 0 && stat(temporary, &named) == 0 &&
           opened.st_ino == named.st_ino;
}

bool replace_begin(replace_t *replace, const char *path)
{
    replace->file = NULL;
    if (!realpath(path, replace->path)) /* a link keeps pointing at the file */
        snprintf(replace->path, PATH_MAX, "%s", path);
    if (snprintf(replace->temporary, PATH_MAX, "%s.tmp", replace->path) >= PATH_MAX)
        return fail("%s", strerror(ENAMETOOLONG));

    int descriptor = open(replace->temporary, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return fail("cannot create %s: %s", replace->temporary, strerror(errno));
    struct stat old;
    if (stat(replace->path, &old) == 0) /* a private file stays private */
        fchmod(descriptor, (old.st_mode & ACCESSPERMS) | S_IWUSR);
    if (!claim(descriptor, replace->temporary))
        error_set("another job is writing it");
    else if (ftruncate(descriptor, 0) != 0 || !(replace->file = fdopen(descriptor, "w")))
        error_set("%s", strerror(errno));
    if (!replace->file)
        close(descriptor);
    return replace->file != NULL;
}

/* The new name is durable only once its folder is. EINVAL: this file system has no such step. */
static bool sync_folder(const char *path)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool ok = (folder >= 0 && (fsync(folder) == 0 || errno == EINVAL)) ||
              fail("cannot sync its folder: %s", strerror(errno));
    if (folder >= 0)
        close(folder);
    return ok;
}

bool replace_end(replace_t *replace, bool keep)
{
    if (!replace->file)
        return false;
    if (keep && (fflush(replace->file) != 0 || fsync(fileno(replace->file)) != 0 ||
                 rename(replace->temporary, replace->path) != 0))
        keep = fail("%s", strerror(errno));
    if (!keep)
        unlink(replace->temporary);
    fclose(replace->file); /* last, since it gives up the lock */
    return keep && sync_folder(replace->path);
}

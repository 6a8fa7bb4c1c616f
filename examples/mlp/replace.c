#include "examples/mlp/replace.h"

#include "examples/mlp/error.h"
#include "examples/mlp/lock.h"
#include "examples/mlp/path.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool replace_begin(replace_t *replace, const char *path)
{
    replace->file = NULL;
    /* A link keeps pointing at the file. The name is fixed, so kill -9 leaves no litter to pile up.
     */
    if (!path_resolve(path, replace->path) ||
        !path_beside(path, REPLACE_SUFFIX, replace->temporary))
        return false;
    if (path_read_only(path))
        return fail("it is read-only");

    int descriptor = open(replace->temporary, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return fail("cannot create %s: %s", replace->temporary, strerror(errno));
    struct stat old;
    if (stat(replace->path, &old) == 0) /* a private file stays private */
        fchmod(descriptor, (old.st_mode & ACCESSPERMS) | S_IWUSR);
    if (!lock_descriptor(descriptor) || !lock_is_named(descriptor, replace->temporary))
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

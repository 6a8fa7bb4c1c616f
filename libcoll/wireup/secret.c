#include "libcoll/wireup/secret.h"

#include "libcoll/base/error.h"
#include "libcoll/base/settings.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SECRET_BYTES = 4096, RANDOM_BYTES = 32, LEAST_BYTES = 16 };

static bool is_own(const char *path)
{
    struct stat about;
    return stat(path, &about) == 0 && about.st_uid == geteuid();
}

/* Empty if there is no home. After su or sudo, HOME may still be another user's. */
static void path_in_home(char path[PATH_MAX])
{
    const char *home = getenv("HOME");
    struct stat about;
    bool unset = !home || !home[0];
    bool foreign = !unset && (stat(home, &about) ? errno == EACCES : about.st_uid != geteuid());
    struct passwd entry, *user = NULL;
    char strings[4096];
    if (unset || foreign)
        getpwuid_r(geteuid(), &entry, strings, sizeof strings, &user);
    if (user && is_own(user->pw_dir))
        home = user->pw_dir;
    if (!home || !home[0] || snprintf(path, PATH_MAX, "%s/" SECRET_FILE, home) >= PATH_MAX)
        path[0] = '\0';
}

/* Of all ranks that try at once, one gives its finished file the name; link is atomic on NFS too.
 */
static bool create(const char *path)
{
    uint8_t bytes[RANDOM_BYTES];
    char text[2 * RANDOM_BYTES + 2], draft[PATH_MAX + 8];
    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        return false;
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(text + 2 * i, 4, "%02x\n", bytes[i]);
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0)
        return false;
    errno = ENOSPC; /* of a short write */
    bool made = write(file, text, sizeof text - 1) == sizeof text - 1 && fsync(file) == 0 &&
                (link(draft, path) == 0 || errno == EEXIST);
    int error = errno;
    close(file);
    unlink(draft);
    errno = error;
    return made;
}

/* Returns a descriptor, or -1 with errno set. */
static int open_or_create(const char *path)
{
    const int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    int file = open(path, flags);
    return file < 0 && errno == ENOENT && path[0] && create(path) ? open(path, flags) : file;
}

/* Returns what is wrong with the file, or NULL. */
static const char *read_private(int file, char text[SECRET_BYTES])
{
    struct stat about;
    if (fstat(file, &about) != 0 || !S_ISREG(about.st_mode))
        return "is not a regular file";
    if (about.st_uid != geteuid())
        return "belongs to another user";
    if (about.st_mode & (S_IRWXG | S_IRWXO))
        return "is open to other users (its mode must be 600)";
    ssize_t length = read(file, text, SECRET_BYTES - 1);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return strlen(text) < LEAST_BYTES ? "is too short for a secret" : NULL;
}

static coll_status_t read_file(bool one_host, char text[SECRET_BYTES])
{
    char path[PATH_MAX];
    path_in_home(path);
    int file = open_or_create(path);
    /* Only a lasting lack of a home, or ranks of one job could take different files. */
    if (file < 0 && one_host &&
        (errno == ENOENT || errno == ENOTDIR || errno == EACCES || errno == EPERM ||
         errno == EROFS || errno == EDQUOT || errno == ENOSPC)) {
        snprintf(path, sizeof path, "/tmp/" SECRET_FILE "-%u", geteuid());
        file = open_or_create(path);
    }
    if (file < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
        return error_set(COLL_ERR_RESOURCE, "cannot open %s: %m", path);
    if (file < 0)
        return error_set(COLL_ERR_CONFIG,
                         "cannot keep the secret that shuts out other users in %s: %m; give all "
                         "ranks the same COLL_SECRET, such as one from `openssl rand -hex 16`, or "
                         "a writable HOME that they share",
                         path[0] ? path : "a home folder");
    const char *flaw = read_private(file, text);
    close(file);
    if (flaw)
        return error_set(COLL_ERR_CONFIG,
                         "%s %s; remove it, and libcoll makes a new one, or give all ranks the "
                         "same COLL_SECRET",
                         path, flaw);
    return COLL_OK;
}

/* As torchrun and --ddp tell. */
static bool all_ranks_are_local(void)
{
    const char *here = getenv("LOCAL_WORLD_SIZE"), *all = getenv("WORLD_SIZE");
    return here && all && strcmp(here, all) == 0;
}

coll_status_t secret_read(bool one_host, hmac_key_t *key)
{
    char text[SECRET_BYTES] = "";
    coll_status_t status = setting_text("COLL_SECRET", text, sizeof text);
    if (!status && !text[0])
        status = read_file(one_host || all_ranks_are_local(), text);
    *key = hmac_key(text, strlen(text));
    return status;
}

const char *secret_advice(void)
{
    const char *given = getenv("COLL_SECRET");
    return given && given[0] ? NULL : "A rank with another secret is turned away: " SECRET_CURE ".";
}

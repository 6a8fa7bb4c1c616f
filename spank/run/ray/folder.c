#include "spank/run/ray/folder.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PATTERN "/ray-XXXXXX"

enum { PARENT_MOST = FOLDER_SIZE - sizeof PATTERN };

/* The user's, until folder_own() has run. */
static const char *chosen_parent(void)
{
    const char *parent = getenv("RAY_TMPDIR");
    return parent && *parent ? parent : NULL;
}

static bool can_be_parent(const char *path)
{
    return path && *path == '/' && strlen(path) <= PARENT_MOST && !strchr(path, '\n');
}

static bool folder_own(struct folder *folder, const char *path)
{
    folder->is_kept = chosen_parent();
    text_copy(folder->path, sizeof folder->path, path);
    setenv("RAY_TMPDIR", path, true);
    return true;
}

static void make_parent(const char *path)
{
    char parent[FOLDER_SIZE];
    text_copy(parent, (size_t)(basename(path) - path) + 1, path);
    mkdir(parent, 0700);
}

bool folder_create(struct folder *folder, struct problem *problem)
{
    const char *parent = chosen_parent();
    char path[FOLDER_SIZE] = "";
    if (parent && !can_be_parent(parent))
        return fail(
            problem,
            "RAY_TMPDIR must be an absolute path of at most %d characters, for the names of "
            "Ray's sockets to fit. A link to a longer one will do",
            PARENT_MOST);
    if (!parent)
        parent = can_be_parent(getenv("TMPDIR")) ? getenv("TMPDIR") : "/tmp";
    text_append(path, sizeof path, "%s" PATTERN, parent);
    make_parent(path);
    return mkdtemp(path)
               ? folder_own(folder, path)
               : fail(problem, "cannot make a folder in %s: %m. Choose another with RAY_TMPDIR",
                      parent);
}

bool folder_adopt(struct folder *folder, const char *path, struct problem *problem)
{
    struct stat status;
    if (*path != '/' || strlen(path) >= FOLDER_SIZE)
        return fail(problem, "the head has named no folder");
    make_parent(path);
    /* It is there already if the nodes share a file system. */
    if ((mkdir(path, 0700) != 0 && errno != EEXIST) || lstat(path, &status) != 0)
        return fail(problem, "cannot make %s: %m. Set RAY_TMPDIR to a folder that every node has",
                    path);
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        return fail(problem, "%s is not a folder of yours", path);
    return folder_own(folder, path);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    remove(path);
    return 0;
}

void folder_remove(const struct folder *folder)
{
    if (*folder->path && !folder->is_kept)
        nftw(folder->path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

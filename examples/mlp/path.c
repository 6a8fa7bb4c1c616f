#include "examples/mlp/path.h"

#include "examples/mlp/error.h"
#include "examples/mlp/number.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool join(char joined[PATH_MAX], const char *first, const char *between, const char *second)
{
    return snprintf(joined, PATH_MAX, "%s%s%s", first, between, second) < PATH_MAX ||
           fail("%s", strerror(ENAMETOOLONG));
}

/* `depth` bounds the missing folders and dangling links of one path. */
static bool resolve(const char *path, char resolved[PATH_MAX], int depth)
{
    if (realpath(path, resolved))
        return true;
    if (errno != ENOENT || depth == 0)
        return fail("%s", strerror(depth ? errno : ELOOP));
    char copy[PATH_MAX], folder[PATH_MAX], next[PATH_MAX];
    if (!join(copy, path, "", "") || !resolve(dirname(copy), folder, depth - 1) ||
        !join(copy, path, "", ""))
        return false;
    const char *name = basename(copy);
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return join(resolved, name[1] ? dirname(folder) : folder, "", "");
    if (!join(resolved, folder, folder[1] ? "/" : "", name))
        return false;
    ssize_t length = readlink(resolved, copy, sizeof copy - 1);
    if (length < 0)
        return true;
    copy[length] = '\0';
    return join(next, copy[0] == '/' ? "" : folder, "/", copy) &&
           resolve(next, resolved, depth - 1);
}

bool path_resolve(const char *path, char resolved[PATH_MAX])
{
    return resolve(path, resolved, 40);
}

bool path_beside(const char *path, const char *suffix, char beside[PATH_MAX])
{
    char resolved[PATH_MAX];
    return path_resolve(path, resolved) && join(beside, resolved, "", suffix);
}

static bool same_inode(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool path_same_file(const char *first, const char *second)
{
    char one[PATH_MAX], other[PATH_MAX];
    struct stat a, b;
    return path_resolve(first, one) && path_resolve(second, other) &&
           (strcmp(one, other) == 0 ||
            (stat(one, &a) == 0 && stat(other, &b) == 0 && same_inode(&a, &b)));
}

int path_stream(const char *path)
{
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    if (strcmp(path, "-") == 0)
        return STDOUT_FILENO;
    uint64_t number;
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++)
        if (strncmp(path, folders[i], strlen(folders[i])) == 0 &&
            parse_whole(path + strlen(folders[i]), 0, INT_MAX, &number))
            return (int)number;
    struct stat named, stream;
    for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (stat(path, &named) == 0 && fstat(descriptor, &stream) == 0 &&
            same_inode(&named, &stream))
            return descriptor;
    return -1;
}

bool path_read_only(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 &&
           (!(status.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) || access(path, W_OK) != 0);
}

bool path_make_parents(const char *path)
{
    char folder[PATH_MAX];
    if (!join(folder, path, "", ""))
        return false;
    for (char *slash = folder; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (access(folder, F_OK) != 0 && mkdir(folder, 0777) != 0 && errno != EEXIST)
            return fail("cannot create the folder %s: %s", folder, strerror(errno));
    }
    return true;
}

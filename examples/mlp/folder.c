#include "examples/mlp/folder.h"

#include "examples/mlp/error.h"

#include <dirent.h>
#include <errno.h>
#include <libgen.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

/* train-images-idx3-ubyte.gz, t10k-labels.idx1-ubyte, qmnist-test-labels-idx2-int.gz, ... */
#define NAME_PATTERN \
    "^([^.].*)?(train|t10k|test)[-_.](images|labels)[-_.]idx[0-9][-_.](ubyte|int)(\\.gz)?$"
enum { SPLIT_GROUP = 2, KIND_GROUP = 3, GROUPS };

typedef struct {
    const char *folder;
    const char *chosen; /* the start of the prefixes to consider; "" for all */
    regex_t pattern;
    split_paths_t *train, *test;
    const char *first_name; /* every match must share its prefix, such as "emnist-digits-" */
    regoff_t prefix_length;
} search_t;

static bool refuse_mixture(const search_t *search, const char *name, int prefix_length)
{
    const char *example = prefix_length ? name : search->first_name;
    int length = prefix_length ? prefix_length : (int)search->prefix_length;
    length -= length > 1 && strchr("-_.", example[length - 1]);
    return fail("%s holds several data sets, such as %s and %s; choose one by the start of its "
                "names, as in --data %s/%.*s",
                search->folder, search->first_name, name, search->folder, length, example);
}

static bool consider(search_t *search, const char *name)
{
    regmatch_t groups[GROUPS];
    char path[PATH_MAX];
    struct stat status;
    size_t chosen_length = strlen(search->chosen);
    if (regexec(&search->pattern, name, GROUPS, groups, 0) != 0 ||
        (size_t)groups[SPLIT_GROUP].rm_so < chosen_length ||
        strncasecmp(name, search->chosen, chosen_length) != 0)
        return true;
    if (snprintf(path, sizeof path, "%s/%s", search->folder, name) >= (int)sizeof path)
        return fail("the path of %s is too long", name);
    if (stat(path, &status) != 0)
        return fail("%s: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return true;

    regoff_t prefix_length = groups[SPLIT_GROUP].rm_so;
    if (!search->first_name) {
        search->first_name = name;
        search->prefix_length = prefix_length;
    }
    if (prefix_length != search->prefix_length ||
        strncasecmp(name, search->first_name, prefix_length) != 0)
        return refuse_mixture(search, name, (int)prefix_length);

    bool train = strncasecmp(name + prefix_length, "train", 5) == 0;
    bool images = strncasecmp(name + groups[KIND_GROUP].rm_so, "images", 6) == 0;
    split_paths_t *split = train ? search->train : search->test;
    char *slot = images ? split->images : split->labels;
    if (!*slot) /* in sorted order a plain file comes before its gzipped twin */
        memcpy(slot, path, sizeof path);
    return true;
}

static bool check_pair(const split_paths_t *split)
{
    if (*split->images && !*split->labels)
        return fail("%s has no labels file beside it", split->images);
    if (*split->labels && !*split->images)
        return fail("%s has no images file beside it", split->labels);
    return true;
}

static bool scan(const char *folder, const char *chosen, split_paths_t *train, split_paths_t *test)
{
    search_t search = {.folder = folder, .chosen = chosen, .train = train, .test = test};
    if (regcomp(&search.pattern, NAME_PATTERN, REG_EXTENDED | REG_ICASE) != 0)
        return fail("out of memory");

    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    bool ok = count >= 0 || fail("cannot read the data folder %s: %s", folder, strerror(errno));
    for (int i = 0; ok && i < count; i++)
        ok = consider(&search, entries[i]->d_name);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    regfree(&search.pattern);
    return ok;
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* "DIR/emnist-digits" picks one of the six data sets that EMNIST's archive puts in one folder. */
static bool scan_by_prefix(const char *path, split_paths_t *train, split_paths_t *test)
{
    char folder[PATH_MAX], name[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", path);
    snprintf(name, sizeof name, "%s", path);
    return scan(dirname(folder), basename(name), train, test) &&
           (*train->images || *train->labels ||
            fail("cannot read the data folder %s: %s", path, strerror(ENOENT)));
}

bool folder_find(const char *path, split_paths_t *train, split_paths_t *test)
{
    *train = *test = (split_paths_t){"", ""};
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISDIR(status.st_mode))
        return fail("%s is a file; --data needs the folder with the unpacked IDX files", path);
    bool by_prefix = !exists && errno == ENOENT && path[strlen(path) - 1] != '/';
    if (!(by_prefix ? scan_by_prefix(path, train, test) : scan(path, "", train, test)) ||
        !check_pair(train) || !check_pair(test))
        return false;
    if (*train->images)
        return true;

    char raw[PATH_MAX]; /* where torchvision keeps its downloads */
    snprintf(raw, sizeof raw, "%s/raw", path);
    if (is_folder(raw))
        return fail("%s has no training images; try --data %s", path, raw);
    return fail("%s has no file like train-images-idx3-ubyte or train-images-idx3-ubyte.gz", path);
}

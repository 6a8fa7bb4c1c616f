#include "examples/mlp/folder.h"

#include "examples/mlp/error.h"

#include <dirent.h>
#include <errno.h>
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
    regex_t pattern;
    split_paths_t *train, *test;
    const char *first_name; /* every match must share its prefix, such as "emnist-digits-" */
    regoff_t prefix_length;
} search_t;

static bool consider(search_t *search, const char *name)
{
    regmatch_t groups[GROUPS];
    char path[PATH_MAX];
    struct stat status;
    if (regexec(&search->pattern, name, GROUPS, groups, 0) != 0)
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
        return fail("%s holds several data sets, such as %s and %s; link the files of one into a "
                    "folder of their own",
                    search->folder, search->first_name, name);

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

bool folder_find(const char *folder, split_paths_t *train, split_paths_t *test)
{
    *train = *test = (split_paths_t){"", ""};
    search_t search = {.folder = folder, .train = train, .test = test};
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

    return ok && check_pair(train) && check_pair(test) &&
           (*train->images || fail("%s has no file like train-images-idx3-ubyte or "
                                   "train-images-idx3-ubyte.gz",
                                   folder));
}

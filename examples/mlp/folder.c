#include "examples/mlp/folder.h"

#include "examples/mlp/error.h"
#include "examples/mlp/idx.h"

#include <dirent.h>
#include <errno.h>
#include <libgen.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

/* What browsers and file managers add to a second copy: " (1)", "-1", " - Copy", " copy 2". */
#define COPY_MARKS "([-_ ]*(\\([0-9]+\\)|[0-9]+|copy))*"

/* train-images-idx3-ubyte.gz, t10k-labels.idx1-ubyte, qmnist-test-labels-idx2-int.gz, ... */
#define NAME_PATTERN                                             \
    "^([^.].*)?(train|t10k|test)[-_.](images|labels)" COPY_MARKS \
    "[-_.]idx[0-9][-_.](ubyte|int)" COPY_MARKS "(\\.gz)?(\\.[0-9]+)?$"
enum { SPLIT_GROUP = 2, KIND_GROUP = 3, GROUPS };

/* Deep enough for torchvision's FashionMNIST/raw with 7-Zip's folder for each file in it. */
enum { MAX_DEPTH = 3, MAX_ENTRIES = 100 * 1000 };

typedef struct {
    const char *root;
    const char *chosen; /* the start of the prefixes to consider; "" for all */
    regex_t pattern;
    split_paths_t *train, *test;
    char first[PATH_MAX]; /* every match must share its prefix, such as "emnist-digits-" */
    int prefix_length;
    bool root_trains; /* the root itself holds a training set */
    int entries;      /* seen so far */
} search_t;

typedef struct {
    int prefix_length;
    bool train, images;
} role_t;

static const char *name_in(const char *path)
{
    return strrchr(path, '/') + 1;
}

static const char *below_root(const search_t *search, const char *path)
{
    return path + strlen(search->root) + 1;
}

static bool is_chosen(const search_t *search, const char *name)
{
    return strncasecmp(name, search->chosen, strlen(search->chosen)) == 0;
}

static bool recognise(const search_t *search, const char *name, role_t *role)
{
    regmatch_t groups[GROUPS];
    if (!is_chosen(search, name) || regexec(&search->pattern, name, GROUPS, groups, 0) != 0)
        return false;
    *role = (role_t){groups[SPLIT_GROUP].rm_so,
                     strncasecmp(name + groups[SPLIT_GROUP].rm_so, "train", 5) == 0,
                     strncasecmp(name + groups[KIND_GROUP].rm_so, "images", 6) == 0};
    return (size_t)role->prefix_length >= strlen(search->chosen);
}

static bool refuse_mixture(const search_t *search, const char *path, int prefix_length)
{
    const char *example = prefix_length ? path : search->first;
    int length = prefix_length ? prefix_length : search->prefix_length;
    length -= length > 1 && strchr("-_.", name_in(example)[length - 1]);
    return fail("%s holds several data sets, such as %s and %s; choose one by the start of its "
                "names, as in --data %.*s",
                search->root, below_root(search, search->first), below_root(search, path),
                (int)(name_in(example) - example) + length, example);
}

/* MNIST and Fashion-MNIST have the same file names, so only the content tells a copy. */
static bool check_copy(const search_t *search, const char *known, const char *path, bool images)
{
    size_t length = strlen(known);
    if (strncmp(path, known, length) == 0 && strcasecmp(path + length, ".gz") == 0)
        return true; /* in sorted order a plain file comes before its gzipped twin */
    bool (*read_idx)(idx_t *, const char *) = images ? idx_read_images : idx_read_labels;
    idx_t a = {0}, b = {0};
    bool readable = read_idx(&a, known) && read_idx(&b, path);
    bool same = readable && a.count == b.count && a.width == b.width &&
                memcmp(a.bytes, b.bytes, a.count * a.width) == 0;
    free(a.bytes);
    free(b.bytes);
    if (same || !readable)
        return same;
    return fail("%s holds several data sets: %s and %s differ; give --data a folder with only one",
                search->root, below_root(search, known), below_root(search, path));
}

static bool take(search_t *search, const char *path, role_t role)
{
    if (!*search->first) {
        snprintf(search->first, PATH_MAX, "%s", path);
        search->prefix_length = role.prefix_length;
    }
    if (role.prefix_length != search->prefix_length ||
        strncasecmp(name_in(path), name_in(search->first), role.prefix_length) != 0)
        return refuse_mixture(search, path, role.prefix_length);
    split_paths_t *split = role.train ? search->train : search->test;
    char *slot = role.images ? split->images : split->labels;
    if (*slot)
        return check_copy(search, slot, path, role.images);
    snprintf(slot, PATH_MAX, "%s", path);
    return true;
}

static bool consider_file(search_t *search, const char *folder, const char *name)
{
    char path[PATH_MAX];
    struct stat status;
    role_t role;
    if (!recognise(search, name, &role))
        return true;
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path)
        return fail("the path of %s is too long", name);
    if (stat(path, &status) != 0)
        return fail("%s: %s", path, strerror(errno));
    return !S_ISREG(status.st_mode) || take(search, path, role);
}

static bool is_complete(const split_paths_t *split)
{
    return *split->images && *split->labels;
}

static bool has_training_files(const search_t *search, struct dirent **entries, int count)
{
    role_t role;
    for (int i = 0; i < count; i++)
        if (recognise(search, entries[i]->d_name, &role) && role.train)
            return true;
    return false;
}

static bool scan(search_t *search, const char *folder, int depth);

static bool scan_entries(search_t *search, const char *folder, int depth, struct dirent **entries,
                         int count)
{
    /* A test set beside other training files is theirs, and would give a false accuracy. */
    if (search->root_trains && has_training_files(search, entries, count))
        return true;
    for (int i = 0; i < count; i++)
        if (!consider_file(search, folder, entries[i]->d_name))
            return false;
    if (depth == 0)
        search->root_trains = is_complete(search->train);
    if (depth == MAX_DEPTH || (depth == 0 && search->root_trains && is_complete(search->test)))
        return true;
    for (int i = 0; i < count && search->entries < MAX_ENTRIES; i++) {
        char path[PATH_MAX];
        const char *name = entries[i]->d_name;
        if (name[0] != '.' && entries[i]->d_type != DT_REG && is_chosen(search, name) &&
            snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path &&
            !scan(search, path, depth + 1))
            return false;
    }
    return true;
}

static bool scan(search_t *search, const char *folder, int depth)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, alphasort);
    if (count < 0)
        return depth > 0 || fail("cannot read the data folder %s: %s", folder, strerror(errno));
    search->entries += count;
    bool ok = scan_entries(search, folder, depth, entries, count);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    return ok;
}

static bool search_in(const char *root, const char *chosen, split_paths_t *train,
                      split_paths_t *test)
{
    search_t search = {.root = root, .chosen = chosen, .train = train, .test = test};
    if (regcomp(&search.pattern, NAME_PATTERN, REG_EXTENDED | REG_ICASE) != 0)
        return fail("out of memory");
    bool ok = scan(&search, root, 0);
    regfree(&search.pattern);
    return ok;
}

/* "DIR/emnist-digits" picks one of the six data sets that EMNIST's archive puts in one folder. */
static bool search_by_prefix(const char *path, split_paths_t *train, split_paths_t *test)
{
    char folder[PATH_MAX], name[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", path);
    snprintf(name, sizeof name, "%s", path);
    return search_in(dirname(folder), basename(name), train, test) &&
           (*train->images || *train->labels ||
            fail("cannot read the data folder %s: %s", path, strerror(ENOENT)));
}

static bool check_pair(const split_paths_t *split)
{
    if (*split->images && !*split->labels)
        return fail("%s has no labels file beside it", split->images);
    if (*split->labels && !*split->images)
        return fail("%s has no images file beside it", split->labels);
    return true;
}

bool folder_find(const char *path, split_paths_t *train, split_paths_t *test)
{
    *train = *test = (split_paths_t){"", ""};
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISDIR(status.st_mode))
        return fail("%s is a file; --data needs the folder with the unpacked IDX files", path);
    bool by_prefix = !exists && errno == ENOENT && path[strlen(path) - 1] != '/';
    return (by_prefix ? search_by_prefix(path, train, test) : search_in(path, "", train, test)) &&
           check_pair(train) && check_pair(test) &&
           (*train->images ||
            fail("%s has no file like train-images-idx3-ubyte or train-images-idx3-ubyte.gz, down "
                 "to %d folders below it; unpack any zip or tar archive first",
                 path, MAX_DEPTH));
}

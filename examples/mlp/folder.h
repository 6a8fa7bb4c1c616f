/* Finds a data set's four files under the names that their publishers and unpackers give them. */
#ifndef MLP_FOLDER_H
#define MLP_FOLDER_H

#include <limits.h>
#include <stdbool.h>

typedef struct {
    char images[PATH_MAX], labels[PATH_MAX];
} split_paths_t;

/*
 * `path` is a folder, or FOLDER/PREFIX for the data set whose names start so. The paths in `test`
 * are empty if there is no test set. Subfolders are searched unless `path` holds all four files.
 */
bool folder_find(const char *path, split_paths_t *train, split_paths_t *test);

#endif

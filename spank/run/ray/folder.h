/* Where one cluster keeps its sockets, logs and spilled objects. Ray opens its own folders to every
 * user, so they lie in one that is private. */
#ifndef DDP_RAY_FOLDER_H
#define DDP_RAY_FOLDER_H

#include "spank/base/text.h"

/* Ray's sockets lie 70 characters deeper, and the kernel allows their names 107. */
enum { FOLDER_SIZE = 38 };

struct folder {
    char path[FOLDER_SIZE]; /* empty until it is ours */
    bool is_kept;
};

/* Each sets RAY_TMPDIR. The head makes up the path, and Ray has every node use the same. */
bool folder_create(struct folder *folder, struct problem *problem);
bool folder_adopt(struct folder *folder, const char *path, struct problem *problem);

/* Unless it is kept. */
void folder_remove(const struct folder *folder);

#endif

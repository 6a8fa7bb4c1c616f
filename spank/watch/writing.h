/* Whether some processes keep writing a file other than their log. */
#ifndef DDP_WRITING_H
#define DDP_WRITING_H

#include "spank/base/procfs.h"
#include "spank/step/sighting.h"

/* Starts as zeros. */
struct writing {
    int64_t looked_at, wrote_at;
    uint64_t positions; /* a hash of those in the open files */
    int64_t dirtied;    /* bytes, less those of logs */
    bool flushes;       /* one is blocked in the kernel with such a file open */
    char file[FRAME_TEXT_SIZE];
};

/* Call it about once a second for as long as the answer matters. */
void writing_look(struct writing *writing, const struct pids *processes);

bool writing_goes_on(const struct writing *writing);

/* Keeps the end of a path that does not fit. */
void writing_name_file(char *name, size_t size, const char *path);

#endif

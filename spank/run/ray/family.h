/* All that ddp-ray starts, and all that those start. Ray's daemons outlive `ray start`, and so
 * become our children. */
#ifndef DDP_RAY_FAMILY_H
#define DDP_RAY_FAMILY_H

#include "spank/base/text.h"
#include "spank/watch/witness.h"

#include <signal.h>

struct family {
    int fd; /* readable when there is news */
    sigset_t first_mask;
    struct witness witness;
    pid_t child; /* the latest that we started, or 0 once it has ended */
    int status;  /* then its exit code, as a shell gives it */
    bool child_is_driver;
    int request;   /* a signal that asks us to end, or 0 */
    char lost[64]; /* how a daemon ended that Ray cannot do without, or empty */
};

bool family_open(struct family *family, struct problem *problem);

/* A command of Ray's, which writes to `output`. It first locks the file `turn`, unless that is
 * NULL.
 */
bool family_start_ray(struct family *family, const char *const *words, int output, const char *turn,
                      struct problem *problem);

/* With our streams. Each signal that we get reaches it once. */
bool family_start_driver(struct family *family, char *const *words, struct problem *problem);

/* Never waits. */
void family_take_news(struct family *family);

/* Ends our descendants, and no other process. */
void family_end(struct family *family);

/* The same, and then it is as after family_open(). */
void family_renew(struct family *family);

#endif

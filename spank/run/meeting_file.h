/* The private file by which a step's tasks find rank 0. Its first line is rank 0's invitation. A
 * task that cannot reach rank 0 adds a line that says why. */
#ifndef DDP_MEETING_FILE_H
#define DDP_MEETING_FILE_H

#include "spank/step/message.h"

#include <limits.h>

struct invitation {
    char named_address[INET6_ADDRSTRLEN]; /* on --ddp-net, or empty */
    char address[INET6_ADDRSTRLEN];       /* toward srun; empty if rank 0 runs beside it */
    struct ticket ticket;
    struct problem complaint; /* the first that a task added */
};

struct meeting_file {
    char folder[PATH_MAX], path[PATH_MAX];
};

/* The name is unique to the cluster, job, step and restart. A NULL folder is the user's home. */
bool meeting_file_locate(struct meeting_file *file, const char *folder, const char *step,
                         struct problem *problem);

/* Also removes the expired files of steps that were killed while they met. */
bool meeting_file_create(const struct meeting_file *file, const struct invitation *invitation,
                         struct problem *problem);

/* False while there is no complete file that only this user could have written. */
bool meeting_file_read(const struct meeting_file *file, struct invitation *invitation);

/* Does nothing if the file is gone. */
void meeting_file_complain(const struct meeting_file *file, const struct problem *complaint);

bool invitation_parse(const char *text, struct invitation *invitation);

#endif

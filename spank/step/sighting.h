/* Where one look at a process's stacks found it. All text is foreign: it may be cut, and has no
 * control characters. */
#ifndef DDP_SIGHTING_H
#define DDP_SIGHTING_H

#include <stdint.h>

enum { SIGHTING_FRAMES = 6, FRAME_TEXT_SIZE = 128 };

enum site_kind {
    AT_WORK,       /* anywhere else: the user's code, a sleep, a lock, a file */
    AT_IMPORT,     /* loading a Python module */
    AT_LOADER,     /* waiting for a data loader's worker processes */
    AT_CHILDREN,   /* a launcher, waiting for the processes that it started */
    AT_RENDEZVOUS, /* waiting for peers to arrive. Passed once, so the same place is one wait */
    AT_PEERS,      /* in a collective, a send, a receive, or a wait for the GPU */
    AT_LAST = AT_PEERS
};

struct sighting {
    uint32_t kind; /* enum site_kind */
    /* The innermost frame of the user's own code, as "fetch_batch (train.py:19)". Without one, the
     * most telling frame that there is. Empty if nothing could be read. */
    char place[FRAME_TEXT_SIZE];
    char call[64]; /* in a wait, what the user's code called: "all_reduce", "MPI_Recv" */
    /* A short stack in the same form, innermost first, with `place` in it. The rest are empty. */
    char frames[SIGHTING_FRAMES][FRAME_TEXT_SIZE];
    char unreadable[FRAME_TEXT_SIZE]; /* why there are no lines, with the cure; else empty */
};

#endif

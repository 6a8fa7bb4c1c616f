/* One seeded call of any kind, with its buffers and the check of its result. */
#ifndef TESTS_FAULTS_WORK_H
#define TESTS_FAULTS_WORK_H

#include <coll.h>
#include <stdint.h>

typedef enum {
    WORK_BARRIER,
    WORK_ALLREDUCE,
    WORK_REDUCE_SCATTER,
    WORK_ALLGATHER,
    WORK_ALLTOALL,
    WORK_REDUCE,
    WORK_GATHER,
    WORK_SCATTER,
    WORK_BROADCAST,
    WORK_SENDRECV, /* around the ring of ranks */
    WORK_KINDS
} work_kind_t;

enum { ARENA_BYTES = 2 << 20 };

extern const char *const work_names[WORK_KINDS + 1];

typedef struct {
    coll_comm_t *comm;
    work_kind_t kind;
    size_t count;
    coll_dtype_t dtype;
    coll_op_t op;
    int root;
    bool null_buffers;
    uint64_t salt;
    char *arena; /* optional: ARENA_BYTES for the buffers, used if they fit */

    size_t bytes; /* of each buffer; a guard follows */
    char *send, *recv;
    coll_request_t *requests[2];
    coll_status_t status;
} work_t;

/* Equal on all ranks for equal arguments. Counts from 1 to `most` are even on a log scale. */
work_t work_draw(coll_comm_t *comm, uint64_t salt, size_t most);

/* Allocates the buffers and makes the call, or only starts it. */
void work_start(work_t *work, bool blocking);
coll_status_t work_wait(work_t *work);

/* Whether the guards are whole and, after a success, the result is right. */
bool work_is_right(const work_t *work);

/* Overwrites the buffers, and later tells whether anything else has. */
void work_reuse(work_t *work);
bool work_is_untouched(const work_t *work);

void work_free(work_t *work);

#endif

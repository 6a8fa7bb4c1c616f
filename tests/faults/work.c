#include "tests/faults/work.h"

#include "libcoll/base/signature.h"
#include "libcoll/base/util.h"

#include <stdlib.h>
#include <string.h>

enum { GUARD_BYTES = 256, FILLER = 0x5a };

const char *const work_names[WORK_KINDS + 1] = {
    "barrier", "allreduce", "reduce_scatter", "allgather", "alltoall", "reduce",
    "gather",  "scatter",   "broadcast",      "sendrecv",  NULL};

work_t work_draw(coll_comm_t *comm, uint64_t salt, size_t most)
{
    static const coll_dtype_t dtypes[] = {COLL_INT32, COLL_INT64, COLL_FLOAT32, COLL_FLOAT64};
    size_t scale = most >> hash_step(salt, 1) % (uint64_t)(64 - __builtin_clzll(most));
    return (work_t){.comm = comm,
                    .kind = hash_step(salt, 2) % WORK_KINDS,
                    .count = 1 + hash_step(salt, 3) % scale,
                    .dtype = dtypes[hash_step(salt, 4) % 4],
                    .op = hash_step(salt, 5) % 2 ? COLL_SUM : COLL_MAX,
                    .root = (int)(hash_step(salt, 6) % (uint64_t)coll_size(comm)),
                    .salt = salt};
}

/* Small whole numbers, whose sums are exact in every type. */
static int input(const work_t *work, int rank, size_t index)
{
    return (int)((work->salt % 1021 + (size_t)rank * 97 + index * 13) % 1021);
}

/* Writes one element of the work's type. */
static void encode(const work_t *work, int value, char *element)
{
    if (work->dtype == COLL_INT32)
        memcpy(element, &(int32_t){value}, sizeof(int32_t));
    else if (work->dtype == COLL_INT64)
        memcpy(element, &(int64_t){value}, sizeof(int64_t));
    else if (work->dtype == COLL_FLOAT32)
        memcpy(element, &(float){(float)value}, sizeof(float));
    else
        memcpy(element, &(double){value}, sizeof(double));
}

static void prepare(work_t *work)
{
    int rank = coll_rank(work->comm);
    size_t elements = work->count * (size_t)coll_size(work->comm), size = dtype_bytes(work->dtype);
    work->bytes = elements * size;
    if (2 * (work->bytes + GUARD_BYTES) > ARENA_BYTES)
        work->arena = NULL;
    work->send = work->arena;
    /* Not malloc, which the tests of failing allocations replace. */
    if (!work->arena && posix_memalign((void **)&work->send, 8, 2 * (work->bytes + GUARD_BYTES)))
        abort();
    work->recv = work->send + work->bytes + GUARD_BYTES;
    work_reuse(work);
    char *source = work->kind == WORK_BROADCAST && rank == work->root ? work->recv : work->send;
    for (size_t i = 0; i < elements; i++)
        encode(work, input(work, rank, i), source + i * size);
}

static coll_status_t exchange(work_t *w, char *send, char *recv)
{
    int rank = coll_rank(w->comm), size = coll_size(w->comm);
    coll_status_t status =
        coll_irecv(w->comm, recv, w->count, w->dtype, (rank + size - 1) % size, 3, &w->requests[0]);
    return status ? status
                  : coll_isend(w->comm, send, w->count, w->dtype, (rank + 1) % size, 3,
                               &w->requests[1]);
}

#define CALL(name, ...) \
    (blocking ? coll_##name(__VA_ARGS__) : coll_i##name(__VA_ARGS__, w->requests))

static coll_status_t call(work_t *w, bool blocking)
{
    char *send = w->null_buffers ? NULL : w->send, *recv = w->null_buffers ? NULL : w->recv;
    switch (w->kind) {
    case WORK_BARRIER:
        return CALL(barrier, w->comm);
    case WORK_ALLREDUCE:
        return CALL(allreduce, w->comm, send, recv, w->count, w->dtype, w->op);
    case WORK_REDUCE_SCATTER:
        return CALL(reduce_scatter, w->comm, send, recv, w->count, w->dtype, w->op);
    case WORK_ALLGATHER:
        return CALL(allgather, w->comm, send, recv, w->count, w->dtype);
    case WORK_ALLTOALL:
        return CALL(alltoall, w->comm, send, recv, w->count, w->dtype);
    case WORK_REDUCE:
        return CALL(reduce, w->comm, send, recv, w->count, w->dtype, w->op, w->root);
    case WORK_GATHER:
        return CALL(gather, w->comm, send, recv, w->count, w->dtype, w->root);
    case WORK_SCATTER:
        return CALL(scatter, w->comm, send, recv, w->count, w->dtype, w->root);
    case WORK_BROADCAST:
        return CALL(broadcast, w->comm, recv, w->count, w->dtype, w->root);
    default:
        return exchange(w, send, recv);
    }
}

void work_start(work_t *work, bool blocking)
{
    prepare(work);
    work->status = call(work, blocking);
}

coll_status_t work_wait(work_t *work)
{
    for (int i = 0; i < 2; i++) {
        coll_status_t status = work->requests[i] ? coll_wait(work->requests[i]) : COLL_OK;
        work->requests[i] = NULL;
        work->status = work->status ? work->status : status;
    }
    return work->status;
}

static int reduced(const work_t *work, int size, size_t index)
{
    int result = 0;
    for (int rank = 0; rank < size; rank++) {
        int value = input(work, rank, index);
        result = work->op == COLL_SUM ? result + value : value > result ? value : result;
    }
    return result;
}

/* Element `i` of this rank's output, or -1 past its end. */
static int expected(const work_t *work, int rank, int size, size_t i)
{
    size_t count = work->count, mine = (size_t)rank * count;
    work_kind_t kind = work->kind;
    bool blocks = kind == WORK_ALLGATHER || kind == WORK_ALLTOALL || kind == WORK_GATHER;
    if (kind == WORK_BARRIER || i >= count * (size_t)(blocks ? size : 1) ||
        ((kind == WORK_REDUCE || kind == WORK_GATHER) && rank != work->root))
        return -1;
    if (blocks)
        return input(work, (int)(i / count), i % count + (kind == WORK_ALLTOALL ? mine : 0));
    if (kind == WORK_SENDRECV)
        return input(work, (rank + size - 1) % size, i);
    if (kind == WORK_SCATTER || kind == WORK_BROADCAST)
        return input(work, work->root, i + (kind == WORK_SCATTER ? mine : 0));
    return reduced(work, size, i + (kind == WORK_REDUCE_SCATTER ? mine : 0));
}

static bool is_filler(const char *bytes, size_t size)
{
    return bytes[0] == FILLER && memcmp(bytes, bytes + 1, size - 1) == 0;
}

bool work_is_right(const work_t *work)
{
    int rank = coll_rank(work->comm), size = coll_size(work->comm), value;
    size_t width = dtype_bytes(work->dtype);
    for (size_t i = 0; !work->status && (value = expected(work, rank, size, i)) >= 0; i++) {
        char element[8];
        encode(work, value, element);
        if (memcmp(element, work->recv + i * width, width) != 0)
            return false;
    }
    return is_filler(work->send + work->bytes, GUARD_BYTES) &&
           is_filler(work->recv + work->bytes, GUARD_BYTES);
}

void work_reuse(work_t *work)
{
    memset(work->send, FILLER, 2 * (work->bytes + GUARD_BYTES));
}

bool work_is_untouched(const work_t *work)
{
    return is_filler(work->send, 2 * (work->bytes + GUARD_BYTES));
}

void work_free(work_t *work)
{
    if (!work->arena)
        free(work->send);
}

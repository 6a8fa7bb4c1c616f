/* The worker for libcoll. It counts heap allocations, also those of UCX. */
#include "contrib/bench/workers/worker.h"
#include "libcoll/tools/bench/libcoll.h"

#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
void *malloc(size_t size)
{
    worker_allocations++;
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    worker_allocations++;
    return __libc_calloc(count, size);
}

void *realloc(void *memory, size_t size)
{
    worker_allocations++;
    return __libc_realloc(memory, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    worker_allocations++;
    return __libc_memalign(alignment, size);
}

int posix_memalign(void **memory, size_t alignment, size_t size)
{
    *memory = aligned_alloc(alignment, size);
    return *memory ? 0 : ENOMEM;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

/* Looked up at run time, so that this worker also starts with a baseline that lacks them. */
static __typeof__(coll_allgatherv) *allgatherv;
static __typeof__(coll_reduce_scatterv) *reduce_scatterv;
static __typeof__(coll_alltoallv) *alltoallv;
static void (*call_even)(const call_t *call);

static coll_status_t call_uneven(const call_t *c)
{
    const size_t *counts = worker_sizes[COUNTS], *offsets = worker_sizes[OFFSETS];
    if (!alltoallv)
        errx(1, "this libcoll has no uneven calls");
    if (c->collective == ALLGATHER)
        return allgatherv(libcoll_comm(), c->send, c->recv, counts, offsets, c->dtype);
    if (c->collective == REDUCE_SCATTER)
        return reduce_scatterv(libcoll_comm(), c->send, c->recv, counts, c->dtype, c->op);
    return alltoallv(libcoll_comm(), c->send, counts, offsets, c->recv, worker_sizes[OWN_COUNTS],
                     offsets, c->dtype);
}

/* Splits are finalized at the next barrier, which is not timed. */
static void call(const call_t *c)
{
    enum { MOST_SPLITS = 1 << 16 };
    static coll_comm_t *splits[MOST_SPLITS];
    static int count;
    coll_status_t status = COLL_OK;
    while (count > 0 && (!c->splits || count == MOST_SPLITS) && !status)
        status = coll_finalize(splits[--count]);
    if (c->splits)
        status = coll_split(libcoll_comm(), 0, 0, &splits[count++]);
    else if (c->uneven)
        status = call_uneven(c);
    else
        call_even(c);
    if (status)
        errx(1, "%s", coll_last_error());
}

int main(void)
{
    *(void **)&allgatherv = dlsym(RTLD_DEFAULT, "coll_allgatherv");
    *(void **)&reduce_scatterv = dlsym(RTLD_DEFAULT, "coll_reduce_scatterv");
    *(void **)&alltoallv = dlsym(RTLD_DEFAULT, "coll_alltoallv");
    worker_begin();
    library_t library = libcoll_open();
    call_even = library.call;
    library.call = call;
    worker_serve(&library, coll_version());
    libcoll_close();
    return 0;
}

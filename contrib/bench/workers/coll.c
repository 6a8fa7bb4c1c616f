/* The worker for libcoll. It counts heap allocations, also those of UCX. */
#include "contrib/bench/workers/worker.h"
#include "libcoll/tools/bench/libcoll.h"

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

int main(void)
{
    worker_begin();
    library_t library = libcoll_open();
    worker_serve(&library, coll_version());
    libcoll_close();
    return 0;
}

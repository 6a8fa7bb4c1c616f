/* What the library takes from the system: for the largest calls, and for each call. */
#include "tests/ranks/harness.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

static atomic_size_t allocations;

/* UCX's own allocations do not count: it rebuilds a table of message fragments now and then. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
static bool is_in_libcoll(const void *address)
{
    Dl_info place;
    return dladdr(address, &place) && strstr(place.dli_fname, "/libcoll.so");
}

/* glibc lets a program replace these, and exports its own under second names. */
#define COUNTED(name, parameters, arguments, original)             \
    void *original parameters;                                     \
    void *name parameters                                          \
    {                                                              \
        allocations += is_in_libcoll(__builtin_return_address(0)); \
        return original arguments;                                 \
    }
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved */
COUNTED(malloc, (size_t bytes), (bytes), __libc_malloc)
COUNTED(calloc, (size_t count, size_t bytes), (count, bytes), __libc_calloc)
COUNTED(realloc, (void *memory, size_t bytes), (memory, bytes), __libc_realloc)
COUNTED(aligned_alloc, (size_t alignment, size_t bytes), (alignment, bytes), __libc_memalign)
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
#endif

static void one_of_each(char *a, char *b, size_t count)
{
    coll_request_t *requests[2];
    MUST(coll_allreduce(world, a, b, count, COLL_FLOAT32, COLL_SUM));
    MUST(coll_reduce(world, a, a, count, COLL_BFLOAT16, COLL_AVG, 0));
    MUST(coll_reduce_scatter(world, a, b, count / size, COLL_FLOAT16, COLL_SUM));
    MUST(coll_allgather(world, a, b, count / size, COLL_INT32));
    MUST(coll_alltoall(world, a, a, count / size, COLL_INT32));
    MUST(coll_gather(world, a, b, count / size, COLL_INT32, 0));
    MUST(coll_scatter(world, a, b, count / size, COLL_INT32, 0));
    MUST(coll_broadcast(world, a, count, COLL_INT32, 0));
    MUST(coll_iallreduce(world, a, a, count, COLL_FLOAT32, COLL_MAX, &requests[0]));
    MUST(coll_isend(world, b, 1, COLL_INT8, (rank + 1) % size, 0, &requests[1]));
    MUST(coll_recv(world, b + 1, 1, COLL_INT8, (rank + size - 1) % size, 0));
    MUST(coll_wait(requests[0]));
    MUST(coll_wait(requests[1]));
}

/* Pools grow whenever timing takes them to a new peak, so one clean stretch is the proof. */
static void no_allocation_once_warm(void)
{
    enum { COUNT = 100000 };
    char *a = allocate(COUNT * sizeof(float)), *b = allocate(COUNT * sizeof(float));
    size_t made = allocations;
    CHECK(made > 0, "allocations are not being counted");
    int64_t most = 1;
    for (int stretch = 0; stretch < 10 && most > 0; stretch++) {
        made = allocations;
        for (int i = 0; i < 5; i++)
            for (size_t count = 10; count <= COUNT; count *= 100)
                one_of_each(a, b, count);
        most = (int64_t)(allocations - made);
        MUST(coll_allreduce(world, &most, &most, 1, COLL_INT64, COLL_MAX));
    }
    CHECK(most == 0, "a rank still made %ld allocations in 165 calls", (long)most);
    free(a);
    free(b);
}

/* An odd period shows a block that lands a power of two away from its place. */
enum { PERIOD = 251 * 257 };

static void make_period(uint8_t *period, int factor)
{
    for (size_t i = 0; i < PERIOD; i++)
        period[i] = (uint8_t)(mix(i, 0) * factor);
}

static size_t period_length(size_t at, size_t count)
{
    return count - at < PERIOD ? count - at : PERIOD;
}

static void fill_periods(uint8_t *buffer, size_t count, int factor)
{
    uint8_t period[PERIOD];
    make_period(period, factor);
    for (size_t at = 0; at < count; at += PERIOD)
        memcpy(buffer + at, period, period_length(at, count));
}

static void check_periods(const uint8_t *buffer, size_t count, int factor)
{
    uint8_t period[PERIOD];
    make_period(period, factor);
    for (size_t at = 0; at < count; at += PERIOD)
        CHECK(memcmp(buffer + at, period, period_length(at, count)) == 0, "wrong near %zu", at);
}

static void counts_past_2_to_the_31(void)
{
    const size_t count = ((size_t)1 << 31) + 70002, half = count / 2;
    CHECK(size == 2, "this needs 2 ranks");
    uint8_t *buffer = mmap(NULL, count, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(buffer != MAP_FAILED, "no memory");
    madvise(buffer, count, MADV_HUGEPAGE); /* page faults would take most of the time */
    fill_periods(buffer, count, rank + 1);
    MUST(coll_allreduce(world, buffer, buffer, count, COLL_INT8, COLL_SUM));
    check_periods(buffer, count, 3);

    fill_periods(buffer + rank * half, half, rank + 4);
    MUST(coll_allgather(world, buffer, buffer, half, COLL_INT8));
    check_periods(buffer + !rank * half, half, !rank + 4);

    if (rank == 1)
        fill_periods(buffer, count, 7);
    MUST(rank == 1 ? coll_send(world, buffer, count, COLL_INT8, 0, 0)
                   : coll_recv(world, buffer, count, COLL_INT8, 1, 0));
    check_periods(buffer, count, 7);

    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    CHECK((size_t)usage.ru_maxrss * 1024 < count + count / 4,
          "scratch grew with the count: %ld KiB", usage.ru_maxrss);
    munmap(buffer, count);
}

int main(int argc, char **argv)
{
    static const scenario_t all[] = {SCENARIO(no_allocation_once_warm),
                                     SCENARIO(counts_past_2_to_the_31)};
    return run_scenarios(all, LENGTH(all), argc, argv);
}

/*
 * soak CALLS CYCLES: one rank makes that many mixed calls on one communicator, then that many
 * cycles from init to finalize. It fails if either part makes the process grow after a warm-up.
 */
#include "libcoll/base/util.h"
#include "tests/faults/work.h"

#include <dirent.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { HEAP, RESIDENT, MAPPED, DESCRIPTORS, THREADS, MEASURES };

/* UCX's pools still grow when a burst is longer than all before. One leaked byte a call is more. */
static const long allowance[MEASURES] = {512, 8192, 8192, 0, 0};
static const char *const names[MEASURES] = {"heap KiB", "resident KiB", "mapped KiB", "descriptors",
                                            "threads"};
static int rank;

static void require(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "rank %d: %s: %s\n", rank, what, coll_last_error());
        exit(1);
    }
}

static long count_entries(const char *path)
{
    long count = -2;
    DIR *folder = opendir(path);
    require(folder, path);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void measure(long use[MEASURES])
{
    char pages[128], *rest;
    malloc_trim(0);
    FILE *file = fopen("/proc/self/statm", "r");
    require(file && fgets(pages, sizeof pages, file) && fclose(file) == 0, "statm");
    use[MAPPED] = strtol(pages, &rest, 10) * getpagesize() / 1024;
    use[RESIDENT] = strtol(rest, NULL, 10) * getpagesize() / 1024;
    use[HEAP] = (long)((mallinfo2().uordblks + mallinfo2().hblkhd) / KIB);
    use[DESCRIPTORS] = count_entries("/proc/self/fd");
    use[THREADS] = count_entries("/proc/self/task");
}

static void run_calls(coll_comm_t *comm, long first, long end)
{
    for (long call = first; call < end; call++) {
        uint64_t salt = hash_step(1, (uint64_t)call);
        work_t work = work_draw(comm, salt, call % 64 ? 64 : 65536);
        work_start(&work, salt % 8);
        require(!work_wait(&work) && work_is_right(&work), work_names[work.kind]);
        work_free(&work);
    }
}

/* UCX makes a pool for each size of message that comes before its receive, when one first does. */
static void fill_pools(coll_comm_t *comm)
{
    static char blocks[4 * MIB], block[64 * KIB];
    require((size_t)coll_size(comm) <= sizeof blocks / sizeof block, "a small job");
    /* A scatter's data goes ahead of the message that the others wait for first. */
    for (int root = 0; root < coll_size(comm); root++) {
        for (size_t bytes = 1; bytes <= sizeof block; bytes *= 4) {
            coll_comm_t *fresh; /* whose first call begins with no barrier */
            require(!coll_split(comm, 0, rank == root ? -1 : 0, &fresh), "split");
            require((coll_rank(fresh) == 0 || !coll_recv(fresh, NULL, 0, COLL_INT8, 0, 0)) &&
                        !coll_scatter(fresh, blocks, block, bytes, COLL_INT8, 0),
                    "early data");
            for (int peer = 1; coll_rank(fresh) == 0 && peer < coll_size(comm); peer++)
                require(!coll_send(fresh, NULL, 0, COLL_INT8, peer, 0), "a late message");
            require(!coll_finalize(fresh), "finalize");
        }
    }
}

static void run_cycles(coll_comm_t *comm, long first, long end)
{
    for (long cycle = first; cycle < end; cycle++) {
        coll_comm_t *part;
        void *memory;
        require(!coll_init(NULL, &comm) && !coll_split(comm, rank % 2, 0, &part) &&
                    !coll_mem_alloc(comm, MIB, &memory),
                "set-up");
        run_calls(comm, cycle * 32, cycle * 32 + 24);
        run_calls(part, cycle * 32 + 24, cycle * 32 + 32);
        require(!coll_finalize(comm) && !coll_finalize(part), "finalize");
    }
}

static bool holds_steady(void (*run)(coll_comm_t *, long, long), coll_comm_t *comm, long count,
                         const char *unit)
{
    long before[MEASURES], after[MEASURES], warm_up = count / 4;
    bool steady = true;
    run(comm, 0, warm_up);
    measure(before);
    run(comm, warm_up, warm_up + count);
    measure(after);
    printf("rank %d, %ld %s:", rank, count, unit);
    for (int i = 0; i < MEASURES; i++) {
        bool grew = after[i] > before[i] + allowance[i];
        printf("%s %s %ld%+ld%s", i ? "," : "", names[i], before[i], after[i] - before[i],
               grew ? " GREW" : "");
        steady &= !grew;
    }
    printf("\n");
    return steady;
}

int main(int argc, char **argv)
{
    coll_comm_t *comm;
    require(argc == 3, "usage: soak CALLS CYCLES");
    /* Each new arena maps 64 MiB, whenever threads first happen to collide. */
    mallopt(M_ARENA_MAX, 1);
    require(!coll_init(NULL, &comm), "init");
    rank = coll_rank(comm);
    fill_pools(comm);
    bool steady = holds_steady(run_calls, comm, strtol(argv[1], NULL, 10), "calls");
    require(!coll_finalize(comm), "finalize");
    steady &= holds_steady(run_cycles, NULL, strtol(argv[2], NULL, 10), "cycles");
    return !steady;
}

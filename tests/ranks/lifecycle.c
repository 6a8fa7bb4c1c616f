/* Making and freeing communicators and shared memory. */
#include "tests/ranks/harness.h"
#include "tests/ranks/reference.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The node that the launcher gave this rank: by COLL_TEST_NODE, else by Slurm. */
static int32_t own_node(void)
{
    const char *node = getenv("COLL_TEST_NODE");
    if (!node)
        node = getenv("NODE_RANK");
    return node ? (int32_t)strtol(node, NULL, 10) : 0;
}

static void check_locality(coll_comm_t *comm)
{
    int32_t node = own_node(), nodes[MAX_RANKS];
    MUST(coll_allgather(comm, &node, nodes, 1, COLL_INT32));
    int below = 0, total = 0;
    for (int r = 0; r < coll_size(comm); r++) {
        total += nodes[r] == node;
        below += nodes[r] == node && r < coll_rank(comm);
    }
    CHECK(coll_local_rank(comm) == below && coll_local_size(comm) == total,
          "local rank %d of %d, not %d of %d", coll_local_rank(comm), coll_local_size(comm), below,
          total);
}

static void locality(void)
{
    check_locality(world);
}

static int colour_of(int round, int member)
{
    static const int colours[] = {-1, 0, 0, 0, 7, 7, INT_MAX};
    return colours[mix(round, member) % LENGTH(colours)];
}

static int key_of(int round, int member)
{
    static const int keys[] = {INT_MIN, -1, 0, 0, INT_MAX};
    return keys[mix(member, round + 100) % LENGTH(keys)];
}

static void check_members(coll_comm_t *comm, int round)
{
    int32_t members[MAX_RANKS];
    MUST(coll_allgather(comm, &(int32_t){rank}, members, 1, COLL_INT32));
    int expected_size = 0;
    for (int r = 0; r < size; r++)
        expected_size += colour_of(round, r) == colour_of(round, rank);
    CHECK(coll_size(comm) == expected_size, "round %d: %d members", round, coll_size(comm));
    CHECK(members[coll_rank(comm)] == rank, "round %d: not at its own place", round);
    for (int i = 1; i < expected_size; i++) {
        int a = members[i - 1], b = members[i];
        CHECK(colour_of(round, a) == colour_of(round, b), "round %d: colours are mixed", round);
        CHECK(key_of(round, a) < key_of(round, b) ||
                  (key_of(round, a) == key_of(round, b) && a < b),
              "round %d: rank %d comes before rank %d", round, a, b);
    }
}

static void split_by_colour_and_key(void)
{
    for (int round = 0; round < 5; round++) {
        coll_comm_t *comm = world;
        MUST(coll_split(world, colour_of(round, rank), key_of(round, rank), &comm));
        CHECK((comm == NULL) == (colour_of(round, rank) < 0), "round %d: a wrong result", round);
        if (comm) {
            check_members(comm, round);
            check_locality(comm);
            check_allreduce(comm, 50001);
        }
        check_allreduce(world, 3);
        MUST(coll_finalize(comm));
    }
}

static void splits_outlive_their_parent(void)
{
    coll_comm_t *half, *quarter;
    MUST(coll_split(world, rank % 2, rank, &half));
    MUST(coll_finalize(world));
    MUST(coll_split(half, coll_rank(half) / 2, 0, &quarter));
    check_allreduce(half, 50001);
    MUST(coll_finalize(half));
    check_allreduce(quarter, 50001);
    MUST(coll_finalize(quarter));
    join_world();
}

static void splits_fail_alone(void)
{
    coll_comm_t *comm;
    MUST(coll_split(world, rank % 2, rank, &comm));
    EXPECT(COLL_ERR_ARGUMENT, coll_wait(NULL));
    if (rank == 0)
        MUST(coll_abort(comm, "the %s even ranks stop"));
    CHECK(strstr(coll_last_error(), "coll_wait"), "the last failure is now: %s", coll_last_error());
    coll_status_t expected = rank % 2 ? COLL_OK : COLL_ERR_ABORTED;
    EXPECT(expected, coll_barrier(comm));
    CHECK(rank % 2 || strstr(coll_last_error(), "the %s even ranks stop"), "%s", coll_last_error());
    EXPECT(expected, coll_finalize(comm));
    check_allreduce(world, 1000);
}

static size_t count_shared_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps, "cannot read the memory map");
    size_t count = 0;
    for (char mode[5]; fscanf(maps, "%*s %4s%*[^\n]", mode) == 1;)
        count += mode[3] == 's';
    fclose(maps);
    return count;
}

static void repeated_init_leaks_nothing(void)
{
    size_t descriptors = 0, threads = 0, mappings = 0;
    for (int round = 0; round < 5; round++) {
        void *memory;
        coll_request_t *request;
        MUST(coll_mem_alloc(world, 1 << 16, &memory));
        MUST(coll_iallreduce(world, memory, memory, 1 << 16, COLL_INT8, COLL_SUM, &request));
        MUST(coll_wait(request));
        check_allreduce(world, 1000);
        MUST(coll_finalize(world));
        sleep_ms(round % 4 ? 0 : 20); /* a joined thread lingers in /proc for a moment */
        if (round == 0) {
            descriptors = count_entries("/proc/self/fd");
            threads = count_entries("/proc/self/task");
            mappings = count_shared_mappings();
        } else if (round == 4) {
            CHECK(count_entries("/proc/self/fd") <= descriptors, "descriptors leak");
            CHECK(count_entries("/proc/self/task") <= threads, "threads leak");
            CHECK(count_shared_mappings() <= mappings, "shared mappings leak");
        }
        join_world();
    }
}

static void two_worlds(void)
{
    coll_comm_t *second;
    MUST(coll_init(NULL, &second));
    CHECK(coll_rank(second) == rank && coll_size(second) == size, "another identity");
    check_allreduce(second, 1000);
    check_allreduce(world, 2000);
    MUST(coll_finalize(second));
}

static int32_t *allocate_shared(size_t count)
{
    void *memory = &memory;
    MUST(coll_mem_alloc(world, count * sizeof(int32_t), &memory));
    int32_t *values = memory;
    CHECK((values == NULL) == (count == 0), "%zu elements yield %p", count, memory);
    CHECK((uintptr_t)memory % sysconf(_SC_PAGESIZE) == 0, "%p is not page-aligned", memory);
    check_ramp(values, count, 0, 0);
    return values;
}

/* Sizes differ, ranks free at different times, and addresses are used again. */
static void shared_memory(void)
{
    enum { COUNT = 40001, ROUNDS = 12 };
    int32_t *kept[ROUNDS] = {0};
    for (int round = 0; round < ROUNDS; round++) {
        bool abstains = round % 4 == 3 && round % size == rank;
        int32_t *shared = allocate_shared(abstains ? 0 : COUNT + (size_t)rank * 5000);
        int32_t *input = make_ramp(COUNT, round, rank + 1), *values = abstains ? input : shared;
        memmove(values, input, COUNT * sizeof *values);
        MUST(coll_allreduce(world, values, values, COUNT, COLL_INT32, COLL_SUM));
        check_ramp(values, COUNT, round, triangle(size));
        if ((round + rank) % 3)
            MUST(coll_mem_free(world, shared));
        else
            kept[round] = shared;
        free(input);
    }
    for (int round = 0; round < ROUNDS; round++)
        if (kept[round])
            check_ramp(kept[round], COUNT, round, triangle(size));
    EXPECT(COLL_ERR_ARGUMENT, coll_mem_free(world, kept));
    check_allreduce(world, 1);
}

/* It keeps its address and content past the communicator, whatever other ranks do with theirs. */
static void detached_memory(void)
{
    enum { COUNT = 40001 };
    coll_comm_t *twin;
    int32_t *values, *input = make_ramp(COUNT, 0, rank + 1);
    MUST(coll_split(world, 0, rank, &twin));
    MUST(coll_mem_alloc(twin, COUNT * sizeof *values, (void **)&values));
    MUST(coll_allreduce(twin, input, values, COUNT, COLL_INT32, COLL_SUM));
    EXPECT(COLL_ERR_ARGUMENT, coll_mem_detach(twin, input));
    if (rank % 3 != 1) {
        MUST(coll_mem_detach(twin, values));
        EXPECT(COLL_ERR_ARGUMENT, coll_mem_free(twin, values));
    }
    MUST(coll_allreduce(twin, values, values, COUNT, COLL_INT32, COLL_SUM));
    MUST(coll_finalize(twin));
    MUST(coll_barrier(world));
    if (rank % 3 != 1) {
        check_ramp(values, COUNT, 0, size * triangle(size));
        CHECK(munmap(values, COUNT * sizeof *values) == 0, "munmap failed");
    }
    free(input);
}

/* A split's ranks must treat its parent's shared memory as ordinary memory. */
static void memory_of_another_communicator(void)
{
    enum { COUNT = 40001 };
    coll_comm_t *reversed;
    int32_t *values = allocate_shared(COUNT), *input = make_ramp(COUNT, 0, rank + 1);
    MUST(coll_split(world, 0, -rank, &reversed));
    MUST(coll_allreduce(reversed, input, values, COUNT, COLL_INT32, COLL_SUM));
    MUST(coll_allreduce(reversed, values, values, COUNT, COLL_INT32, COLL_SUM));
    check_ramp(values, COUNT, 0, size * triangle(size));
    MUST(coll_finalize(reversed));
    free(input);
}

static void null_handles(void)
{
    CHECK(coll_rank(NULL) == -1 && coll_size(NULL) == -1 && coll_local_rank(NULL) == -1 &&
              coll_local_size(NULL) == -1,
          "NULL has a rank or a size");
    MUST(coll_finalize(NULL));
    MUST(coll_mem_free(world, NULL));
    EXPECT(COLL_ERR_ARGUMENT, coll_init(NULL, NULL));
    EXPECT(COLL_ERR_ARGUMENT, coll_barrier(NULL));
    EXPECT(COLL_ERR_ARGUMENT, coll_wait(NULL));
    EXPECT(COLL_ERR_ARGUMENT, coll_set_timeout(world, -1));
    CHECK(strcmp(coll_version(), DDP_VERSION) == 0, "the version is %s", coll_version());
    check_allreduce(world, 1);
}

int main(int argc, char **argv)
{
    static const scenario_t all[] = {
        SCENARIO(locality),
        SCENARIO(split_by_colour_and_key),
        SCENARIO(splits_outlive_their_parent),
        SCENARIO(splits_fail_alone),
        SCENARIO(repeated_init_leaks_nothing),
        SCENARIO(two_worlds),
        SCENARIO(shared_memory),
        SCENARIO(memory_of_another_communicator),
        SCENARIO(detached_memory),
        SCENARIO(null_handles),
    };
    return run_scenarios(all, LENGTH(all), argc, argv);
}

/* Bad arguments to collectives, and what is left of the communicator after them. */
#include "tests/ranks/harness.h"

#include <stdlib.h>
#include <string.h>

enum { COUNT = 6 };

static void make_mistakes(void)
{
    int32_t *a = allocate((size_t)(2 * size + 1) * COUNT * sizeof *a);
    coll_request_t *request = (coll_request_t *)a;
    EXPECT(COLL_ERR_ARGUMENT, coll_allreduce(world, a, a, COUNT, (coll_dtype_t)256, COLL_SUM));
    check_message("unknown type");
    EXPECT(COLL_ERR_ARGUMENT, coll_allreduce(world, a, a, COUNT, COLL_INT32, (coll_op_t)-1));
    check_message("unknown operator");
    EXPECT(COLL_ERR_ARGUMENT, coll_allreduce(world, a, a, COUNT, COLL_FLOAT32, COLL_BOR));
    check_message("bitwise operator");
    EXPECT(COLL_ERR_ARGUMENT, coll_broadcast(world, a, COUNT, COLL_INT32, size));
    EXPECT(COLL_ERR_ARGUMENT, coll_igather(world, a, a, COUNT, COLL_INT32, -1, &request));
    check_message("rank outside");
    CHECK(!request, "a failed call left a request");
    EXPECT(COLL_ERR_ARGUMENT, coll_allgather(world, a, a, SIZE_MAX / 4 + 2, COLL_INT32));
    check_message("overflows");
    EXPECT(COLL_ERR_ARGUMENT, coll_allreduce(world, a, NULL, COUNT, COLL_INT32, COLL_SUM));
    EXPECT(COLL_ERR_ARGUMENT, coll_ibarrier(world, NULL));
    EXPECT(COLL_ERR_ARGUMENT, coll_split(world, 0, 0, NULL));
    EXPECT(COLL_ERR_ARGUMENT, coll_mem_alloc(world, 1, NULL));
    check_message("NULL");

    /* Each overlaps by a single element, and is accepted one element further on. */
    int32_t *end = a + (size_t)size * COUNT;
    EXPECT(COLL_ERR_ARGUMENT, coll_allreduce(world, a, a + COUNT - 1, COUNT, COLL_INT32, COLL_MIN));
    EXPECT(COLL_ERR_ARGUMENT, coll_reduce_scatter(world, a, end - 1, COUNT, COLL_INT32, COLL_MIN));
    EXPECT(COLL_ERR_ARGUMENT, coll_allgather(world, end - 1, a, COUNT, COLL_INT32));
    EXPECT(COLL_ERR_ARGUMENT, coll_alltoall(world, end - 1, a, COUNT, COLL_INT32));
    check_message("overlap");
    MUST(coll_allreduce(world, a, a + COUNT, COUNT, COLL_INT32, COLL_MIN));
    MUST(coll_reduce_scatter(world, a, end, COUNT, COLL_INT32, COLL_MIN));
    MUST(coll_allgather(world, end, a, COUNT, COLL_INT32));
    MUST(coll_alltoall(world, end, a, COUNT, COLL_INT32));
    free(a);
}

/* On rank 0 the last mistake queues behind a request that cannot have ended. */
static void the_same_mistake_everywhere(void)
{
    make_mistakes();
    int32_t *values = make_ramp(COUNT, 0, rank + 1);
    coll_request_t *request;
    if (rank != 0)
        await_mark("queued", 0);
    MUST(coll_iallreduce(world, values, values, COUNT, COLL_INT32, COLL_SUM, &request));
    EXPECT(COLL_ERR_ARGUMENT, coll_broadcast(world, NULL, 1, COLL_INT8, 0));
    mark("queued", rank);
    check_allreduce(world, 1000);
    MUST(coll_wait(request));
    check_ramp(values, COUNT, 0, triangle(size));
    free(values);
}

/* Rank 0's second call looks like the others' first, and must not be taken for it. */
static void a_mistake_on_one_rank(void)
{
    int32_t value = 1;
    if (rank == 0)
        EXPECT(COLL_ERR_ARGUMENT, coll_allreduce(world, NULL, &value, 1, COLL_INT32, COLL_SUM));
    EXPECT(COLL_ERR_MISMATCH, coll_allreduce(world, &value, &value, 1, COLL_INT32, COLL_SUM));
    check_message("NULL");
    EXPECT(COLL_ERR_MISMATCH, coll_finalize(world));
    join_world();
}

/* More of them than the log of calls holds. */
static void many_mistakes(void)
{
    int32_t value = 1;
    for (int i = 0; i < 1000; i++)
        EXPECT(COLL_ERR_ARGUMENT, coll_allreduce(world, NULL, &value, 1, COLL_INT32, COLL_SUM));
    check_allreduce(world, 1);

    MUST(coll_set_timeout(world, 5));
    for (int i = 0; rank == 0 && i < 1000; i++)
        EXPECT(COLL_ERR_ARGUMENT, coll_allreduce(world, NULL, &value, 1, COLL_INT32, COLL_SUM));
    EXPECT(COLL_ERR_MISMATCH, coll_allreduce(world, &value, &value, 1, COLL_INT32, COLL_SUM));
    check_message("NULL");
    EXPECT(COLL_ERR_MISMATCH, coll_finalize(world));
    join_world();
}

static void one_rank_asks_for_too_much_memory(void)
{
    void *memory = &memory;
    EXPECT(COLL_ERR_RESOURCE, coll_mem_alloc(world, rank == size - 1 ? SIZE_MAX : 1, &memory));
    CHECK(!memory, "a failed call left memory");
    enum { BYTES = 1 << 16 };
    MUST(coll_mem_alloc(world, BYTES, &memory));
    memset(memory, 1, BYTES);
    MUST(coll_allreduce(world, memory, memory, BYTES, COLL_INT8, COLL_SUM));
    for (const int8_t *sum = memory; sum < (int8_t *)memory + BYTES; sum++)
        CHECK(*sum == size, "a sum is %d", *sum);
}

int main(int argc, char **argv)
{
    static const scenario_t all[] = {SCENARIO(the_same_mistake_everywhere),
                                     SCENARIO(a_mistake_on_one_rank), SCENARIO(many_mistakes),
                                     SCENARIO(one_rank_asks_for_too_much_memory)};
    return run_scenarios(all, LENGTH(all), argc, argv);
}

/* The uneven calls against the serial reference, with gaps between blocks that must stay as they
 * are. */
#include "tests/ranks/harness.h"
#include "tests/ranks/reference.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ALLGATHERV, REDUCE_SCATTERV, ALLTOALLV, FILLER = 0x5a };

typedef struct {
    uint64_t seed;
    int kind;
    size_t most;
    coll_dtype_t dtype;
    coll_op_t op;
} trial_t;

typedef struct {
    size_t counts[MAX_RANKS], offsets[MAX_RANKS], length;
    bool packed;
    char *data;
} side_t;

static size_t count_between(const trial_t *t, int sender, int receiver)
{
    uint64_t random = mix(mix(t->seed, t->kind == REDUCE_SCATTERV ? 0 : sender),
                          t->kind == ALLGATHERV ? 0 : receiver);
    return draw(&random, 4) ? draw(&random, t->most + 1) >> draw(&random, 3) : 0;
}

static uint64_t value_of(const trial_t *t, int sender, int receiver, size_t i)
{
    uint64_t random = mix(mix(t->seed + sender, t->kind == ALLGATHERV ? 0 : receiver), i);
    return is_reproducible() ? element_wild(t->dtype, random)
                             : element_tame(t->dtype, t->op, sender, random);
}

/* Unpacked blocks lie in reverse order. */
static side_t lay_out(const trial_t *t, bool sends, bool packed)
{
    side_t side = {.packed = packed};
    for (int i = 0; i < size; i++) {
        int peer = packed ? i : size - 1 - i;
        side.counts[peer] = sends ? count_between(t, rank, peer) : count_between(t, peer, rank);
        side.offsets[peer] = side.length += packed ? 0 : 3;
        side.length += side.counts[peer];
    }
    side.data = allocate((side.length + 1) * 8);
    memset(side.data, FILLER, (side.length + 1) * 8);
    return side;
}

static char *block_of(const trial_t *t, const side_t *side, int peer)
{
    return side->data + side->offsets[peer] * types[t->dtype].bytes;
}

#define EITHER_FORM(name, ...) \
    (blocking ? coll_##name(world, __VA_ARGS__) : coll_i##name(world, __VA_ARGS__, &request))

/* The arrays are copies, which are spoilt as soon as the call has started. */
static void make_call(const trial_t *t, side_t in, side_t out, const char *send, char *recv,
                      bool blocking)
{
    coll_request_t *request = NULL;
    const size_t *in_offsets = in.packed ? NULL : in.offsets;
    const size_t *out_offsets = out.packed ? NULL : out.offsets;
    if (t->kind == ALLGATHERV)
        MUST(EITHER_FORM(allgatherv, send, recv, out.counts, out_offsets, t->dtype));
    else if (t->kind == REDUCE_SCATTERV)
        MUST(EITHER_FORM(reduce_scatterv, send, recv, in.counts, t->dtype, t->op));
    else
        MUST(EITHER_FORM(alltoallv, send, in.counts, in_offsets, recv, out.counts, out_offsets,
                         t->dtype));
    explicit_bzero(&in, sizeof in);
    explicit_bzero(&out, sizeof out);
    if (request)
        MUST(coll_wait(request));
}

static void check_block(const trial_t *t, const char *block, size_t count, int sender)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t values[MAX_RANKS], got = element_load(block, t->dtype, i);
        for (int r = 0; t->kind == REDUCE_SCATTERV && r < size; r++)
            values[r] = value_of(t, r, rank, i);
        uint64_t want = t->kind == REDUCE_SCATTERV ? reference_reduce(t->dtype, t->op, values, size)
                                                   : value_of(t, sender, rank, i);
        CHECK(element_alike(t->dtype, got, want), "element %zu from rank %d is wrong", i, sender);
    }
}

static void run_trial(const trial_t *t)
{
    uint64_t own = mix(t->seed, rank + 99);
    side_t in = lay_out(t, true, t->kind == REDUCE_SCATTERV || draw(&own, 2));
    side_t out = lay_out(t, false, draw(&own, 2));
    size_t in_place = t->kind == ALLTOALLV ? 0 : draw(&own, 3), bytes = types[t->dtype].bytes;
    char *send = in.data, *recv = out.data;
    for (int peer = 0; peer < size; peer++)
        for (size_t i = 0; i < in.counts[peer]; i++)
            element_store(block_of(t, &in, peer), t->dtype, i, value_of(t, rank, peer, i));
    if (t->kind == ALLGATHERV) {
        send = block_of(t, in_place ? &out : &in, rank);
        memmove(send, block_of(t, &in, rank), in.counts[rank] * bytes);
        send = in_place == 2 ? recv : send;
    } else if (t->kind == REDUCE_SCATTERV) {
        recv = in_place == 2 ? send : block_of(t, in_place ? &in : &out, rank);
    }
    make_call(t, in, out, in.length ? send : NULL, out.length ? recv : NULL, draw(&own, 2));
    for (int peer = 0; peer < size; peer++) {
        if (t->kind == REDUCE_SCATTERV && peer != rank)
            continue;
        check_block(t, t->kind == REDUCE_SCATTERV ? recv : block_of(t, &out, peer),
                    out.counts[peer], peer);
        memset(block_of(t, &out, peer), FILLER, out.counts[peer] * bytes);
    }
    for (size_t i = 0; i < (out.length + 1) * 8; i++)
        CHECK(out.data[i] == FILLER, "byte %zu is in no block, but changed", i);
    free(in.data);
    free(out.data);
}

static void run_trials(int trials, size_t most)
{
    for (int i = 0; i < trials; i++) {
        uint64_t random = mix(most, i);
        trial_t t = {random, i % 3, most >> draw(&random, most > 1000 ? 4 : 11), .op = COLL_SUM};
        t.dtype = draw(&random, TYPE_COUNT);
        t.op = draw(&random, types[t.dtype].fraction_bits ? COLL_BAND : OP_COUNT);
        snprintf(context, sizeof context, "in trial %d: call %d, up to %zu %s, %s", i, t.kind,
                 t.most, types[t.dtype].name, op_names[t.op]);
        run_trial(&t);
    }
}

static void small(void)
{
    run_trials(150, 700);
}

static void large(void)
{
    run_trials(12, 300000);
}

static void bad_arguments(void)
{
    int32_t a[16] = {0};
    size_t ones[] = {1, 1, 1}, huge[] = {1, SIZE_MAX, 1};
    EXPECT(COLL_ERR_ARGUMENT, coll_allgatherv(world, a, a + 4, NULL, NULL, COLL_INT32));
    EXPECT(COLL_ERR_ARGUMENT, coll_allgatherv(world, a, NULL, ones, NULL, COLL_INT32));
    check_message("NULL");
    EXPECT(COLL_ERR_ARGUMENT, coll_allgatherv(world, a, a + 4, ones, huge, COLL_INT32));
    EXPECT(COLL_ERR_ARGUMENT, coll_reduce_scatterv(world, a, a + 4, huge, COLL_INT32, COLL_SUM));
    check_message("overflows");
    EXPECT(COLL_ERR_ARGUMENT, coll_alltoallv(world, a, ones, NULL, a + 2, ones, NULL, COLL_INT32));
    check_message("overlap");
    MUST(coll_alltoallv(world, a, ones, (size_t[]){0, 2, 4}, a, ones, (size_t[]){1, 3, 5},
                        COLL_INT32));
}

static void disagreements(void)
{
    int32_t send[16] = {0}, recv[16];
    size_t same[] = {2, 2, 2}, odd[] = {2, rank == 2 ? 0 : 2, 2};
    coll_comm_t *comm;
    MUST(coll_split(world, 0, 0, &comm));
    EXPECT(COLL_ERR_MISMATCH, coll_alltoallv(comm, send, odd, NULL, recv, same, NULL, COLL_INT32));
    check_message("rank 1 (");
    check_message("expects 2 elements from rank 2, which sends it 0");
    EXPECT(COLL_ERR_MISMATCH, coll_finalize(comm));
    MUST(coll_split(world, 0, 0, &comm));
    MUST(coll_set_timeout(comm, 2)); /* only to be asked sooner */
    EXPECT(COLL_ERR_MISMATCH, coll_allgatherv(comm, send, recv, odd, NULL, COLL_INT32));
    check_message("at call 1: rank 2 (");
    check_message("called coll_allgatherv(counts up to 2 with checksum");
    EXPECT(COLL_ERR_MISMATCH, coll_finalize(comm));
}

int main(int argc, char **argv)
{
    static const scenario_t all[] = {SCENARIO(small), SCENARIO(large), SCENARIO(bad_arguments),
                                     SCENARIO(disagreements)};
    return run_scenarios(all, LENGTH(all), argc, argv);
}

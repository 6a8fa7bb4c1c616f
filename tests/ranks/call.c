#include "tests/ranks/call.h"

#include "tests/ranks/harness.h"
#include "tests/ranks/reference.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GUARD = 128, MAX_OFFSET = 128, PAGE = 4096 };

static const struct {
    const char *name;
    bool sends_all, receives_all; /* a block for each rank, not one */
    bool root_sends, root_receives;
} shapes[COLLECTIVE_COUNT] = {
    [ALLREDUCE] = {.name = "allreduce"},
    [REDUCE] = {"reduce", .root_receives = true},
    [REDUCE_SCATTER] = {"reduce_scatter", .sends_all = true},
    [ALLGATHER] = {"allgather", .receives_all = true},
    [GATHER] = {"gather", .receives_all = true, .root_receives = true},
    [SCATTER] = {"scatter", .sends_all = true, .root_sends = true},
    [ALLTOALL] = {"alltoall", .sends_all = true, .receives_all = true},
    [BROADCAST] = {"broadcast", .root_sends = true},
    [BARRIER] = {.name = "barrier"},
};

static bool reduces(const call_t *call)
{
    return call->collective <= REDUCE_SCATTER;
}

static uint64_t input_of(const call_t *call, int owner, size_t i)
{
    uint64_t random = mix(call->data_seed + owner, i);
    if (!reduces(call))
        return random >> (64 - 8 * types[call->dtype].bytes);
    return call->wild ? element_wild(call->dtype, random)
                      : element_tame(call->dtype, call->op, owner, random);
}

static uint64_t expected_output(const call_t *call, size_t i)
{
    size_t source = i % call->count + (shapes[call->collective].sends_all ? rank * call->count : 0);
    if (!reduces(call)) {
        bool from_root = shapes[call->collective].root_sends;
        return input_of(call, from_root ? call->root : (int)(i / call->count), source);
    }
    uint64_t values[MAX_RANKS];
    for (int r = 0; r < size; r++)
        values[r] = input_of(call, r, source);
    return reference_reduce(call->dtype, call->op, values, size);
}

static size_t draw_count(uint64_t *random, size_t limit)
{
    size_t power = 1;
    for (size_t target = 1 + draw(random, limit); 2 * power <= target;)
        power *= 2;
    size_t edge = power >> draw(random, 8), kind = draw(random, 16);
    if (kind < 2)
        return kind;
    if (kind < 4)
        return draw(random, size + 2);
    if (kind < 7)
        return draw(random, 70);
    if (kind < 11)
        return edge + draw(random, 3) - (edge > 0);
    return draw(random, kind < 14 ? edge + 1 : limit) | 1;
}

size_t call_arena_bytes(size_t max_count)
{
    size_t region = (max_count + (size_t)size * (size + 72)) * 8 + GUARD + MAX_OFFSET + GUARD;
    return 2 * (region / PAGE + 1) * PAGE;
}

/* Surrounds `bytes` with guards, in `arena` unless that is NULL. */
static unsigned char *region_open(region_t *region, size_t bytes, unsigned char *arena,
                                  size_t element, uint64_t *random)
{
    size_t offset = draw(random, 2) * draw(random, MAX_OFFSET);
    if (draw(random, 2))
        offset -= offset % element;
    region->bytes = GUARD + offset + bytes + GUARD;
    region->shared = arena != NULL;
    region->start = arena ? arena : allocate(region->bytes);
    region->snapshot = allocate(region->bytes);
    memset(region->start, (int)draw(random, 256), region->bytes);
    return region->start + GUARD + offset;
}

/* Turns a call whose input and output lie apart into one of its in-place forms. */
static void overlay(call_t *call)
{
    size_t own_block = rank * call->count * types[call->dtype].bytes;
    unsigned char *whole = call->input;
    if (call->input_count < call->output_count) {
        whole = call->output;
        call->input = whole + (call->input_count ? own_block : 0);
    } else {
        bool first_block = call->collective == REDUCE_SCATTER && call->placement == SAME_POINTER;
        bool is_block = call->output_count && call->output_count < call->input_count;
        call->output = whole + (is_block && !first_block ? own_block : 0);
    }
    call->send = call->placement == SAME_POINTER ? whole : call->input;
    call->recv = call->placement == SAME_POINTER ? whole : call->output;
}

static void lay_out(call_t *call, uint64_t *common, uint64_t *own, unsigned char *arenas[2])
{
    collective_t c = call->collective;
    size_t element = types[call->dtype].bytes;
    if (!shapes[c].root_sends || rank == call->root)
        call->input_count = call->count * (shapes[c].sends_all ? size : 1);
    if (!shapes[c].root_receives || rank == call->root)
        call->output_count = call->count * (shapes[c].receives_all ? size : 1);

    /* Some fast paths need all ranks to make the same choice. */
    call->placement = draw(draw(common, 2) ? own : &(uint64_t){*common}, 4) % 3;
    if (c == BROADCAST)
        call->placement = SAME_POINTER;
    size_t sharing = draw(common, 3);
    for (int i = 0; i < 2; i++)
        if (sharing == 0 || (sharing == 1 && draw(own, 2)))
            arenas[i] = NULL;

    call->send = call->input =
        region_open(&call->regions[0], call->input_count * element, arenas[0], element, own);
    call->recv = call->output =
        region_open(&call->regions[1], call->output_count * element, arenas[1], element, own);
    if (call->placement != APART) {
        overlay(call);
    } else if (draw(own, 2)) {
        call->send = call->input_count ? call->send : NULL;
        call->recv = call->output_count ? call->recv : NULL;
    }
}

void call_prepare(call_t *call, uint64_t seed, size_t max_count, unsigned char *arena)
{
    uint64_t common = seed, own = mix(seed, rank + 1);
    *call = (call_t){.data_seed = mix(seed, 0)};
    collective_t c = call->collective = draw(&common, COLLECTIVE_COUNT + 3) % COLLECTIVE_COUNT;
    if (draw(&common, 5) == 0)
        c = call->collective = ALLREDUCE;
    call->dtype = draw(&common, TYPE_COUNT);
    call->op =
        draw(&common, OP_COUNT + 2) % (types[call->dtype].fraction_bits ? COLL_BAND : OP_COUNT);
    call->root = (int)draw(&common, size);
    size_t limit = max_count / (shapes[c].sends_all || shapes[c].receives_all ? size : 1);
    call->count = c == BARRIER ? 0 : draw_count(&common, limit + 1);
    call->wild = is_reproducible() || (c == ALLREDUCE && draw(&common, 4) == 0);
    call->blocking = draw(draw(&common, 2) ? &own : &(uint64_t){common}, 2);

    lay_out(call, &common, &own,
            (unsigned char *[]){arena, arena + call_arena_bytes(max_count) / 2});
    for (size_t i = 0; i < call->input_count; i++)
        element_store(call->input, call->dtype, i, input_of(call, rank, i));
    for (int i = 0; i < 2; i++)
        memcpy(call->regions[i].snapshot, call->regions[i].start, call->regions[i].bytes);
}

void call_describe(const call_t *call, char *text, size_t capacity)
{
    static const char *const placements[] = {"apart", "send == recv", "in its own block"};
    snprintf(text, capacity, "coll_%s%s of %zu %s, %s, root %d, %s, send %p%s, recv %p%s",
             call->blocking ? "" : "i", shapes[call->collective].name, call->count,
             types[call->dtype].name, op_names[call->op], call->root, placements[call->placement],
             (void *)call->send, call->regions[0].shared ? " (shared)" : "", (void *)call->recv,
             call->regions[1].shared ? " (shared)" : "");
}

#define EITHER_FORM(name, ...) \
    (c->blocking ? coll_##name(__VA_ARGS__) : coll_i##name(__VA_ARGS__, &c->request))

coll_status_t call_start(call_t *c)
{
    switch (c->collective) {
    case ALLREDUCE:
        return EITHER_FORM(allreduce, world, c->send, c->recv, c->count, c->dtype, c->op);
    case REDUCE:
        return EITHER_FORM(reduce, world, c->send, c->recv, c->count, c->dtype, c->op, c->root);
    case REDUCE_SCATTER:
        return EITHER_FORM(reduce_scatter, world, c->send, c->recv, c->count, c->dtype, c->op);
    case ALLGATHER:
        return EITHER_FORM(allgather, world, c->send, c->recv, c->count, c->dtype);
    case GATHER:
        return EITHER_FORM(gather, world, c->send, c->recv, c->count, c->dtype, c->root);
    case SCATTER:
        return EITHER_FORM(scatter, world, c->send, c->recv, c->count, c->dtype, c->root);
    case ALLTOALL:
        return EITHER_FORM(alltoall, world, c->send, c->recv, c->count, c->dtype);
    case BROADCAST:
        return EITHER_FORM(broadcast, world, c->recv, c->count, c->dtype, c->root);
    default:
        return EITHER_FORM(barrier, world);
    }
}

static void check_against_reference(const call_t *call)
{
    bool any_nan = reduces(call) && !is_reproducible();
    for (size_t i = 0; i < call->output_count; i++) {
        uint64_t got = element_load(call->output, call->dtype, i), want = expected_output(call, i);
        CHECK(any_nan ? element_alike(call->dtype, got, want) : got == want,
              "element %zu is 0x%" PRIx64 ", not 0x%" PRIx64, i, got, want);
    }
}

static void check_same_bits_everywhere(const call_t *call)
{
    uint64_t hash = 0, hashes[MAX_RANKS];
    for (size_t i = 0; i < call->output_count; i++)
        hash = mix(hash, element_load(call->output, call->dtype, i));
    MUST(coll_allgather(world, &hash, hashes, 1, COLL_INT64));
    for (int r = 0; r < size; r++)
        CHECK(hashes[r] == hash, "rank %d holds other bits", r);
}

static void region_close(region_t *region, const unsigned char *output, size_t output_bytes)
{
    for (size_t i = 0; i < region->bytes; i++)
        CHECK(region->start[i] == region->snapshot[i] ||
                  (uintptr_t)(region->start + i) - (uintptr_t)output < output_bytes,
              "the byte at %p is outside the output, but changed", (void *)(region->start + i));
    if (!region->shared)
        free(region->start);
    free(region->snapshot);
}

void call_check(call_t *call)
{
    if (!call->wild || is_reproducible() || !types[call->dtype].fraction_bits)
        check_against_reference(call);
    if (call->collective == ALLREDUCE)
        check_same_bits_everywhere(call);
    for (int i = 0; i < 2; i++)
        region_close(&call->regions[i], call->output,
                     call->output_count * types[call->dtype].bytes);
}

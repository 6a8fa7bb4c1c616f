/*
 * ranks-property SEED CASES MAX_COUNT [FIRST_CASE]
 *
 * Runs random collectives against the serial reference. A case is up to three calls in flight
 * at once. Each rank chooses for itself what the library lets it: the blocking or the `i` form,
 * in place or not, alignment, the kind of memory, and the order in which it waits.
 */
#include "tests/ranks/call.h"
#include "tests/ranks/harness.h"
#include "tests/ranks/reference.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_CALLS = 3 };

static size_t seed, max_count;

static void set_context(size_t number, const call_t *call)
{
    char text[256];
    call_describe(call, text, sizeof text);
    snprintf(context, sizeof context, "in %s\n  this case alone: ranks-property %zu 1 %zu %zu",
             text, seed, max_count, number);
}

static void run_case(size_t number, unsigned char *arena)
{
    uint64_t common = mix(seed, number), own = mix(common, rank);
    size_t count = 1 + draw(&common, 2) * draw(&common, MAX_CALLS);
    call_t calls[MAX_CALLS];
    for (size_t i = 0; i < count; i++)
        call_prepare(&calls[i], mix(common, i), max_count, arena + i * call_arena_bytes(max_count));
    for (size_t i = 0; i < count; i++) {
        set_context(number, &calls[i]);
        MUST(call_start(&calls[i]));
    }
    for (size_t i = 0, first = draw(&own, count); i < count; i++) {
        call_t *call = &calls[(first + count - i) % count];
        set_context(number, call);
        if (!call->blocking)
            MUST(coll_wait(call->request));
    }
    for (size_t i = 0; i < count; i++) {
        set_context(number, &calls[i]);
        call_check(&calls[i]);
    }
}

int main(int argc, char **argv)
{
    CHECK(argc == 4 || argc == 5, "usage: ranks-property SEED CASES MAX_COUNT [FIRST_CASE]");
    seed = strtoul(argv[1], NULL, 10);
    max_count = strtoul(argv[3], NULL, 10);
    size_t cases = strtoul(argv[2], NULL, 10), first = argv[4] ? strtoul(argv[4], NULL, 10) : 0;
    CHECK(cases > 0, "there are no cases to run");

    join_world();
    CHECK(size <= MAX_RANKS, "the reference handles %d ranks", MAX_RANKS);
    void *arena;
    MUST(coll_mem_alloc(world, MAX_CALLS * call_arena_bytes(max_count), &arena));
    for (size_t number = first; number < first + cases; number++)
        run_case(number, arena);
    MUST(coll_finalize(world));
    return 0;
}

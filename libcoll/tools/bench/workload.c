#include "libcoll/tools/bench/workload.h"

#include "libcoll/base/util.h"

#include <err.h>
#include <stdlib.h>
#include <unistd.h>

/* Up to here, a barrier and the clock would disturb a call more than writing its input does. */
enum { BACK_TO_BACK_BYTES = 4096 };

const shape_t shapes[COLLECTIVES] = {
    [ALLREDUCE] = {"allreduce", .reduces = true},
    [REDUCE] = {"reduce", .reduces = true, .to_root = true},
    [REDUCE_SCATTER] = {"reduce_scatter", .reduces = true, .input_blocks = true},
    [ALLGATHER] = {"allgather", .output_blocks = true},
    [ALLTOALL] = {"alltoall", .input_blocks = true, .output_blocks = true},
    [GATHER] = {"gather", .to_root = true, .output_blocks = true},
    [SCATTER] = {"scatter", .from_root = true, .input_blocks = true},
    [BROADCAST] = {"broadcast", .from_root = true},
    [SENDRECV] = {.name = "sendrecv"},
    [BARRIER] = {.name = "barrier"},
};

/* Counts the calls, so that no result can pass for the next. */
static size_t stamp;

size_t workload_bytes(const call_t *call, int ranks)
{
    const shape_t *shape = &shapes[call->collective];
    size_t blocks = shape->input_blocks || shape->output_blocks ? ranks : 1;
    return blocks * call->count * element_bytes(call->dtype);
}

void *ordinary_memory(size_t bytes)
{
    void *memory;
    if (posix_memalign(&memory, getpagesize(), bytes) != 0)
        errx(1, "out of memory for a buffer of %zu bytes", bytes);
    return memory;
}

static call_t lay_out(const library_t *library, const workload_t *workload)
{
    call_t call = workload->call;
    const shape_t *shape = &shapes[call.collective];
    if (workload->in_place || call.collective == BROADCAST) {
        char *whole = call.send,
             *own = whole + library->rank * call.count * element_bytes(call.dtype);
        call.send = shape->output_blocks && !shape->input_blocks ? own : whole;
        call.recv = shape->input_blocks && !shape->output_blocks ? own : whole;
    }
    return call;
}

static void prepare(const library_t *library, call_t *call, bool next_root, const pattern_t *input)
{
    const shape_t *shape = &shapes[call->collective];
    stamp++;
    if (next_root && ++call->root == library->size)
        call->root = 0;
    if (!shape->from_root || call->root == library->rank)
        pattern_write(input, stamp, call->send,
                      shape->input_blocks ? call->count * library->size : call->count);
}

static int64_t count_wrong(const library_t *library, const call_t *call)
{
    const shape_t *shape = &shapes[call->collective];
    if (shape->to_root && call->root != library->rank)
        return 0;
    size_t phase = stamp + (shape->input_blocks ? library->rank * call->count : 0);
    int previous = (library->rank + library->size - 1) % library->size;
    int64_t wrong = 0;
    for (int block = 0; block < (shape->output_blocks ? library->size : 1); block++) {
        int source = shape->output_blocks ? block : shape->from_root ? call->root : previous;
        pattern_t expected;
        pattern_make(&expected, call->dtype, call->op, shape->reduces ? 0 : source,
                     shape->reduces ? library->size : 1);
        const char *result = (char *)call->recv + block * call->count * element_bytes(call->dtype);
        int owner = shape->input_blocks ? library->rank : block;
        wrong += pattern_count_wrong(&expected, phase, result,
                                     call_block_count(call, owner, library->size));
    }
    return wrong;
}

interval_t *workload_run(const library_t *library, const workload_t *workload, size_t *intervals,
                         int64_t *wrong)
{
    const call_t barrier = {.collective = BARRIER};
    call_t call = lay_out(library, workload);
    bool next_root = call.root == EACH_ROOT_IN_TURN;
    bool together = workload_bytes(&call, library->size) <= BACK_TO_BACK_BYTES;
    pattern_t input;
    pattern_make(&input, call.dtype, call.op, library->rank, 1);
    *intervals = together ? 1 : workload->iterations;
    interval_t *timed = ordinary_memory(*intervals * sizeof *timed);

    for (long i = 0; i < workload->warmups; i++) {
        prepare(library, &call, next_root, &input);
        library->call(&call);
    }
    for (size_t i = 0; i < *intervals; i++) {
        prepare(library, &call, next_root, &input);
        library->call(&barrier);
        timed[i].start = clock_seconds();
        library->call(&call);
        for (long more = 1; together && more < workload->iterations; more++) {
            prepare(library, &call, next_root, &input);
            library->call(&call);
        }
        timed[i].end = clock_seconds();
        /* Where ranks share a core, one's next input must not be written in another's time. */
        library->call(&barrier);
    }
    if (wrong)
        *wrong = count_wrong(library, &call);
    return timed;
}

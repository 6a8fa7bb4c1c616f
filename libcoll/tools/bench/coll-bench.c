/* Times and checks libcoll's collectives, with the flags and columns of nccl-tests. */
#include "libcoll/base/util.h"
#include "libcoll/tools/bench/libcoll.h"
#include "libcoll/tools/bench/options.h"

#include <err.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    options_t options;
    library_t library;
    void *send, *recv;
    json_t *rows; /* with --json */
    int64_t wrong;
    double bus_total;
    long measurements;
} bench_t;

typedef struct {
    bool exists;
    double microseconds, algorithm, bus; /* the bandwidths are in GB/s */
    int64_t wrong;
} result_t;

/* The bytes that the busiest link must carry for each byte of the size, as nccl-tests has it. */
static double bus_factor(collective_t collective, int ranks)
{
    double others = (ranks - 1.0) / ranks;
    if (collective == ALLREDUCE)
        return 2 * others;
    return shapes[collective].input_blocks || shapes[collective].output_blocks ? others : 1;
}

static result_t measure(bench_t *bench, const call_t *call, bool in_place)
{
    if (call->collective >= BROADCAST && in_place != (call->collective == BROADCAST))
        return (result_t){.exists = false};
    const options_t *options = &bench->options;
    int ranks = bench->library.size;
    size_t count;
    int64_t wrong = 0;
    workload_t workload = {*call, in_place, options->warmups, options->iterations};
    interval_t *timed =
        workload_run(&bench->library, &workload, &count, options->check ? &wrong : NULL);
    double sums[2] = {0, (double)wrong};
    for (size_t i = 0; i < count; i++)
        sums[0] += timed[i].end - timed[i].start;
    free(timed);
    bench->library.call(&(call_t){sums, sums, 2, ALLREDUCE, COLL_FLOAT64, COLL_SUM, .root = 0});

    double seconds = sums[0] / ranks / (double)options->iterations;
    double algorithm = seconds > 0 ? (double)workload_bytes(call, ranks) / seconds / 1e9 : 0;
    result_t result = {true, seconds * 1e6, algorithm,
                       algorithm * bus_factor(call->collective, ranks), (int64_t)sums[1]};
    /* This rank's own count too: a library that sums wrongly might lose it. */
    bench->wrong += result.wrong > wrong ? result.wrong : wrong;
    bench->bus_total += result.bus;
    bench->measurements += call->collective != BARRIER;
    return result;
}

static json_t *result_json(const bench_t *bench, result_t result)
{
    if (!result.exists)
        return json_null();
    return json_pack("{sf sf sf so}", "time_us", result.microseconds, "algbw_gbps",
                     result.algorithm, "busbw_gbps", result.bus, "wrong",
                     bench->options.check ? json_integer(result.wrong) : json_null());
}

static void print_result(const bench_t *bench, result_t result)
{
    if (result.exists)
        printf("  %10.2f %7.2f %7.2f", result.microseconds, result.algorithm, result.bus);
    else
        printf("  %10s %7s %7s", "N/A", "N/A", "N/A");
    if (result.exists && bench->options.check)
        printf(" %6" PRId64, result.wrong);
    else
        printf(" %6s", "N/A");
}

static void run_row(bench_t *bench, const call_t *call)
{
    result_t apart = measure(bench, call, false), in_place = measure(bench, call, true);
    if (bench->library.rank != 0)
        return;
    const shape_t *shape = &shapes[call->collective];
    size_t bytes = workload_bytes(call, bench->library.size);
    const char *type = dtype_names[call->dtype], *op = shape->reduces ? op_names[call->op] : "none";
    int root = shape->from_root || shape->to_root ? call->root : -1;
    if (bench->options.json) {
        json_array_append_new(bench->rows,
                              json_pack("{ss sI sI ss ss si so so}", "collective", shape->name,
                                        "size", (json_int_t)bytes, "count", (json_int_t)call->count,
                                        "type", type, "redop", op, "root", root, "out_of_place",
                                        result_json(bench, apart), "in_place",
                                        result_json(bench, in_place)));
        return;
    }
    printf("%12zu %12zu %9s %6s %5d", bytes, call->count, type, op, root);
    print_result(bench, apart);
    print_result(bench, in_place);
    putchar('\n');
}

static void run_sizes(bench_t *bench, call_t call)
{
    const options_t *options = &bench->options;
    call.count = 1;
    size_t unit = workload_bytes(&call, bench->library.size), previous = SIZE_MAX;
    for (size_t bytes = options->min_bytes; bytes <= options->max_bytes;) {
        call.count = bytes / unit;
        if (call.count != previous)
            run_row(bench, &call);
        previous = call.count;
        bytes = options->factor == 1 ? bytes + options->step_bytes
                                     : max_size(1, bytes * options->factor);
    }
}

static void print_heading(const char *name)
{
    printf("#\n# %-46s %24s %34s\n", name, "out-of-place", "in-place");
    printf("#%11s %12s %9s %6s %5s", "size", "count", "type", "redop", "root");
    for (int i = 0; i < 2; i++)
        printf("  %10s %7s %7s %6s", "time", "algbw", "busbw", "#wrong");
    printf("\n#%11s %12s %22s", "(B)", "(elements)", "");
    printf("  %10s %7s %7s %6s  %10s %7s %7s\n", "(us)", "(GB/s)", "(GB/s)", "", "(us)", "(GB/s)",
           "(GB/s)");
}

static void run_collective(bench_t *bench, collective_t collective)
{
    const options_t *options = &bench->options;
    if (bench->library.rank == 0 && !options->json)
        print_heading(shapes[collective].name);
    call_t call = {bench->send, bench->recv,          0, collective, COLL_FLOAT32,
                   COLL_SUM,    .root = options->root};
    if (collective == BARRIER) {
        run_row(bench, &call);
        return;
    }
    unsigned ops = shapes[collective].reduces ? options->ops : 1U << COLL_SUM;
    for (call.dtype = 0; (int)call.dtype < DTYPES; call.dtype++)
        for (call.op = 0; (int)call.op < OPS; call.op++)
            if (options->dtypes >> call.dtype & ops >> call.op & 1)
                run_sizes(bench, call);
}

static void print_summary(const bench_t *bench)
{
    const options_t *options = &bench->options;
    double mean_bus = bench->measurements ? bench->bus_total / (double)bench->measurements : 0;
    if (options->json) {
        json_t *all = json_pack("{ss si sI sI sb so sf sO}", "version", coll_version(), "ranks",
                                bench->library.size, "iterations", (json_int_t)options->iterations,
                                "warmups", (json_int_t)options->warmups, "shared", options->shared,
                                "wrong", options->check ? json_integer(bench->wrong) : json_null(),
                                "mean_busbw_gbps", mean_bus, "results", bench->rows);
        json_dumpf(all, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
        putchar('\n');
        json_decref(all);
        return;
    }
    if (options->check)
        printf("# Out of bounds values : %" PRId64 " %s\n", bench->wrong,
               bench->wrong ? "FAILED" : "OK");
    printf("# Avg bus bandwidth    : %g\n", mean_bus);
}

static void *buffer(const bench_t *bench)
{
    size_t bytes = max_size(1, bench->options.max_bytes);
    void *memory = bench->options.shared ? bench->library.allocate(bytes) : ordinary_memory(bytes);
    return memset(memory, 0, bytes); /* no page faults in the timed calls, even with -w 0 */
}

/* Refuses what would otherwise end in the kernel's out-of-memory killer. */
static void require_memory(size_t buffer_bytes)
{
    double gib = 1024.0 * MIB, needed = 2 * (double)buffer_bytes * libcoll_local_size() / gib;
    double present = (double)sysconf(_SC_PHYS_PAGES) * getpagesize() / gib;
    if (needed > present)
        errx(1, "two buffers for each rank need %.1f GiB on this node, which has %.1f: lower -e",
             needed, present);
}

int main(int argc, char **argv)
{
    bench_t bench = {.options = options_parse(argc, argv)};
    const options_t *options = &bench.options;
    bench.library = libcoll_open();
    bool prints = bench.library.rank == 0;
    if (options->root >= bench.library.size) {
        if (prints)
            warnx("-r %d is not a rank: they go from 0 to %d", options->root,
                  bench.library.size - 1);
        libcoll_close();
        return 2;
    }
    require_memory(options->max_bytes);
    bench.rows = json_array();
    bench.send = buffer(&bench);
    bench.recv = buffer(&bench);
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (prints && !options->json)
        printf("# libcoll %s, ranks: %d, iterations: %ld, warm-up: %ld, buffers: %s\n",
               coll_version(), bench.library.size, options->iterations, options->warmups,
               options->shared ? "coll_mem_alloc" : "ordinary");
    for (collective_t collective = 0; collective < COLLECTIVES; collective++)
        if (options->collectives >> collective & 1)
            run_collective(&bench, collective);
    if (prints)
        print_summary(&bench);
    json_decref(bench.rows);
    libcoll_close();
    if (!options->shared) {
        free(bench.send);
        free(bench.recv);
    }
    if (fflush(stdout) != 0 || ferror(stdout))
        errx(1, "cannot write the results");
    return bench.wrong != 0;
}

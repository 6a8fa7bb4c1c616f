/* The command line of coll-bench. */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include "libcoll/tools/bench/workload.h"

enum { DTYPES = COLL_FLOAT64 + 1, OPS = COLL_MAX + 1 };

extern const char *const dtype_names[DTYPES], *const op_names[OPS];

typedef struct {
    unsigned collectives, dtypes, ops; /* a bit for each one chosen */
    size_t min_bytes, max_bytes;
    size_t step_bytes, factor; /* sizes grow by the step if the factor is 1 */
    long iterations, warmups;
    int root;
    bool check, shared, json;
} options_t;

/* Ends the program after --help or --version, and with status 2 after a mistake. */
options_t options_parse(int argc, char **argv);

#endif

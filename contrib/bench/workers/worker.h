/*
 * One rank of one library in the comparison. It connects to the socket BENCH_SOCKET and answers
 * each line with one line of JSON, asleep in between, until the socket closes:
 *
 *   run COLLECTIVE DTYPE COUNT IN_PLACE SHARED WARMUPS ITERATIONS
 *   release     frees the buffers, and reports the memory that the library keeps
 */
#ifndef BENCH_WORKERS_WORKER_H
#define BENCH_WORKERS_WORKER_H

#include "libcoll/tools/bench/workload.h"

#include <stdatomic.h>

/* Reported with each run, for workers that count their allocations here. */
extern atomic_long worker_allocations;

/* The arguments of the current uneven call, by rank. Its name ends in "v". */
enum { COUNTS, OWN_COUNTS, OFFSETS, TABLES, TABLE_RANKS = 64 };
extern size_t worker_sizes[TABLES][TABLE_RANKS];
extern int worker_ints[TABLES][TABLE_RANKS];

/* Binds to this rank's entry of BENCH_CPUS, and starts the clock. Call it just before init. */
void worker_begin(void);

/* The rank that the launcher gave this process. */
int worker_rank(void);

void worker_serve(const library_t *library, const char *version);

#endif

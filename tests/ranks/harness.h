/* What the test programs share. A failed check prints its place and ends the rank. */
#ifndef TESTS_RANKS_HARNESS_H
#define TESTS_RANKS_HARNESS_H

#include <coll.h>
#include <stdint.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define CHECK(condition, ...) ((condition) ? (void)0 : fail(__FILE__, __LINE__, __VA_ARGS__))
#define EXPECT(status, call) expect_status(status, call, #call, __FILE__, __LINE__)
#define MUST(call) EXPECT(COLL_OK, call)
/* clang-format off */
#define SCENARIO(function) {#function, function}
/* clang-format on */

typedef struct {
    const char *name;
    void (*run)(void);
} scenario_t;

extern coll_comm_t *world;
extern int rank, size;
extern char context[512]; /* printed with a failure */

void join_world(void);

/* Joins the world, runs the scenarios that the arguments name, and finalizes. */
int run_scenarios(const scenario_t *scenarios, size_t count, int argc, char **argv);

_Noreturn void fail(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void expect_status(coll_status_t expected, coll_status_t actual, const char *call, const char *file,
                   int line);

/* Zeroed memory that the caller frees. */
void *allocate(size_t bytes);
void sleep_ms(long milliseconds);
size_t count_entries(const char *directory);
size_t resident_bytes(void);

/* Checks that this thread's last failure has these words. */
void check_message(const char *part);
bool is_reproducible(void);

/* Files in the current folder tell the ranks about each other without a call to the library. */
void mark(const char *event, int owner);
bool is_marked(const char *event, int owner);
void await_mark(const char *event, int owner);

uint64_t mix(uint64_t a, uint64_t b);
size_t draw(uint64_t *state, size_t bound);

/* `count` values that depend on `salt` and `factor` linearly, so that sums are easy to state. */
int32_t *make_ramp(size_t count, int salt, int factor);
void check_ramp(const int32_t *values, size_t count, int salt, int factor);

/* Checks one sum of `count` elements over `comm`. */
void check_allreduce(coll_comm_t *comm, size_t count);

/* The sum of rank + 1 over `ranks` ranks. */
int triangle(int ranks);

#endif

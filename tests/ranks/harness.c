#include "tests/ranks/harness.h"

#include <dirent.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

coll_comm_t *world;
int rank = -1, size;
char context[512];

void join_world(void)
{
    MUST(coll_init(NULL, &world));
    rank = coll_rank(world);
    size = coll_size(world);

    /* Worlds of one would pass most tests. */
    const char *launched = getenv("WORLD_SIZE");
    CHECK(size == (launched ? strtol(launched, NULL, 10) : 1), "the world has %d ranks", size);
}

int run_scenarios(const scenario_t *scenarios, size_t count, int argc, char **argv)
{
    CHECK(argc > 1, "usage: %s SCENARIO...", argv[0]);
    join_world();
    while (*++argv) {
        size_t i = 0;
        while (i < count && strcmp(scenarios[i].name, *argv) != 0)
            i++;
        CHECK(i < count, "no scenario is called %s", *argv);
        snprintf(context, sizeof context, "in %s", *argv);
        scenarios[i].run();
    }
    MUST(coll_finalize(world));
    return 0;
}

void fail(const char *file, int line, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s:%d: rank %d of %d: %s\n  %s\n", file, line, rank, size, text, context);
    _exit(1);
}

void expect_status(coll_status_t expected, coll_status_t actual, const char *call, const char *file,
                   int line)
{
    if (actual != expected)
        fail(file, line, "%s gave \"%s\", not \"%s\": %s", call, coll_strerror(actual),
             coll_strerror(expected), coll_last_error());
}

void *allocate(size_t bytes)
{
    void *memory = calloc(bytes ? bytes : 1, 1);
    CHECK(memory, "no memory for %zu bytes", bytes);
    return memory;
}

void sleep_ms(long milliseconds)
{
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000}, NULL);
}

size_t count_entries(const char *directory)
{
    DIR *stream = opendir(directory);
    CHECK(stream, "cannot list %s", directory);
    size_t count = 0;
    while (readdir(stream))
        count++;
    closedir(stream);
    return count;
}

size_t resident_bytes(void)
{
    char text[128] = "", *rest;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fgets(text, sizeof text, file), "cannot read the memory in use");
    fclose(file);
    strtoul(text, &rest, 10);
    return strtoul(rest, NULL, 10) * (size_t)getpagesize();
}

void check_message(const char *part)
{
    CHECK(strstr(coll_last_error(), part), "\"%s\" is not in: %s", part, coll_last_error());
}

void mark(const char *event, int owner)
{
    char name[64];
    snprintf(name, sizeof name, "%s.%d", event, owner);
    CHECK(mkdir(name, 0700) == 0, "cannot make %s", name);
}

bool is_marked(const char *event, int owner)
{
    char name[64];
    snprintf(name, sizeof name, "%s.%d", event, owner);
    return access(name, F_OK) == 0;
}

void await_mark(const char *event, int owner)
{
    for (int waited = 0; !is_marked(event, owner); waited++) {
        CHECK(waited < 30000, "rank %d never reached \"%s\"", owner, event);
        sleep_ms(1);
    }
}

bool is_reproducible(void)
{
    const char *value = getenv("COLL_REPRODUCIBLE");
    return value && strcmp(value, "1") == 0;
}

/* The multipliers are those of SplitMix64. */
uint64_t mix(uint64_t a, uint64_t b)
{
    uint64_t x = a + (b + 1) * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

size_t draw(uint64_t *state, size_t bound)
{
    *state = mix(*state, 0);
    return *state % bound;
}

static int32_t ramp(size_t i, int salt, int factor)
{
    return ((int32_t)(i % 10007) + salt) * factor;
}

int32_t *make_ramp(size_t count, int salt, int factor)
{
    int32_t *values = allocate(count * sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = ramp(i, salt, factor);
    return values;
}

void check_ramp(const int32_t *values, size_t count, int salt, int factor)
{
    for (size_t i = 0; i < count; i++)
        CHECK(values[i] == ramp(i, salt, factor), "element %zu of %zu is %d, not %d", i, count,
              values[i], ramp(i, salt, factor));
}

void check_allreduce(coll_comm_t *comm, size_t count)
{
    int32_t *values = make_ramp(count, 1, coll_rank(comm) + 1);
    MUST(coll_allreduce(comm, values, values, count, COLL_INT32, COLL_SUM));
    check_ramp(values, count, 1, triangle(coll_size(comm)));
    free(values);
}

int triangle(int ranks)
{
    return ranks * (ranks + 1) / 2;
}

#include "libcoll/tools/bench/options.h"

#include "libcoll/base/value.h"

#include "libcoll/base/util.h"

#include <ctype.h>
#include <err.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_BYTES (UINT64_C(1) << 40)
enum { MOST_CALLS = 100000000, EXIT_USAGE = 2 };

const char *const dtype_names[DTYPES] = {"int8",    "uint8",    "int32",   "int64",
                                         "float16", "bfloat16", "float32", "float64"};
const char *const op_names[OPS] = {"sum", "avg", "prod", "min", "max"};

static const char usage[] =
    "Usage: srun --ddp coll-bench [OPTION...] [COLLECTIVE...]\n"
    "Times and checks libcoll's collectives, with the flags and columns of nccl-tests.\n\n"
    "COLLECTIVE: allreduce (the default), reduce, reduce_scatter, allgather, alltoall,\n"
    "gather, scatter, broadcast, sendrecv, barrier or all\n\n"
    "  -b, --minbytes SIZE     first size, such as 8, 64K or 1.5G (8)\n"
    "  -e, --maxbytes SIZE     last size (32M)\n"
    "  -f, --stepfactor N      multiply the size by N (2, or 1 with -i)\n"
    "  -i, --stepbytes SIZE    where the factor is 1, add SIZE instead (1M)\n"
    "  -n, --iters N           timed calls for each size (20)\n"
    "  -w, --warmup_iters N    calls before those (5)\n"
    "  -d, --datatype TYPE     int8, uint8, int32, int64, float16 (half), bfloat16,\n"
    "                          float32 (float), float64 (double) or all (float32)\n"
    "  -o, --op OPERATOR       sum, avg, prod, min, max or all (sum)\n"
    "  -r, --root RANK         the root, where there is one (0)\n"
    "  -c, --check 0|1         count wrong elements (1)\n"
    "  -g 1, -t 1              change nothing: a rank is always one process\n"
    "      --shared            take the buffers from coll_mem_alloc\n"
    "      --json              print one JSON object instead of the table\n"
    "  -h, --help, --version\n";

static const char spaces[] = " \t\r\n";

/* Ignores case and separators, so that all_reduce and AllReduce are allreduce. */
static bool same_word(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, " \t\r\n_-");
        b += strspn(b, " _-");
        if (tolower((unsigned char)*a) != *b)
            return false;
        if (!*a)
            return true;
    }
}

static bool is_word(const char *text, const char *word)
{
    text += strspn(text, spaces);
    size_t length = strlen(word);
    return strncasecmp(text, word, length) == 0 && !text[length + strspn(text + length, spaces)];
}

static unsigned parse_choice(const char *what, const char *text, const char *const *names,
                             int count)
{
    char choices[200] = "";
    for (int i = 0; i < count; i++) {
        if (same_word(text, names[i]))
            return 1U << i;
        snprintf(strchr(choices, 0), sizeof choices - strlen(choices), "%s, ", names[i]);
    }
    if (!same_word(text, "all"))
        errx(EXIT_USAGE, "unknown %s '%s': choose from %sall", what, text, choices);
    return (1U << count) - 1;
}

static unsigned parse_dtype(const char *text)
{
    static const struct {
        const char *name;
        coll_dtype_t dtype;
    } aliases[] = {{"half", COLL_FLOAT16},  {"fp16", COLL_FLOAT16}, {"bf16", COLL_BFLOAT16},
                   {"float", COLL_FLOAT32}, {"fp32", COLL_FLOAT32}, {"double", COLL_FLOAT64},
                   {"fp64", COLL_FLOAT64}};
    for (size_t i = 0; i < sizeof aliases / sizeof *aliases; i++)
        if (same_word(text, aliases[i].name))
            return 1U << aliases[i].dtype;
    return parse_choice("type", text, dtype_names, DTYPES);
}

static unsigned parse_collective(const char *text)
{
    const char *names[COLLECTIVES];
    for (int i = 0; i < COLLECTIVES; i++)
        names[i] = shapes[i].name;
    return parse_choice("collective", text, names, COLLECTIVES);
}

static long parse_number(int flag, const char *text, long low, long high)
{
    char *end;
    long value = strtol(text, &end, 10);
    if (end == text || !is_word(end, "") || value < low || value > high)
        errx(EXIT_USAGE, "-%c takes a whole number from %ld to %ld, not '%s'", flag, low, high,
             text);
    return value;
}

static size_t parse_size(int flag, const char *text)
{
    static const char *const units[][3] = {
        {"", "b", "b"}, {"k", "kb", "kib"}, {"m", "mb", "mib"}, {"g", "gb", "gib"}};
    char *unit;
    double value = strtod(text, &unit);
    for (int i = 0; i < 4 * 3 && unit != text; i++) {
        double bytes = value * (1 << i / 3 * 10);
        if (is_word(unit, units[i / 3][i % 3]) && bytes >= 0 && bytes <= MOST_BYTES)
            return (size_t)bytes;
    }
    errx(EXIT_USAGE, "-%c takes a size such as 8, 64K or 1.5G, up to 1024G, not '%s'", flag, text);
}

static void apply(options_t *options, int flag, const char *value)
{
    switch (flag) {
    case 'b':
        options->min_bytes = parse_size(flag, value);
        break;
    case 'e':
        options->max_bytes = parse_size(flag, value);
        break;
    case 'f':
        options->factor = parse_number(flag, value, 1, 1 << 20);
        break;
    case 'i':
        options->step_bytes = parse_size(flag, value);
        break;
    case 'n':
        options->iterations = parse_number(flag, value, 1, MOST_CALLS);
        break;
    case 'w':
        options->warmups = parse_number(flag, value, 0, MOST_CALLS);
        break;
    case 'd':
        options->dtypes = parse_dtype(value);
        break;
    case 'o':
        options->ops = parse_choice("operator", value, op_names, OPS);
        break;
    case 'r':
        options->root = (int)parse_number(flag, value, 0, INT_MAX);
        break;
    case 'c':
        if (!value_switch(value, &options->check)) /* nccl-tests takes a count */
            options->check = parse_number(flag, value, 0, MOST_CALLS) > 0;
        break;
    case 'g':
    case 't':
        if (!is_word(value, "1"))
            errx(EXIT_USAGE, "-%c takes only 1: each rank is a process, so add tasks with srun -n",
                 flag);
        break;
    case 'S':
        options->shared = true;
        break;
    case 'J':
        options->json = true;
        break;
    case 'h':
    case 'V':
        fputs(flag == 'h' ? usage : "coll-bench " DDP_VERSION "\n", stdout);
        exit(0);
    default:
        errx(EXIT_USAGE, "see coll-bench --help");
    }
}

options_t options_parse(int argc, char **argv)
{
    static const struct option names[] = {{"minbytes", 1, NULL, 'b'},
                                          {"maxbytes", 1, NULL, 'e'},
                                          {"stepfactor", 1, NULL, 'f'},
                                          {"stepbytes", 1, NULL, 'i'},
                                          {"iters", 1, NULL, 'n'},
                                          {"warmup_iters", 1, NULL, 'w'},
                                          {"datatype", 1, NULL, 'd'},
                                          {"op", 1, NULL, 'o'},
                                          {"root", 1, NULL, 'r'},
                                          {"check", 1, NULL, 'c'},
                                          {"shared", 0, NULL, 'S'},
                                          {"json", 0, NULL, 'J'},
                                          {"help", 0, NULL, 'h'},
                                          {"version", 0, NULL, 'V'},
                                          {"ngpus", 1, NULL, 'g'},
                                          {"nthreads", 1, NULL, 't'},
                                          {0}};
    options_t options = {.dtypes = 1U << COLL_FLOAT32,
                         .ops = 1U << COLL_SUM,
                         .min_bytes = SIZE_MAX,
                         .max_bytes = SIZE_MAX,
                         .iterations = 20,
                         .warmups = 5,
                         .check = true};
    for (int flag;
         (flag = getopt_long(argc, argv, "b:e:f:i:n:w:d:o:r:c:g:t:h", names, NULL)) != -1;)
        apply(&options, flag, optarg);
    for (int i = optind; i < argc; i++)
        options.collectives |= parse_collective(argv[i]);
    if (!options.collectives)
        options.collectives = 1U << ALLREDUCE;

    if (!options.factor)
        options.factor = options.step_bytes ? 1 : 2;
    if (!options.step_bytes)
        options.step_bytes = MIB;

    /* A default gives way to the other end of the range. */
    if (options.min_bytes == SIZE_MAX)
        options.min_bytes = min_size(8, options.max_bytes);
    if (options.max_bytes == SIZE_MAX)
        options.max_bytes = max_size(32 * MIB, options.min_bytes);
    if (options.min_bytes > options.max_bytes)
        errx(EXIT_USAGE, "-b (%zu bytes) is above -e (%zu bytes)", options.min_bytes,
             options.max_bytes);
    return options;
}

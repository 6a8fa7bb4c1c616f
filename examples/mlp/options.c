#include "examples/mlp/options.h"

#include "examples/mlp/error.h"
#include "examples/mlp/lock.h"
#include "examples/mlp/number.h"
#include "examples/mlp/path.h"
#include "examples/mlp/replace.h"
#include "libcoll/base/value.h"

#include <float.h>
#include <fnmatch.h>
#include <getopt.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define MAX_STEPS UINT64_C(1000000000000000)

typedef enum { SET, CLEAR, PATH, WHOLE, RATE, CHOICE, WIDTHS } kind_t;

typedef struct {
    const char *name;
    const char *value; /* for CHOICE, the word for false, a bar, and the word for true */
    const char *help;
    kind_t kind;
    size_t field;
    uint64_t least, most;
} flag_t;

#define INTO(kind_, field_) .kind = (kind_), .field = offsetof(options_t, field_)

static const flag_t flags[] = {
    {"data", "DIR", "classify the IDX files in DIR (default: synthetic regression)",
     INTO(PATH, data)},
    {"num-samples", "N", "samples of synthetic data (512)", INTO(WHOLE, num_samples), 1,
     MAX_SAMPLES},
    {"input-dim", "N", "features of synthetic data (10)", INTO(WHOLE, input_dim), 1, MAX_WIDTH},
    {"hidden", "N,...", "hidden widths (32; with --data, 256,128,100)", INTO(WIDTHS, hidden)},
    {"parallelism", "data|tensor", "split the batch or the layers (data)",
     INTO(CHOICE, tensor_parallel)},
    {"batch-size", "N", "samples per process and step (1)", INTO(WHOLE, batch_size), 1, MAX_WIDTH},
    {"steps", "N", "stop at this total of steps (1, unless --epochs is given)", INTO(WHOLE, steps),
     0, MAX_STEPS},
    {"epochs", "N", "stop at this total of passes over the data", INTO(WHOLE, epochs), 1,
     UINT32_MAX},
    {"optimizer", "sgd|adam", "the update rule (sgd)", INTO(CHOICE, adam)},
    {"lr", "RATE", "learning rate (0.001)", INTO(RATE, lr)},
    {"seed", "N", "fixes weights, order and synthetic data (0)", INTO(WHOLE, seed), 0, UINT64_MAX},
    {"checkpoint", "FILE", "save here at the end, and on Ctrl-C or another signal",
     INTO(PATH, checkpoint)},
    {"checkpoint-interval", "STEPS", "also save this often", INTO(WHOLE, checkpoint_interval), 1,
     MAX_STEPS},
    {"resume", NULL, "continue from the checkpoint, if it exists", INTO(SET, resume)},
    {"overwrite", NULL, "replace a checkpoint or metrics file that exists", INTO(SET, overwrite)},
    {"survive", NULL, "when ranks fail, go on with the others", INTO(SET, survive)},
    {"log-interval", "STEPS", "print the loss this often (10)", INTO(WHOLE, log_interval), 1,
     MAX_STEPS},
    {"metrics", "FILE", "also write what is printed as JSON Lines; - is stdout",
     INTO(PATH, metrics)},
    {"compare-params", NULL, "compare gradients and weights across ranks (default)",
     INTO(SET, compare_params)},
    {"no-compare-params", NULL, "do not", INTO(CLEAR, compare_params)},
    {"param-dir", "DIR", "write each rank's gradients and weights into DIR", INTO(PATH, param_dir)},
    {"cleanup", NULL, "remove those files after a match", INTO(SET, cleanup)},
    {"help", NULL, "print this text", INTO(SET, help)},
    {"version", NULL, "print the version", INTO(SET, version)},
};

/* getopt_long reports flags[i] as FIRST_FLAG + i, clear of its own characters. */
enum { FLAG_COUNT = sizeof flags / sizeof *flags, FIRST_FLAG = 256 };

void options_print_help(void)
{
    puts("Usage: srun --ddp ddp-mlp [OPTION]...\n"
         "Train a multilayer perceptron on all ranks of a job, or alone.\n");
    for (const flag_t *flag = flags; flag < flags + FLAG_COUNT; flag++)
        printf("  --%s %-*s %s\n", flag->name, 25 - (int)strlen(flag->name),
               flag->value ? flag->value : "", flag->help);
}

static bool parse_widths(const char *text, options_t *options)
{
    char copy[1024], *rest = copy;
    if (snprintf(copy, sizeof copy, "%s", text) >= (int)sizeof copy)
        return false;
    for (options->hidden_count = 0; rest; options->hidden_count++)
        if (options->hidden_count == MAX_LAYERS - 1 ||
            !parse_whole(strsep(&rest, ","), 1, MAX_WIDTH, &options->hidden[options->hidden_count]))
            return false;
    return true;
}

static bool parse_choice(const char *text, const char *choices, bool *value)
{
    char word[16], surplus, no[16], yes[16];
    if (sscanf(text, "%15s %c", word, &surplus) != 1 ||
        sscanf(choices, "%15[^|]|%15s", no, yes) != 2)
        return false;
    *value = strcasecmp(word, yes) == 0;
    return *value || strcasecmp(word, no) == 0;
}

static bool parse_rate(const char *text, double *value)
{
    long double rate;
    if (!parse_real(text, &rate) || !(rate >= FLT_MIN && rate <= FLT_MAX))
        return false;
    *value = (double)rate;
    return true;
}

static bool apply(const flag_t *flag, const char *text, options_t *options)
{
    void *field = (char *)options + flag->field;
    bool on = true;
    switch (flag->kind) {
    case PATH:
        *(const char **)field = text;
        if (strchr(text, '\r'))
            return fail("the path of --%s holds a carriage return; save the script that gives it "
                        "with Unix line ends",
                        flag->name);
        /* A shell leaves the ~ of `--checkpoint=~/a.st` alone, and a folder named so is a trap. */
        if (strncmp(text, "~/", 2) == 0)
            return fail("the shell has not expanded the ~ in the path of --%s; write $HOME%s",
                        flag->name, text + 1);
        /* With an empty shell variable, `--checkpoint $FILE --resume` would name a file so. */
        return (*text && strncmp(text, "--", 2) != 0) ||
               fail("--%s needs a path, not '%s'", flag->name, text);
    case WHOLE:
        return parse_whole(text, flag->least, flag->most, field) ||
               fail("--%s needs a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                    flag->name, flag->least, flag->most, text);
    case RATE:
        return parse_rate(text, field) ||
               fail("--%s needs a positive number such as 0.001, not '%s'", flag->name, text);
    case CHOICE:
        return parse_choice(text, flag->value, field) ||
               fail("--%s needs one of %s, not '%s'", flag->name, flag->value, text);
    case WIDTHS:
        return parse_widths(text, options) ||
               fail("--%s needs up to %d widths from 1 to %d, such as 256,128, not '%s'",
                    flag->name, MAX_LAYERS - 1, MAX_WIDTH, text);
    default:
        if (text && !value_switch(text, &on))
            return fail("--%s needs no value, or " VALUE_SWITCH_FORMS ", not '%s'", flag->name,
                        text);
        *(bool *)field = on == (flag->kind == SET);
        return true;
    }
}

/* Python programs spell their flags with underscores. */
static const flag_t *flag_meant(const char *argument)
{
    char name[32];
    snprintf(name, sizeof name, "%s", argument + strspn(argument, "-"));
    name[strcspn(name, "=")] = '\0';
    for (char *underscore; (underscore = strchr(name, '_'));)
        *underscore = '-';
    for (const flag_t *flag = flags; flag < flags + FLAG_COUNT; flag++)
        if (strcasecmp(name, flag->name) == 0)
            return flag;
    return NULL;
}

static bool refuse(const char *argument)
{
    if (optopt >= FIRST_FLAG)
        return fail("--%s needs a value", flags[optopt - FIRST_FLAG].name);
    const flag_t *meant = flag_meant(argument);
    if (meant)
        return fail("unknown option '%s'; write --%s", argument, meant->name);
    return fail("unknown option '%s'; see --help", argument);
}

/* The checkpoint brings two more files with it. */
static bool is_checkpoints(const char *path, const char *checkpoint)
{
    static const char *const suffixes[] = {"", REPLACE_SUFFIX, LOCK_SUFFIX};
    char own[PATH_MAX];
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++)
        if (path_beside(checkpoint, suffixes[i], own) && path_same_file(path, own))
            return true;
    return false;
}

static bool is_rank_file(const char *path, const char *param_dir)
{
    char folder[PATH_MAX];
    if (!path || !param_dir || !path_resolve(path, folder))
        return false;
    char *name = strrchr(folder, '/');
    *name++ = '\0';
    return fnmatch(RANK_FILES, name, FNM_EXTMATCH) == 0 && path_same_file(folder, param_dir);
}

static bool check_combination(const options_t *options)
{
    if (options->data && (options->num_samples || options->input_dim))
        return fail("--num-samples and --input-dim describe synthetic data; drop them or --data");
    if (!options->checkpoint && (options->resume || options->checkpoint_interval))
        return fail("%s needs --checkpoint FILE",
                    options->resume ? "--resume" : "--checkpoint-interval");
    if (options->survive && options->tensor_parallel)
        return fail("--survive needs data parallelism: under tensor parallelism a lost rank takes "
                    "its weights with it");
    if (options->resume && options->overwrite)
        return fail("--resume keeps what exists and --overwrite replaces it; give only one");
    if (options->checkpoint && options->metrics &&
        is_checkpoints(options->metrics, options->checkpoint))
        return fail("--checkpoint and --metrics name the same file");
    if (is_rank_file(options->checkpoint, options->param_dir) ||
        is_rank_file(options->metrics, options->param_dir))
        return fail("--param-dir would replace the file of --checkpoint or --metrics");
    return true;
}

/* These defaults wait until all flags are known. */
static void fill_defaults(options_t *options)
{
    if (!options->num_samples)
        options->num_samples = 512;
    if (!options->input_dim)
        options->input_dim = 10;
    if (!options->hidden_count)
        parse_widths(options->data ? "256,128,100" : "32", options);
    if (options->steps == UNLIMITED && options->epochs == UNLIMITED)
        options->steps = 1;
}

bool options_parse(options_t *options, int argc, char **argv)
{
    *options = (options_t){.batch_size = 1,
                           .steps = UNLIMITED,
                           .epochs = UNLIMITED,
                           .lr = 0.001,
                           .log_interval = 10,
                           .compare_params = true};
    struct option table[FLAG_COUNT + 1] = {{0}};
    for (int i = 0; i < FLAG_COUNT; i++)
        table[i] =
            (struct option){flags[i].name, flags[i].value ? required_argument : optional_argument,
                            NULL, FIRST_FLAG + i};

    optind = 0;
    for (int at = 1, found; (found = getopt_long(argc, argv, "+:", table, NULL)) != -1;
         at = optind) {
        if (found < FIRST_FLAG) {
            options->help |= strcmp(argv[at], "-h") == 0;
            return refuse(argv[at]);
        }
        const char *text = optarg;
        bool on;
        /* getopt_long leaves the second word of `--resume no` alone. */
        if (!text && optind < argc && value_switch(argv[optind], &on))
            text = argv[optind++];
        if (!apply(&flags[found - FIRST_FLAG], text, options))
            return false;
    }
    if (optind < argc)
        return fail("unexpected argument '%s'; see --help", argv[optind]);
    if (!check_combination(options))
        return false;
    fill_defaults(options);
    return true;
}

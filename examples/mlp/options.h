/* The command line. Strings are borrowed from argv. */
#ifndef MLP_OPTIONS_H
#define MLP_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

enum { MAX_LAYERS = 64, MAX_WIDTH = 1 << 24, MAX_SAMPLES = 100 * 1000 * 1000 };

/* A total of steps or epochs that was not given. */
#define UNLIMITED UINT64_MAX

/* What --param-dir holds, for fnmatch with FNM_EXTMATCH. */
#define RANK_FILES "rank-+([0-9]).safetensors"

typedef struct {
    const char *data; /* NULL for synthetic data */
    uint64_t num_samples, input_dim;

    uint64_t hidden[MAX_LAYERS - 1];
    int hidden_count;
    bool tensor_parallel;

    uint64_t batch_size, steps, epochs, seed;
    bool adam;
    double lr;

    const char *checkpoint;
    uint64_t checkpoint_interval; /* 0: only at the end */
    bool resume, overwrite, survive;

    uint64_t log_interval;
    const char *metrics;

    bool compare_params, cleanup;
    const char *param_dir;

    bool help, version;
} options_t;

bool options_parse(options_t *options, int argc, char **argv);
void options_print_help(void);

#endif

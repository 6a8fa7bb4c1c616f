/* All that ddp-retry finds out, and warns of, before the first attempt. */
#ifndef DDP_SETUP_H
#define DDP_SETUP_H

#include "spank/run/retry/cluster.h"
#include "spank/run/retry/layout.h"
#include "spank/step/options.h"

struct setup {
    struct srun_line line;
    struct cluster cluster;
    const char *job; /* NULL outside a job, where each attempt is one */
    struct crew crew;
    struct layout layout;
    bool is_watched; /* by the plugin or by ddp-run, as far as can be seen */
};

/* The caller frees the crew's members, also on failure. */
bool setup_make(struct setup *setup, char *const *words, const struct options *options,
                struct problem *problem);

#endif

/* The file of --metrics, or the stream that stands in its place. Local. */
#ifndef MLP_METRICS_H
#define MLP_METRICS_H

#include "examples/mlp/options.h"

/* All zeros is closed. */
typedef struct {
    bool open;
    bool own; /* a regular file that nobody else writes */
    int descriptor;
    const char *path;
} metrics_t;

/*
 * Loses no content that the flags do not give up. With `inherits`, a lost rank of this run has
 * begun the file. Call metrics_close, also on failure.
 */
bool metrics_open(metrics_t *metrics, const options_t *options, bool inherits);
void metrics_close(metrics_t *metrics);

bool metrics_append(metrics_t *metrics, const char *line);

#endif

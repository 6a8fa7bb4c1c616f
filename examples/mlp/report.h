/* What rank 0 tells of training: lines, a progress bar on a terminal, and JSON Lines. Local. */
#ifndef MLP_REPORT_H
#define MLP_REPORT_H

#include "examples/mlp/metadata.h"
#include "examples/mlp/metrics.h"

/* The cost of training steps alone: testing, saving and reporting are left out. */
typedef struct {
    double steps, samples, seconds, waited;
} effort_t;

typedef struct {
    bool speaks; /* false on every rank but 0 */
    metrics_t metrics;
    size_t train_count;
    uint64_t last_step;
    effort_t total, at_last_line;
    bool terminal, bar_shown;
    double bar_time;
} report_t;

/* Call report_close afterwards, also on failure. */
bool report_open(report_t *report, const options_t *options, const world_t *world,
                 size_t train_count, uint64_t last_step);
void report_close(report_t *report);

/* On a rank that has taken the place of a lost rank 0. */
bool report_inherit(report_t *report, const options_t *options);

/* Counts one step, and moves the bar. */
void report_step(report_t *report, const progress_t *progress, effort_t effort);

/* Prints a line in place of the bar. */
void report_say(report_t *report, const char *format, ...) __attribute__((format(printf, 2, 3)));
void report_hide_bar(report_t *report);

/* In both, `accuracy` is NAN if it was not measured. */
bool report_interval(report_t *report, const progress_t *progress, double accuracy);
bool report_done(report_t *report, const progress_t *progress, double accuracy, uint64_t hash);

#endif

/* What ddp-check found, as text or as JSON. */
#ifndef CHECK_REPORT_H
#define CHECK_REPORT_H

#include "spank/base/text.h"

#include <limits.h>

/* The link from a rank to the next. */
typedef struct {
    double latency;   /* seconds, one way */
    double bandwidth; /* bytes per second */
    char transport[160];
    char host[HOST_NAME_MAX + 1];
    uint32_t node;
    bool slow;
} link_t;

/*
 * Only the rank that `speaks` writes to stdout. The others write just failures, to stderr.
 * From here on SIGTERM, which srun sends when another rank fails, ends the report and exits with 1.
 */
void report_begin(bool speaks, bool json);

void report_pass(const char *check, const char *format, ...) PRINTF_LIKE(2);

/* Returns false, for the caller to pass on. */
bool report_failure(const char *check, const char *cure, const char *format, ...) PRINTF_LIKE(3);

void report_links(const link_t *links, int count);

/* `ok` is false also when only another rank has a failure to report. */
void report_end(bool ok);

#endif

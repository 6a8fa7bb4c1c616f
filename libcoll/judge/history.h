/* Compares ranks' recent collectives by their stamps, two histories at a time. No I/O. */
#ifndef COLL_JUDGE_HISTORY_H
#define COLL_JUDGE_HISTORY_H

#include "libcoll/base/call_log.h"

typedef struct {
    uint64_t first, end;              /* the collectives [first, end) are here */
    uint64_t difference;              /* the earliest at which merged histories disagree, or 0 */
    uint64_t stamps[CALL_LOG_LENGTH]; /* by number, modulo the length */
} history_t;

void history_read(history_t *history, const call_log_t *log);

/* Keeps the newest stamps of both, and the earliest difference in or between them. */
void history_merge(history_t *history, const history_t *other);

#endif

/* What ddp-retry says, in words and for --ddp-events. */
#ifndef DDP_DIARY_H
#define DDP_DIARY_H

#include "spank/run/retry/attempt.h"
#include "spank/run/retry/crew.h"
#include "spank/run/retry/policy.h"

struct diary {
    const char *events; /* or NULL */
    int64_t began_at;
    int64_t lost; /* milliseconds from each fault to the next start */
};

/* `host` is that of the batch script, or empty. */
void diary_spares(const struct crew *crew, const char *host);

/* Before the crew's next round, when `history` already counts the restart. */
void diary_restart(struct diary *diary, const struct history *history,
                   const struct attempt *attempt, const struct crew *crew);

void diary_summary(struct diary *diary, const struct history *history,
                   const struct attempt *attempt, const struct crew *crew, enum decision decision);

#endif

/* What the hub says: words on the standard error, and JSON for --ddp-events and ddp-stacks. */
#ifndef DDP_JOURNAL_H
#define DDP_JOURNAL_H

#include "spank/step/outcome.h"
#include "spank/watch/hub/table.h"

struct journal {
    const char *step;
    const char *events; /* a file, or NULL */
};

/* Each of these takes the judged rows of the table. The caller frees what they return. */
char *journal_text(const struct table *table, struct finding finding);
char *journal_json(const struct journal *journal, const struct table *table,
                   struct finding finding);

void journal_picture(struct journal *journal, const struct table *table, struct finding finding);

/* One line. `event` names its kind in the file. */
void journal_line(struct journal *journal, const char *event, const char *format, ...)
    PRINTF_LIKE(3);

void journal_outcome(struct journal *journal, const struct outcome *outcome);

#endif

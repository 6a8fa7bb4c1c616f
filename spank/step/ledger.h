/* The record, in the environment itself, of what a step changed there. By it a job or step that is
 * started from inside a task gets the environment that it would have had without --ddp. */
#ifndef DDP_LEDGER_H
#define DDP_LEDGER_H

#include "spank/step/environment.h"

#define CONTAINER_PREFIX "APPTAINERENV_"

struct ledger {
    const struct environment *environment;
    char fingerprints[2 * LINE_SIZE];
    bool failed;
};

/* Sets a variable of `variables` or its copy for containers. A NULL value removes it. */
void ledger_put(struct ledger *ledger, const char *name, const char *value);

/* Stores the record. False if any change failed. */
bool ledger_close(struct ledger *ledger);

/* Takes back an outer step's changes, except where the user has made others since. */
void ledger_undo(const struct environment *environment);

/* The same for one variable and its copy. */
void ledger_undo_one(const struct environment *environment, const char *name);

#endif

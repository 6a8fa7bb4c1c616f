/* A task's environment, in slurmstepd or in ddp-run, and how our variables get into it. */
#ifndef DDP_ENVIRONMENT_H
#define DDP_ENVIRONMENT_H

#include "spank/step/message.h"

struct environment {
    /* NULL if unset. The text lasts until that variable is changed. */
    const char *(*get)(void *context, const char *name);
    /* A NULL value removes the variable. */
    bool (*put)(void *context, const char *name, const char *value);
    void *context;
};

static inline const char *environment_get(const struct environment *environment, const char *name)
{
    return environment->get(environment->context, name);
}

static inline bool environment_put(const struct environment *environment, const char *name,
                                   const char *value)
{
    return environment->put(environment->context, name, value);
}

/* This process's. */
extern const struct environment environment_own;

/* A bit for each default in `variables` that must give way to the user's own setting. */
uint32_t environment_kept(const struct environment *environment);

/* Sets and removes the task's variables. Rank 0 prints one notice if inherited ones differed.
 * An outer step's must be gone: see ledger_undo(). */
bool environment_apply(const struct environment *environment, const struct report *task,
                       const struct answer *answer, struct problem *problem);

#endif

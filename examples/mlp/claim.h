/* Whether this run may write its --checkpoint. Collective; only rank 0 touches the file. */
#ifndef MLP_CLAIM_H
#define MLP_CLAIM_H

#include "examples/mlp/lock.h"
#include "examples/mlp/metadata.h"

typedef struct {
    const char *path;
    struct {
        bool exists;
        bool read_only; /* then it can be resumed from, but not saved */
    } file;
    lock_t lock;
} claim_t;

/*
 * Before training. Fails if saving would, if it would replace what the flags do not give up, or if
 * another job uses the file. Call claim_release afterwards, also on failure; that one is local.
 */
bool claim_take(claim_t *claim, const options_t *options, world_t *world);
void claim_release(claim_t *claim);

/* Local, on a rank that has taken the place of a lost rank 0. A failure shows at the next save. */
void claim_inherit(claim_t *claim, const char *host);

/* Saves the checkpoint. If the file is no longer this run's to replace, saves beside it and fails.
 */
bool claim_save(const claim_t *claim, const model_t *model, const data_t *data,
                const progress_t *progress);

#endif

#include "examples/mlp/claim.h"

#include "examples/mlp/checkpoint.h"
#include "examples/mlp/error.h"
#include "examples/mlp/path.h"
#include "examples/mlp/replace.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool check_content(claim_t *claim, const options_t *options)
{
    struct stat status;
    claim->file.exists = stat(claim->path, &status) == 0;
    if (!claim->file.exists) /* out of reach is not absent: a fresh run would replace it */
        return errno == ENOENT || fail("%s", strerror(errno));
    if (S_ISREG(status.st_mode) && status.st_size == 0) /* as mktemp leaves it */
        return true;
    safetensors_t reader;
    bool ours = safetensors_open(&reader, claim->path) && metadata_check_format(&reader);
    safetensors_close(&reader);
    return ours &&
           (options->resume || options->overwrite ||
            fail("it exists; add --resume to continue from it, or --overwrite to replace it"));
}

static bool take(claim_t *claim, const options_t *options, const char *host)
{
    const char *path = claim->path;
    struct stat status;
    if (path_stream(path) >= 0)
        return fail("it is an output stream; a checkpoint needs a file of its own");
    if (path[strlen(path) - 1] == '/' || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return fail("it is not a regular file");
    claim->file.read_only = path_read_only(path);
    if (claim->file.read_only)
        return options->resume ? check_content(claim, options) : fail("it is read-only");
    /* The lock comes first, or another job could save between the check and the lock. */
    if (!path_make_parents(path) || !lock_take(&claim->lock, path, host) ||
        !check_content(claim, options))
        return false;
    replace_t trial;
    bool writable = replace_begin(&trial, path);
    replace_end(&trial, false);
    return writable;
}

bool claim_take(claim_t *claim, const options_t *options, world_t *world)
{
    *claim = (claim_t){.path = options->checkpoint};
    if (!world_agree(world, world->rank != 0 || take(claim, options, world->host)))
        return fail("cannot use the checkpoint %s: %s", claim->path, error_message());
    return world_broadcast(world, &claim->file, sizeof claim->file, 0);
}

/* A rank that is only stopped or cut off still holds its lock, but can no longer save. */
void claim_inherit(claim_t *claim, const char *host)
{
    if (claim->path && !claim->file.read_only && path_make_parents(claim->path) &&
        path_beside(claim->path, LOCK_SUFFIX, claim->lock.path)) {
        unlink(claim->lock.path);
        lock_take(&claim->lock, claim->path, host);
    }
}

void claim_release(claim_t *claim)
{
    lock_release(&claim->lock);
}

static bool still_ours(const claim_t *claim)
{
    if (path_read_only(claim->path))
        return fail("it has been made read-only");
    return lock_is_ours(&claim->lock) ||
           fail("%s is gone or names another job, which may be using it", claim->lock.path);
}

bool claim_save(const claim_t *claim, const model_t *model, const data_t *data,
                const progress_t *progress)
{
    world_t *world = model->world;
    if (world_agree(world, world->rank != 0 || still_ours(claim)))
        return checkpoint_save(claim->path, model, data, progress);
    char aside[PATH_MAX], reason[ERROR_SIZE];
    snprintf(reason, sizeof reason, "%s", error_message());
    snprintf(aside, sizeof aside, "%s.%s-%d", claim->path, world->host, getpid());
    return !world->broken && checkpoint_save(aside, model, data, progress) &&
           fail("saved %s in place of %s: %s", aside, claim->path, reason);
}

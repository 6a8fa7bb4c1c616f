#include "examples/mlp/compare.h"

#include "examples/mlp/error.h"
#include "examples/mlp/path.h"
#include "examples/mlp/replace.h"
#include "examples/mlp/safetensors.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

bool compare_options(world_t *world, const options_t *options)
{
    uint64_t lr_bits;
    memcpy(&lr_bits, &options->lr, sizeof lr_bits);
    const struct {
        const char *flag;
        uint64_t value;
    } settings[] = {
        {"num-samples", options->num_samples},
        {"input-dim", options->input_dim},
        {"hidden", crc32_z(0, (const Bytef *)options->hidden,
                           options->hidden_count * sizeof *options->hidden)},
        {"parallelism", options->tensor_parallel},
        {"batch-size", options->batch_size},
        {"epochs", options->epochs},
        {"steps", options->steps},
        {"optimizer", options->adam},
        {"lr", lr_bits},
        {"seed", options->seed},
        {"checkpoint", options->checkpoint != NULL},
        {"checkpoint-interval", options->checkpoint_interval},
        {"resume", options->resume},
        {"overwrite", options->overwrite},
        {"survive", options->survive},
        {"log-interval", options->log_interval},
        {"compare-params", options->compare_params},
        {"param-dir", options->param_dir != NULL},
        {"cleanup", options->cleanup},
    };
    for (size_t s = 0; s < sizeof settings / sizeof *settings; s++) {
        int odd, usual;
        if (!world_find_odd(world, settings[s].value, &odd, &usual))
            return false;
        if (odd >= 0)
            return fail("ranks %d and %d differ in --%s; give all ranks the same flags", odd, usual,
                        settings[s].flag);
    }
    return true;
}

bool compare_data(world_t *world, const data_t *data)
{
    uint64_t crc = crc32_z(0, (const Bytef *)data->identity, strlen(data->identity));
    int odd, usual;
    return world_find_odd(world, crc << 32 | data->test_count, &odd, &usual) &&
           (odd < 0 || fail("rank %d read other data than rank %d", odd, usual));
}

bool compare_prepare(const options_t *options)
{
    const char *folder = options->param_dir;
    if (!folder)
        return true;
    char inside[PATH_MAX];
    snprintf(inside, sizeof inside, "%s/.", folder); /* only a folder has such an entry */
    return (path_make_parents(inside) &&
            (access(inside, W_OK) == 0 || fail("%s", strerror(errno)))) ||
           fail("cannot write into %s: %s", folder, error_message());
}

/* This rank's shares of the weights, then of their gradients. */
static bool write_rank_file(const model_t *model, const char *folder)
{
    safetensor_t entries[2 * 2 * MAX_LAYERS];
    int count = 2 * model->tensor_count;
    for (int e = 0; e < count; e++) {
        const tensor_t *tensor = &model->tensors[e % model->tensor_count];
        entries[e] =
            (safetensor_t){"", tensor->my_rows.count, tensor->my_cols.count, tensor->is_bias};
        snprintf(entries[e].name, sizeof entries[e].name, "%s%s", tensor->name,
                 e < model->tensor_count ? "" : ".grad");
    }
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/rank-%d.safetensors", folder, model->world->rank);

    json_t *metadata = json_object();
    replace_t output;
    bool ok = replace_begin(&output, path) &&
              safetensors_write_header(output.file, metadata, entries, count) &&
              safetensors_write(output.file, model->params.weights, model->param_count) &&
              safetensors_write(output.file, model->params.grads, model->param_count);
    json_decref(metadata);
    return replace_end(&output, ok) || fail("cannot write %s: %s", path, error_message());
}

bool compare_write_files(const model_t *model, const char *folder)
{
    return world_agree(model->world, write_rank_file(model, folder));
}

/* Also those of an earlier, larger run. Ranks that share the folder may race, hence ENOENT. */
static bool remove_rank_files(const char *folder)
{
    DIR *entries = opendir(folder);
    if (!entries)
        return fail("cannot clean %s: %s", folder, strerror(errno));
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(entries));)
        if (fnmatch(RANK_FILES, entry->d_name, FNM_EXTMATCH) == 0 &&
            unlinkat(dirfd(entries), entry->d_name, 0) != 0 && errno != ENOENT)
            ok = fail("cannot remove %s/%s: %s", folder, entry->d_name, strerror(errno));
    closedir(entries);
    return ok;
}

bool compare_remove_files(world_t *world, const char *folder)
{
    return world_agree(world, remove_rank_files(folder));
}

static bool compare_array(const model_t *model, const float *array, const char *what)
{
    for (const tensor_t *tensor = model->tensors; tensor < model->tensors + model->tensor_count;
         tensor++) {
        int odd, usual;
        if (!tensor->replicated)
            continue;
        if (!world_find_odd(model->world, model_hash_share(model, tensor, array), &odd, &usual))
            return false;
        if (odd >= 0)
            return fail("rank %d differs from rank %d in the %s of %s", odd, usual, what,
                        tensor->name);
    }
    return true;
}

bool compare_params(const model_t *model)
{
    const world_t *world = model->world;
    if (!compare_array(model, model->params.grads, "gradient") ||
        !compare_array(model, model->params.weights, "values"))
        return false;
    if (world->rank == 0)
        printf("%sgradients and weights are identical on %d rank%s\n",
               model->tensor_parallel ? "shared " : "", world->size, world->size == 1 ? "" : "s");
    return true;
}

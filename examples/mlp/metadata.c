#include "examples/mlp/metadata.h"

#include "examples/mlp/error.h"
#include "examples/mlp/number.h"

#include <inttypes.h>
#include <string.h>
#include <zlib.h>

#define FORMAT "ddp-mlp"
enum { FORMAT_VERSION = 1 };

/* What a resumed run must share with the saved one. */
static const struct {
    const char *key, *set_by;
} settings[] = {
    {"data", "--data or --num-samples"},
    {"layers", "--hidden or --input-dim"},
    {"optimizer", "--optimizer"},
    {"seed", "--seed"},
};

/* The values that the checksum covers, in its order. */
static const char *const summed_keys[] = {"layers", "optimizer", "seed",     "data",
                                          "step",   "epoch",     "position", "loss"};

static json_t *whole(uint64_t number)
{
    return json_sprintf("%" PRIu64, number);
}

json_t *metadata_create(const model_t *model, const data_t *data, const progress_t *progress)
{
    char layers[(MAX_LAYERS + 1) * sizeof "16777216"];
    int length = snprintf(layers, sizeof layers, "%zu", data->features);
    for (int l = 0; l < model->layer_count; l++)
        length += snprintf(layers + length, sizeof layers - length, ",%zu",
                           model->layers[l].weight->rows);

    /* clang-format off */
    return json_pack("{ss so ss ss so ss so so so so ss}",
                     "format", FORMAT,
                     "format_version", whole(FORMAT_VERSION),
                     "layers", layers,
                     "optimizer", model->params.exp_avg ? "adam" : "sgd",
                     "seed", whole(data->seed),
                     "data", data->identity,
                     "step", whole(progress->step),
                     "epoch", whole(progress->epoch),
                     "position", whole(progress->position),
                     "loss", json_sprintf("%.17g", progress->loss),
                     "crc32", "00000000");
    /* clang-format on */
}

bool metadata_set_crc(json_t *metadata, uint32_t crc)
{
    return json_object_set_new(metadata, "crc32", json_sprintf("%08" PRIx32, crc)) == 0 ||
           fail("out of memory");
}

uint32_t metadata_crc(const json_t *metadata)
{
    uLong crc = 0;
    for (size_t k = 0; k < sizeof summed_keys / sizeof *summed_keys; k++) {
        const json_t *value = json_object_get(metadata, summed_keys[k]);
        crc = crc32_z(crc, (const Bytef *)json_string_value(value), json_string_length(value));
        crc = crc32_z(crc, (const Bytef *)"\n", 1);
    }
    return crc;
}

bool metadata_check_format(const safetensors_t *reader)
{
    uint64_t version;
    if (strcmp(safetensors_metadata(reader, "format"), FORMAT) != 0)
        return fail("it is not a checkpoint of ddp-mlp");
    if (!parse_whole(safetensors_metadata(reader, "format_version"), 1, UINT64_MAX, &version))
        return fail("it is damaged: it has no format version");
    if (version > FORMAT_VERSION)
        return fail("it has format version %" PRIu64 ", and this release reads up to %d; use a "
                    "newer ddp-mlp",
                    version, FORMAT_VERSION);
    return true;
}

static bool check_settings(const safetensors_t *reader, const model_t *model, const data_t *data)
{
    json_t *ours = metadata_create(model, data, &(progress_t){0});
    bool ok = ours || fail("out of memory");
    for (size_t s = 0; ok && s < sizeof settings / sizeof *settings; s++) {
        const char *saved = safetensors_metadata(reader, settings[s].key);
        const char *wanted = json_string_value(json_object_get(ours, settings[s].key));
        if (strcmp(saved, wanted) != 0)
            ok = fail("it has %s '%.200s', but this run has '%s'; check %s", settings[s].key, saved,
                      wanted, settings[s].set_by);
    }
    json_decref(ours);
    return ok;
}

static bool read_count(const safetensors_t *reader, const char *key, uint64_t most, uint64_t *count)
{
    return parse_whole(safetensors_metadata(reader, key), 0, most, count) ||
           fail("it is damaged: its %s is missing or out of range", key);
}

bool metadata_read(const safetensors_t *reader, const model_t *model, const data_t *data,
                   progress_t *progress, uint32_t *crc)
{
    long double loss;
    if (!metadata_check_format(reader) || !check_settings(reader, model, data) ||
        !read_count(reader, "step", INT64_MAX, &progress->step) ||
        !read_count(reader, "epoch", INT64_MAX, &progress->epoch) ||
        !read_count(reader, "position", data->train_count - 1, &progress->position))
        return false;
    if (!parse_real(safetensors_metadata(reader, "loss"), &loss))
        return fail("it is damaged: its loss is not a number");
    progress->loss = (double)loss;
    *crc = metadata_crc(json_object_get(reader->header, "__metadata__"));
    return true;
}

bool metadata_check_crc(const safetensors_t *reader, uint32_t crc)
{
    char text[16];
    snprintf(text, sizeof text, "%08" PRIx32, crc);
    return strcmp(text, safetensors_metadata(reader, "crc32")) == 0 ||
           fail("it is damaged: its checksum does not match");
}

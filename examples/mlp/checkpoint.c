#include "examples/mlp/checkpoint.h"

#include "examples/mlp/error.h"
#include "examples/mlp/replace.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { MAX_ENTRIES = 3 * 2 * MAX_LAYERS, SLICE_FLOATS = 256 * 1024 };

/* The file's tensors in its order, each with the model's tensor and this rank's share of it. */
typedef struct {
    int count;
    safetensor_t entries[MAX_ENTRIES];
    const tensor_t *tensors[MAX_ENTRIES];
    float *shares[MAX_ENTRIES];
    float *slice; /* some whole rows of one tensor */
    size_t slice_floats;
} contents_t;

static void list_array(contents_t *contents, const model_t *model, float *array, const char *prefix)
{
    for (int t = 0; array && t < model->tensor_count; t++) {
        const tensor_t *tensor = &model->tensors[t];
        safetensor_t *entry = &contents->entries[contents->count];
        *entry = (safetensor_t){"", tensor->rows, tensor->cols, tensor->is_bias};
        snprintf(entry->name, sizeof entry->name, "%s%s", prefix, tensor->name);
        contents->tensors[contents->count] = tensor;
        contents->shares[contents->count++] = array + tensor->place.first;
        contents->slice_floats = larger(contents->slice_floats, tensor->cols);
    }
}

/* The caller frees contents->slice, also on failure. */
static bool list_contents(contents_t *contents, const model_t *model)
{
    contents->count = 0;
    contents->slice_floats = SLICE_FLOATS;
    list_array(contents, model, model->params.weights, "");
    list_array(contents, model, model->params.exp_avg, "optimizer.exp_avg.");
    list_array(contents, model, model->params.exp_avg_sq, "optimizer.exp_avg_sq.");
    contents->slice = malloc(contents->slice_floats * sizeof(float));
    return contents->slice || fail("out of memory");
}

/* The rows of the slice that starts at row `first`; none after the last. */
static span_t slice_at(const contents_t *contents, int entry, size_t first)
{
    const tensor_t *tensor = contents->tensors[entry];
    return (span_t){first, smaller(tensor->rows - first, contents->slice_floats / tensor->cols)};
}

typedef enum { SHARE_TO_SLICE, SLICE_TO_SHARE } direction_t;

static void copy_overlap(const contents_t *contents, int entry, span_t rows, direction_t direction)
{
    const tensor_t *tensor = contents->tensors[entry];
    span_t my_rows = tensor->my_rows, my_cols = tensor->my_cols;
    size_t end = smaller(rows.first + rows.count, my_rows.first + my_rows.count);
    for (size_t row = larger(rows.first, my_rows.first); row < end; row++) {
        float *in_share = contents->shares[entry] + (row - my_rows.first) * my_cols.count;
        float *in_slice = contents->slice + (row - rows.first) * tensor->cols + my_cols.first;
        if (direction == SHARE_TO_SLICE)
            memcpy(in_slice, in_share, my_cols.count * sizeof(float));
        else
            memcpy(in_share, in_slice, my_cols.count * sizeof(float));
    }
}

/* Each rank lays its share over zeros. Summing those as integers joins them and changes no bit. */
static bool gather_slice(const contents_t *contents, int entry, span_t rows, world_t *world)
{
    const tensor_t *tensor = contents->tensors[entry];
    if (tensor->replicated && world->rank != 0)
        return true;
    memset(contents->slice, 0, rows.count * tensor->cols * sizeof(float));
    copy_overlap(contents, entry, rows, SHARE_TO_SLICE);
    return tensor->replicated ||
           world_sum(world, contents->slice, rows.count * tensor->cols, COLL_INT32);
}

static bool write_slice(FILE *file, const float *values, size_t count, uint32_t *crc)
{
    /* The last update can overflow before any loss shows it. */
    for (size_t i = 0; i < count; i++)
        if (!isfinite(values[i]))
            return fail("the model has diverged to %g; lower --lr", values[i]);
    *crc = crc32_z(*crc, (const Bytef *)values, count * sizeof *values);
    return safetensors_write(file, values, count);
}

/* `file` is NULL except on rank 0, which goes on gathering after a failure, as the others do. */
static bool write_tensors(FILE *file, const contents_t *contents, world_t *world, uint32_t *crc)
{
    bool ok = true;
    for (int e = 0; e < contents->count; e++) {
        for (span_t rows = slice_at(contents, e, 0); rows.count > 0;
             rows = slice_at(contents, e, rows.first + rows.count)) {
            if (!gather_slice(contents, e, rows, world))
                return false;
            if (file && ok)
                ok =
                    write_slice(file, contents->slice, rows.count * contents->entries[e].cols, crc);
        }
    }
    return ok;
}

bool checkpoint_save(const char *path, const model_t *model, const data_t *data,
                     const progress_t *progress)
{
    world_t *world = model->world;
    contents_t contents;
    replace_t output = {0};
    json_t *metadata = metadata_create(model, data, progress);
    uint32_t crc = metadata_crc(metadata);

    bool ok = list_contents(&contents, model);
    if (ok && world->rank == 0)
        ok = replace_begin(&output, path) &&
             safetensors_write_header(output.file, metadata, contents.entries, contents.count);
    bool begun = world_agree(world, ok) && ok;
    ok = begun && write_tensors(output.file, &contents, world, &crc);
    if (world->rank == 0) {
        /* The checksum has a fixed width, so the header keeps its length. */
        ok = ok && metadata_set_crc(metadata, crc) &&
             safetensors_write_header(output.file, metadata, contents.entries, contents.count);
        ok = replace_end(&output, ok);
    }
    json_decref(metadata);
    free(contents.slice);
    return (begun && world_agree(world, ok)) || fail("cannot save %s: %s", path, error_message());
}

/* `reader` is NULL except on rank 0, which goes on broadcasting after a failure. */
static bool read_tensors(const safetensors_t *reader, const contents_t *contents, world_t *world,
                         uint32_t crc)
{
    bool ok = true;
    for (int e = 0; e < contents->count; e++) {
        const safetensor_t *entry = &contents->entries[e];
        for (span_t rows = slice_at(contents, e, 0); rows.count > 0;
             rows = slice_at(contents, e, rows.first + rows.count)) {
            size_t count = rows.count * entry->cols;
            if (reader && ok) {
                ok = safetensors_read(reader, entry, rows.first * entry->cols, count,
                                      contents->slice);
                crc = crc32_z(crc, (const Bytef *)contents->slice, count * sizeof(float));
            }
            if (!world_broadcast(world, contents->slice, count * sizeof(float), 0))
                return false;
            copy_overlap(contents, e, rows, SLICE_TO_SHARE);
        }
    }
    return ok && (!reader || metadata_check_crc(reader, crc));
}

bool checkpoint_load(const char *path, model_t *model, const data_t *data, progress_t *progress)
{
    world_t *world = model->world;
    contents_t contents;
    safetensors_t reader = {0};
    uint32_t crc = 0;

    bool ok = list_contents(&contents, model);
    if (ok && world->rank == 0)
        ok = safetensors_open(&reader, path) &&
             metadata_read(&reader, model, data, progress, &crc) &&
             safetensors_expect(&reader, contents.entries, contents.count);
    ok = world_agree(world, ok) && ok &&
         world_agree(world, read_tensors(reader.file ? &reader : NULL, &contents, world, crc)) &&
         world_broadcast(world, progress, sizeof *progress, 0);
    safetensors_close(&reader);
    free(contents.slice);
    return ok || fail("cannot resume from %s: %s", path, error_message());
}

#include "examples/mlp/safetensors.h"

#include "examples/mlp/error.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "safetensors is little-endian");

enum { MAX_HEADER = 1 << 20 }; /* 25 times that of the deepest model */

static uint64_t size_of(const safetensor_t *tensor)
{
    return tensor->rows * tensor->cols * sizeof(float);
}

static json_t *describe(const safetensor_t *tensor, uint64_t begin)
{
    json_int_t rows = (json_int_t)tensor->rows, cols = (json_int_t)tensor->cols;
    uint64_t end = begin + size_of(tensor);
    return json_pack("{s:s, s:o, s:[I,I]}", "dtype", "F32", "shape",
                     tensor->is_vector ? json_pack("[I]", rows) : json_pack("[I,I]", rows, cols),
                     "data_offsets", (json_int_t)begin, (json_int_t)end);
}

bool safetensors_write_header(FILE *file, json_t *metadata, const safetensor_t *tensors, int count)
{
    json_t *header = json_pack("{s:O}", "__metadata__", metadata);
    bool ok = header != NULL;
    uint64_t begin = 0;
    for (int t = 0; ok && t < count; begin += size_of(&tensors[t++]))
        ok = json_object_set_new(header, tensors[t].name, describe(&tensors[t], begin)) == 0;
    char *text = ok ? json_dumps(header, JSON_COMPACT) : NULL;
    json_decref(header);
    if (!text)
        return fail("out of memory");

    uint64_t length = (strlen(text) + 7) / 8 * 8; /* spaces align the values */
    ok = (fseeko(file, 0, SEEK_SET) == 0 && fwrite(&length, sizeof length, 1, file) == 1 &&
          fprintf(file, "%-*s", (int)length, text) > 0) ||
         fail("%s", strerror(errno));
    free(text);
    return ok;
}

bool safetensors_write(FILE *file, const float *values, size_t count)
{
    return fwrite(values, sizeof *values, count, file) == count || fail("%s", strerror(errno));
}

static bool read_at(FILE *file, uint64_t offset, void *buffer, size_t size)
{
    return (fseeko(file, (off_t)offset, SEEK_SET) == 0 && fread(buffer, 1, size, file) == size) ||
           fail("%s", feof(file) ? "it is truncated" : strerror(errno));
}

static bool read_header(safetensors_t *reader, uint64_t file_size)
{
    uint64_t length = 0;
    if (file_size == 0)
        return fail("it is empty");
    if (file_size >= sizeof length && !read_at(reader->file, 0, &length, sizeof length))
        return false;
    if (length == 0 || length > MAX_HEADER)
        return fail("it is not a safetensors file of ddp-mlp");
    char *text = malloc(length);
    if (!text)
        return fail("out of memory");

    json_error_t error;
    bool ok = read_at(reader->file, sizeof length, text, length);
    if (ok && !(reader->header = json_loadb(text, length, JSON_REJECT_DUPLICATES, &error)))
        ok = fail("its header is damaged at byte %d", error.position);
    free(text);
    reader->data_start = sizeof length + length;
    reader->data_size = file_size - reader->data_start;
    return ok;
}

bool safetensors_open(safetensors_t *reader, const char *path)
{
    *reader = (safetensors_t){0};
    struct stat status;
    if (stat(path, &status) != 0)
        return fail("%s", strerror(errno));
    if (!S_ISREG(status.st_mode))
        return fail("it is not a regular file");
    reader->file = fopen(path, "rbe");
    if (!reader->file)
        return fail("%s", strerror(errno));
    return read_header(reader, status.st_size);
}

void safetensors_close(safetensors_t *reader)
{
    json_decref(reader->header);
    if (reader->file)
        fclose(reader->file);
}

const char *safetensors_metadata(const safetensors_t *reader, const char *key)
{
    json_t *metadata = json_object_get(reader->header, "__metadata__");
    const char *value = json_string_value(json_object_get(metadata, key));
    return value ? value : "";
}

static uint64_t begin_of(const safetensors_t *reader, const safetensor_t *tensor)
{
    json_t *entry = json_object_get(reader->header, tensor->name);
    return json_integer_value(json_array_get(json_object_get(entry, "data_offsets"), 0));
}

bool safetensors_expect(const safetensors_t *reader, const safetensor_t *tensors, int count)
{
    uint64_t total = 0;
    for (int t = 0; t < count; t++)
        total += size_of(&tensors[t]);
    if (total != reader->data_size)
        return fail("it is %s: it has %" PRIu64 " bytes of tensors, not %" PRIu64,
                    reader->data_size < total ? "truncated" : "damaged", reader->data_size, total);

    for (const safetensor_t *tensor = tensors; tensor < tensors + count; tensor++) {
        uint64_t begin = begin_of(reader, tensor);
        json_t *expected = describe(tensor, begin);
        bool same = json_equal(expected, json_object_get(reader->header, tensor->name));
        json_decref(expected);
        if (!same || begin > total - size_of(tensor))
            return fail("it is damaged: the entry for %s is missing or wrong", tensor->name);
    }
    return true;
}

bool safetensors_read(const safetensors_t *reader, const safetensor_t *tensor, size_t first,
                      size_t count, float *values)
{
    uint64_t offset = reader->data_start + begin_of(reader, tensor) + first * sizeof *values;
    return read_at(reader->file, offset, values, count * sizeof *values);
}

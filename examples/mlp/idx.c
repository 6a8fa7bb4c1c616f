/* Two zero bytes, a type, a number of dimensions, their sizes, the values. All are big-endian. */
#include "examples/mlp/idx.h"

#include "examples/mlp/error.h"
#include "examples/mlp/options.h"
#include "examples/mlp/span.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { TYPE_UBYTE = 0x08, TYPE_INT32 = 0x0c, MAX_DIMENSIONS = 4, FIRST_READ = 1 << 20 };
#define MAX_BYTES ((size_t)64 << 30)

typedef struct {
    int type, dimensions;
} header_t;

static uint32_t big_endian(const uint8_t *bytes)
{
    return (uint32_t)bytes[0] << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
}

static bool check_stream(gzFile file)
{
    int status;
    gzerror(file, &status);
    if (status == Z_ERRNO)
        return fail("%s", strerror(errno));
    if (status == Z_BUF_ERROR)
        return fail("truncated: the gzip stream ends early; fetch it again");
    return status == Z_OK || fail("the gzip data is damaged; fetch it again");
}

static bool read_exactly(gzFile file, void *buffer, size_t size, const char *what)
{
    return gzfread(buffer, 1, size, file) == size ||
           (check_stream(file) && fail("truncated: it ends within %s; fetch it again", what));
}

static bool read_header(gzFile file, header_t *header, idx_t *idx)
{
    uint8_t word[4];
    if (!read_exactly(file, word, sizeof word, "its header"))
        return false;
    *header = (header_t){word[2], word[3]};
    if (word[0] || word[1] || header->dimensions < 1 || header->dimensions > MAX_DIMENSIONS)
        return fail("not an IDX file: it starts with 0x%08x; fetch it again", big_endian(word));
    if (header->type != TYPE_UBYTE && header->type != TYPE_INT32)
        return fail("its values have IDX type 0x%02x, not unsigned bytes (0x08)", header->type);

    idx->width = header->type == TYPE_INT32 ? 4 : 1;
    for (int d = 0; d < header->dimensions; d++) {
        if (!read_exactly(file, word, sizeof word, "its header"))
            return false;
        if (d == 0)
            idx->count = big_endian(word);
        else
            idx->width *= big_endian(word);
        if (idx->width < 1 || idx->width > MAX_WIDTH)
            return fail("its header claims items of %zu bytes; 1 to %d are supported", idx->width,
                        MAX_WIDTH);
    }
    if (idx->count < 1 || idx->count > MAX_SAMPLES || idx->count * idx->width > MAX_BYTES)
        return fail("its header claims %zu items of %zu bytes; 1 to %d items and %zu GiB are "
                    "supported",
                    idx->count, idx->width, MAX_SAMPLES, MAX_BYTES >> 30);
    return true;
}

/* The buffer grows with what arrives, so a header that lies costs no memory. */
static bool read_values(gzFile file, idx_t *idx)
{
    size_t total = idx->count * idx->width;
    for (size_t have = 0; have < total;) {
        size_t want = smaller(total, larger(FIRST_READ, 2 * have));
        uint8_t *grown = realloc(idx->bytes, want);
        if (!grown)
            return fail("out of memory for %zu bytes", total);
        idx->bytes = grown;
        if (!read_exactly(file, grown + have, want - have, "the items that its header promises"))
            return false;
        have = want;
    }
    /* Reading on to the end also makes zlib verify its checksum. */
    if (gzgetc(file) != -1)
        return fail("it holds more than the %zu items that its header promises", idx->count);
    return check_stream(file);
}

static bool as_images(header_t header, idx_t *idx)
{
    (void)idx;
    return (header.type == TYPE_UBYTE && header.dimensions > 1) ||
           fail("it holds labels, not images");
}

static uint32_t value_at(header_t header, const idx_t *idx, size_t index)
{
    return header.type == TYPE_INT32 ? big_endian(idx->bytes + 4 * index) : idx->bytes[index];
}

/* The place of a row's only value that is not 0, or `columns` if the row is not one-hot. */
static size_t hot_column(header_t header, const idx_t *idx, size_t row, size_t columns)
{
    size_t hot = 0, found = 0;
    for (size_t column = 0; column < columns; column++) {
        if (value_at(header, idx, row * columns + column) != 0) {
            hot = column;
            found++;
        }
    }
    return found == 1 ? hot : columns;
}

/* QMNIST's rows have 8 integers: the class, and then numbers that identify writer and image. */
static bool is_qmnist(header_t header, const idx_t *idx, size_t columns)
{
    if (header.type != TYPE_INT32 || columns != 8)
        return false;
    bool beyond_bits = false;
    for (size_t i = 0; i < idx->count * columns && !beyond_bits; i++)
        beyond_bits = (int32_t)value_at(header, idx, i) > 1;
    for (size_t row = 0; row < idx->count && beyond_bits; row++)
        if (hot_column(header, idx, row, columns) == columns)
            return true;
    return false;
}

static bool as_labels(header_t header, idx_t *idx)
{
    size_t columns = idx->width / (header.type == TYPE_INT32 ? 4 : 1);
    if (columns > 1 && header.dimensions > 2)
        return fail("it holds images, not labels");
    bool one_hot = columns > 1 && !is_qmnist(header, idx, columns);
    for (size_t i = 0; i < idx->count; i++) {
        uint32_t label =
            one_hot ? hot_column(header, idx, i, columns) : value_at(header, idx, i * columns);
        if (one_hot && label == columns)
            return fail("it has %zu values for each item, but item %zu is not one-hot; labels are "
                        "single classes, one-hot rows or QMNIST's rows",
                        columns, i);
        if (label > UINT8_MAX)
            return fail("item %zu has the label %d; 0 to 255 are supported", i, (int32_t)label);
        idx->bytes[i] = (uint8_t)label;
    }
    idx->width = 1;
    return true;
}

static bool read_file(idx_t *idx, const char *path, bool (*interpret)(header_t, idx_t *))
{
    *idx = (idx_t){0};
    gzFile file = gzopen(path, "rbe");
    if (!file)
        return fail("%s: %s", path, strerror(errno));
    header_t header;
    bool ok = read_header(file, &header, idx) && read_values(file, idx) && interpret(header, idx);
    gzclose(file);
    return ok || fail("%s: %s", path, error_message());
}

bool idx_read_images(idx_t *idx, const char *path)
{
    return read_file(idx, path, as_images);
}

bool idx_read_labels(idx_t *idx, const char *path)
{
    return read_file(idx, path, as_labels);
}

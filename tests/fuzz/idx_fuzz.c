#include "examples/mlp/idx.h"
#include "tests/fuzz/as_file.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const char *path = as_file(bytes, size);
    idx_t idx;
    /* What is accepted is all there: a plain file ends with exactly these pixels. */
    if (idx_read_images(&idx, path) && bytes[0] == 0) {
        size_t pixels = idx.count * idx.width;
        if (pixels == 0 || pixels >= size || memcmp(idx.bytes, bytes + size - pixels, pixels) != 0)
            abort();
    }
    free(idx.bytes);

    if (idx_read_labels(&idx, path) && (idx.count == 0 || idx.width != 1))
        abort();
    free(idx.bytes);
    return 0;
}

/* The IDX files of MNIST and its relatives: Fashion-MNIST, KMNIST, EMNIST and QMNIST. */
#ifndef MLP_IDX_H
#define MLP_IDX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* `count` items of `width` bytes each: the pixels of an image, or one label. */
typedef struct {
    uint8_t *bytes;
    size_t count, width;
} idx_t;

/* Both read gzipped and plain files. The caller frees `idx->bytes`, also on failure. */
bool idx_read_images(idx_t *idx, const char *path);
bool idx_read_labels(idx_t *idx, const char *path);

#endif

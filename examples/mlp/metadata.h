/* What a checkpoint says about its run, beside the tensors. docs/trainer.md defines the format. */
#ifndef MLP_METADATA_H
#define MLP_METADATA_H

#include "examples/mlp/data.h"
#include "examples/mlp/model.h"
#include "examples/mlp/safetensors.h"

/* How far training has come. It counts samples, so it holds for any rank count and batch size. */
typedef struct {
    uint64_t step;     /* steps taken */
    uint64_t epoch;    /* whole passes made */
    uint64_t position; /* samples used of the current pass */
    double loss;       /* of the last global batch */
} progress_t;

/* The caller owns the result, which is NULL without memory. Its checksum is yet to be set. */
json_t *metadata_create(const model_t *model, const data_t *data, const progress_t *progress);
bool metadata_set_crc(json_t *metadata, uint32_t crc);

/* The start of the checksum, which goes on over the tensors. */
uint32_t metadata_crc(const json_t *metadata);

/* Checks that ddp-mlp wrote the file, in a version that this release reads. */
bool metadata_check_format(const safetensors_t *reader);

/*
 * Checks that the file continues this run. `*crc` is the start of its checksum, and
 * metadata_check_crc takes the end.
 */
bool metadata_read(const safetensors_t *reader, const model_t *model, const data_t *data,
                   progress_t *progress, uint32_t *crc);
bool metadata_check_crc(const safetensors_t *reader, uint32_t crc);

#endif

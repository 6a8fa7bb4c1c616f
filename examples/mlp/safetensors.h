/*
 * The safetensors container, for float32: eight bytes of header length, a JSON header that gives
 * each tensor's shape and place, then the values. Messages leave the file's name to the caller.
 */
#ifndef MLP_SAFETENSORS_H
#define MLP_SAFETENSORS_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct {
    char name[64];
    size_t rows, cols;
    bool is_vector; /* the shape is [rows], and cols is 1 */
} safetensor_t;

/* Writes the header at the start of the file. The values must follow in the order of `tensors`. */
bool safetensors_write_header(FILE *file, json_t *metadata, const safetensor_t *tensors, int count);
bool safetensors_write(FILE *file, const float *values, size_t count);

typedef struct {
    FILE *file;
    json_t *header;
    uint64_t data_start, data_size;
} safetensors_t;

/* Call safetensors_close afterwards, also on failure. */
bool safetensors_open(safetensors_t *reader, const char *path);
void safetensors_close(safetensors_t *reader);

/* A value of the metadata, or "" if there is none. Valid until safetensors_close. */
const char *safetensors_metadata(const safetensors_t *reader, const char *key);

/* Checks that the file holds these tensors, in any order, and nothing else. */
bool safetensors_expect(const safetensors_t *reader, const safetensor_t *tensors, int count);

/* Reads `count` values from element `first` of a tensor that passed safetensors_expect. */
bool safetensors_read(const safetensors_t *reader, const safetensor_t *tensor, size_t first,
                      size_t count, float *values);

#endif

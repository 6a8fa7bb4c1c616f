/* Numbers in flags and in a checkpoint's metadata. Spaces around them are ignored. */
#ifndef MLP_NUMBER_H
#define MLP_NUMBER_H

#include <stdbool.h>
#include <stdint.h>

bool parse_real(const char *text, long double *value);

/* Also takes 1e6. Leaves `*value` alone unless the number is whole and within the bounds. */
bool parse_whole(const char *text, uint64_t least, uint64_t most, uint64_t *value);

#endif

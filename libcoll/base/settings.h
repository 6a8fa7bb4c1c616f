/* The COLL_* variables, apart from those of the wireups. typos.c lists them all. */
#ifndef COLL_BASE_SETTINGS_H
#define COLL_BASE_SETTINGS_H

#include "libcoll/base/address.h"

#include <coll.h>

typedef enum { ALGO_AUTO, ALGO_RING, ALGO_TREE, ALGO_HIERARCHY } algo_choice_t;
typedef enum { SIMD_PORTABLE, SIMD_AVX2, SIMD_AVX512 } simd_level_t;

enum { SETTING_BYTES = 128 };

typedef struct {
    double timeout;
    algo_choice_t algo;
    bool reproducible;
    bool log;
    bool loopback;              /* set by the wireup: nothing may listen beyond this host */
    char net[NET_LIST_BYTES];   /* empty if not set */
    char agreed[SETTING_BYTES]; /* NAME=VALUE words that must be equal on all ranks */
    size_t test_chunk;          /* 0, or the size of every chunk and shared slot */
    long test_node;             /* ranks share memory only where this is equal */
    simd_level_t simd_cap;
} settings_t;

coll_status_t settings_read(settings_t *settings);

/*
 * These read one variable, without the spaces around it. An unset or empty one leaves `*value` as
 * it is, and a malformed one is COLL_ERR_CONFIG. `choices` ends with NULL, and case is ignored.
 */
coll_status_t setting_text(const char *name, char *value, size_t capacity);
coll_status_t setting_integer(const char *name, long low, long high, long *value);
coll_status_t setting_choice(const char *name, const char *const *choices, int *value);

#endif

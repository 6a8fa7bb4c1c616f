#include "libcoll/base/settings.h"

#include "libcoll/base/error.h"
#include "libcoll/base/value.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_TIMEOUT = 600 };

coll_status_t setting_text(const char *name, char *value, size_t capacity)
{
    const char *text = getenv(name);
    if (!text)
        return COLL_OK;
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    if (length >= capacity)
        return error_set(COLL_ERR_CONFIG, "%s is longer than %zu characters", name, capacity - 1);
    if (length > 0)
        snprintf(value, capacity, "%.*s", (int)length, text);
    return COLL_OK;
}

coll_status_t setting_integer(const char *name, long low, long high, long *value)
{
    char text[SETTING_BYTES] = "", *end;
    coll_status_t status = setting_text(name, text, sizeof text);
    if (status || !text[0])
        return status;
    errno = 0;
    long number = strtol(text, &end, 10);
    if (errno || *end || number < low || number > high)
        return error_set(COLL_ERR_CONFIG, "%s=%s is not a whole number from %ld to %ld", name, text,
                         low, high);
    *value = number;
    return COLL_OK;
}

coll_status_t setting_choice(const char *name, const char *const *choices, int *value)
{
    char text[SETTING_BYTES] = "";
    coll_status_t status = setting_text(name, text, sizeof text);
    if (status || !text[0])
        return status;
    for (int i = 0; choices[i]; i++) {
        if (strcasecmp(text, choices[i]) == 0) {
            *value = i;
            return COLL_OK;
        }
    }
    char list[ERROR_TEXT_BYTES] = "";
    for (int i = 0; choices[i]; i++)
        error_append(list, sizeof list, "%s%s", i ? ", " : "", choices[i]);
    return error_set(COLL_ERR_CONFIG, "%s=%s is not one of: %s", name, text, list);
}

static coll_status_t setting_seconds(const char *name, double *value)
{
    char text[SETTING_BYTES] = "";
    coll_status_t status = setting_text(name, text, sizeof text);
    if (status || !text[0] || (value_duration(text, value) && *value > 0))
        return status;
    return error_set(COLL_ERR_CONFIG, "%s=%s is not " VALUE_DURATION_FORMS ", above 0", name, text);
}

/* `word`, if there is one, also means on. */
static coll_status_t setting_switch(const char *name, const char *word, bool *value)
{
    char text[SETTING_BYTES] = "";
    coll_status_t status = setting_text(name, text, sizeof text);
    if (status || !text[0] ||
        value_switch(word && strcasecmp(text, word) == 0 ? "on" : text, value))
        return status;
    return error_set(COLL_ERR_CONFIG, "%s=%s is not " VALUE_SWITCH_FORMS, name, text);
}

coll_status_t settings_read(settings_t *settings)
{
    static const char *const algos[] = {"auto", "ring", "tree", "hierarchy", NULL};
    static const char *const levels[] = {"portable", "avx2", "avx512", NULL};
    int algo = ALGO_AUTO, level = SIMD_AVX512;
    long chunk = 0;

    *settings = (settings_t){.timeout = DEFAULT_TIMEOUT};
    coll_status_t status = setting_seconds("COLL_TIMEOUT", &settings->timeout);
    if (status)
        return status;
    if (setting_choice("COLL_ALGO", algos, &algo) ||
        setting_switch("COLL_REPRODUCIBLE", NULL, &settings->reproducible) ||
        setting_switch("COLL_LOG", "info", &settings->log) ||
        setting_text("COLL_NET", settings->net, sizeof settings->net) ||
        setting_integer("COLL_TEST_CHUNK", 64, 1 << 20, &chunk) ||
        setting_integer("COLL_TEST_NODE", INT_MIN, INT_MAX, &settings->test_node) ||
        setting_choice("COLL_TEST_SIMD", levels, &level))
        return COLL_ERR_CONFIG;
    settings->algo = algo;
    settings->test_chunk = (size_t)chunk;
    settings->simd_cap = level;

    if (settings->reproducible && (algo == ALGO_RING || algo == ALGO_HIERARCHY))
        return error_set(COLL_ERR_CONFIG,
                         "COLL_ALGO=%s cannot add in the fixed order of COLL_REPRODUCIBLE=1; unset "
                         "one of them, or use COLL_ALGO=tree",
                         algos[algo]);
    snprintf(settings->agreed, sizeof settings->agreed,
             "version=%s COLL_ALGO=%s COLL_REPRODUCIBLE=%d COLL_TEST_CHUNK=%ld", DDP_VERSION,
             algos[algo], settings->reproducible, chunk);
    return COLL_OK;
}

/* For the fuzzers of the plugin's parsers, which all read text. */
#ifndef DDP_FUZZ_H
#define DDP_FUZZ_H

#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Gets each line of the input in its own allocation, so that reading past one is caught. */
static void fuzz_lines(int count, char **lines);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size), *rest = text, *lines[16];
    int count = 0;
    while (rest && count < 16)
        lines[count++] = strdup(strsep(&rest, "\n"));
    fuzz_lines(count, lines);
    while (count)
        free(lines[--count]);
    free(text);
    return 0;
}

#endif

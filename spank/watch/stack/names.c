#include "spank/watch/stack/names.h"

#include "spank/base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* A C++ name is a row of parts, each after its length. This stops at anything else. */
static void put_parts(char *buffer, size_t size, const char *next)
{
    next += strspn(next, "ZL");
    bool nested = *next == 'N';
    next += strspn(next, "NKVRO");
    if (next[0] == 'S' && islower((unsigned char)next[1])) {
        text_copy(buffer, size, "std");
        next += 2;
    }
    const char *part = "";
    size_t length = 0;
    do {
        next += *next == 'L';
        if (!isdigit((unsigned char)*next))
            break;
        char *end;
        length = strtoul(next, &end, 10);
        part = end;
        length = strnlen(part, length < size ? length : size);
        next = part + length;
        if (!text_starts_with(part, "_GLOBAL__N"))
            text_append(buffer, size, "%s%.*s", *buffer ? "::" : "", (int)length, part);
    } while (nested);
    if (nested && (*next == 'C' || *next == 'D') && isdigit((unsigned char)next[1]))
        text_append(buffer, size, "::%s%.*s", *next == 'D' ? "~" : "", (int)length, part);
}

void name_of_symbol(char *buffer, size_t size, const char *symbol)
{
    *buffer = '\0';
    if (text_starts_with(symbol, "_Z"))
        put_parts(buffer, size, symbol + 2);
    if (!*buffer)
        text_append(buffer, size, "%.*s", (int)strcspn(symbol, ".@"), symbol);
}

/* 0 unless a printable character starts here. */
static size_t character_length(const unsigned char *text)
{
    static const uint32_t lowest[] = {0, 0, 0xa0, 0x800, 0x10000};
    if (*text < 0x80)
        return *text >= ' ' && *text != 0x7f;
    size_t length = *text < 0xc0 ? 0 : *text < 0xe0 ? 2 : *text < 0xf0 ? 3 : *text < 0xf8 ? 4 : 0;
    uint32_t character = *text & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        character = character << 6 | (text[i] & 63);
    }
    bool surrogate = character >= 0xd800 && character < 0xe000;
    return character < lowest[length] || surrogate || character > 0x10ffff ? 0 : length;
}

void name_clean(char *buffer, size_t size, const char *text)
{
    size_t used = 0;
    while (*text) {
        size_t length = character_length((const unsigned char *)text), step = length ? length : 1;
        if (used + step >= size)
            break;
        memcpy(buffer + used, length ? text : "?", step);
        used += step;
        text += step;
    }
    buffer[used] = '\0';
}

bool name_matches(const char *text, const char *patterns)
{
    while (*patterns) {
        char pattern[96];
        size_t length = strcspn(patterns, " ");
        if (*patterns == *text || strchr("*?[", *patterns)) {
            text_trim(pattern, sizeof pattern, patterns, length);
            if (fnmatch(pattern, text, 0) == 0)
                return true;
        }
        patterns += length + (patterns[length] == ' ');
    }
    return false;
}

const char *name_of_file(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

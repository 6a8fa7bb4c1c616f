#include "spank/watch/stack/python_lines.h"

/* 3.9: pairs of bytes to go forward, and lines to add from there on. */
static int64_t in_lnotab(const uint8_t *table, size_t size, int64_t offset)
{
    int64_t line = 0;
    for (size_t i = 0; i + 1 < size && (offset -= table[i]) >= 0; i += 2)
        line += (int8_t)table[i + 1];
    return line;
}

/* 3.10: pairs of a range's length, and lines to add for it. */
static int64_t in_ranges(const uint8_t *table, size_t size, int64_t offset)
{
    enum { NO_LINE = 0x80 };
    int64_t line = 0;
    for (size_t i = 0; i + 1 < size && offset >= 0; i += 2) {
        line += table[i + 1] == NO_LINE ? 0 : (int8_t)table[i + 1];
        offset -= table[i];
    }
    return line;
}

static int64_t signed_varint(const uint8_t *bytes, size_t size)
{
    int64_t value = 0;
    for (size_t i = 0; i < size && i < 6; i++) {
        value |= (int64_t)(bytes[i] & 63) << (6 * i);
        if (!(bytes[i] & 64))
            break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* From 3.11: entries whose first byte alone has its top bit set, and holds a form and a length. */
static int64_t in_locations(const uint8_t *table, size_t size, int64_t offset)
{
    enum { SAME_LINE = 10, TWO_BELOW = 12, NO_COLUMNS = 13, LONG_FORM = 14 };
    int64_t line = 0;
    for (size_t i = 0; i < size && offset >= 0; i++) {
        if (!(table[i] & 128))
            continue;
        int form = table[i] >> 3 & 15;
        if (form >= SAME_LINE && form <= TWO_BELOW)
            line += form - SAME_LINE;
        else if (form == NO_COLUMNS || form == LONG_FORM)
            line += signed_varint(table + i + 1, size - i - 1);
        offset -= 2L * ((table[i] & 7) + 1);
    }
    return line;
}

int64_t python_line_at(unsigned minor, const uint8_t *table, size_t size, int64_t offset)
{
    return (minor == 9 ? in_lnotab : minor == 10 ? in_ranges : in_locations)(table, size, offset);
}

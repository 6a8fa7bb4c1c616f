#include "spank/base/record.h"

#include <string.h>

static bool is_control(char c)
{
    return (unsigned char)c < ' ' || c == '\x7f';
}

void record_write(const struct field *fields, const void *record, char *line, size_t size)
{
    for (; fields->size; fields++) {
        const void *value = (const char *)record + fields->offset;
        char *start = strchr(line, '\0');
        size_t room = size - (size_t)(start - line);
        if (fields->type == FIELD_TEXT)
            text_append(start, room, "%s", (const char *)value);
        else if (fields->type == FIELD_NUMBER)
            text_append(start, room, "%u", *(const uint32_t *)value);
        else
            text_append(start, room, "%d", *(const bool *)value);
        for (char *c = start; *c; c++)
            if (is_control(*c))
                *c = '?';
        text_append(start, room, "\t");
    }
}

static bool read_field(const struct field *field, void *value, const char *text, size_t length)
{
    if (field->type == FIELD_TEXT) {
        if (length >= field->size)
            return false;
        text_copy(value, length + 1, text);
        return true;
    }
    char digits[12];
    uint32_t number;
    if (!text_trim(digits, sizeof digits, text, length) ||
        !text_number(digits, 0, field->highest, &number))
        return false;
    if (field->type == FIELD_NUMBER)
        *(uint32_t *)value = number;
    else
        *(bool *)value = number;
    return true;
}

bool record_read(const struct field *fields, void *record, const char **cursor)
{
    for (; fields->size; fields++) {
        size_t length = 0;
        while (!is_control((*cursor)[length]))
            length++;
        if ((*cursor)[length] != '\t' ||
            !read_field(fields, (char *)record + fields->offset, *cursor, length))
            return false;
        *cursor += length + 1;
    }
    return true;
}

#include "spank/base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

bool fail(struct problem *problem, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem->text, sizeof problem->text, format, arguments);
    va_end(arguments);
    return false;
}

void text_copy(char *buffer, size_t size, const char *text)
{
    size_t length = strnlen(text, size - 1);
    memcpy(buffer, text, length);
    buffer[length] = '\0';
}

void text_append(char *buffer, size_t size, const char *format, ...)
{
    size_t used = strlen(buffer);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(buffer + used, size - used, format, arguments);
    va_end(arguments);
}

bool text_trim(char *buffer, size_t size, const char *text, size_t length)
{
    for (; length && isspace((unsigned char)*text); length--)
        text++;
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    text_copy(buffer, length < size ? length + 1 : size, text);
    return length < size;
}

bool text_number(const char *text, uint32_t low, uint32_t high, uint32_t *number)
{
    if (!text || !*text)
        return false;
    uint64_t value = 0;
    for (; *text; text++) {
        if (*text < '0' || *text > '9')
            return false;
        value = value * 10 + (uint64_t)(*text - '0');
        if (value > high)
            return false;
    }
    if (value < low)
        return false;
    *number = (uint32_t)value;
    return true;
}

uint32_t text_count_items(const char *list)
{
    if (!list || !*list)
        return 0;
    uint32_t count = 1;
    for (; *list; list++)
        count += *list == ',';
    return count;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_random(char *buffer, size_t size, struct problem *problem)
{
    if (getrandom(buffer, size, 0) != (ssize_t)size)
        return fail(problem, "cannot get random bytes: %m");
    for (size_t i = 0; i < size; i++)
        buffer[i] = "0123456789abcdef"[buffer[i] & 15];
    buffer[size - 1] = '\0';
    return true;
}

#include "spank/base/hostlist.h"

#include "spank/base/text.h"

#include <string.h>

enum { NAMES_MOST = 1 << 20 };

/* Reads digits at `*cursor` and moves past them. Returns how many, or 0. */
static int read_number(const char **cursor, uint32_t *number)
{
    char digits[11];
    size_t length = strspn(*cursor, "0123456789");
    if (!text_trim(digits, sizeof digits, *cursor, length) ||
        !text_number(digits, 0, UINT32_MAX - 1, number))
        return 0;
    *cursor += length;
    return (int)length;
}

/* Reads "7" or "07-12". Returns the width to pad to, or 0. */
static int read_range(const char **cursor, uint32_t *low, uint32_t *high)
{
    int width = read_number(cursor, low);
    if (!width)
        return 0;
    *high = *low;
    if (**cursor != '-')
        return width;
    ++*cursor;
    return read_number(cursor, high) && *high >= *low ? width : 0;
}

bool hostlist_each(const char *list, void (*visit)(const char *name, void *context), void *context)
{
    uint32_t names = 0;
    for (; *list; list += *list == ',') {
        char name[NODE_NAME_SIZE];
        size_t length = strcspn(list, "[,");
        if (length >= sizeof name)
            return false;
        text_copy(name, length + 1, list);
        list += length;
        if (*list != '[') {
            visit(name, context);
            continue;
        }
        do {
            uint32_t low, high;
            list++;
            int width = read_range(&list, &low, &high);
            if (!width || high - low >= NAMES_MOST - names)
                return false;
            for (; low <= high; low++, names++) {
                name[length] = '\0';
                text_append(name, sizeof name, "%0*u", width, low);
                visit(name, context);
            }
        } while (*list == ',');
        if (*list++ != ']' || (*list && *list != ','))
            return false;
    }
    return true;
}

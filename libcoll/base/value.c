#include "libcoll/base/value.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SPACES " \t\r\n\v\f"
#define DIGITS "0123456789"

enum { MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR };

static const char *after_spaces(const char *text)
{
    return text + strspn(text, SPACES);
}

/* Moves past the word at `*text` if it is one of `words`, which each end in a space. The host
 * program's locale has no say. */
static bool take_word(const char **text, const char *words)
{
    size_t length = 0;
    char word[16];
    for (char c;
         length < sizeof word - 1 && (c = (char)((*text)[length] | 0x20)) >= 'a' && c <= 'z';)
        word[length++] = c;
    word[length] = ' ';
    for (; *words; words = strchr(words, ' ') + 1) {
        if (strncmp(words, word, length + 1) == 0) {
            *text = after_spaces(*text + length);
            return true;
        }
    }
    return false;
}

bool value_switch(const char *text, bool *on)
{
    text = after_spaces(text);
    bool yes = *text == '1';
    if (yes || *text == '0')
        text = after_spaces(text + 1);
    else if (take_word(&text, "on true yes "))
        yes = true;
    else if (!take_word(&text, "off false no "))
        return false;
    if (!*text)
        *on = yes;
    return !*text;
}

static bool take_number(const char **text, double *number)
{
    const char *digits = *text + (**text == '+');
    /* The host program's locale may have a decimal comma. */
    locale_t plain = strspn(digits, DIGITS ".") ? newlocale(LC_ALL_MASK, "C", NULL) : NULL;
    if (!plain)
        return false;
    char *end;
    *number = strtod_l(digits, &end, plain);
    freelocale(plain);
    *text = after_spaces(end);
    return end != digits;
}

static bool read_with_units(const char *text, double *total)
{
    static const struct {
        const char *words;
        double seconds;
    } units[] = {
        {"d day days ", DAY},
        {"h hr hrs hour hours ", HOUR},
        {"m min mins minute minutes ", MINUTE},
        {"s sec secs second seconds ", 1},
        {"ms ", 1e-3},
    };
    size_t next = 0, count = sizeof units / sizeof *units;
    do {
        double number;
        if (!take_number(&text, &number))
            return false;
        if (!*text && next == 0) {
            *total = number;
            return true;
        }
        while (next < count && !take_word(&text, units[next].words))
            next++;
        if (next == count)
            return false;
        *total += number * units[next++].seconds;
    } while (*text);
    return true;
}

static bool read_clock(const char *text, double *total)
{
    static const double units[] = {DAY, HOUR, MINUTE, 1};
    bool has_days = text[strspn(text, DIGITS)] == '-';
    size_t unit = has_days ? 0 : strchr(text, ':') == strrchr(text, ':') ? 2 : 1;
    for (; unit < 4 && strspn(text, DIGITS); unit++) {
        char *end;
        *total += (double)strtoull(text, &end, 10) * units[unit];
        if (*end != (unit ? ':' : '-'))
            return !*after_spaces(end);
        text = end + 1;
    }
    return false;
}

bool value_duration(const char *text, double *seconds)
{
    double total = 0;
    text = after_spaces(text);
    char mark = text[strspn(text, DIGITS)];
    if (!(mark == ':' || mark == '-' ? read_clock : read_with_units)(text, &total) ||
        !isfinite(total))
        return false;
    *seconds = total;
    return true;
}

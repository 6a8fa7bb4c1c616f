#include "examples/mlp/number.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool parse_real(const char *text, long double *value)
{
    char *end;
    *value = strtold(text, &end);
    return end != text && end[strspn(end, " \t\r\n")] == '\0';
}

bool parse_whole(const char *text, uint64_t least, uint64_t most, uint64_t *value)
{
    long double number; /* holds every 64-bit integer exactly */
    if (!parse_real(text, &number) || number != floorl(number) || number < least || number > most)
        return false;
    *value = (uint64_t)number;
    return true;
}

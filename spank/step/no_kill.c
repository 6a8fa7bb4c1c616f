#include "spank/step/no_kill.h"

#include <string.h>
#include <strings.h>

bool no_kill_is_on(const char *value)
{
    return strcasecmp(value, "off") != 0 && strcasecmp(value, "no") != 0;
}

bool no_kill_is_flag(const char *word)
{
    size_t length = strcspn(word, "=");
    if (length >= strlen("--no-k") && strncmp(word, "--no-kill", length) == 0)
        return no_kill_is_on(word + length + (word[length] == '='));
    if (*word != '-')
        return false;
    word += 1 + strspn(word + 1, "HOQWsv");
    return *word == 'k' && no_kill_is_on(word + 1);
}

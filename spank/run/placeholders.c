#include "spank/run/placeholders.h"

#include "spank/step/variables.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The variable whose placeholder starts at `text`, or NULL. */
static const char *name_at(const char *text)
{
    if (*text++ != '{')
        return NULL;
    for (const struct variable *known = variables; known->name; known++)
        if (known->policy < POLICY_FOREIGN && text_starts_with(text, known->name) &&
            text[strlen(known->name)] == '}')
            return known->name;
    return NULL;
}

static bool write_replaced(FILE *out, const char *word, struct problem *problem)
{
    for (const char *at = word; *at; at++) {
        const char *name = at > word && at[-1] == '$' ? NULL : name_at(at);
        if (!name) {
            fputc(*at, out);
            continue;
        }
        const char *value = getenv(name);
        if (strcmp(name, "COLL_SECRET") == 0)
            return fail(problem,
                        "{%s} would show the secret to every user of the node. Read it "
                        "from the environment",
                        name);
        if (!value)
            return fail(problem,
                        "{%s} has no value in this step; --ddp-explain lists those that do", name);
        fputs(value, out);
        at += strlen(name) + 1;
    }
    return true;
}

char *placeholders_replace(const char *word, struct problem *problem)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    bool replaced = !out || write_replaced(out, word, problem);
    if (!out || fclose(out) != 0)
        replaced = fail(problem, "out of memory");
    if (replaced)
        return text;
    free(text);
    return NULL;
}

#include "spank/step/ledger.h"

#include "spank/step/variables.h"

#include <stdio.h>
#include <string.h>

/* Fingerprints of the NAME=VALUE pairs that the step left. */
#define OURS_VARIABLE "SLURM_DDP_OURS"
/* Before a name: the value that it had. */
#define EARLIER_PREFIX "SLURM_DDP_WAS_"

struct fingerprint {
    char text[10];
};

static uint32_t fnv1a(uint32_t hash, const char *text)
{
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 16777619U;
    return hash;
}

static struct fingerprint fingerprint_of(const char *name, const char *value)
{
    struct fingerprint print;
    uint32_t hash = fnv1a(2166136261U, name);
    snprintf(print.text, sizeof print.text, "%08x.", value ? fnv1a(fnv1a(hash, "="), value) : hash);
    return print;
}

void ledger_put(struct ledger *ledger, const char *name, const char *value)
{
    const struct environment *environment = ledger->environment;
    const char *earlier = environment_get(environment, name);
    if (!earlier && !value)
        return;
    /* People print their SLURM variables into logs. */
    if (earlier && !strstr(name, "SECRET"))
        ledger->failed |=
            !environment_put(environment, prefixed(EARLIER_PREFIX, name).text, earlier);
    text_append(ledger->fingerprints, sizeof ledger->fingerprints, "%s",
                fingerprint_of(name, value).text);
    ledger->failed |= !environment_put(environment, name, value);
}

bool ledger_close(struct ledger *ledger)
{
    return environment_put(ledger->environment, OURS_VARIABLE, ledger->fingerprints) &&
           !ledger->failed;
}

static void undo_one(const struct environment *environment, const char *name)
{
    struct name earlier = prefixed(EARLIER_PREFIX, name);
    if (strstr(environment_get(environment, OURS_VARIABLE),
               fingerprint_of(name, environment_get(environment, name)).text))
        environment_put(environment, name, environment_get(environment, earlier.text));
    environment_put(environment, earlier.text, NULL);
}

void ledger_undo_one(const struct environment *environment, const char *name)
{
    if (!environment_get(environment, OURS_VARIABLE))
        return;
    undo_one(environment, name);
    undo_one(environment, prefixed(CONTAINER_PREFIX, name).text);
}

void ledger_undo(const struct environment *environment)
{
    if (!environment_get(environment, OURS_VARIABLE))
        return;
    for (const struct variable *variable = variables; variable->name; variable++)
        ledger_undo_one(environment, variable->name);
    environment_put(environment, OURS_VARIABLE, NULL);
}

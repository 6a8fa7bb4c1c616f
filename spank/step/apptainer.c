#include "spank/step/apptainer.h"

#include "spank/step/traits.h"
#include "spank/step/variables.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Apptainer evaluates these in a value, as a shell would. */
#define ACTIVE_CHARACTERS "$`\\\"'"
#define ACTIVE_PATTERN "*[\\$\\`\\\\\\\"\\']*"

/* A double quote alone does get through, and TF_CONFIG cannot do without. */
static bool is_evaluated(const char *name, const char *value)
{
    return strpbrk(value, strcmp(name, "TF_CONFIG") == 0 ? "$`\\'" : ACTIVE_CHARACTERS);
}

static bool differs_by_worker(const char *name)
{
    static const char *const names[] = {"RANK",       "WORLD_SIZE",       "LOCAL_RANK",
                                        "GROUP_RANK", "LOCAL_WORLD_SIZE", "GROUP_WORLD_SIZE"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

/*
 * A copy is fixed when the task starts, and beats what a launcher or a script sets afterwards. But
 * Apptainer runs APPTAINER_ENV_FILE as a shell script when it starts, and that beats the copies. So
 * each line there takes the value of that moment, unless the user has made a copy of their own.
 */
static int open_script(struct ledger *ledger, const struct report *task)
{
    if (task->traits & TRAIT_CONTAINER_FIRST ||
        environment_get(ledger->environment, "APPTAINER_ENV_FILE"))
        return -1;
    int first = memfd_create("ddp-apptainer", MFD_CLOEXEC);
    if (first < 0)
        return -1;
    int fd = fcntl(first, F_DUPFD, DESCRIPTOR_LOWEST);
    close(first);
    /* By process id, since a launcher's workers do not inherit the descriptor. */
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), fd);
    if (fd >= 0)
        ledger_put(ledger, "APPTAINER_ENV_FILE", path);
    return fd;
}

void apptainer_carry(struct ledger *ledger, const struct report *task)
{
    const struct environment *environment = ledger->environment;
    int script = open_script(ledger, task);
    bool has_workers = script >= 0 && task->tasks == 1 && task->traits & TRAIT_LAUNCHER;
    for (const struct variable *variable = variables; variable->name; variable++) {
        const char *name = variable->name, *value = environment_get(environment, name);
        struct name copy = prefixed(CONTAINER_PREFIX, name);
        if (variable->policy == POLICY_HOST || environment_get(environment, copy.text))
            continue;
        if (value && (is_evaluated(name, value) || (has_workers && differs_by_worker(name))))
            value = NULL;
        ledger_put(ledger, copy.text, value);
        if (script >= 0)
            dprintf(script,
                    "[ \"${%s-}\" != '%s' ] || case ${%s-\\$} in " ACTIVE_PATTERN
                    ") ;; *) %s=$%s ;; esac\n",
                    copy.text, value ? value : "", name, name, name);
    }
}

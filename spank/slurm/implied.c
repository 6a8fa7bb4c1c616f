#include "spank/slurm/implied.h"

#include "spank/slurm/invocation.h"
#include "spank/slurm/linkage.h"
#include "spank/step/pmix_rule.h"

#include <dlfcn.h>
#include <envz.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The names of the variables that were added, each followed by a comma. Also the loop guard. */
#define IMPLIED_VARIABLE "SLURM_DDP_IMPLIED"
#define MPI_VARIABLE "SLURM_MPI_TYPE"
#define PMI2_TYPE "pmi2"
#define CPUS_VARIABLE "SRUN_CPUS_PER_TASK"

enum { COMPONENTS_MOST = 128 }; /* Slurm's limit for a heterogeneous job */
enum { NAMES_SIZE = (COMPONENTS_MOST + 2) * 40 };

struct additions {
    struct words environment;
    char names[NAMES_SIZE];
    struct word running_type; /* the MPI type that this srun was started with */
    bool out_of_memory, lacks_pmix;
};

static const char *original(const struct additions *additions, const char *name)
{
    return envz_get(additions->environment.text, additions->environment.size, name);
}

static void put(struct additions *additions, const char *name, const char *value)
{
    if (envz_add(&additions->environment.text, &additions->environment.size, name, value) != 0)
        additions->out_of_memory = true;
}

static void imply(struct additions *additions, const char *name, const char *value)
{
    if (!value || original(additions, name))
        return;
    put(additions, name, value);
    text_append(additions->names, sizeof additions->names, "%s,", name);
}

/* Distributions ship Slurm's plugin without the library that it loads, and srun would exit. */
static bool starts_quietly(const char *path)
{
    void *plugin = dlopen(path, RTLD_LAZY);
    int (*init)(void) = plugin ? (int (*)(void))dlsym(plugin, "init") : NULL;
    int errors = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (errors >= 0)
        dup2(nowhere, STDERR_FILENO);
    bool starts = init && init() == SLURM_SUCCESS;
    dup2(errors, STDERR_FILENO);
    close(errors);
    close(nowhere);
    return starts;
}

static bool is_colon(const char *word)
{
    return strcmp(word, ":") == 0;
}

static bool joins_components(const char *word)
{
    return is_colon(word) || text_starts_with(word, "--het-g") ||
           text_starts_with(word, "--pack-g");
}

static bool slurm_has(const char *type)
{
    for (const char *folders = slurm_conf.plugindir; folders && *folders;) {
        char path[PATH_MAX] = "";
        int length = (int)strcspn(folders, ":");
        text_append(path, sizeof path, "%.*s/mpi_%s.so", length, folders, type);
        if (access(path, R_OK) == 0)
            return starts_quietly(path);
        folders += length + (folders[length] == ':');
    }
    return false;
}

static bool names_mpi(const char *word)
{
    return strcmp(word, "--mpi") == 0 || text_starts_with(word, "--mpi=");
}

static void imply_mpi(struct additions *additions, const struct site *site,
                      const struct options *options, bool parsed)
{
    const char *sites_type = slurm_conf.mpi_default;
    if (original(additions, MPI_VARIABLE) || (sites_type && strcmp(sites_type, "none") != 0))
        return;
    struct step_shape shape = {
        SLURM_VERSION_MAJOR(SLURM_VERSION_NUMBER) * 100 + SLURM_VERSION_MINOR(SLURM_VERSION_NUMBER),
        invocation_find(joins_components).text[0], getenv("SLURM_HET_SIZE") != NULL};
    enum pmix_rule rule = pmix_rule(site, options, shape);
    /* After a colon, optind counts from there. */
    int command = parsed && !invocation_find(is_colon).text[0] ? optind : 0;
    enum pmi pmi = rule == PMIX_NO ? PMI_NONE : rule == PMIX_YES ? PMI_X : linkage_pmi(command);
    if (pmi == PMI_NONE)
        return;
    /* Every Slurm has PMI-2. A type that we have implied has been tried, and is running. */
    if (pmi == PMI_2)
        imply(additions, MPI_VARIABLE, PMI2_TYPE);
    else if (strcmp(additions->running_type.text, site->mpi_type) == 0 || slurm_has(site->mpi_type))
        imply(additions, MPI_VARIABLE, site->mpi_type);
    else if (parsed && options->profiles & PROFILE_MPI && !invocation_find(names_mpi).text[0])
        additions->lacks_pmix = true;
}

/* Before 23.11, srun ignores the job's --cpus-per-task. */
static void imply_cpus(struct additions *additions)
{
    if (SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 11, 0) || !getenv("SLURM_JOB_ID") ||
        original(additions, CPUS_VARIABLE))
        return;
    uint32_t components = 0;
    if (!text_number(getenv("SLURM_HET_SIZE"), 1, COMPONENTS_MOST, &components))
        imply(additions, CPUS_VARIABLE, getenv("SLURM_CPUS_PER_TASK"));
    for (uint32_t i = 0; i < components; i++) {
        char from[48] = "", to[48] = "";
        text_append(from, sizeof from, "SLURM_CPUS_PER_TASK_HET_GROUP_%u", i);
        text_append(to, sizeof to, CPUS_VARIABLE "_HET_GROUP_%u", i);
        imply(additions, to, getenv(from));
    }
}

static const char *get_original(void *additions, const char *name)
{
    return original(additions, name);
}

static const char *mpi_type(const struct additions *additions)
{
    const char *type = original(additions, MPI_VARIABLE);
    /* A user's value that is cut short would differ from itself, and restart srun for ever. */
    return type && strlen(type) < sizeof additions->running_type.text ? type : "";
}

static bool remove_original(void *context, const char *name, const char *no_value)
{
    struct additions *additions = context;
    (void)no_value;
    envz_remove(&additions->environment.text, &additions->environment.size, name);
    return true;
}

bool implied_restart(const struct site *site, const struct options *options, bool parsed,
                     struct problem *problem)
{
    const char *present = getenv(IMPLIED_VARIABLE);
    if (present ? !parsed : !options->on)
        return true;
    struct additions additions = {0};
    /* Not the present environment, where srun has stored the MPI type that it settled on. */
    bool done = invocation_read("environ", &additions.environment, problem);
    text_copy(additions.running_type.text, sizeof additions.running_type.text,
              mpi_type(&additions));
    implied_forget(&(struct environment){get_original, remove_original, &additions});
    if (done && options->on) {
        imply_mpi(&additions, site, options, parsed);
        imply_cpus(&additions);
        put(&additions, IMPLIED_VARIABLE, additions.names);
    }
    if (additions.out_of_memory) {
        done = fail(problem, "out of memory");
    } else if (done && (strcmp(additions.names, present ? present : "") != 0 ||
                        strcmp(mpi_type(&additions), additions.running_type.text) != 0)) {
        invocation_repeat(&additions.environment, problem);
        done = false;
    } else if (additions.lacks_pmix) {
        fprintf(stderr,
                "ddp: warning: this Slurm cannot load %s, so MPI's ranks may not find each other. "
                "Choose another with --mpi, from srun --mpi=list\n",
                site->mpi_type);
    }
    free(additions.environment.text);
    return done;
}

void implied_describe(const struct site *site, char *text, size_t size)
{
    const char *names = getenv(IMPLIED_VARIABLE), *cpus = getenv(CPUS_VARIABLE);
    const char *type = getenv(MPI_VARIABLE);
    if (names && strstr(names, MPI_VARIABLE))
        text_append(text, size, " --mpi=%s",
                    type && strcmp(type, PMI2_TYPE) == 0 ? type : site->mpi_type);
    if (names && strstr(names, CPUS_VARIABLE))
        text_append(text, size, " --cpus-per-task=%s", cpus ? cpus : "(each component's)");
}

void implied_forget(const struct environment *environment)
{
    const char *list = environment_get(environment, IMPLIED_VARIABLE);
    if (!list)
        return;
    char copy[NAMES_SIZE];
    const char *names = copy;
    text_copy(copy, sizeof copy, list);
    for (const char *end; (end = strchr(names, ',')); names = end + 1) {
        char name[48];
        text_trim(name, sizeof name, names, (size_t)(end - names));
        if (strcmp(name, MPI_VARIABLE) == 0 || text_starts_with(name, CPUS_VARIABLE))
            environment->put(environment->context, name, NULL);
    }
    environment->put(environment->context, IMPLIED_VARIABLE, NULL);
}

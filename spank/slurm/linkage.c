#include "spank/slurm/linkage.h"

#include "spank/slurm/invocation.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* The folder that srun's --chdir gives the tasks. */
static const char *task_folder(char *const *words, int command)
{
    const char *folder = getenv("SLURM_REMOTE_CWD");
    for (int i = 1; i < command; i++) {
        if (strcmp(words[i], "-D") == 0 || strcmp(words[i], "--chdir") == 0)
            folder = words[i + 1];
        else if (text_starts_with(words[i], "--chdir="))
            folder = words[i] + strlen("--chdir=");
        else if (text_starts_with(words[i], "-D"))
            folder = words[i] + strlen("-D");
    }
    return folder ? folder : ".";
}

static bool is_program(char *path, const char *folder, size_t length, const char *name)
{
    struct stat status;
    snprintf(path, PATH_MAX, "%.*s/%s", (int)length, folder, name);
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

/* As slurmstepd does: on PATH, and then in the tasks' folder. */
static bool locate(char *path, const char *name, const char *folder)
{
    if (*name == '/')
        return is_program(path, "", 0, name);
    for (const char *list = *name == '.' ? NULL : getenv("PATH"); list && *list;) {
        size_t length = strcspn(list, ":");
        if (length && is_program(path, list, length, name))
            return true;
        list += length + (list[length] == ':');
    }
    return is_program(path, folder, strlen(folder), name);
}

/* Returns the index of the first word from `first` on that names a program, or 0. */
static int find_program(char *path, char *const *words, int first, const char *folder)
{
    for (int i = first; words[i]; i++)
        if (*words[i] != '-' && locate(path, words[i], folder))
            return i;
    return 0;
}

/*
 * As ldd does, whose shell would add 15 ms to every step. The loader follows libraries' own needs,
 * and names those that only the nodes have. Returns 0 if it cannot be started.
 */
static pid_t ask_loader(const char *option, const char *path, int output)
{
    /* Not LD_PRELOAD or LD_AUDIT, which would run the user's code. */
    char *environment[3] = {"LD_TRACE_LOADED_OBJECTS=1"};
    for (char **entry = environ; *entry; entry++)
        if (text_starts_with(*entry, "LD_LIBRARY_PATH="))
            environment[1] = *entry;
    Dl_info loader;
    if (!dladdr((void *)getauxval(AT_BASE), &loader)) // NOLINT(performance-no-int-to-ptr)
        return 0;
    char *words[] = {(char *)loader.dli_fname, (char *)(option ? option : path),
                     option ? (char *)path : NULL, NULL};
    posix_spawn_file_actions_t actions;
    pid_t child;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    int error = posix_spawn(&child, words[0], &actions, NULL, words, environment);
    posix_spawn_file_actions_destroy(&actions);
    return error ? 0 : child;
}

/* Old loaders crash when asked to list any other file's libraries. Where SIGCHLD is ignored there
 * is no status, and the listing must tell. */
static bool is_dynamic(const char *path, int output)
{
    int status = 0;
    pid_t child = ask_loader("--verify", path, output);
    if (child)
        waitpid(child, &status, 0);
    return child && status == 0;
}

/* The soname of MPICH, MVAPICH and Intel MPI. One that only the nodes have may need libpmix, and
 * Intel's loads the library that the user names. */
static bool is_plain_mpich(const char *line)
{
    return text_starts_with(line, "\tlibmpi.so.12 => ") && !strstr(line, "=> not found") &&
           !getenv("I_MPI_PMI_LIBRARY") && !getenv("I_MPI_PMI");
}

static enum pmi judge_libraries(const char *path)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return PMI_NONE;
    pid_t child = is_dynamic(path, ends[1]) ? ask_loader(NULL, path, ends[1]) : 0;
    close(ends[1]);
    FILE *listing = fdopen(ends[0], "r");
    bool found = false, mpich = false, pmix = false;
    for (char line[PATH_MAX]; listing && fgets(line, sizeof line, listing);) {
        found |= text_starts_with(line, "\tlibmpi.") || text_starts_with(line, "\tlibmpi_") ||
                 text_starts_with(line, "\tlibcoll.");
        mpich |= is_plain_mpich(line);
        pmix |= text_starts_with(line, "\tlibpmix.");
    }
    if (listing)
        fclose(listing);
    else
        close(ends[0]);
    if (child)
        waitpid(child, NULL, 0);
    return mpich && !pmix ? PMI_2 : found || pmix ? PMI_X : PMI_NONE;
}

enum pmi linkage_pmi(int command)
{
    static char known[PATH_MAX];
    static enum pmi needs;
    char path[PATH_MAX];
    int count;
    char *const *words = invocation_arguments(&count);
    if (!count || command >= count)
        return PMI_NONE;
    const char *folder = task_folder(words, command ? command : count - 1);
    if (command ? !locate(path, words[command], folder)
                : !(command = find_program(path, words, 1, folder)))
        return PMI_NONE;
    if (strcmp(basename(path), "ddp-run") == 0 && !find_program(path, words, command + 1, folder))
        return PMI_NONE;
    if (strcmp(path, known) != 0)
        needs = judge_libraries(path);
    text_copy(known, sizeof known, path);
    return needs;
}

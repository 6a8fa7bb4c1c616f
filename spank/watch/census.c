#include "spank/watch/census.h"

#include <envz.h>
#include <stdlib.h>
#include <string.h>

enum { DEPTH_MOST = 32 };

/* The variables that a launcher gives each worker. */
enum { RANK, LOCAL_RANK, WORLD_SIZE, RESTART_COUNT, BADGE_FIELDS };

struct badge {
    uint32_t values[BADGE_FIELDS];
};

struct walk {
    struct census *census;
    struct pids communicators; /* those that are still there */
};

/* A variable that is missing, as in a container with a clean environment, keeps its value. Returns
 * whether any has changed. */
static bool read_badge(pid_t process, struct badge *badge)
{
    static const char *const names[] = {"RANK", "LOCAL_RANK", "WORLD_SIZE",
                                        "TORCHELASTIC_RESTART_COUNT"};
    struct badge before = *badge;
    size_t length;
    char *variables = process_read_all(process, "environ", &length);
    for (size_t i = 0; variables && i < BADGE_FIELDS; i++)
        text_number(envz_get(variables, length + 1, names[i]), 0, INT32_MAX, &badge->values[i]);
    free(variables);
    return memcmp(&before, badge, sizeof before) != 0;
}

static bool maps_any(pid_t process, const char *const *names)
{
    size_t length;
    char *maps = process_read_all(process, "maps", &length);
    while (maps && *names && !strstr(maps, *names))
        names++;
    bool found = maps && *names;
    free(maps);
    return found;
}

static bool communicates(struct walk *walk, pid_t process)
{
    static const char *const libraries[] = {"/libtorch", "/jaxlib/",  "/libtensorflow", "/libmpi",
                                            "/libcoll.", "/libnccl.", "/librccl.",      NULL};
    if (!pids_contain(&walk->census->communicators, process) && !maps_any(process, libraries))
        return false;
    pids_add(&walk->communicators, process);
    return true;
}

/* Where no process has loaded a framework yet: the outermost Python, or else the newest leaf. */
static pid_t most_telling(const struct census *census, pid_t process, int depth, bool *is_python)
{
    *is_python = maps_any(process, (const char *const[]){"/python3", "/libpython3", NULL});
    if (depth == DEPTH_MOST || (*is_python && !pids_contain(&census->parents, process)))
        return process;
    struct pids children = {0};
    pids_add_children(&children, process, true);
    bool found_python = false;
    pid_t found = process;
    for (size_t i = 0; i < children.count && !found_python; i++)
        found = most_telling(census, children.at[i], depth + 1, &found_python);
    free(children.at);
    if (*is_python && !found_python)
        return process;
    *is_python = found_python;
    return found;
}

static void add_rank(struct census *census, struct counted_rank rank)
{
    if (census->count < RANKS_PER_TASK_MOST)
        census->ranks[census->count++] = rank;
}

static void visit(struct walk *walk, pid_t process, struct badge badge, bool is_worker, bool is_new,
                  int depth)
{
    struct census *census = walk->census;
    bool has_framework = communicates(walk, process), is_launcher = false, is_python;
    /* A rank's own children, such as its data loader's, are part of it. */
    bool is_wrapper = !has_framework || pids_contain(&census->parents, process);
    size_t before = census->count;
    struct pids children = {0};
    if (depth < DEPTH_MOST)
        pids_add_children(&children, process, is_wrapper);
    for (size_t i = 0; i < children.count; i++) {
        struct badge own = badge;
        bool differs = read_badge(children.at[i], &own);
        /* Lightning's first process is a rank itself, and starts the others from LOCAL_RANK 1. */
        is_launcher |= differs && own.values[LOCAL_RANK] == 0;
        if (differs || is_wrapper)
            visit(walk, children.at[i], own, is_worker || differs, differs, depth + 1);
    }
    free(children.at);
    if (is_launcher && has_framework)
        census->launcher = process;
    if (census->count > before && (is_wrapper || is_launcher))
        return;
    if (!has_framework && !is_new)
        return;
    pid_t rank = has_framework ? process : most_telling(census, process, depth, &is_python);
    add_rank(census, (struct counted_rank){rank, badge.values[RANK], is_worker, has_framework});
}

void census_take(struct census *census, pid_t program, uint32_t task)
{
    struct walk walk = {.census = census};
    struct badge badge = {{task, UINT32_MAX, UINT32_MAX, UINT32_MAX}};
    read_badge(program, &badge);
    census->count = 0;
    visit(&walk, program, badge, false, true, 0);
    free(census->communicators.at);
    census->communicators = walk.communicators;
    size_t kept = 0;
    struct process_state state;
    for (size_t i = 0; i < census->parents.count; i++)
        if (process_state(census->parents.at[i], 0, &state))
            census->parents.at[kept++] = census->parents.at[i];
    census->parents.count = kept;
}

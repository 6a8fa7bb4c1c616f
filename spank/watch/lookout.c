#include "spank/watch/lookout.h"

#include "spank/base/procfs.h"
#include "spank/step/notices.h"

#include <argz.h>
#include <envz.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* Most programs show what they are at their start. Later, a look is for the next in a script.
     */
    EAGER_TICKS = 20,
    LATER_PERIOD = 10,
    PROCESSES_MOST = 2 * RANKS_PER_TASK_MOST,
    DEPTH_MOST = 32,
    CONFIG_MOST = 64 * 1024,
    BUSY_CPU = 100, /* milliseconds in a tick */
};

/* What a launcher gives each worker anew. */
struct badge {
    uint32_t rank, world_size, local_rank, restarts;
};

struct walk {
    struct lookout *lookout;
    const struct watch_orders *orders;
    struct doings doings;
    pid_t launcher;
    uint32_t visited;
    bool has_several_launchers;
};

static const char *variable(const struct surroundings *own, const char *name)
{
    return envz_get(own->variables, own->length, name);
}

/* As the process would find it, also in a container. */
static char *read_file(const void *process, const char *path)
{
    char whole[1024] = "", *text = calloc(1, CONFIG_MOST);
    struct stat status;
    text_append(whole, sizeof whole, "/proc/%d/%s/%s", *(const pid_t *)process,
                *path == '/' ? "root" : "cwd", path);
    /* A pipe's text is the launcher's. */
    int fd = text && stat(whole, &status) == 0 && S_ISREG(status.st_mode)
                 ? open(whole, O_RDONLY | O_CLOEXEC)
                 : -1;
    if (fd < 0 || read(fd, text, CONFIG_MOST - 1) < 0) {
        free(text);
        text = NULL;
    }
    if (fd >= 0)
        close(fd);
    return text;
}

static void read_launch(pid_t process, const struct surroundings *own, struct launch *launch)
{
    size_t length = 0;
    char *line = process_read_all(process, "cmdline", &length);
    size_t count = line ? argz_count(line, length + 1) : 0;
    char **words = calloc(count + 1, sizeof *words);
    *launch = (struct launch){0};
    if (words && count) {
        argz_extract(line, length + 1, words);
        launch_read((int)count, words, own, launch);
    }
    free(words);
    free(line);
}

/* A variable that is missing, as in a container with a clean environment, keeps its value. */
static struct badge read_badge(const struct surroundings *own, struct badge badge)
{
    text_number(variable(own, "RANK"), 0, INT32_MAX, &badge.rank);
    text_number(variable(own, "WORLD_SIZE"), 0, INT32_MAX, &badge.world_size);
    text_number(variable(own, "LOCAL_RANK"), 0, INT32_MAX, &badge.local_rank);
    text_number(variable(own, "TORCHELASTIC_RESTART_COUNT"), 0, INT32_MAX, &badge.restarts);
    return badge;
}

static void take_worker(struct doings *doings, const struct surroundings *own, struct badge badge)
{
    if (doings->workers++ && badge.rank >= doings->first_rank)
        return;
    const char *host = variable(own, "MASTER_ADDR");
    doings->first_rank = badge.rank;
    doings->world_size = badge.world_size;
    text_copy(doings->master.host, sizeof doings->master.host, host ? host : "localhost");
    text_number(variable(own, "MASTER_PORT"), 0, UINT16_MAX, &doings->master.port);
}

static bool has_own_network(pid_t process)
{
    char path[32] = "";
    struct stat its, ours;
    text_append(path, sizeof path, "/proc/%d/ns/net", process);
    return stat(path, &its) == 0 && stat("/proc/self/ns/net", &ours) == 0 &&
           its.st_ino != ours.st_ino;
}

/* One inside another takes its place: the outer is a wrapper of the same name, or a front end. */
static void take_launcher(struct walk *walk, pid_t process, pid_t outer,
                          const struct launch *launch, const struct surroundings *own)
{
    const char *port = variable(own, "PET_MASTER_PORT"), *ours = variable(own, "MASTER_PORT");
    walk->has_several_launchers |= walk->launcher != outer;
    walk->launcher = process;
    walk->doings.launch = *launch;
    if (venue_is_loopback(&launch->venue) && has_own_network(process))
        walk->doings.launch.venue.port = 0;
    walk->doings.workers = 0;
    walk->doings.meets_on_our_port =
        launch_leaves_meeting_to_variables(launch) && port && ours && !strcmp(port, ours);
}

/* Reading PyTorch's maps takes the kernel milliseconds, so only after libraries have come or gone.
 */
static const struct libraries *libraries_of(struct lookout *lookout, pid_t process,
                                            const struct surroundings *own)
{
    struct libraries *known = &lookout->libraries[(size_t)process % COUNT_OF(lookout->libraries)];
    uint64_t size = process_status(process, "VmLib", 10);
    if (known->process == process && known->size == size)
        return known;
    size_t length;
    char *maps = process_read_all(process, "maps", &length);
    *known = (struct libraries){0};
    if (maps)
        *known = (struct libraries){process, size, notices_signs(&(struct loaded){maps, own}),
                                    strstr(maps, "/libtorch")};
    free(maps);
    return known;
}

/* Returns whether it is a rank of the task's own, or one that a script has given a RANK. */
static bool take_plain_process(struct walk *walk, pid_t process, const struct surroundings *own,
                               struct badge badge)
{
    if (walk->orders->tasks == 1)
        return false;
    const struct libraries *libraries = libraries_of(walk->lookout, process, own);
    bool trains = libraries->has_torch;
    walk->doings.signs |= libraries->signs;
    if (trains && !walk->launcher &&
        (badge.rank != walk->orders->task || badge.world_size != walk->orders->tasks) &&
        !(walk->doings.workers && badge.rank == walk->doings.first_rank))
        take_worker(&walk->doings, own, badge);
    return trains;
}

static bool job_has_other_nodes(const struct surroundings *own)
{
    uint32_t job, step;
    return text_number(variable(own, "SLURM_JOB_NUM_NODES"), 1, UINT32_MAX, &job) &&
           text_number(variable(own, "SLURM_STEP_NUM_NODES"), 1, UINT32_MAX, &step) && job > step;
}

static void visit(struct walk *walk, pid_t process, pid_t launcher, struct badge inherited,
                  bool below_rank, int depth)
{
    struct surroundings own = {.read_file = read_file, .context = &process};
    char *variables = process_read_all(process, "environ", &own.length);
    if (!variables)
        return;
    own.variables = variables;
    own.length++;
    struct launch launch;
    struct badge badge = read_badge(&own, inherited);
    bool is_worker = launcher && memcmp(&badge, &inherited, sizeof badge) != 0,
         is_rank = below_rank;
    read_launch(process, &own, &launch);
    walk->doings.job_has_other_nodes |= job_has_other_nodes(&own);
    if (is_worker) {
        take_worker(&walk->doings, &own, badge);
    } else if (launch.launcher) {
        take_launcher(walk, process, launcher, &launch, &own);
        launcher = process;
    } else if (!launcher && !(below_rank && !memcmp(&badge, &inherited, sizeof badge))) {
        is_rank = take_plain_process(walk, process, &own, badge);
    }
    free(variables);
    struct pids children = {0};
    /* Python starts processes from its main thread, and may have hundreds of others. */
    if (!is_worker && depth < DEPTH_MOST)
        pids_add_children(&children, process, !is_rank && !launch.launcher);
    for (size_t i = 0; i < children.count && walk->visited++ < PROCESSES_MOST; i++)
        visit(walk, children.at[i], launcher, badge, is_rank, depth + 1);
    free(children.at);
}

/* Told from the kernel's table, since a call of our own could confuse whoever listens. */
static bool has_connection(pid_t process, uint32_t port)
{
    static const char *const tables[] = {"net/tcp", "net/tcp6"};
    char established[16] = "";
    bool found = false;
    text_append(established, sizeof established, ":%04X 01 ", port);
    for (size_t i = 0, length; i < COUNT_OF(tables) && !found; i++) {
        char *table = process_read_all(process, tables[i], &length);
        found = table && strstr(table, established);
        free(table);
    }
    return found;
}

/* One that imports for minutes from a slow file system computes or is in I/O, and is not stuck. */
static void follow_launcher(struct lookout *lookout, struct walk *walk)
{
    struct doings *doings = &walk->doings;
    struct process_state state = {0};
    lookout->is_pending =
        doings->launch.rendezvous && !doings->workers && process_state(walk->launcher, 0, &state);
    if (!lookout->is_pending || walk->launcher != lookout->launcher || state.state == 'D' ||
        state.cpu - lookout->launcher_cpu > BUSY_CPU)
        lookout->asleep = 0;
    else
        lookout->asleep += state.state == 'S';
    lookout->launcher = walk->launcher;
    lookout->launcher_cpu = state.cpu;
    doings->is_stuck =
        lookout->asleep >= (doings->job_has_other_nodes ? STUCK_AFTER_WITH_PEERS : STUCK_AFTER);
    doings->is_connected =
        doings->is_stuck && has_connection(walk->launcher, doings->launch.venue.port);
}

void lookout_tick(struct lookout *lookout, const struct watch_orders *orders, struct channel *hub)
{
    if (++lookout->ticks > EAGER_TICKS && lookout->ticks % LATER_PERIOD && !lookout->is_pending)
        return;
    struct walk walk = {.lookout = lookout, .orders = orders};
    struct badge badge = {orders->task, orders->tasks, UINT32_MAX, UINT32_MAX};
    visit(&walk, (pid_t)orders->program, 0, badge, false, 0);
    /* Several at once may meet each other, which one line for the task cannot tell. */
    if (walk.has_several_launchers)
        walk.doings = (struct doings){.signs = walk.doings.signs};
    follow_launcher(lookout, &walk);
    struct bulletin bulletin = {.kind = BULLETIN_DOINGS, .doings = walk.doings};
    char line[LINE_SIZE];
    bulletin_write(&bulletin, line);
    if (strcmp(line, lookout->told) != 0)
        channel_send_line(hub, line);
    text_copy(lookout->told, sizeof lookout->told, line);
}

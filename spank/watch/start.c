#include "spank/watch/start.h"

#include "spank/base/procfs.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <libgen.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* The user's environment is left out: its LD_ variables are meant for another program. */
struct command_line {
    char *words[8], *variables[2];
    bool starts_in_root;
    char orders[sizeof ORDERS_VARIABLE + LINE_SIZE];
};

static void locate_file_at(const void *address, char *path)
{
    Dl_info info;
    if (!dladdr(address, &info) || !realpath(info.dli_fname, path))
        *path = '\0';
}

void watch_locate(struct watch_program *program, const char *folders)
{
    char own[PATH_MAX];
    Dl_info ours, main_program;
    const void *headers = (void *)getauxval(AT_PHDR); // NOLINT(performance-no-int-to-ptr)
    /* The loader knows the main program only by its argv[0]. */
    if (dladdr("", &ours) && dladdr(headers, &main_program) &&
        ours.dli_fbase != main_program.dli_fbase)
        locate_file_at("", own);
    else if (!realpath("/proc/self/exe", own))
        *own = '\0';
    const char *home = dirname(own);
    do {
        int length = (int)strcspn(folders, ":");
        *program->path = '\0';
        text_append(program->path, PATH_MAX, "%s/%.*s/" WATCH_PROGRAM, home, length, folders);
        folders += length + (folders[length] == ':');
    } while (*folders && access(program->path, X_OK) != 0);
    const void *loader = (void *)getauxval(AT_BASE); // NOLINT(performance-no-int-to-ptr)
    locate_file_at(loader, program->loader);
    locate_file_at((void *)gnu_get_libc_version(), program->libraries);
    dirname(program->libraries);
    program->root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

bool watch_is_under_way(void)
{
    return process_find_ancestor(WATCH_PROGRAM);
}

static bool root_has_changed(const struct watch_program *program)
{
    struct stat then, now;
    return fstat(program->root, &then) == 0 && stat("/", &now) == 0 &&
           (then.st_dev != now.st_dev || then.st_ino != now.st_ino ||
            access(program->path, X_OK) != 0) &&
           *program->path && faccessat(program->root, program->path + 1, X_OK, 0) == 0;
}

/* In a container, the host's loader runs the host's files by paths from the host's root folder. */
static void compose(struct command_line *line, const struct watch_program *program,
                    const struct watch_orders *orders, const char *role, const char *events)
{
    *line = (struct command_line){.starts_in_root = root_has_changed(program),
                                  .orders = ORDERS_VARIABLE "="};
    char **word = line->words;
    if (line->starts_in_root) {
        *word++ = (char *)program->loader + 1;
        *word++ = "--inhibit-cache";
        *word++ = "--library-path";
        *word++ = (char *)program->libraries + 1;
    }
    *word++ = (char *)program->path + line->starts_in_root;
    *word++ = (char *)role;
    *word = (char *)events;
    watch_orders_write(orders, strchr(line->orders, '\0'));
    line->variables[0] = line->orders;
}

static bool spawn(const struct watch_program *program, const struct watch_orders *orders,
                  const char *role, const char *events, pid_t *child, struct problem *problem)
{
    struct command_line line;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all;
    compose(&line, program, orders, role, events);
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    if (line.starts_in_root)
        posix_spawn_file_actions_addfchdir_np(&actions, program->root);
    /* Onto itself, which clears close-on-exec. */
    for (size_t i = 0; i < 2; i++) {
        int fd = (int)(i ? orders->lifeline : orders->listener);
        if (fd)
            posix_spawn_file_actions_adddup2(&actions, fd, fd);
    }
    errno = posix_spawn(child, *line.words, &actions, &attributes, line.words, line.variables);
    bool started = !errno || fail(problem, "cannot run %.512s: %m", program->path);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return started;
}

bool watch_start_hub(const struct watch_program *program, const struct watch_orders *orders,
                     const char *events, pid_t *hub, struct problem *problem)
{
    return spawn(program, orders, WATCH_ROLE_HUB, events, hub, problem);
}

/* A library that is missing shows only after exec, when this process could no longer be the task.
 */
static bool probe(const struct watch_program *program, struct problem *problem)
{
    pid_t child;
    int status = -1;
    if (!spawn(program, &(struct watch_orders){0}, WATCH_ROLE_PROBE, NULL, &child, problem))
        return false;
    waitpid(child, &status, 0);
    return status == 0 ||
           fail(problem, "%.512s does not run, or is of another release", program->path);
}

/* Returns true in the child, and false with errno set if exec fails. */
static bool fork_and_become_watcher(const struct watch_program *program,
                                    struct watch_orders *orders, const char *events)
{
    int gate[2], folder = open(".", O_PATH | O_CLOEXEC);
    pid_t parent = getpid(), child = pipe2(gate, O_CLOEXEC) == 0 ? fork() : -1;
    if (child == 0) {
        char byte;
        close(folder);
        close(gate[1]);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        /* The gate opens when the parent's exec closes it. */
        if (read(gate[0], &byte, 1) != 0 || getppid() != parent)
            _exit(EXIT_FAILURE);
        close(gate[0]);
        return true;
    }
    if (child < 0)
        return false;
    struct command_line line;
    orders->program = (uint32_t)child;
    compose(&line, program, orders, WATCH_ROLE_TASK, events);
    if (orders->listener)
        fcntl((int)orders->listener, F_SETFD, 0);
    if (orders->fault_pipe)
        fcntl((int)orders->fault_pipe, F_SETFD, 0);
    if (!line.starts_in_root || fchdir(program->root) == 0)
        execve(*line.words, line.words, line.variables);
    int error = errno;
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    if (orders->fault_pipe)
        fcntl((int)orders->fault_pipe, F_SETFD, FD_CLOEXEC);
    if (line.starts_in_root && fchdir(folder) != 0)
        _exit(EXIT_FAILURE);
    errno = error;
    return false;
}

bool watch_start_watcher(const struct watch_program *program, struct watch_orders orders,
                         const char *events, struct problem *problem)
{
    sigset_t all, mask;
    struct sigaction on_child;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &mask);
    /* With SIGCHLD ignored there would be no status to wait for. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &on_child);
    bool started =
        probe(program, problem) && (fork_and_become_watcher(program, &orders, events) ||
                                    fail(problem, "cannot run %.512s: %m", program->path));
    if (orders.listener)
        close((int)orders.listener);
    sigaction(SIGCHLD, &on_child, NULL);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    return started;
}

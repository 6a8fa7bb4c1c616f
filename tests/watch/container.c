/* A stand-in for a container plugin. As pyxis does, it gives each task namespaces of its own and
 * another root folder: the one that is its argument in plugstack.conf. */
#include <fcntl.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <slurm/spank.h>

SPANK_PLUGIN(container, 1)

static bool put(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    bool done = fd >= 0 && dprintf(fd, "%s", text) > 0;
    close(fd);
    return done;
}

int slurm_spank_task_init(spank_t spank, int count, char **arguments)
{
    (void)spank;
    char users[32], groups[32];
    snprintf(users, sizeof users, "%u %u 1", getuid(), getuid());
    snprintf(groups, sizeof groups, "%u %u 1", getgid(), getgid());
    bool done =
        count == 1 && unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
        put("/proc/self/setgroups", "deny") && put("/proc/self/uid_map", users) &&
        put("/proc/self/gid_map", groups) &&
        mount(*arguments, *arguments, NULL, MS_BIND | MS_REC, NULL) == 0 &&
        chdir(*arguments) == 0 && mount("/proc", "proc", NULL, MS_BIND | MS_REC, NULL) == 0 &&
        syscall(SYS_pivot_root, ".", ".") == 0 && umount2(".", MNT_DETACH) == 0 && chdir("/") == 0;
    if (!done) {
        perror("container");
        _exit(1);
    }
    return 0;
}

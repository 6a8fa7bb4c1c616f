#include "spank/base/child.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

bool child_start(struct child *child, const char *const *words, struct problem *problem)
{
    int ends[2];
    posix_spawn_file_actions_t actions;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail(problem, "cannot make a pipe: %m");
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    int error =
        posix_spawnp(&child->process, *words, &actions, NULL, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    child->output = ends[0];
    if (error)
        close(ends[0]);
    return !error || fail(problem, "cannot run %s: %s", *words, strerror(error));
}

char *child_finish(struct child *child)
{
    char block[4096], *text = NULL;
    size_t size;
    int status = -1;
    FILE *copy = open_memstream(&text, &size);
    for (ssize_t count; copy && (count = read(child->output, block, sizeof block)) > 0;)
        fwrite(block, 1, (size_t)count, copy);
    if (copy)
        fclose(copy);
    close(child->output);
    waitpid(child->process, &status, 0);
    if (status == 0)
        return text;
    free(text);
    return NULL;
}

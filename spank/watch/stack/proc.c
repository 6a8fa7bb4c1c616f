#include "spank/watch/stack/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int proc_open(pid_t id, const char *name)
{
    char path[96];
    snprintf(path, sizeof path, "/proc/%d/%s", id, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

bool proc_read(pid_t id, const char *name, char *buffer, size_t size)
{
    int fd = proc_open(id, name);
    ssize_t length = fd < 0 ? -1 : read(fd, buffer, size - 1);
    if (fd >= 0)
        close(fd);
    buffer[length > 0 ? length : 0] = '\0';
    return length > 0;
}

uint64_t proc_status(pid_t id, const char *key, int base)
{
    char status[16384], start[32]; /* a user may be in a thousand groups */
    proc_read(id, "status", status, sizeof status);
    snprintf(start, sizeof start, "\n%s:\t", key);
    char *line = strstr(status, start);
    if (!line)
        return 0;
    *strchrnul(line + 1, '\n') = '\0';
    return strtoull(strrchr(line, '\t'), NULL, base);
}

size_t proc_threads(pid_t process, pid_t *threads, size_t capacity)
{
    size_t count = 0;
    threads[count++] = process;
    int fd = proc_open(process, "task");
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return count;
    for (struct dirent *entry; count < capacity && (entry = readdir(folder));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        if (thread > 0 && thread != process)
            threads[count++] = thread;
    }
    closedir(folder);
    return count;
}

static size_t list_children(pid_t process, pid_t *children, size_t capacity)
{
    pid_t threads[256];
    size_t count = 0, thread_count = proc_threads(process, threads, 256);
    for (size_t i = 0; i < thread_count; i++) {
        char name[48], list[2048], *next = list;
        snprintf(name, sizeof name, "task/%d/children", threads[i]);
        proc_read(process, name, list, sizeof list);
        for (long child; count < capacity && (child = strtol(next, &next, 10)) > 0 && *next;)
            children[count++] = (pid_t)child;
    }
    return count;
}

size_t proc_descendants(pid_t process, pid_t *descendants, size_t capacity)
{
    size_t count = list_children(process, descendants, capacity);
    for (size_t i = 0; i < count && count < capacity; i++)
        count += list_children(descendants[i], descendants + count, capacity - count);
    return count;
}

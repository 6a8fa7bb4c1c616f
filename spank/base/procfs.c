#include "spank/base/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PIDS_MOST = 1 << 16, DEPTH_MOST = 64 };

size_t process_read(char *text, size_t size, const char *format, ...)
{
    char path[96] = "/proc/";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path + strlen(path), sizeof path - strlen(path), format, arguments);
    va_end(arguments);
    size_t length = 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    for (ssize_t count; fd >= 0 && (count = read(fd, text + length, size - 1 - length)) > 0;)
        length += (size_t)count;
    if (fd >= 0)
        close(fd);
    text[length] = '\0';
    return length;
}

int process_open_file(pid_t process, const char *name)
{
    char path[96] = "";
    text_append(path, sizeof path, "/proc/%d/%s", process, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

char *process_read_all(pid_t process, const char *name, size_t *length)
{
    char block[4096], *text = NULL;
    int fd = process_open_file(process, name);
    if (fd < 0)
        return NULL;
    FILE *copy = open_memstream(&text, length);
    for (ssize_t count; copy && (count = read(fd, block, sizeof block)) > 0;)
        fwrite(block, 1, (size_t)count, copy);
    if (copy)
        fclose(copy);
    close(fd);
    return text;
}

uint64_t process_number(const char *text, const char *label, int base)
{
    const char *at = strstr(text, label);
    return at ? strtoull(at + strlen(label), NULL, base) : 0;
}

bool process_state(pid_t process, pid_t thread, struct process_state *state)
{
    enum { STATE = 3, PARENT = 4, USER_TIME = 14, SYSTEM_TIME = 15, EXIT_CODE = 52 }; /* proc(5) */
    char text[1024];
    if (thread)
        process_read(text, sizeof text, "%d/task/%d/stat", process, thread);
    else
        process_read(text, sizeof text, "%d/stat", process);
    char *open = strchr(text, '('), *cursor = strrchr(text, ')');
    *state = (struct process_state){0};
    if (!open || !cursor || cursor < open || !cursor[1])
        return false;
    *cursor = '\0';
    text_copy(state->name, sizeof state->name, open + 1);
    state->state = cursor[2];
    cursor += 3;
    for (int field = STATE + 1; field <= EXIT_CODE; field++) {
        uint64_t value = strtoull(cursor, &cursor, 10);
        if (field == PARENT)
            state->parent = (pid_t)value;
        if (field == USER_TIME || field == SYSTEM_TIME)
            state->cpu += value * 1000 / (uint64_t)sysconf(_SC_CLK_TCK);
        if (field == EXIT_CODE)
            state->status = value & UINT16_MAX;
    }
    return true;
}

uint64_t process_status(pid_t thread, const char *key, int base)
{
    char status[16384], start[48] = ""; /* a user may be in a thousand groups */
    process_read(status, sizeof status, "%d/status", thread);
    text_append(start, sizeof start, "\n%s:\t", key);
    char *line = strstr(status, start);
    if (!line)
        return 0;
    *strchrnul(line + 1, '\n') = '\0';
    return strtoull(strrchr(line, '\t'), NULL, base);
}

void process_file(pid_t process, uint64_t fd, char *path, size_t size)
{
    char link[64] = "";
    text_append(link, sizeof link, "/proc/%d/fd/%llu", process, (unsigned long long)fd);
    ssize_t length = readlink(link, path, size - 1);
    path[length > 0 && *path == '/' ? length : 0] = '\0';
}

static void read_string(pid_t process, uint64_t address, char *text, size_t size)
{
    int fd = process_open_file(process, "mem");
    ssize_t length = fd < 0 ? 0 : pread(fd, text, size - 1, (off_t)address);
    text[length > 0 ? length : 0] = '\0';
    if (fd >= 0)
        close(fd);
}

void process_blocking_file(pid_t process, pid_t thread, char *path, size_t size)
{
    enum { ON_FD = -1 };
    static const struct {
        long call;
        int path_argument;
    } calls[] = {
        {SYS_read, ON_FD},      {SYS_write, ON_FD},      {SYS_pread64, ON_FD},
        {SYS_pwrite64, ON_FD},  {SYS_readv, ON_FD},      {SYS_writev, ON_FD},
        {SYS_preadv, ON_FD},    {SYS_pwritev, ON_FD},    {SYS_fsync, ON_FD},
        {SYS_fdatasync, ON_FD}, {SYS_getdents64, ON_FD}, {SYS_ftruncate, ON_FD},
        {SYS_fallocate, ON_FD}, {SYS_flock, ON_FD},      {SYS_fcntl, ON_FD},
        {SYS_fstat, ON_FD},     {SYS_lseek, ON_FD},      {SYS_sendfile, ON_FD},
        {SYS_openat, 1},        {SYS_newfstatat, 1},     {SYS_statx, 1},
        {SYS_mkdirat, 1},       {SYS_unlinkat, 1},       {SYS_faccessat, 1},
        {SYS_renameat2, 1},
#ifdef SYS_open
        {SYS_open, 0},          {SYS_stat, 0},           {SYS_lstat, 0},
        {SYS_mkdir, 0},         {SYS_unlink, 0},         {SYS_rename, 0},
        {SYS_access, 0},
#endif
    };
    char text[256], *cursor;
    *path = '\0';
    process_read(text, sizeof text, "%d/task/%d/syscall", process, thread);
    long call = strtol(text, &cursor, 10);
    if (cursor == text)
        return;
    uint64_t first = strtoull(cursor, &cursor, 16), second = strtoull(cursor, NULL, 16);
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        if (calls[i].call == call && calls[i].path_argument != ON_FD)
            read_string(process, calls[i].path_argument ? second : first, path, size);
        if (calls[i].call == call && !*path)
            process_file(process, first, path, size);
    }
}

bool process_descends_from(pid_t process, pid_t ancestor)
{
    struct process_state state;
    for (int depth = 0; depth < DEPTH_MOST && process_state(process, 0, &state); depth++)
        if ((process = state.parent) == ancestor)
            return true;
    return false;
}

pid_t process_find_ancestor(const char *name)
{
    struct process_state state;
    pid_t process = getppid();
    for (int depth = 0; depth < DEPTH_MOST && process_state(process, 0, &state); depth++) {
        if (strcmp(state.name, name) == 0)
            return process;
        process = state.parent;
    }
    return 0;
}

uint64_t process_count_memory_kills(void)
{
    char text[16384];
    process_read(text, sizeof text, "vmstat");
    return process_number(text, "\noom_kill ", 10);
}

void pids_add(struct pids *pids, pid_t pid)
{
    if (pids->count == pids->size) {
        size_t size = pids->size ? 2 * pids->size : 16;
        pid_t *at = size <= PIDS_MOST ? reallocarray(pids->at, size, sizeof *at) : NULL;
        if (!at)
            return;
        pids->at = at;
        pids->size = size;
    }
    pids->at[pids->count++] = pid;
}

void pids_remove(struct pids *pids, pid_t pid)
{
    for (size_t i = pids->count; i-- > 0;)
        if (pids->at[i] == pid)
            pids->at[i] = pids->at[--pids->count];
}

bool pids_contain(const struct pids *pids, pid_t pid)
{
    for (size_t i = 0; i < pids->count; i++)
        if (pids->at[i] == pid)
            return true;
    return false;
}

static void add_children_of_thread(struct pids *pids, pid_t parent, long thread)
{
    char name[48] = "", *end;
    size_t length;
    text_append(name, sizeof name, "task/%ld/children", thread);
    char *list = process_read_all(parent, name, &length);
    long child;
    for (char *cursor = list; cursor && (child = strtol(cursor, &end, 10)) > 0; cursor = end)
        pids_add(pids, (pid_t)child);
    free(list);
}

void pids_add_threads(struct pids *pids, pid_t process)
{
    char path[32] = "";
    text_append(path, sizeof path, "/proc/%d/task", process);
    pids_add(pids, process);
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        if (thread > 0 && thread != process)
            pids_add(pids, thread);
    }
    if (folder)
        closedir(folder);
}

void pids_add_children(struct pids *pids, pid_t parent, bool of_all_threads)
{
    struct pids threads = {0};
    (of_all_threads ? pids_add_threads : pids_add)(&threads, parent);
    for (size_t i = 0; i < threads.count; i++)
        add_children_of_thread(pids, parent, threads.at[i]);
    free(threads.at);
}

void pids_add_descendants(struct pids *pids)
{
    for (size_t i = 0; i < pids->count; i++)
        pids_add_children(pids, pids->at[i], true);
}

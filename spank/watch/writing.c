#include "spank/watch/writing.h"

#include "spank/watch/pace.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PAUSE_LONGEST = 3 * SECOND, /* between two writes of one checkpoint */
    /* Between two looks. Catches mapped files, and those that are open only briefly. */
    DIRTIED_LEAST = 256 << 10,
};

struct survey {
    uint64_t positions;
    int64_t dirtied;
    bool is_fresh, flushes;
    int64_t newest;
    char file[PATH_MAX];
};

static bool is_named_as_log(const char *path)
{
    static const char *const patterns[] = {"*.log",   "*.log.*",  "log",       "log[._0-9-]*",
                                           "*.out",   "*.err",    "out",       "out[._0-9-]*",
                                           "output",  "std[oe]*", "*.txt",     "*.csv",
                                           "*.jsonl", "*.wandb",  "*tfevents*"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], basename(path), FNM_CASEFOLD) == 0)
            return true;
    return false;
}

/* The standard output alone proves nothing: a script may send an archive there. */
static bool is_log(pid_t process, const char *path)
{
    char errors[PATH_MAX], name[16];
    process_read(name, sizeof name, "%d/comm", process);
    process_file(process, STDERR_FILENO, errors, sizeof errors);
    return strcmp(path, errors) == 0 || strcmp(name, "tee\n") == 0 || is_named_as_log(path);
}

/* Returns whether it is a file that counts. Never asks a file server, which may be what hangs. */
static bool survey_file(struct survey *survey, pid_t process, int folder, const char *fd)
{
    char path[PATH_MAX], info[256];
    struct statx file;
    uint64_t number = strtoull(fd, NULL, 10);
    process_file(process, number, path, sizeof path);
    if (!*path || !process_read(info, sizeof info, "%d/fdinfo/%s", process, fd) ||
        (process_number(info, "flags:", 8) & O_ACCMODE) == O_RDONLY ||
        statx(folder, fd, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_NLINK | STATX_MTIME, &file) != 0 ||
        !S_ISREG(file.stx_mode))
        return false;
    uint64_t position = process_number(info, "pos:", 10);
    /* Shared memory, which libraries fill when they start. */
    if (!file.stx_nlink &&
        (text_starts_with(path, "/dev/shm/") || text_starts_with(path, "/memfd:")))
        return false;
    if (is_log(process, path)) {
        survey->dirtied -= (int64_t)position;
        return false;
    }
    /* A library's own mapped files are new when it starts, and stay at position 0. */
    survey->positions += position * (file.stx_ino | 1) * 0x9e3779b97f4a7c15U;
    survey->is_fresh |=
        position && llabs(time(NULL) - file.stx_mtime.tv_sec) <= PAUSE_LONGEST / SECOND;
    if (!*survey->file || file.stx_mtime.tv_sec > survey->newest) {
        survey->newest = file.stx_mtime.tv_sec;
        text_copy(survey->file, sizeof survey->file, path);
    }
    return true;
}

static void survey_process(struct survey *survey, pid_t process)
{
    char text[512] = "";
    text_append(text, sizeof text, "/proc/%d/fd", process);
    DIR *folder = opendir(text);
    if (!folder)
        return;
    bool has_file = false;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (*entry->d_name != '.')
            has_file |= survey_file(survey, process, dirfd(folder), entry->d_name);
    closedir(folder);
    struct process_state state;
    survey->flushes |= has_file && process_state(process, 0, &state) && state.state == 'D';
    process_read(text, sizeof text, "%d/io", process);
    survey->dirtied += (int64_t)process_number(text, "\nwrite_bytes:", 10);
}

void writing_look(struct writing *writing, const struct pids *processes)
{
    struct survey survey = {0};
    for (size_t i = 0; i < processes->count; i++)
        survey_process(&survey, processes->at[i]);
    bool has_history = pace_since(writing->looked_at) < 2 * PAUSE_LONGEST;
    bool moved = survey.positions && survey.positions != writing->positions;
    if (has_history ? moved || survey.dirtied - writing->dirtied >= DIRTIED_LEAST
                    : survey.is_fresh) {
        writing->wrote_at = pace_now();
        writing_name_file(writing->file, sizeof writing->file, survey.file);
    }
    writing->looked_at = pace_now();
    writing->positions = survey.positions;
    writing->dirtied = survey.dirtied;
    writing->flushes = survey.flushes;
}

bool writing_goes_on(const struct writing *writing)
{
    return pace_since(writing->wrote_at) <= PAUSE_LONGEST;
}

void writing_name_file(char *name, size_t size, const char *path)
{
    size_t length = strlen(path);
    *name = '\0';
    if (length < size)
        text_copy(name, size, path);
    else
        text_append(name, size, "...%s", path + length - (size - sizeof "..."));
}

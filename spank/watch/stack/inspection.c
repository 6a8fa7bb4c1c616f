#include "spank/watch/inspection.h"

#include "spank/base/text.h"
#include "spank/watch/stack/reader.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum { READER_CPU_SECONDS = 20 };

/* Shared with the reader. Each draft improves on the last, and is never written again. */
struct drafts {
    atomic_uint count;
    struct inspected list[READER_DRAFTS];
};

static void add_draft(const struct inspected *draft, void *argument)
{
    struct drafts *drafts = argument;
    drafts->list[drafts->count] = *draft;
    drafts->count++;
}

static bool is_captured(const struct capture *capture, int fd)
{
    for (size_t i = 0; i < capture->descendant_count; i++)
        if (capture->descendants[i].memory == fd)
            return true;
    return fd == capture->memory;
}

/* A reader that hangs on a dead file server must not hold the task's output open. */
static void close_inherited(const struct capture *capture, int done)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (*entry->d_name != '.' && fd != done && fd != dirfd(folder) && !is_captured(capture, fd))
            close(fd);
    }
    closedir(folder);
}

static _Noreturn void be_reader(const struct capture *capture, enum depth depth,
                                struct drafts *drafts, int done)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "ddp-reader");
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_CPU, &(struct rlimit){READER_CPU_SECONDS, READER_CPU_SECONDS});
    close_inherited(capture, done);
    reader_run(capture, depth, add_draft, drafts);
    _exit(0);
}

bool inspection_start(struct inspection *inspection, pid_t process, enum depth depth)
{
    *inspection = (struct inspection){.reader = -1, .fd = -1, .process = process};
    struct drafts *drafts =
        mmap(NULL, sizeof *drafts, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (drafts == MAP_FAILED)
        return false;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) == 0) {
        struct capture *capture = capture_take(process, depth == DEPTH_FULL);
        if (capture) {
            inspection->reader = fork();
            if (inspection->reader == 0)
                be_reader(capture, depth, drafts, ends[1]);
            capture_free(capture);
        }
        close(ends[1]);
        if (inspection->reader > 0) {
            inspection->fd = ends[0];
            inspection->drafts = drafts;
            return true;
        }
        close(ends[0]);
    }
    munmap(drafts, sizeof *drafts);
    return false;
}

void inspection_finish(struct inspection *inspection, struct inspected *result)
{
    *result = (struct inspected){.thread = inspection->process};
    const char *reason = "the stack reader could not start";
    struct drafts *drafts = inspection->drafts;
    if (drafts) {
        /* While it holds the pipe it has not been reaped, so the pid is still its own. */
        bool late = poll(&(struct pollfd){.fd = inspection->fd, .events = POLLIN}, 1, 0) == 0;
        if (late)
            kill(inspection->reader, SIGKILL);
        reason = late ? "the stack reader was too slow" : "the stack reader crashed";
        unsigned count = drafts->count;
        if (count)
            *result = drafts->list[count - 1];
        close(inspection->fd);
        munmap(drafts, sizeof *drafts);
    }
    struct sighting *sighting = &result->sighting;
    if (!*sighting->place && !*sighting->unreadable)
        text_copy(sighting->unreadable, sizeof sighting->unreadable, reason);
    inspection->fd = -1;
    inspection->drafts = NULL;
}

#include "examples/mlp/metrics.h"

#include "examples/mlp/error.h"
#include "examples/mlp/lock.h"
#include "examples/mlp/path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Opened by name, a stream that leads to a file would get a second position in it. */
static bool share_stream(metrics_t *metrics, int stream)
{
    /* What this process has opened for itself is marked close-on-exec. */
    if (fcntl(stream, F_GETFD) != 0 || (fcntl(stream, F_GETFL) & O_ACCMODE) == O_RDONLY)
        return fail("descriptor %d was not opened for this program to write", stream);
    metrics->descriptor = fcntl(stream, F_DUPFD_CLOEXEC, 0);
    metrics->open = metrics->descriptor >= 0;
    return metrics->open || fail("%s", strerror(errno));
}

static bool take_file(const metrics_t *metrics, const options_t *options)
{
    if (!lock_descriptor(metrics->descriptor))
        return fail("another job is using it");
    char start[8]; /* in safetensors, the header's length */
    ssize_t size = pread(metrics->descriptor, start, sizeof start, 0);
    if (size <= 0)
        return size == 0 || fail("%s", strerror(errno));
    if (memchr(start, 0, (size_t)size))
        return fail("it is a checkpoint or other binary data, which metrics never replace");
    if (options->overwrite)
        return ftruncate(metrics->descriptor, 0) == 0 || fail("%s", strerror(errno));
    return options->resume || fail("it exists; add --overwrite to replace it%s",
                                   options->checkpoint ? ", or --resume to add to it" : "");
}

static bool open_path(metrics_t *metrics, const options_t *options, bool inherits)
{
    struct stat status;
    metrics->own = stat(metrics->path, &status) != 0 || S_ISREG(status.st_mode);
    if (path_read_only(metrics->path))
        return fail("it is read-only");
    if (!path_make_parents(metrics->path))
        return false;
    int flags = (metrics->own ? O_RDWR : O_WRONLY) | O_CREAT | O_APPEND | O_NOCTTY | O_CLOEXEC;
    metrics->descriptor = open(metrics->path, flags, 0666);
    metrics->open = metrics->descriptor >= 0;
    if (!metrics->open)
        return fail("%s", strerror(errno));
    return !metrics->own || inherits || take_file(metrics, options);
}

bool metrics_open(metrics_t *metrics, const options_t *options, bool inherits)
{
    *metrics = (metrics_t){.path = options->metrics};
    int stream = path_stream(metrics->path);
    return (stream >= 0 ? share_stream(metrics, stream) : open_path(metrics, options, inherits)) ||
           fail("cannot write %s: %s", metrics->path, error_message());
}

void metrics_close(metrics_t *metrics)
{
    if (metrics->open)
        close(metrics->descriptor);
    metrics->open = false;
}

/* All or nothing: after a full disk, a resumed run must not append to half a line. */
bool metrics_append(metrics_t *metrics, const char *line)
{
    int file = metrics->descriptor;
    off_t end = metrics->own ? lseek(file, 0, SEEK_END) : -1;
    if (dprintf(file, "%s\n", line) > 0)
        return true;
    error_set("cannot write %s: %s", metrics->path, strerror(errno));
    if (end >= 0 && lseek(file, 0, SEEK_END) > end && ftruncate(file, end) != 0)
        error_set("%s; its last line is incomplete", error_message());
    return false;
}

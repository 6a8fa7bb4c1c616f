#include "spank/watch/events.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

json_t *events_text(const char *text)
{
    json_t *string = *text ? json_string(text) : json_null();
    char plain[LINE_SIZE];
    if (string)
        return string;
    text_copy(plain, sizeof plain, text);
    for (char *c = plain; *c; c++)
        if (*c & 0x80)
            *c = '?';
    return json_string(plain);
}

const char *events_cause_name(enum cause cause)
{
    static const char *const causes[] = {
        [CAUSE_NONE] = "none",           [CAUSE_FAILURE] = "failure", [CAUSE_HANG] = "hang",
        [CAUSE_LOST_NODE] = "lost_node", [CAUSE_SIGNAL] = "signal",   [CAUSE_USAGE] = "usage",
    };
    return causes[cause];
}

json_t *events_describe_outcome(const struct outcome *outcome)
{
    bool has_rank = *outcome->node && outcome->cause != CAUSE_LOST_NODE;
    return json_pack("{sssosososo}", "cause", events_cause_name(outcome->cause), "rank",
                     has_rank ? json_integer(outcome->rank) : json_null(), "node",
                     events_text(outcome->node), "place", events_text(outcome->place), "text",
                     events_text(outcome->text));
}

bool events_append(const char *path, const char *event, json_t *fields, struct problem *problem)
{
    char stamp[32];
    time_t now = time(NULL);
    strftime(stamp, sizeof stamp, "%FT%TZ", gmtime_r(&now, &(struct tm){0}));
    json_t *object = json_pack("{ssss}", "time", stamp, "event", event);
    json_object_update(object, fields);
    char *line = path ? json_dumps(object, JSON_COMPACT) : NULL;
    json_decref(object);
    json_decref(fields);
    if (!path)
        return true;
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    /* One write, since several steps may share the file. */
    bool done = fd >= 0 && line &&
                writev(fd, (struct iovec[]){{line, strlen(line)}, {"\n", 1}}, 2) ==
                    (ssize_t)strlen(line) + 1;
    if (!done)
        fail(problem, "--ddp-events: cannot write to %.512s: %m", path);
    if (fd >= 0)
        close(fd);
    free(line);
    return done;
}

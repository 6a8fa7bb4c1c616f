#include "spank/run/retry/job.h"

#include "spank/step/no_kill.h"

#include <stdlib.h>
#include <string.h>

#define SPACES " \t\r"

static const char *next_line(const char *text)
{
    const char *end = strchr(text, '\n');
    return end && end[1] ? end + 1 : NULL;
}

const char *job_find(const char *output, const char *id)
{
    char start[48] = "";
    text_append(start, sizeof start, "JobId=%s ", id);
    while (output && !text_starts_with(output, start))
        output = next_line(output);
    return output;
}

static const char *find_value(const char *record, const char *key)
{
    char label[40] = "";
    text_append(label, sizeof label, " %s=", key);
    const char *found = memmem(record, strcspn(record, "\n"), label, strlen(label));
    return found ? found + strlen(label) : "";
}

char *job_field(const char *record, const char *key)
{
    const char *value = find_value(record, key);
    return strndup(value, strcspn(value, " \n"));
}

bool job_field_is(const char *record, const char *key, const char *value)
{
    const char *found = find_value(record, key);
    return strcspn(found, " \n") == strlen(value) && text_starts_with(found, value);
}

bool job_goes_on(const char *record)
{
    return (job_field_is(record, "JobState", "RUNNING") ||
            job_field_is(record, "JobState", "SUSPENDED")) &&
           (job_field_is(record, "PreemptTime", "None") || job_field_is(record, "PreemptTime", ""));
}

/* In "gpu:a100:2(IDX:0-1),gpu:1(IDX:3),nic:1". */
static uint32_t count_gpus(const char *gres)
{
    uint32_t count = 0;
    while (*gres && !strchr(" \n", *gres)) {
        size_t length = strcspn(gres, "(, \n");
        if (text_starts_with(gres, "gpu:"))
            count += (uint32_t)strtoul((const char *)memrchr(gres, ':', length) + 1, NULL, 10);
        gres += length;
        if (*gres == '(')
            gres += strcspn(gres, ") \n");
        gres += strspn(gres, "),");
    }
    return count;
}

struct grant {
    struct crew *crew;
    uint32_t gpus;
};

static void note_grant(const char *name, void *context)
{
    const struct grant *grant = context;
    struct member *member = crew_find(grant->crew, name);
    if (member)
        member->gpus = grant->gpus;
}

void job_note_gpus(const char *record, struct crew *crew)
{
    for (const char *group; *(group = find_value(record, "Nodes")); record = group) {
        char *nodes = job_field(record, "Nodes");
        if (nodes)
            hostlist_each(nodes, note_grant,
                          &(struct grant){crew, count_gpus(find_value(group, "GRES"))});
        free(nodes);
    }
}

bool job_line_has_no_kill(const char *line)
{
    while (*(line += strspn(line, SPACES)) && !strchr("#\n", *line)) {
        char word[32];
        size_t length = strcspn(line, SPACES "\n");
        if (text_trim(word, sizeof word, line, length) && no_kill_is_flag(word))
            return true;
        line += length;
    }
    return false;
}

/* Directives end at the first command. */
bool job_script_has_no_kill(const char *script)
{
    for (; script && strchr("#\n", script[strspn(script, SPACES)]); script = next_line(script))
        if (text_starts_with(script, "#SBATCH") && job_line_has_no_kill(script + strlen("#SBATCH")))
            return true;
    return false;
}

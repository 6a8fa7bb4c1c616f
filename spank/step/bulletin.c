#include "spank/step/bulletin.h"

#include "spank/base/record.h"

#include <string.h>

static const struct field greeting_fields[] = {
    {TEXT(greeting, token)},
    {NUMBER(greeting, caller, CALLER_WANTS_JSON)},
    {NUMBER(greeting, task, RANKS_MOST)},
    {NUMBER(greeting, tasks, RANKS_MOST)},
    {TEXT(greeting, node)},
    {0},
};

static const struct field bulletin_fields[] = {
    {NUMBER(bulletin, kind, BULLETIN_LAST)},
    {NUMBER(bulletin, number, UINT32_MAX)},
    {TEXT(bulletin, text)},
    {0},
};

_Static_assert(SIGHTING_FRAMES == 6, "each frame is a field");

static const struct field sample_fields[] = {
    {NUMBER(sample, rank, INT32_MAX)},
    {NUMBER(sample, process, INT32_MAX)},
    {NUMBER(sample, activity, ACTIVITY_LAST)},
    {FLAG(sample, waits)},
    {FLAG(sample, wait_is_proven)},
    {NUMBER(sample, waited, UINT32_MAX)},
    {NUMBER(sample, since_wait, UINT32_MAX)},
    {NUMBER(sample, held, UINT32_MAX)},
    {NUMBER(sample, still, UINT32_MAX)},
    {NUMBER(sample, status, STATUS_UNKNOWN)},
    {FLAG(sample, out_of_memory)},
    {TEXT(sample, file)},
    {NUMBER(sample, sighting.kind, AT_LAST)},
    {TEXT(sample, sighting.place)},
    {TEXT(sample, sighting.call)},
    {TEXT(sample, sighting.frames[0])},
    {TEXT(sample, sighting.frames[1])},
    {TEXT(sample, sighting.frames[2])},
    {TEXT(sample, sighting.frames[3])},
    {TEXT(sample, sighting.frames[4])},
    {TEXT(sample, sighting.frames[5])},
    {TEXT(sample, sighting.unreadable)},
    {0},
};

static const struct field doings_fields[] = {
    {FLAG(doings, is_stuck)},
    {FLAG(doings, is_connected)},
    {FLAG(doings, job_has_other_nodes)},
    {FLAG(doings, meets_on_our_port)},
    {NUMBER(doings, workers, INT32_MAX)},
    {NUMBER(doings, first_rank, INT32_MAX)},
    {NUMBER(doings, world_size, INT32_MAX)},
    {TEXT(doings, master.host)},
    {NUMBER(doings, master.port, UINT16_MAX)},
    {NUMBER(doings, signs, UINT32_MAX)},
    {0},
};

static bool has_sample(const struct bulletin *bulletin)
{
    return bulletin->kind == BULLETIN_SAMPLE || bulletin->kind == BULLETIN_ENDED;
}

void greeting_write(const struct greeting *greeting, char *line)
{
    *line = '\0';
    record_write(greeting_fields, greeting, line, LINE_SIZE);
}

bool greeting_read(const char *line, const char *token, struct greeting *greeting)
{
    return strnlen(line, TOKEN_SIZE) == TOKEN_SIZE && request_has_token(line, token) &&
           record_read(greeting_fields, greeting, &line) &&
           (greeting->caller != CALLER_WATCHER || greeting->task < greeting->tasks);
}

void bulletin_write(const struct bulletin *bulletin, char *line)
{
    *line = '\0';
    record_write(bulletin_fields, bulletin, line, LINE_SIZE);
    if (has_sample(bulletin))
        record_write(sample_fields, &bulletin->sample, line, LINE_SIZE);
    if (bulletin->kind == BULLETIN_FAULT)
        record_write(fault_fields, &bulletin->fault, line, LINE_SIZE);
    if (bulletin->kind == BULLETIN_DOINGS) {
        record_write(launch_fields, &bulletin->doings.launch, line, LINE_SIZE);
        record_write(doings_fields, &bulletin->doings, line, LINE_SIZE);
    }
}

bool bulletin_read(const char *line, struct bulletin *bulletin)
{
    *bulletin = (struct bulletin){0};
    return record_read(bulletin_fields, bulletin, &line) &&
           (!has_sample(bulletin) || record_read(sample_fields, &bulletin->sample, &line)) &&
           (bulletin->kind != BULLETIN_FAULT ||
            record_read(fault_fields, &bulletin->fault, &line)) &&
           (bulletin->kind != BULLETIN_DOINGS ||
            (record_read(launch_fields, &bulletin->doings.launch, &line) &&
             record_read(doings_fields, &bulletin->doings, &line))) &&
           (bulletin->kind != BULLETIN_SAMPLE || bulletin->number < RANKS_PER_TASK_MOST);
}

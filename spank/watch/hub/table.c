#include "spank/watch/hub/table.h"

#include "spank/watch/pace.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum {
    PING_PERIOD = 2 * SECOND,
    /* Without an answer from the watcher: if its kernel gives none either, and if it does. */
    CUT_AFTER = 2 * SECOND,
    FROZEN_AFTER = 10 * SECOND,
    LOOK_PATIENCE = 11 * SECOND,
    /* A launcher fails, or starts its workers again, sooner than this after one has failed. */
    WORKER_NEWS = 60 * SECOND,
};

struct task *table_admit(struct table *table, const struct greeting *greeting,
                         struct channel *channel)
{
    if (!table->tasks && (table->tasks = calloc(greeting->tasks, sizeof *table->tasks)))
        table->count = greeting->tasks;
    if (!table->tasks || greeting->tasks != table->count || *table->tasks[greeting->task].node ||
        !*greeting->node)
        return NULL;
    struct task *task = &table->tasks[greeting->task];
    *task = (struct task){.state = TASK_RUNNING, .channel = channel, .looked = table->look};
    text_copy(task->node, sizeof task->node, greeting->node);
    task->end.sample.rank = greeting->task;
    table->greeted++;
    return task;
}

static bool was_put_down(const struct sample *sample)
{
    return sample->activity == ACTIVITY_EXITED &&
           (sample->status == SIGTERM || sample->status == SIGKILL ||
            sample->status == STATUS_UNKNOWN);
}

static void take_sample(struct table *table, struct task *task, uint32_t slot,
                        const struct sample *sample)
{
    if (slot >= task->slot_count) {
        struct entry *slots = reallocarray(task->slots, slot + 1, sizeof *slots);
        if (!slots)
            return;
        memset(slots + task->slot_count, 0, (slot + 1 - task->slot_count) * sizeof *slots);
        task->slots = slots;
        task->slot_count = slot + 1;
    }
    struct entry *entry = &task->slots[slot];
    if (table->keeps_stacks && was_put_down(sample) && !sample->waits)
        return;
    if (sample->activity == ACTIVITY_EXITED || entry->sample.activity == ACTIVITY_EXITED)
        table->keeps_stacks =
            sample->activity == ACTIVITY_EXITED && (table->keeps_stacks || sample->waits);
    table->writing_changed |=
        (sample->activity == ACTIVITY_WRITING) != (entry->sample.activity == ACTIVITY_WRITING);
    *entry = (struct entry){*sample, pace_now()};
}

void table_take(struct table *table, struct task *task, const struct bulletin *bulletin)
{
    if (bulletin->kind == BULLETIN_SAMPLE) {
        take_sample(table, task, bulletin->number, &bulletin->sample);
    } else if (bulletin->kind == BULLETIN_LOOKED) {
        task->looked = bulletin->number;
    } else if (bulletin->kind == BULLETIN_PONG) {
        task->pinged_at = 0;
        table->answered_at = pace_now();
    } else if (bulletin->kind == BULLETIN_DOINGS) {
        task->doings = bulletin->doings;
        task->signs |= bulletin->doings.signs;
        table->doings_changed = true;
    } else if (bulletin->kind == BULLETIN_ORPHANED) {
        task->is_orphan = true;
    } else if (bulletin->kind == BULLETIN_RESIGNED) {
        task->state = TASK_UNWATCHED;
    } else if (bulletin->kind == BULLETIN_ENDED && task->state == TASK_RUNNING) {
        task->end = (struct entry){bulletin->sample, pace_now()};
        task->end.sample.activity = ACTIVITY_EXITED;
        task->state = bulletin->sample.status ? TASK_HELD : TASK_ENDED;
        if (task->state == TASK_ENDED)
            table_tell(task, BULLETIN_RELEASE, 0);
    }
}

void table_lose(struct task *task)
{
    if (task->state == TASK_RUNNING) {
        task->end.sample.activity = ACTIVITY_EXITED;
        task->end.sample.status = SIGKILL;
        task->end.taken_at = pace_now();
    }
    if (task->state == TASK_RUNNING || task->state == TASK_HELD)
        task->state = task->is_lost ? TASK_ENDED : TASK_VANISHED;
    task->channel = NULL;
}

void table_tell(const struct task *task, enum bulletin_kind kind, uint32_t number)
{
    if (task->channel)
        channel_send_word(task->channel, kind, number);
}

/* One at a time, so that nothing piles up in front of a stopped watcher. */
static void ping(struct table *table)
{
    table->pinged_at = pace_now();
    EACH_TASK (table, task) {
        if (!task->pinged_at) {
            task->pinged_at = table->pinged_at;
            table_tell(task, BULLETIN_PING, 0);
        }
    }
}

static bool some_answer(const struct table *table)
{
    return pace_since(table->answered_at) < 2 * PING_PERIOD;
}

/* If no watcher answers but their kernels do, the step is suspended. A hub on a login node is not,
 * and must count that time neither as silence nor as waiting. */
static void discount_suspension(struct table *table)
{
    uint32_t elapsed = table->beaten_at ? pace_since(table->beaten_at) : 0;
    table->beaten_at = pace_now();
    if (some_answer(table))
        return;
    EACH_TASK (table, task) {
        if (!task->channel || !task->pinged_at || channel_is_cut(task->channel))
            continue;
        task->pinged_at += elapsed;
        for (uint32_t i = 0; i < task->slot_count; i++)
            task->slots[i].taken_at += elapsed;
    }
}

void table_beat(struct table *table)
{
    discount_suspension(table);
    if (pace_since(table->pinged_at) >= PING_PERIOD)
        ping(table);
}

uint32_t table_silence(const struct table *table, const struct task *task)
{
    uint32_t silence = task->channel && task->pinged_at ? pace_since(task->pinged_at) : 0;
    return (silence >= FROZEN_AFTER && some_answer(table)) ||
                   (silence >= CUT_AFTER && channel_is_cut(task->channel))
               ? silence
               : 0;
}

uint32_t table_look(struct table *table, enum bulletin_kind kind)
{
    table->look++;
    table->looked_at = pace_now();
    ping(table);
    EACH_TASK (table, task)
        if (task->state == TASK_RUNNING && pace_since(task->pinged_at) < FROZEN_AFTER)
            table_tell(task, kind, table->look);
    return table->look;
}

bool table_has_looked(const struct table *table, uint32_t look)
{
    EACH_TASK (table, task)
        if (task->state == TASK_RUNNING && task->looked < look && !table_silence(table, task))
            return pace_since(table->looked_at) >= LOOK_PATIENCE;
    return true;
}

static uint32_t aged(uint32_t length, const struct entry *entry)
{
    uint64_t sum = (uint64_t)length + pace_since(entry->taken_at);
    return sum < UINT32_MAX ? (uint32_t)sum : UINT32_MAX;
}

uint32_t table_longest_wait(const struct table *table)
{
    uint32_t longest = 0;
    EACH_TASK (table, task) {
        if (task->state != TASK_RUNNING || table_silence(table, task))
            continue;
        for (uint32_t i = 0; i < task->slot_count; i++) {
            const struct entry *entry = &task->slots[i];
            if (hang_is_waiter(&entry->sample) && entry->sample.activity != ACTIVITY_EXITED &&
                aged(entry->sample.waited, entry) > longest)
                longest = aged(entry->sample.waited, entry);
        }
    }
    return longest;
}

static void add_row(struct table *table, const struct task *task, const struct entry *entry)
{
    struct rank_row *row = &table->rows[table->row_count++];
    struct sample *sample = &row->sample;
    *row = (struct rank_row){.node = task->node, .sample = entry->sample};
    sample->held = aged(sample->held, entry);
    sample->since_wait = aged(sample->since_wait, entry);
    sample->still =
        sample->still || sample->activity == ACTIVITY_EXITED ? aged(sample->still, entry) : 0;
    if (sample->activity == ACTIVITY_EXITED)
        return;
    sample->waited = sample->waits ? aged(sample->waited, entry) : 0;
    uint32_t silence = table_silence(table, task);
    if (silence) {
        sample->activity = ACTIVITY_SILENT;
        sample->held = sample->still = silence;
    }
}

/* A task stands for itself unless its workers say it all. Returns whether it has any row. */
static bool add_rows(struct table *table, const struct task *task)
{
    size_t before = table->row_count;
    bool has_ended = task->end.sample.activity == ACTIVITY_EXITED;
    bool has_failed = has_ended && task->end.sample.status, is_explained = false;
    for (uint32_t i = 0; i < task->slot_count; i++) {
        const struct entry *entry = &task->slots[i];
        const struct sample *sample = &entry->sample;
        bool exited = sample->activity == ACTIVITY_EXITED;
        if (!sample->activity || (has_ended && !exited && !table->keeps_stacks))
            continue;
        add_row(table, task, entry);
        /* A worker's failure that its launcher has lived with for long is none. */
        if (exited && (aged(sample->held, entry) > WORKER_NEWS ||
                       (sample->status == STATUS_UNKNOWN && !has_failed && !sample->waits)))
            table->rows[table->row_count - 1].sample.status = 0;
        is_explained |= table->rows[table->row_count - 1].sample.status != 0;
    }
    bool has_rows = table->row_count > before;
    if (has_failed ? !is_explained : !has_rows && (has_ended || table_silence(table, task)))
        add_row(table, task, &task->end);
    return table->row_count > before;
}

bool table_list_ranks(struct table *table, const struct task *only)
{
    size_t most = 1;
    EACH_TASK (table, task)
        most += task->slot_count + 1;
    free(table->rows);
    table->rows = calloc(most, sizeof *table->rows);
    table->row_count = 0;
    bool complete = table->rows;
    EACH_TASK (table, task)
        if (table->rows && (!only || task == only))
            complete &= task->state != TASK_UNWATCHED && add_rows(table, task);
    return complete;
}

struct finding table_judge(struct table *table, uint32_t threshold)
{
    bool complete = table_list_ranks(table, NULL);
    return hang_judge(table->rows, table->row_count, threshold, complete);
}

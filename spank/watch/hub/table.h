/* The hub's knowledge of every task, and its line to each watcher. */
#ifndef DDP_TABLE_H
#define DDP_TABLE_H

#include "spank/exchange/channel.h"
#include "spank/step/hang.h"

enum task_state {
    TASK_UNWATCHED, /* not yet, or no longer */
    TASK_RUNNING,
    TASK_HELD, /* its program has failed, and its watcher awaits our word */
    TASK_ENDED,
    TASK_VANISHED, /* its watcher was killed, and what that means is not yet judged */
};

struct entry {
    struct sample sample;
    int64_t taken_at;
};

struct task {
    enum task_state state;
    char node[NODE_NAME_SIZE];
    struct channel *channel; /* NULL unless it is connected */
    struct entry *slots, end;
    struct doings doings;
    uint32_t signs; /* all that its doings have shown */
    uint32_t slot_count, looked;
    int64_t pinged_at; /* 0 once it has answered */
    int64_t lost_at;
    bool is_orphan, is_lost, was_signalled;
};

struct table {
    struct task *tasks;
    uint32_t count, greeted;
    uint32_t look;
    int64_t looked_at, pinged_at, answered_at, beaten_at;
    bool writing_changed, doings_changed; /* for their readers to clear */
    bool keeps_stacks; /* of workers that a launcher kills because another gave up waiting */
    struct rank_row *rows;
    size_t row_count;
};

// NOLINTBEGIN(bugprone-macro-parentheses): it declares `task`
#define EACH_TASK(table, task) \
    for (struct task *task = (table)->tasks; (task) < (table)->tasks + (table)->count; (task)++)
// NOLINTEND(bugprone-macro-parentheses)

/* NULL if the greeting does not fit the step. Borrows the channel. */
struct task *table_admit(struct table *table, const struct greeting *greeting,
                         struct channel *channel);

/* Takes samples, the answers to looks and pings, and ends. */
void table_take(struct table *table, struct task *task, const struct bulletin *bulletin);

/* The task's channel has closed. */
void table_lose(struct task *task);

void table_tell(const struct task *task, enum bulletin_kind kind, uint32_t number);

/* Pings all, if it is time. */
void table_beat(struct table *table);

/* For how long its node has not answered, once that is more than a busy machine explains; else 0.
 */
uint32_t table_silence(const struct table *table, const struct task *task);

/* Asks for fresh samples by a GLANCE or a LOOK, and returns the number of that look. */
uint32_t table_look(struct table *table, enum bulletin_kind kind);

/* Whether all that can answer it have. */
bool table_has_looked(const struct table *table, uint32_t look);

/* The longest wait that watchers have announced. */
uint32_t table_longest_wait(const struct table *table);

/* Fills `rows` with the ranks of one task or, with NULL, of all. Returns whether none is missing.
 */
bool table_list_ranks(struct table *table, const struct task *only);

/* Lists all ranks and judges them. */
struct finding table_judge(struct table *table, uint32_t threshold);

#endif

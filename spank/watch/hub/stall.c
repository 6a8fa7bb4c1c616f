#include "spank/watch/hub/stall.h"

#include "spank/step/picture.h"
#include "spank/watch/hub/notary.h"
#include "spank/watch/pace.h"

#include <string.h>

enum {
    /* Early looks keep a stack for the case that the step is killed before the verdict. */
    FIRST_LOOK = 2 * SECOND,
    PAUSE_SHORTEST = SECOND,
    PAUSE_LONGEST = 60 * SECOND,
    LOOK_LEAD = 3 * SECOND / 2, /* a full look takes a while, so it starts before it is due */
    WORTH_LAST_WORDS = 10 * SECOND,
    /* A waiter also leaves its wait to die of a timeout, which is no moving on. */
    MOVING_PROOF = 6 * SECOND,
};

static uint32_t least(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

static uint64_t mix(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3U;
    return hash * 0x100000001b3U;
}

/* A suspect that keeps computing is at another line each time, so there the waiters' line counts.
 */
static uint64_t key_of(const struct table *table, struct finding finding)
{
    const struct rank_row *first = table->rows, *last = first + table->row_count - 1;
    const struct sample *suspect = &first->sample;
    bool stays = finding.hang != HANG_SLOW && suspect->held >= finding.waited / 2;
    uint64_t key = mix(finding.hang + 1, last->sample.sighting.place);
    if (stays)
        key = mix(mix(key, picture_activity_name(suspect)), suspect->sighting.place);
    return key;
}

static struct place *find_place(struct stall *stall, uint64_t key)
{
    for (size_t i = 0; i < stall->place_count; i++)
        if (stall->places[i].key == key)
            return &stall->places[i];
    return NULL;
}

static bool has_told_hang(const struct standstill *now)
{
    return now->told && now->told != HANG_SLOW && now->told != HANG_UNSURE;
}

/* A place is told once, and again only if a wait there lasts twice as long as any before. */
static bool is_news(struct stall *stall, struct finding finding)
{
    struct standstill *now = &stall->now;
    struct place *place = find_place(stall, key_of(stall->table, finding));
    bool was_told = has_told_hang(now);
    if (was_told &&
        (place || stall->table->rows->sample.held < stall->orders->terms.watch * SECOND))
        return false;
    if (!place)
        return stall->place_count < PLACES_REMEMBERED || !now->told;
    now->place = place;
    return finding.hang != HANG_SLOW && place->longest && finding.waited / 2 >= place->longest;
}

static void tell(struct stall *stall, struct finding finding)
{
    uint64_t key = key_of(stall->table, finding);
    struct place *place = find_place(stall, key);
    if (!place && stall->place_count < PLACES_REMEMBERED)
        *(place = &stall->places[stall->place_count++]) = (struct place){key, 0};
    stall->now.place = place;
    stall->now.told = finding.hang;
    stall->moved_at = 0;
    journal_picture(stall->journal, stall->table, finding);
}

static void tell_and_log(struct stall *stall, struct finding finding)
{
    tell(stall, finding);
    notary_stall(stall->table, finding);
}

static void pass_limit(struct stall *stall, struct finding finding, struct outcome *outcome)
{
    const struct table *table = stall->table;
    *outcome = (struct outcome){.cause = CAUSE_HANG, .exit_code = EXIT_HUNG};
    outcome_blame_suspect(outcome, table->rows, table->row_count);
    text_append(outcome->text, sizeof outcome->text, "ending the step: a wait ");
    if (table->rows->is_suspect) {
        text_append(outcome->text, sizeof outcome->text, "for ");
        picture_name_ranks(outcome->text, sizeof outcome->text, table->rows, 1);
        text_append(outcome->text, sizeof outcome->text, " ");
    }
    text_append(outcome->text, sizeof outcome->text, "has passed --ddp-hang-limit=%u",
                stall->orders->terms.hang_limit);
    if (!has_told_hang(&stall->now))
        tell(stall, finding);
}

static void start_look(struct stall *stall, bool in_full)
{
    stall->now.look = table_look(stall->table, in_full ? BULLETIN_LOOK : BULLETIN_GLANCE);
    stall->now.look_is_full = in_full;
}

/* The next moment at which a report or the limit is due, or 0. */
static int64_t next_due(const struct stall *stall, int64_t after)
{
    const struct standstill *now = &stall->now;
    int64_t watch = (int64_t)stall->orders->terms.watch * SECOND;
    int64_t limit = (int64_t)stall->orders->terms.hang_limit * SECOND, next = 0;
    int64_t start = now->since + now->excused;
    int64_t moments[] = {watch ? now->since + watch : 0, watch && !now->is_slow ? start + watch : 0,
                         limit && !now->is_slow ? start + limit : 0};
    for (size_t i = 0; i < COUNT_OF(moments); i++)
        if (moments[i] > after && (!next || moments[i] < next))
            next = moments[i];
    return next;
}

static void note_writing(struct stall *stall)
{
    struct standstill *now = &stall->now;
    stall->table->writing_changed = false;
    now->is_slow = table_judge(stall->table, 1).hang == HANG_SLOW;
    if (now->is_slow && !now->has_looked)
        now->excused = pace_since(now->since);
    now->has_looked = true;
}

static bool judge_look(struct stall *stall, struct outcome *outcome)
{
    struct standstill *now = &stall->now;
    const struct watch_terms *terms = &stall->orders->terms;
    note_writing(stall);
    struct finding finding = table_judge(stall->table, watch_orders_threshold(stall->orders));
    uint32_t counted = finding.waited - least(now->excused, finding.waited);
    bool is_hang = finding.hang != HANG_NONE && finding.hang != HANG_SLOW;
    bool is_over = is_hang && finding.hang != HANG_UNSURE && terms->hang_limit &&
                   counted >= terms->hang_limit * SECOND;
    bool is_due = terms->watch && finding.hang != HANG_NONE &&
                  (is_hang ? counted : finding.waited) >= terms->watch * SECOND &&
                  is_news(stall, finding);
    now->look = 0;
    if ((is_over || is_due) && !now->look_is_full)
        start_look(stall, true);
    else if (is_over)
        pass_limit(stall, finding, outcome);
    else if (is_due)
        tell_and_log(stall, finding);
    /* What is due but not yet clear soon will be. */
    now->pause =
        now->look_is_full && !now->told ? PAUSE_SHORTEST : least(2 * now->pause, PAUSE_LONGEST);
    now->next_look = pace_now() + now->pause;
    now->judged_at = pace_now();
    return outcome->cause != CAUSE_NONE;
}

static void follow_longest_wait(struct stall *stall)
{
    struct standstill *now = &stall->now;
    uint32_t longest = table_longest_wait(stall->table), age = pace_since(now->since);
    if (now->since && longest < age / 2) {
        if (now->place && age > now->place->longest)
            now->place->longest = age;
        if (now->told) {
            stall->moved_at = pace_now();
            stall->moved_after = age;
        }
        stall->usual = age;
        *now = (struct standstill){0};
    }
    if (!longest)
        return;
    if (!now->since) {
        /* A wait as long as the last one is a straggler's, and costs no look. */
        uint32_t first =
            least(stall->usual + stall->usual / 2, watch_orders_threshold(stall->orders) / 2);
        first = first > FIRST_LOOK ? first : FIRST_LOOK;
        *now = (struct standstill){.next_look = pace_now() - longest + first, .pause = FIRST_LOOK};
    }
    now->since = pace_now() - longest;
}

void stall_finish(struct stall *stall)
{
    if (stall->now.told)
        follow_longest_wait(stall);
    if (stall->moved_at)
        journal_line(stall->journal, "moving", "the step moves again, after a wait of %u s",
                     stall->moved_after / SECOND);
    stall->moved_at = 0;
}

bool stall_advance(struct stall *stall, struct outcome *outcome)
{
    struct standstill *now = &stall->now;
    uint32_t threshold = watch_orders_threshold(stall->orders),
             elapsed = pace_since(stall->advanced_at);
    *outcome = (struct outcome){0};
    stall->advanced_at = pace_now();
    if (!threshold)
        return false;
    follow_longest_wait(stall);
    if (stall->moved_at && pace_since(stall->moved_at) >= MOVING_PROOF)
        stall_finish(stall);
    if (!now->since)
        return false;
    now->excused += now->is_slow ? elapsed : 0;
    if (now->has_looked && stall->table->writing_changed)
        note_writing(stall);
    int64_t due = next_due(stall, now->judged_at), lead = least(LOOK_LEAD, threshold / 8);
    bool is_near = due && pace_now() >= due - lead;
    if (is_near && (!now->look || !now->look_is_full))
        start_look(stall, true);
    else if (!now->look && pace_now() >= now->next_look)
        start_look(stall, false);
    return now->look && !(is_near && pace_now() < due) &&
           table_has_looked(stall->table, now->look) && judge_look(stall, outcome);
}

void stall_tell_last_words(struct stall *stall)
{
    uint32_t threshold = least(watch_orders_threshold(stall->orders), WORTH_LAST_WORDS);
    if (!stall->now.has_looked || stall->now.told)
        return;
    struct finding finding = table_judge(stall->table, threshold);
    if (finding.hang == HANG_NONE)
        return;
    journal_line(stall->journal, "interrupted", "the step is being ended during a wait of %u s",
                 finding.waited / SECOND);
    tell_and_log(stall, finding);
}

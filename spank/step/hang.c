#include "spank/step/hang.h"

#include <stdlib.h>
#include <string.h>

/* Milliseconds. Some programs do all their work beneath an import. */
enum { IMPORTS_LONGEST = 600 * 1000 };

enum role {
    ROLE_ABSENT,   /* alive, or failed, and not seen in a wait for long */
    ROLE_FINISHED, /* left with status 0, as a rank may whose work is done */
    ROLE_MOVING,   /* passes through waits, or has only just entered one */
    ROLE_UNREAD,   /* runs, and may be spinning in a wait */
    ROLE_WAITER,
    ROLE_COUNT
};

bool hang_is_waiter(const struct sample *sample)
{
    return sample->waits && sample->activity != ACTIVITY_STOPPED &&
           sample->activity != ACTIVITY_IN_IO && sample->activity != ACTIVITY_SILENT;
}

bool hang_is_unread(const struct sample *sample)
{
    return *sample->sighting.unreadable && !*sample->sighting.place;
}

static int compare_numbers(uint32_t a, uint32_t b)
{
    return (a > b) - (a < b);
}

/* Waiters come last, and the most certain causes first. */
static uint32_t precedence(const struct sample *sample)
{
    static const uint32_t by_activity[] = {
        [ACTIVITY_SILENT] = 1, [ACTIVITY_EXITED] = 2, [ACTIVITY_STOPPED] = 3,
        [ACTIVITY_IN_IO] = 4,  [ACTIVITY_ASLEEP] = 5, [ACTIVITY_COMPUTING] = 6,
        [ACTIVITY_WRITING] = 7};
    return hang_is_waiter(sample) ? 8 : by_activity[sample->activity];
}

static int compare_kinds(const struct rank_row *a, const struct rank_row *b)
{
    const struct sample *x = &a->sample, *y = &b->sample;
    int order = b->is_suspect - a->is_suspect;
    order = order ? order : compare_numbers(precedence(x), precedence(y));
    if (order || x->activity == ACTIVITY_SILENT)
        return order;
    if (x->activity == ACTIVITY_EXITED && !x->waits)
        return compare_numbers(x->status, y->status);
    order = strcmp(x->sighting.place, y->sighting.place);
    return order || !hang_is_waiter(x) ? order : strcmp(x->sighting.call, y->sighting.call);
}

static int compare_rows(const void *left, const void *right)
{
    const struct rank_row *a = left, *b = right;
    int order = compare_kinds(a, b);
    return order ? order : compare_numbers(a->sample.rank, b->sample.rank);
}

size_t hang_group_end(const struct rank_row *rows, size_t count, size_t first)
{
    size_t end = first + 1;
    while (end < count && compare_kinds(&rows[first], &rows[end]) == 0)
        end++;
    return end;
}

/* A wait that may be many short ones counts only for as long as some rank has not run at all. */
static uint32_t longest_wait(const struct rank_row *rows, size_t count)
{
    uint32_t proven = 0, unproven = 0, frozen = 0;
    for (size_t i = 0; i < count; i++) {
        const struct sample *sample = &rows[i].sample;
        bool waits = hang_is_waiter(sample);
        uint32_t *longest = !waits ? &frozen : sample->wait_is_proven ? &proven : &unproven;
        uint32_t length = waits ? sample->waited : sample->still;
        *longest = length > *longest ? length : *longest;
    }
    unproven = unproven < frozen ? unproven : frozen;
    return proven > unproven ? proven : unproven;
}

static enum role role_of(const struct sample *sample, uint32_t waited, uint32_t threshold)
{
    if (hang_is_waiter(sample))
        return sample->waited >= threshold / 2 ? ROLE_WAITER : ROLE_MOVING;
    if (sample->activity == ACTIVITY_EXITED)
        return sample->status && sample->status != STATUS_UNKNOWN ? ROLE_ABSENT : ROLE_FINISHED;
    if (sample->activity == ACTIVITY_SILENT || (sample->waits && sample->still >= threshold / 2))
        return ROLE_ABSENT;
    if (hang_is_unread(sample) && sample->still < threshold / 2)
        return ROLE_UNREAD;
    bool in_new_import = sample->sighting.kind == AT_IMPORT && sample->held < threshold &&
                         waited < (uint64_t)threshold + IMPORTS_LONGEST;
    bool passed_wait = sample->since_wait < (waited < threshold ? waited : threshold) / 2;
    return in_new_import || passed_wait ? ROLE_MOVING : ROLE_ABSENT;
}

/* For sorted rows that all wait. Names every group that ties for the smallest. */
static enum hang blame_minority(struct rank_row *rows, size_t count)
{
    size_t smallest = count;
    for (size_t first = 0, end; first < count; first = end) {
        end = hang_group_end(rows, count, first);
        smallest = end - first < smallest ? end - first : smallest;
    }
    if (smallest == count)
        return HANG_ALL_WAIT;
    for (size_t first = 0, end; first < count; first = end) {
        end = hang_group_end(rows, count, first);
        for (size_t i = first; i < end; i++)
            rows[i].is_suspect = end - first == smallest;
    }
    return HANG_MISMATCH;
}

static int compare_ranks(const void *left, const void *right)
{
    const struct rank_row *a = left, *b = right;
    return compare_numbers(a->sample.rank, b->sample.rank);
}

/* A task's helper, such as a monitor, carries its rank and never meets the others. */
static bool may_be_helper(const struct sample *sample)
{
    return sample->since_wait == SAMPLE_NEVER &&
           (sample->activity == ACTIVITY_ASLEEP || sample->activity == ACTIVITY_COMPUTING);
}

/* Clears those beside a process that waits or writes, and returns how many suspects that leaves. */
static size_t clear_helpers(struct rank_row *rows, size_t count)
{
    size_t left = 0;
    qsort(rows, count, sizeof *rows, compare_ranks);
    for (size_t first = 0, end; first < count; first = end) {
        bool is_accounted_for = false;
        for (end = first; end < count && rows[end].sample.rank == rows[first].sample.rank; end++)
            is_accounted_for |=
                hang_is_waiter(&rows[end].sample) || rows[end].sample.activity == ACTIVITY_WRITING;
        for (size_t i = first; i < end; i++) {
            rows[i].is_suspect &= !(is_accounted_for && may_be_helper(&rows[i].sample));
            left += rows[i].is_suspect;
        }
    }
    return left;
}

static void suspect_role(struct rank_row *rows, size_t count, enum role role, uint32_t waited,
                         uint32_t threshold)
{
    for (size_t i = 0; i < count; i++)
        rows[i].is_suspect = role_of(&rows[i].sample, waited, threshold) == role;
}

static enum hang blame(struct rank_row *rows, size_t count, uint32_t waited, uint32_t threshold,
                       bool complete)
{
    size_t with_role[ROLE_COUNT] = {0};
    for (size_t i = 0; i < count; i++) {
        with_role[role_of(&rows[i].sample, waited, threshold)]++;
        complete &= !hang_is_unread(&rows[i].sample);
    }
    if (!with_role[ROLE_ABSENT] && with_role[ROLE_UNREAD])
        return HANG_UNSURE;
    if (!with_role[ROLE_ABSENT] && with_role[ROLE_MOVING])
        return HANG_NONE;
    if (with_role[ROLE_WAITER] == count) {
        qsort(rows, count, sizeof *rows, compare_rows);
        return complete ? blame_minority(rows, count) : HANG_ALL_WAIT;
    }
    enum role guilty = with_role[ROLE_ABSENT] ? ROLE_ABSENT : ROLE_FINISHED;
    suspect_role(rows, count, guilty, waited, threshold);
    /* Spawned workers share a rank as well, and one of them may be all there is to blame. */
    if (!clear_helpers(rows, count))
        suspect_role(rows, count, guilty, waited, threshold);
    bool all_write = true;
    for (size_t i = 0; i < count; i++)
        all_write &= !rows[i].is_suspect || rows[i].sample.activity == ACTIVITY_WRITING;
    return all_write ? HANG_SLOW : HANG_ABSENT;
}

struct finding hang_judge(struct rank_row *rows, size_t count, uint32_t threshold, bool complete)
{
    struct finding finding = {HANG_NONE, longest_wait(rows, count)};
    for (size_t i = 0; i < count; i++)
        rows[i].is_suspect = false;
    if (finding.waited && finding.waited >= threshold)
        finding.hang = blame(rows, count, finding.waited, threshold, complete);
    if (count)
        qsort(rows, count, sizeof *rows, compare_rows);
    return finding;
}

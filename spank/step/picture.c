#include "spank/step/picture.h"

#include "spank/base/clock.h"
#include "spank/base/text.h"

#include <string.h>
#include <sys/wait.h>

enum { RANGES_SHOWN = 5, NODES_SHOWN = 3, SUSPECTS_SHOWN = 3, OTHERS_SHOWN = 6, TEXT_SIZE = 1024 };

struct group {
    const struct rank_row *rows;
    size_t count;
};

static void append_ranges(char *text, size_t size, const struct rank_row *rows, size_t count)
{
    size_t at = 0;
    for (int shown = 0; at < count && shown < RANGES_SHOWN; shown++) {
        uint32_t first = rows[at].sample.rank, last = first;
        for (; at < count && rows[at].sample.rank - last <= 1; at++)
            last = rows[at].sample.rank;
        text_append(text, size, "%s%u", shown ? "," : "", first);
        if (last != first)
            text_append(text, size, "-%u", last);
    }
    if (at < count)
        text_append(text, size, ",... (%zu in all)", count);
}

static void append_nodes(char *text, size_t size, const struct rank_row *rows, size_t count)
{
    const char *named[NODES_SHOWN];
    size_t shown = 0;
    for (size_t i = 0; i < count; i++) {
        size_t known = 0;
        while (known < shown && strcmp(named[known], rows[i].node) != 0)
            known++;
        if (known == NODES_SHOWN) {
            text_append(text, size, " and more");
            return;
        }
        if (known == shown) {
            text_append(text, size, "%s%s", shown ? ", " : "", rows[i].node);
            named[shown++] = rows[i].node;
        }
    }
}

static bool is_plural(struct group group)
{
    return group.rows[0].sample.rank != group.rows[group.count - 1].sample.rank;
}

static void append_ranks(char *text, size_t size, struct group group)
{
    text_append(text, size, is_plural(group) ? "ranks " : "rank ");
    append_ranges(text, size, group.rows, group.count);
}

void picture_name_ranks(char *text, size_t size, const struct rank_row *rows, size_t count)
{
    append_ranks(text, size, (struct group){rows, count});
    text_append(text, size, " on ");
    append_nodes(text, size, rows, count);
}

void picture_describe_exit(char *text, size_t size, const struct sample *sample)
{
    int status = (int)sample->status;
    if (sample->out_of_memory)
        text_append(text, size, "was killed by the kernel for lack of memory");
    else if (status == STATUS_UNKNOWN)
        text_append(text, size, "ended");
    else if (WIFSIGNALED(status))
        text_append(text, size, "was killed by signal %d (%s)%s", WTERMSIG(status),
                    strsignal(WTERMSIG(status)), WCOREDUMP(status) ? ", and dumped core" : "");
    else
        text_append(text, size, "exited with status %d", WEXITSTATUS(status));
}

const char *picture_activity_name(const struct sample *sample)
{
    static const char *const names[] = {
        [ACTIVITY_NONE] = "unknown",    [ACTIVITY_COMPUTING] = "computing",
        [ACTIVITY_ASLEEP] = "asleep",   [ACTIVITY_WRITING] = "writing",
        [ACTIVITY_STOPPED] = "stopped", [ACTIVITY_IN_IO] = "uninterruptible",
        [ACTIVITY_EXITED] = "exited",   [ACTIVITY_SILENT] = "silent"};
    return hang_is_waiter(sample) && sample->activity != ACTIVITY_EXITED && !hang_is_unread(sample)
               ? "waiting"
               : names[sample->activity];
}

static void append_place(char *text, size_t size, const struct sample *sample)
{
    if (sample->activity == ACTIVITY_SILENT)
        text_append(text, size, "no answer for %u s", sample->held / SECOND);
    else if (sample->activity == ACTIVITY_EXITED && !sample->waits)
        picture_describe_exit(text, size, sample);
    else
        text_append(text, size, "%s", *sample->sighting.place ? sample->sighting.place : "no line");
}

/* As in "asleep" or "waiting in all_reduce for 120 s". Of several waits, gives the longest. */
static void append_activity(char *text, size_t size, struct group group)
{
    const struct sample *sample = &group.rows->sample;
    uint32_t waited = 0;
    for (size_t i = 0; i < group.count; i++)
        waited = group.rows[i].sample.waited > waited ? group.rows[i].sample.waited : waited;
    if (hang_is_waiter(sample) && hang_is_unread(sample))
        text_append(text, size, "asleep for %u s", waited / SECOND);
    else if (hang_is_waiter(sample))
        text_append(text, size, "waiting%s%s for %u s", *sample->sighting.call ? " in " : "",
                    sample->sighting.call, waited / SECOND);
    else if (sample->activity == ACTIVITY_IN_IO)
        text_append(text, size, "in uninterruptible I/O%s%s", *sample->file ? " on " : "",
                    sample->file);
    else if (sample->activity == ACTIVITY_WRITING)
        text_append(text, size, "writing %s", *sample->file ? sample->file : "files");
    else
        text_append(text, size, "%s", picture_activity_name(sample));
}

static void print_stack(FILE *out, const struct sighting *sighting)
{
    for (size_t i = 0; i < SIGHTING_FRAMES && *sighting->frames[i]; i++)
        fprintf(out, "ddp:     %s\n", sighting->frames[i]);
}

static void print_suspects(FILE *out, struct group group, enum hang hang, bool with_stack)
{
    const struct sample *sample = &group.rows->sample;
    char text[TEXT_SIZE] = "";
    picture_name_ranks(text, sizeof text, group.rows, group.count);
    text_append(text, sizeof text, ": ");
    append_place(text, sizeof text, sample);
    fprintf(out, "ddp: %s %s\n", hang == HANG_SLOW ? "slow:" : "waiting for", text);
    if (sample->activity == ACTIVITY_SILENT ||
        (sample->activity == ACTIVITY_EXITED && !sample->waits))
        return;
    *text = '\0';
    append_activity(text, sizeof text, group);
    if (!hang_is_waiter(sample) && sample->activity != ACTIVITY_WRITING &&
        sample->held >= 2 * SECOND && *sample->sighting.place)
        text_append(text, sizeof text, ", and has been there for %u s", sample->held / SECOND);
    fprintf(out, "ddp:   rank %u (process %u) is %s\n", sample->rank, sample->process, text);
    if (*sample->sighting.unreadable)
        fprintf(out, "ddp:   no lines: %s\n", sample->sighting.unreadable);
    if (with_stack)
        print_stack(out, &sample->sighting);
}

static void print_others(FILE *out, struct group group)
{
    const struct sample *sample = &group.rows->sample;
    char text[TEXT_SIZE] = "";
    append_ranks(text, sizeof text, group);
    text_append(text, sizeof text, ": ");
    append_place(text, sizeof text, sample);
    if (sample->activity != ACTIVITY_SILENT &&
        (sample->activity != ACTIVITY_EXITED || sample->waits)) {
        text_append(text, sizeof text, ", ");
        append_activity(text, sizeof text, group);
    }
    fprintf(out, "ddp:   %s\n", text);
}

/* Keeps the `most` largest groups, the largest first, and returns how many there are of those. */
static size_t largest_groups(struct group all, struct group *kept, size_t most)
{
    size_t count = 0;
    for (size_t first = 0, end; first < all.count; first = end) {
        end = hang_group_end(all.rows, all.count, first);
        size_t at = count;
        for (; at && kept[at - 1].count < end - first; at--)
            if (at < most)
                kept[at] = kept[at - 1];
        if (at < most)
            kept[at] = (struct group){all.rows + first, end - first};
        count += count < most;
    }
    return count;
}

static void print_rest(FILE *out, struct group rest, bool with_stack)
{
    struct group groups[OTHERS_SHOWN];
    size_t count = largest_groups(rest, groups, OTHERS_SHOWN), left = rest.count;
    bool has_said_why = false;
    for (size_t i = 0; i < count; i++) {
        const struct sighting *sighting = &groups[i].rows->sample.sighting;
        print_others(out, groups[i]);
        left -= groups[i].count;
        if (with_stack && *sighting->unreadable && !has_said_why)
            fprintf(out, "ddp:   no lines: %s\n", sighting->unreadable);
        has_said_why |= *sighting->unreadable != '\0';
        if (with_stack && i == 0)
            print_stack(out, sighting);
    }
    if (left)
        fprintf(out, "ddp:   %zu more at other lines\n", left);
}

void picture_print(FILE *out, const struct rank_row *rows, size_t count, struct finding finding)
{
    size_t first = 0, suspects = 0;
    while (suspects < count && rows[suspects].is_suspect)
        suspects++;
    bool is_unread = false;
    for (size_t i = 0; i < count; i++)
        is_unread |= hang_is_unread(&rows[i].sample);
    if (finding.hang == HANG_UNSURE || (finding.hang == HANG_ALL_WAIT && is_unread))
        fprintf(out, "ddp: a rank has not moved for %u s. Without stacks, nobody can be named\n",
                finding.waited / SECOND);
    else if (finding.hang == HANG_ALL_WAIT)
        fprintf(out,
                "ddp: every rank in sight has been waiting, for up to %u s: suspect a GPU, the "
                "network, or calls whose arguments differ\n",
                finding.waited / SECOND);
    for (int shown = 0; first < suspects && shown < SUSPECTS_SHOWN; shown++) {
        size_t end = hang_group_end(rows, suspects, first);
        print_suspects(out, (struct group){rows + first, end - first}, finding.hang, shown == 0);
        first = end;
    }
    if (first < suspects)
        fprintf(out, "ddp:   and for %zu more at other lines\n", suspects - first);
    print_rest(out, (struct group){rows + suspects, count - suspects}, !suspects);
}

#include "spank/watch/stack/describe.h"

#include "spank/base/text.h"
#include "spank/watch/stack/names.h"
#include "spank/watch/stack/owner.h"

#include <stdio.h>
#include <string.h>

enum { INNER_FRAMES = 2, WORKER_FRAMES = 4 };

static const char *function_of(const struct frame *frame, bool as_called)
{
    const char *name =
        *frame->entry && (as_called || !*frame->function) ? frame->entry : frame->function;
    return name + text_starts_with(name, "PMPI_");
}

/* The parts are cut so that the line and a worker's mark always fit. */
static void put_frame(char *text, const struct stack *stack, const struct frame *frame)
{
    char function[50], file[48];
    name_clean(function, sizeof function, function_of(frame, !owner_is_user(stack, frame)));
    name_clean(file, sizeof file, *frame->source ? frame->source : name_of_file(frame->file));
    snprintf(text, FRAME_TEXT_SIZE, "%s (%s", *function ? function : "?", *file ? file : "?");
    if (frame->line)
        text_append(text, FRAME_TEXT_SIZE, ":%u", frame->line);
    text_append(text, FRAME_TEXT_SIZE, ")");
}

/* Of what `place` called: the innermost line, which says what it does, and the call itself. */
static size_t put_inner_frames(const struct stack *stack, const struct site *site, bool waits,
                               struct sighting *sighting)
{
    size_t first = site->place, last = site->place, count = 0;
    for (size_t i = site->place; i-- > 0;) {
        const struct frame *frame = &stack->frames[i];
        if (!*function_of(frame, true))
            continue;
        if (last == site->place)
            last = i;
        if (!frame->native)
            first = i;
    }
    if (waits && site->call < site->place)
        last = site->call;
    if (first < last)
        put_frame(sighting->frames[count++], stack, &stack->frames[first]);
    if (last < site->place)
        put_frame(sighting->frames[count++], stack, &stack->frames[last]);
    return count;
}

void describe(const struct stack *stack, const struct site *site, struct sighting *sighting)
{
    *sighting = (struct sighting){.kind = site->kind};
    if (!stack->count)
        return;
    bool waits = site->kind != AT_WORK && site->kind != AT_IMPORT;
    put_frame(sighting->place, stack, &stack->frames[site->place]);
    if (waits)
        name_clean(sighting->call, sizeof sighting->call,
                   function_of(&stack->frames[site->call], true));

    size_t count = put_inner_frames(stack, site, waits, sighting);
    for (size_t i = site->place; i < stack->count && count < SIGHTING_FRAMES; i++) {
        const struct frame *frame = &stack->frames[i];
        if (i == site->place || (site->is_users ? owner_is_user(stack, frame) : *frame->function))
            put_frame(sighting->frames[count++], stack, frame);
    }
}

int describe_trim_worker(struct stack *stack)
{
    bool fetches = false, is_users = false;
    for (size_t i = 0; i < stack->count; i++) {
        const struct frame *frame = &stack->frames[i];
        if (strstr(frame->file, "/torch/utils/data/_utils/worker.py") &&
            strcmp(frame->function, "_worker_loop") == 0) {
            stack->count = i;
            return is_users ? 2 : fetches;
        }
        fetches |= strstr(frame->file, "/torch/utils/data/_utils/fetch.py") != NULL;
        is_users |= owner_is_user(stack, frame);
    }
    return 0;
}

void describe_worker(const struct stack *worker, struct sighting *rank)
{
    struct site site = classify(worker);
    struct sighting own, merged = {.kind = rank->kind};
    site.kind = AT_WORK;
    describe(worker, &site, &own);
    memcpy(merged.place, own.place, sizeof merged.place);
    memcpy(merged.call, rank->call, sizeof merged.call);

    size_t count = 0, first = 0;
    for (; count < WORKER_FRAMES && *own.frames[count]; count++)
        text_append(merged.frames[count], FRAME_TEXT_SIZE, "%s in a worker", own.frames[count]);
    while (first < INNER_FRAMES && strcmp(rank->frames[first], rank->place) != 0)
        first++;
    memcpy(merged.frames[count], rank->frames[first],
           (SIGHTING_FRAMES - (count > first ? count : first)) * sizeof *merged.frames);
    *rank = merged;
}

#include "spank/watch/stack/reader.h"

#include "spank/base/text.h"
#include "spank/watch/stack/describe.h"
#include "spank/watch/stack/process.h"
#include "spank/watch/stack/source_lines.h"

#include <string.h>

/* Too large for a stack, and mostly untouched. */
static struct stack shown, other;

static void fill(struct inspected *result, const struct site *site, const char *problem)
{
    describe(&shown, site, &result->sighting);
    result->identity = site->identity;
    result->exit_address = site->exit_address;
    text_copy(result->sighting.unreadable, sizeof result->sighting.unreadable,
              *problem || shown.count ? problem : "it has no frames that can be read");
}

/* Returns the thread that waits in the main one's stead, and leaves its stack in `other`; or 0. */
static pid_t find_waiting_thread(const struct capture *capture, struct process *process,
                                 const struct site *site, struct site *found)
{
    bool distinct[CAPTURED_THREADS];
    size_t count = capture->thread_count;
    for (size_t i = 1; i < count; i++)
        distinct[i] = process_prepare(process, &capture->threads[i], &other);
    for (size_t i = 1; i < count; i++) {
        if (!distinct[i])
            continue;
        process_read_stack(process, &capture->threads[i], &other);
        *found = classify(&other);
        if (classify_waits_through(site, found))
            return capture->threads[i].id;
    }
    return 0;
}

/* An engine's thread has the wait, and the main thread the user's line: one stack of both. */
static void graft_wait(struct site *site, const struct site *found)
{
    size_t inner = found->call + 1, cut = 0;
    while (cut < site->place && shown.frames[cut].native)
        cut++;
    size_t outer =
        shown.count - cut < STACK_FRAMES - inner ? shown.count - cut : STACK_FRAMES - inner;
    memmove(shown.frames + inner, shown.frames + cut, outer * sizeof *shown.frames);
    memcpy(shown.frames, other.frames, inner * sizeof *shown.frames);
    shown.count = inner + outer;
    shown.activity = other.activity;
    *site = classify(&shown);
}

static void show_loader_worker(const struct capture *capture, struct sighting *sighting)
{
    const struct sighting rank = *sighting;
    int best = 0;
    for (size_t i = 0; i < capture->descendant_count && best < 2; i++) {
        const struct descendant *child = &capture->descendants[i];
        static struct process worker;
        if (process_open(&worker, child->id, child->memory) && worker.interpreter) {
            process_read_stack(&worker, &(struct captured_thread){.id = child->id}, &other);
            int worth = describe_trim_worker(&other);
            if (worth > best) {
                best = worth;
                *sighting = rank;
                describe_worker(&other, sighting);
            }
        }
        process_close(&worker);
    }
}

void reader_run(const struct capture *capture, enum depth depth,
                void (*hand_in)(const struct inspected *, void *), void *argument)
{
    static struct process process;
    struct inspected result = {.thread = capture->process};
    shown.activity = capture->threads[0].activity;
    if (capture->memory >= 0 && process_open(&process, capture->process, capture->memory))
        process_read_stack(&process, capture->threads, &shown);
    const char *problem = *capture->refusal ? capture->refusal : process.problem;
    struct site site = classify(&shown);
    fill(&result, &site, problem);
    hand_in(&result, argument);

    struct site found;
    pid_t waiter = site.kind == AT_WORK && (site.joins || site.in_engine)
                       ? find_waiting_thread(capture, &process, &site, &found)
                       : 0;
    if (waiter) {
        if (site.in_engine) {
            graft_wait(&site, &found);
        } else {
            shown = other;
            site = found;
        }
        result.thread = waiter;
        fill(&result, &site, problem);
        hand_in(&result, argument);
    }
    if (depth == DEPTH_QUICK || !shown.count)
        return;

    /* Frames are put in only from `place` outwards, so the site's indices hold. */
    source_lines_add(&process.modules, &shown);
    fill(&result, &site, problem);
    hand_in(&result, argument);
    if (site.kind == AT_LOADER) {
        show_loader_worker(capture, &result.sighting);
        hand_in(&result, argument);
    }
}

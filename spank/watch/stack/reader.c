#include "spank/watch/stack/reader.h"

#include "spank/base/text.h"
#include "spank/watch/stack/describe.h"
#include "spank/watch/stack/process.h"
#include "spank/watch/stack/source_lines.h"

/* Too large for a stack, and mostly untouched. */
static struct stack shown, other;

static void fill(struct inspected *result, const struct site *site, const char *problem)
{
    describe(&shown, site, &result->sighting);
    result->identity = site->identity;
    result->exit_address = site->kind == AT_PEERS ? site->exit_address : 0;
    text_copy(result->sighting.unreadable, sizeof result->sighting.unreadable,
              *problem || shown.count ? problem : "it has no frames that can be read");
}

/* Returns the thread that `shown` and `site` then describe. */
static pid_t look_at_other_threads(const struct capture *capture, struct process *process,
                                   struct site *site)
{
    for (size_t i = 1; i < capture->thread_count; i++) {
        process_read_stack(process, &capture->threads[i], &other);
        struct site found = classify(&other);
        if (!classify_waits_through(site, &found))
            continue;
        if (site->in_engine) { /* the user's line is in the main thread */
            site->kind = AT_PEERS;
            break;
        }
        shown = other;
        *site = found;
        return capture->threads[i].id;
    }
    return capture->process;
}

static void show_loader_worker(const struct capture *capture, struct sighting *sighting)
{
    const struct sighting rank = *sighting;
    int best = 0;
    for (size_t i = 0; i < capture->descendant_count && best < 2; i++) {
        const struct descendant *child = &capture->descendants[i];
        struct process worker;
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

    if (site.kind == AT_WORK && (site.joins || site.in_engine)) {
        result.thread = look_at_other_threads(capture, &process, &site);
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

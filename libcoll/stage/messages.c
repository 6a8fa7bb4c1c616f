/* Runs an algorithm's steps over UCX. */
#include "libcoll/stage/stage.h"

enum { BEGIN, SEND, WAIT };

/* Two ranks' messages pair up in order within a stage, so the round is left out. */
static uint64_t tag_of(const run_t *run, const lane_t *lane, int sender)
{
    uint64_t position = (uint64_t)lane->slice << 17 | (uint64_t)sender << 1;
    return hash_step(run->stamp, position | (run->plan == &run->prelude)) & ~USER_TAG;
}

/* Whether the place is a caller's buffer with a block for each rank. */
static bool belongs_to_ranks(const lane_t *lane, place_t place)
{
    return lane->view.total == SIZE_MAX && place != SCRATCH && !lane->view.areas[place].partial;
}

static char *address_of(const lane_t *lane, place_t place, int block)
{
    if (belongs_to_ranks(lane, place))
        block = stage_owner(lane->stage, lane->shards.own, block);
    return block == NOBODY ? NULL : view_at(&lane->view, place, block, 0);
}

/* Blocks that belong to ranks may be uneven or missing. They travel singly, or padded in scratch.
 */
static size_t elements_of(const lane_t *lane, span_t span)
{
    const view_t *view = &lane->view;
    if (view->total != SIZE_MAX ||
        (span.place == SCRATCH && !lane->stage->algorithm->neighbours_only))
        return view_elements(view, span.first, span.count);
    int owner = stage_owner(lane->stage, lane->shards.own, span.first);
    place_t sized = belongs_to_ranks(lane, span.place) ? span.place
                    : belongs_to_ranks(lane, INPUT)    ? INPUT
                                                       : OUTPUT;
    return owner == NOBODY ? 0 : view_length(view, sized, owner);
}

static size_t bytes_of(const lane_t *lane, span_t span, place_t form)
{
    return elements_of(lane, span) * lane->view.areas[form].element;
}

/* A block cannot arrive where one is still leaving, as in an all-to-all in place. */
static bool lands(const lane_t *lane)
{
    const step_t *step = &lane->step;
    return step->action == COMBINE ||
           (step->to != NOBODY && address_of(lane, step->send.place, step->send.first) ==
                                      address_of(lane, step->into.place, step->into.first));
}

static unsigned reduce_flags(const view_t *view, place_t a, place_t b, place_t out)
{
    return (view->areas[a].partial ? REDUCE_A_PARTIAL : 0) |
           (view->areas[b].partial ? REDUCE_B_PARTIAL : 0) |
           (view->areas[out].partial ? 0 : REDUCE_FINISH);
}

static void copy_blocks(const run_t *run, const lane_t *lane)
{
    const step_t *step = &lane->step;
    const view_t *view = &lane->view;
    int size = lane->stage->shape.size;
    for (int i = 0; i < step->into.count; i++) {
        char *to = address_of(lane, step->into.place, (step->into.first + i) % size);
        char *from = address_of(lane, step->with.place, (step->with.first + i) % size);
        span_t user = step->into.place == SCRATCH ? step->with : step->into;
        size_t count = elements_of(lane, (span_t){user.place, (user.first + i) % size, 1});
        if (run->reduces && count)
            reduce_pair(&run->reducer, to, NULL, from, NULL, count,
                        reduce_flags(view, step->with.place, INPUT, step->into.place));
        else
            stage_copy(to, from, count * view->areas[OUTPUT].element);
    }
}

static void combine(const run_t *run, const lane_t *lane, const void *message)
{
    const step_t *step = &lane->step;
    reduce_pair(&run->reducer, address_of(lane, step->into.place, step->into.first), NULL,
                address_of(lane, step->with.place, step->with.first), message,
                elements_of(lane, step->into),
                reduce_flags(&lane->view, step->with.place, step->sent_from, step->into.place));
}

/* Saves a copy, unless the sum might overwrite what is still leaving. */
static bool combine_on_arrival(void *run, void *item, const void *message)
{
    const lane_t *lane = item;
    if (!lane->stage || lane->send.pending || lane->trade.kind == FEED)
        return false;
    combine(run, lane, message);
    return true;
}

void messages_complete(run_t *run, lane_t *lane)
{
    const step_t *step = &lane->step;
    const char *landing = lane_area(run, lane, LANDING_AREA);
    if (step->action == NOTHING || (step->action != COPY && elements_of(lane, step->into) == 0))
        return;
    if (step->action == COPY)
        copy_blocks(run, lane);
    else if (step->action == COMBINE && !lane->receive.was_read)
        combine(run, lane, landing);
    else if (step->action != COMBINE && lands(lane))
        memcpy(address_of(lane, step->into.place, step->into.first), landing,
               bytes_of(lane, step->into, step->into.place));
}

/* Successive slices, and the shards of one team, take the rails in turn. */
static message_t message_of(run_t *run, const lane_t *lane, int peer, int sender, char *data,
                            size_t bytes)
{
    size_t stripe = lane->slice;
    if (lane->stage->shards)
        stripe += (size_t)((lane->shards.own - lane->shards.first) / run->selector->links.teams);
    bool pinned = run->route.pins && bytes >= ZERO_COPY_BYTES;
    return (message_t){run->route.ranks[peer],
                       stripe,
                       tag_of(run, lane, sender),
                       data,
                       bytes,
                       pinned ? run_region(run, data, bytes) : NULL};
}

static void post_receive(run_t *run, lane_t *lane)
{
    const step_t *step = &lane->step;
    int sender = stage_peer(lane->stage, lane->shards.own, step->from);
    char *into = lands(lane) ? lane_area(run, lane, LANDING_AREA)
                             : address_of(lane, step->into.place, step->into.first);
    message_t message =
        message_of(run, lane, sender, sender, into, bytes_of(lane, step->into, step->sent_from));
    ucx_receive(run->route.ucx, &lane->receive, &message,
                step->action == COMBINE ? &(reader_t){combine_on_arrival, run, lane} : NULL);
}

static bool post_send(run_t *run, lane_t *lane)
{
    const step_t *step = &lane->step;
    const call_traits_t *traits = &call_traits[lane->stage->pattern];
    int peer = stage_peer(lane->stage, lane->shards.own, step->to);
    if (!run->route.connect(run->route.context, run->route.ranks[peer]))
        return false;
    /* In other collectives the replies hold a sender back. */
    bool paced = (traits->from_root || traits->to_root) && lane->slice + LANES < run->plan->slices;
    message_t message = message_of(run, lane, peer, run->selector->topology->rank,
                                   address_of(lane, step->send.place, step->send.first),
                                   bytes_of(lane, step->send, step->send.place));
    ucx_send(run->route.ucx, &lane->send, &message, paced);
    return true;
}

bool messages_post(run_t *run, lane_t *lane)
{
    if (lane->step.to != NOBODY && !post_send(run, lane))
        return false;
    if (lane->step.from != NOBODY)
        post_receive(run, lane);
    return true;
}

progress_t messages_advance(run_t *run, lane_t *lane)
{
    const stage_t *stage = lane->stage;
    step_t *step = &lane->step;
    for (progress_t progress = STUCK;; progress = MOVED) {
        if (lane->phase == BEGIN) {
            if (!algo_step(stage->algorithm, stage->shape, stage->member, lane->round, step))
                return FINISHED;
            lane->phase = SEND;
        }
        if (lane->phase == SEND) {
            if (!messages_post(run, lane))
                return progress;
            lane->phase = WAIT;
        }
        if (lane->send.pending || lane->receive.pending)
            return progress;
        messages_complete(run, lane);
        lane->round++;
        lane->phase = BEGIN;
    }
}

/*
 * A stalled rank's request climbs the tree, merging with others. The root then collects a record
 * of every rank and judges. Where a parent does not answer, its child does so for its own subtree.
 * A channel carries one question at a time, so a stopped rank's socket never fills.
 */
#include "libcoll/control/state.h"

#include <math.h>
#include <stdlib.h>

/* How long each level of the tree may take to answer, and the least time between roll calls. */
static const double PATIENCE = 0.25, REST = 0.1;

static size_t report_bytes(int ranks)
{
    return sizeof(report_t) + (size_t)ranks * sizeof(record_t);
}

static record_t hidden_by(int rank)
{
    return (record_t){
        .presence = PRESENCE_HIDDEN, .witness = rank, .awaited = -1, .unreachable = -1};
}

static record_t unanswered(const control_t *control, const neighbour_t *neighbour)
{
    record_t record = hidden_by(control->tree.rank);
    record.idle = clock_seconds() - (neighbour->joined ? neighbour->asked_at : control->started_at);
    if (neighbour->joined)
        record.presence =
            channel_acknowledged(&neighbour->channel) ? PRESENCE_STOPPED : PRESENCE_SILENT;
    else if (!neighbour->ranks && control->dial.active)
        record.presence = dial_connected(&control->dial) ? PRESENCE_STOPPED : PRESENCE_SILENT;
    else
        record.presence = PRESENCE_MISSING;
    /* A parent that has only just published is not silent since this rank's start. */
    if (!neighbour->joined && record.presence != PRESENCE_MISSING)
        record.idle = clock_seconds() - control->dialled_at;
    return record;
}

static void ask_child(control_t *control, neighbour_t *child)
{
    child->stale = child->asked_at > 0;
    if (child->stale || !child->joined)
        return;
    child->asked_at = clock_seconds();
    channel_send(&child->channel, MESSAGE_ROLL_CALL, &control->roll.quote, sizeof(uint64_t));
}

static void open_roll(control_t *control, uint64_t quote, bool for_parent)
{
    const tree_t *tree = &control->tree;
    free(control->roll.report);
    report_t *report = malloc(report_bytes(tree->end - tree->rank));
    control->roll = (roll_call_t){report, quote, for_parent, clock_seconds()};
    if (!report) {
        verdict_own_failure(control, COLL_ERR_RESOURCE, "out of memory");
        return;
    }
    history_read(&report->history, control->calls);
    report->records[0] = waiter_record(control, quote);
    bool finalizes = report->records[0].waiting.kind == CALL_FINALIZE;
    report->earlier =
        finalizes ? verdict_shortly_before(control->waiter.stall.since) : (verdict_t){0};
    for (int i = FIRST_CHILD; i < control->neighbour_count; i++) {
        neighbour_t *child = &control->neighbours[i];
        for (int rank = child->rank; rank < child->rank + child->ranks; rank++)
            report->records[rank - tree->rank] = hidden_by(child->rank);
        ask_child(control, child);
    }
}

void roll_call_request(control_t *control)
{
    neighbour_t *parent = &control->neighbours[PARENT];
    double now = clock_seconds();
    if (control->roll.report || now < control->roll.opened_at + REST)
        return;
    if (!parent->joined || (parent->asked_at > 0 && now >= parent->asked_at + PATIENCE)) {
        open_roll(control, 0, false);
    } else if (parent->asked_at == 0) {
        parent->asked_at = now;
        channel_send(&parent->channel, MESSAGE_STALLED, NULL, 0);
    }
}

static void receive_report(control_t *control, neighbour_t *child, const report_t *report)
{
    report_t *open = control->roll.report;
    child->asked_at = 0;
    if (!open)
        return;
    if (child->stale) {
        ask_child(control, child);
        return;
    }
    history_merge(&open->history, &report->history);
    if (!open->earlier.status)
        open->earlier = report->earlier;
    memcpy(&open->records[child->rank - control->tree.rank], report->records,
           (size_t)child->ranks * sizeof(record_t));
}

void roll_call_receive(control_t *control, neighbour_t *from, const frame_t *frame)
{
    if (frame->type == MESSAGE_STALLED) {
        channel_send(&from->channel, MESSAGE_HEARD, NULL, 0);
        roll_call_request(control);
    } else if (frame->type == MESSAGE_HEARD) {
        from->asked_at = 0;
    } else if (frame->type == MESSAGE_ROLL_CALL) {
        open_roll(control, *(const uint64_t *)frame->body, true);
    } else if (frame->type == MESSAGE_REPORT) {
        receive_report(control, from, frame->body);
    }
}

/* All ranks outside the subtree are hidden: by the parent, or by rank 0 if that has its contact. */
static void fill_records(const control_t *control, const report_t *report, record_t *records)
{
    const tree_t *tree = &control->tree;
    int gateway = control->obstacle[0] ? 0 : tree->parent;
    for (int rank = 0; rank < tree->size; rank++) {
        bool inside = rank >= tree->rank && rank < tree->end;
        records[rank] = inside ? report->records[rank - tree->rank] : hidden_by(gateway);
    }
    if (gateway >= 0)
        records[gateway] = unanswered(control, &control->neighbours[PARENT]);
}

static void judge(control_t *control, const report_t *report)
{
    const neighbour_t *parent = &control->neighbours[PARENT];
    uint64_t difference = report->history.difference;
    if (parent->joined && parent->asked_at == 0)
        return; /* It has answered after all. */
    if (difference && difference != control->roll.quote) {
        open_roll(control, difference, false);
        return;
    }
    size_t size = (size_t)control->tree.size;
    record_t *records = malloc(size * (sizeof *records + 2 * sizeof(int)));
    if (!records) {
        verdict_own_failure(control, COLL_ERR_RESOURCE, "out of memory");
        return;
    }
    fill_records(control, report, records);
    roll_t roll = {control->tree.size, control->members, records};
    verdict_t verdict;
    if (difference)
        judge_mismatch(&roll, difference, &verdict);
    else
        judge_stalls(&roll, (int *)(records + size), &verdict);
    free(records);
    if (difference && report->earlier.status) {
        verdict_t both = {.status = verdict.status};
        verdict_add(&both, "%s" THEN_HERE "%s", report->earlier.text, verdict.text);
        verdict = both;
    }
    if (verdict.status && control->obstacle[0])
        verdict_add(&verdict, " %s", control->obstacle);
    if (verdict.status && control->advice && !control->gather.completed)
        verdict_add(&verdict, " %s", control->advice);
    if (verdict.status)
        verdict_give(control, &verdict, NULL);
}

/* When the last child that may still answer runs out of time. */
static double closing_time(const control_t *control)
{
    double time = 0;
    for (int i = FIRST_CHILD; i < control->neighbour_count; i++) {
        const neighbour_t *child = &control->neighbours[i];
        if (child->asked_at > 0)
            time =
                fmax(time, child->asked_at + PATIENCE * tree_levels(child->ranks, control->fanout));
    }
    return time;
}

/* Time in which this thread did not run either, as on a paused machine, is nobody's silence. */
static void discount_own_absence(control_t *control, watch_t *watch)
{
    double now = clock_seconds(), absent = now - control->listened_at - PATIENCE;
    control->listened_at = now;
    for (int i = 0; i < control->neighbour_count; i++) {
        neighbour_t *neighbour = &control->neighbours[i];
        if (neighbour->asked_at == 0)
            continue;
        neighbour->asked_at = fmin(neighbour->asked_at + fmax(absent, 0), now);
        watch_until(watch, now + PATIENCE);
    }
}

void roll_call_advance(control_t *control, watch_t *watch)
{
    const tree_t *tree = &control->tree;
    discount_own_absence(control, watch);
    while (control->roll.report && clock_seconds() >= closing_time(control)) {
        report_t *report = control->roll.report;
        control->roll.report = NULL;
        for (int i = FIRST_CHILD; i < control->neighbour_count; i++) {
            const neighbour_t *child = &control->neighbours[i];
            record_t *record = &report->records[child->rank - tree->rank];
            /* One that has joined since the roll call began stays hidden. */
            if (child->asked_at > 0 || !child->joined)
                *record = unanswered(control, child);
        }
        if (control->roll.for_parent)
            channel_send(&control->neighbours[PARENT].channel, MESSAGE_REPORT, report,
                         report_bytes(tree->end - tree->rank));
        else
            judge(control, report);
        free(report);
    }
    if (control->roll.report)
        watch_until(watch, closing_time(control));
}

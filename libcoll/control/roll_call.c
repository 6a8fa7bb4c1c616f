#include "libcoll/control/state.h"
#include "libcoll/judge/words.h"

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
        .presence = PRESENCE_HIDDEN, .rank = -1, .witness = rank, .awaited = -1, .unreachable = -1};
}

static record_t unanswered(const control_t *control, const neighbour_t *neighbour)
{
    record_t record = hidden_by(control->tree.rank);
    record.idle =
        clock_seconds() - (neighbour->joined ? neighbour->asked_at : control->joining.started_at);
    if (neighbour->joined)
        record.presence =
            channel_acknowledged(&neighbour->channel) ? PRESENCE_STOPPED : PRESENCE_SILENT;
    else if (!neighbour->ranks && control->joining.dial.active)
        record.presence =
            dial_connected(&control->joining.dial) ? PRESENCE_STOPPED : PRESENCE_SILENT;
    else
        record.presence = PRESENCE_MISSING;
    /* A parent that has only just published is not silent since this rank's start. */
    if (!neighbour->joined && record.presence != PRESENCE_MISSING)
        record.idle = clock_seconds() - control->joining.dialled_at;
    return record;
}

static void ask_child(control_t *control, neighbour_t *child)
{
    child->stale = child->asked_at > 0;
    if (child->stale || !child->joined)
        return;
    child->asked_at = clock_seconds();
    channel_send(&child->channel, MESSAGE_ROLL_CALL, &control->roll.question, sizeof(question_t));
}

static void forget_request(roll_call_t *roll, uint64_t group)
{
    int kept = 0;
    for (int i = 0; i < roll->wanted_count; i++)
        if (roll->wanted[i] != group)
            roll->wanted[kept++] = roll->wanted[i];
    roll->wanted_count = kept;
}

static void open_roll(control_t *control, question_t question, bool for_parent)
{
    const tree_t *tree = &control->tree;
    const group_t *group = control_find(control, question.group);
    roll_call_t *roll = &control->roll;
    free(roll->report);
    report_t *report = roll->report = calloc(1, report_bytes(tree->end - tree->rank));
    roll->question = question;
    roll->for_parent = for_parent;
    roll->opened_at = clock_seconds();
    forget_request(roll, question.group);
    if (!report) {
        verdict_own_failure(control, COLL_ERR_RESOURCE, "out of memory");
        return;
    }
    report->records[0] = waiter_record(control, &question);
    if (group)
        history_read(&report->history, &group->log);
    if (group && report->records[0].wait.call.kind == CALL_FINALIZE)
        report->earlier = verdict_shortly_before(group->waiter.stall.since);
    for (int i = FIRST_CHILD; i < control->neighbours.count; i++) {
        neighbour_t *child = &control->neighbours.at[i];
        for (int rank = child->rank; rank < child->rank + child->ranks; rank++)
            report->records[rank - tree->rank] = hidden_by(child->rank);
        ask_child(control, child);
    }
}

/* A request that finds no room is made again. */
void roll_call_request(roll_call_t *roll, uint64_t group)
{
    bool known =
        group == roll->question.group && (roll->report || clock_seconds() < roll->opened_at + REST);
    for (int i = 0; i < roll->wanted_count; i++)
        known |= roll->wanted[i] == group;
    if (!known && roll->wanted_count < MOST_WANTED)
        roll->wanted[roll->wanted_count++] = group;
}

/* Passes the requests up, or takes the first one up itself. */
static void serve_requests(control_t *control)
{
    roll_call_t *roll = &control->roll;
    neighbour_t *parent = &control->neighbours.at[PARENT];
    double now = clock_seconds();
    if (!roll->wanted_count)
        return;
    if (parent->joined && parent->asked_at == 0) {
        parent->asked_at = now;
        channel_send(&parent->channel, MESSAGE_STALLED, roll->wanted,
                     (size_t)roll->wanted_count * sizeof *roll->wanted);
        roll->wanted_count = 0;
    } else if (!roll->report && (!parent->joined || now >= parent->asked_at + PATIENCE)) {
        open_roll(control, (question_t){.group = roll->wanted[0]}, false);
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
    if (!open->earlier.finding.status)
        open->earlier = report->earlier;
    memcpy(&open->records[child->rank - control->tree.rank], report->records,
           (size_t)child->ranks * sizeof(record_t));
}

void roll_call_receive(control_t *control, neighbour_t *from, const frame_t *frame)
{
    if (frame->type == MESSAGE_STALLED) {
        channel_send(&from->channel, MESSAGE_HEARD, NULL, 0);
        for (size_t i = 0; i < frame->size / sizeof(uint64_t); i++)
            roll_call_request(&control->roll, ((const uint64_t *)frame->body)[i]);
    } else if (frame->type == MESSAGE_HEARD) {
        from->asked_at = 0;
    } else if (frame->type == MESSAGE_ROLL_CALL) {
        open_roll(control, *(const question_t *)frame->body, true);
    } else if (frame->type == MESSAGE_REPORT) {
        receive_report(control, from, frame->body);
    }
}

/* All ranks outside the subtree are hidden: by the parent, or by rank 0 if that has its contact. */
static void fill_records(const control_t *control, const report_t *report, record_t *records)
{
    const tree_t *tree = &control->tree;
    int gateway = control->joining.obstacle[0] ? 0 : tree->parent;
    for (int rank = 0; rank < tree->size; rank++) {
        bool inside = rank >= tree->rank && rank < tree->end;
        records[rank] = inside ? report->records[rank - tree->rank] : hidden_by(gateway);
    }
    if (gateway >= 0)
        records[gateway] = unanswered(control, &control->neighbours.at[PARENT]);
}

static void announce(control_t *control, const finding_t *finding, const roll_t *roll,
                     const verdict_t *earlier)
{
    const joining_t *joining = &control->joining;
    verdict_t verdict = words_for(finding, roll, NULL);
    if (finding->cause == CAUSE_MISMATCH && earlier->finding.status)
        words_add_earlier(&verdict, earlier->text);
    if (joining->obstacle[0])
        error_append(verdict.text, sizeof verdict.text, " %s", joining->obstacle);
    if (joining->advice && !control->gather.completed)
        error_append(verdict.text, sizeof verdict.text, " %s", joining->advice);
    verdict_give(control, &verdict, NULL);
    /* Released from here, the witness would look absent there. */
    if (finding->cause == CAUSE_CROSSED) {
        verdict.finding.group = roll->other;
        verdict_give(control, &verdict, NULL);
    }
}

static void judge(control_t *control, const report_t *report)
{
    const neighbour_t *parent = &control->neighbours.at[PARENT];
    question_t question = control->roll.question;
    uint64_t difference = report->history.difference, other = 0;
    if (parent->joined && parent->asked_at == 0)
        return; /* It has answered after all. */
    if (difference && difference != question.quote) {
        open_roll(control, (question_t){question.group, .quote = difference}, false);
        return;
    }
    size_t size = (size_t)control->tree.size;
    record_t *records = malloc(size * (sizeof *records + 2 * sizeof(int)));
    if (!records) {
        verdict_own_failure(control, COLL_ERR_RESOURCE, "out of memory");
        return;
    }
    fill_records(control, report, records);
    roll_t roll = {control->tree.size, control->members, records, (int *)(records + size),
                   question.group,     question.other,   NULL};
    finding_t finding =
        difference ? judge_mismatch(&roll, difference) : judge_stalls(&roll, &other);
    if (finding.status)
        announce(control, &finding, &roll, &report->earlier);
    else if (other && !question.other)
        open_roll(control, (question_t){question.group, .other = other}, false);
    free(records);
}

/* When the last child that may still answer runs out of time. */
static double closing_time(const control_t *control)
{
    double time = 0;
    for (int i = FIRST_CHILD; i < control->neighbours.count; i++) {
        const neighbour_t *child = &control->neighbours.at[i];
        if (child->asked_at > 0)
            time =
                fmax(time, child->asked_at + PATIENCE * tree_levels(child->ranks, control->fanout));
    }
    return time;
}

/* Time in which this thread did not run either, as on a paused machine, is nobody's silence. */
static void discount_own_absence(control_t *control, watch_t *watch)
{
    double now = clock_seconds(), absent = now - control->roll.listened_at - PATIENCE;
    control->roll.listened_at = now;
    for (int i = 0; i < control->neighbours.count; i++) {
        neighbour_t *neighbour = &control->neighbours.at[i];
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
    serve_requests(control);
    while (control->roll.report && clock_seconds() >= closing_time(control)) {
        report_t *report = control->roll.report;
        control->roll.report = NULL;
        for (int i = FIRST_CHILD; i < control->neighbours.count; i++) {
            const neighbour_t *child = &control->neighbours.at[i];
            record_t *record = &report->records[child->rank - tree->rank];
            /* One that has joined since the roll call began stays hidden. */
            if (child->asked_at > 0 || !child->joined)
                *record = unanswered(control, child);
        }
        if (control->roll.for_parent)
            channel_send(&control->neighbours.at[PARENT].channel, MESSAGE_REPORT, report,
                         report_bytes(tree->end - tree->rank));
        else
            judge(control, report);
        free(report);
        serve_requests(control);
    }
    if (control->roll.wanted_count)
        watch_until(watch, clock_seconds() + PATIENCE);
    if (control->roll.report)
        watch_until(watch, closing_time(control));
}

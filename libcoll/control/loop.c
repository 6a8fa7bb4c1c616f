/* The control thread. */
#include "libcoll/control/state.h"

#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>

static_assert(2 + LISTENER_CALLERS + NEIGHBOURS + 2 * CONTACT_ADDRESSES <= WATCH_CAPACITY,
              "a watch holds all descriptors of a control");

/* The thread wakes this often, only to notice when the process has been stopped for a second. */
static const double TICK = 0.5, PAUSE = 0.95;

double loop_paused_at(const control_t *control)
{
    double now = clock_seconds();
    return control->served_at > 0 && now > control->served_at + PAUSE ? now : control->paused_at;
}

void loop_call(const control_t *control, dial_t *dial, const contact_t *contact)
{
    contact_t route = contact_seen_from(contact, &control->contact);
    dial_start(dial, &route, hmac_key(contact->nonce, NONCE_BYTES));
}

static void finish_goodbye(control_t *control)
{
    neighbours_tell(&control->neighbours, FIRST_CHILD, NULL, MESSAGE_GOODBYE, NULL, 0);
    control->left = true;
}

void goodbye_advance(control_t *control)
{
    bool all = control->leaving;
    for (int i = FIRST_CHILD; i < control->neighbours.count; i++)
        all &= control->neighbours.at[i].leaving;
    if (all && control->tree.parent < 0)
        finish_goodbye(control);
    else if (all)
        channel_send(&control->neighbours.at[PARENT].channel, MESSAGE_GOODBYE, NULL, 0);
}

static void dispatch(control_t *control, neighbour_t *from, const frame_t *frame)
{
    switch (frame->type) {
    case MESSAGE_GATHER:
    case MESSAGE_TABLE:
        gather_receive(&control->gather, from, frame);
        pthread_cond_broadcast(&control->changed);
        break;
    case MESSAGE_WANT:
    case MESSAGE_ENTRY:
        directory_receive(&control->directory, from, frame);
        break;
    case MESSAGE_VERDICT:
        verdict_give(control, frame->body, from);
        break;
    case MESSAGE_LAST_WORDS:
        free(from->last_words);
        from->last_words = channel_take(&from->channel);
        from->last_words_at = clock_seconds();
        break;
    case MESSAGE_GOODBYE:
        from->leaving = true;
        if (from->ranks)
            goodbye_advance(control);
        else
            finish_goodbye(control);
        break;
    default:
        roll_call_receive(control, from, frame);
    }
}

static void serve_neighbour(control_t *control, neighbour_t *neighbour)
{
    channel_t *channel = &neighbour->channel;
    for (frame_t frame; channel_receive(channel, &frame);) {
        if (!message_valid(&frame, control->tree.size, neighbour->ranks))
            channel->error = EPROTO;
        else if (!control->world.status && !control->left)
            dispatch(control, neighbour, &frame);
    }
    int error = channel->error;
    if (!error)
        return;
    if (error == ENOMEM)
        channel->error = 0; /* Telling it why takes no memory. */
    verdict_lost_neighbour(control, neighbour, error);
    channel_close(channel);
}

static void attach(control_t *control, neighbour_t *neighbour, channel_t *channel)
{
    neighbour->channel = channel_move(channel);
    neighbour->channel.limit = message_limit(control->tree.size);
    neighbour->joined = true;
    if (control->world.status)
        channel_send(&neighbour->channel, MESSAGE_VERDICT, &control->world.verdict,
                     sizeof(verdict_t));
    pthread_cond_broadcast(&control->changed);
}

/* Only the newcomer hears a refusal; the job goes on without it. */
static void admit(void *context, channel_t *channel, const frame_t *frame)
{
    control_t *control = context;
    if (frame->type == MESSAGE_BALLOT && message_valid(frame, control->tree.size, 0))
        shrink_answer(control, channel, frame->body);
    if (frame->type != MESSAGE_JOIN || !message_valid(frame, control->tree.size, 1))
        return;
    const join_t *join = frame->body;
    neighbour_t *child =
        &control->neighbours.at[FIRST_CHILD + tree_route(&control->tree, join->rank)];
    verdict_t refusal = {.finding = finding_of(COLL_ERR_CONFIG, CAUSE_OWN, -1, -1)};
    if (join->size != control->tree.size || !child->ranks || child->rank != join->rank) {
        snprintf(refusal.text, sizeof refusal.text,
                 "rank %d of %d cannot join rank %d (%s) of %d; give all ranks the same size",
                 join->rank, join->size, control->tree.rank, control->contact.host,
                 control->tree.size);
    } else if (child->joined) {
        snprintf(refusal.text, sizeof refusal.text,
                 "rank %d (%.*s) has joined already; give each process its own rank", child->rank,
                 HOST_BYTES, control->members[child->rank].host);
    } else {
        control->members[child->rank] = join->member;
        attach(control, child, channel);
        return;
    }
    channel_send(channel, MESSAGE_VERDICT, &refusal, sizeof refusal);
}

static void call_parent(control_t *control)
{
    dial_t *dial = &control->joining.dial;
    channel_t channel = {0};
    if (!dial_advance(dial, &channel))
        return;
    if (channel.open) {
        join_t join = {control->tree.rank, control->tree.size,
                       control->members[control->tree.rank]};
        channel_send(&channel, MESSAGE_JOIN, &join, sizeof join);
        attach(control, &control->neighbours.at[PARENT], &channel);
    } else if (dial->error == EPIPE || dial->error == ECONNRESET || dial->error == ETIMEDOUT) {
        /* A crowded listener evicts its callers, and a network may come back. */
        contact_t contact = dial->contact;
        dial_start(dial, &contact, dial->key);
    } else {
        verdict_unreachable_parent(control);
    }
}

/* The caller cannot report this failure, so it is printed too. */
static void keep_vigil(control_t *control)
{
    char text[ERROR_TEXT_BYTES];
    if (!vigil_overdue(&control->vigil, control->served_at, text, sizeof text))
        return;
    log_notice("rank %d (%s) %s", control->tree.rank, control->contact.host, text);
    verdict_own_failure(control, COLL_ERR_TRANSPORT, text);
}

static void serve(control_t *control, watch_t *watch)
{
    eventfd_read(control->neighbours.wake_fd, &(eventfd_t){0});
    listener_serve(&control->listener, admit, control);
    if (control->listener.error && !control->gather.completed) {
        char text[128];
        snprintf(text, sizeof text, "cannot accept a connection: %s",
                 strerror(control->listener.error));
        verdict_own_failure(control, COLL_ERR_RESOURCE, text);
    }
    keep_vigil(control);
    call_parent(control);
    for (int i = 0; i < control->neighbours.count; i++)
        serve_neighbour(control, &control->neighbours.at[i]);
    if (control->world.status || control->left) {
        dial_stop(&control->probe.dial);
        return;
    }
    waiter_advance(control, watch);
    roll_call_advance(control, watch);
}

void loop_watch(const control_t *control, watch_t *watch)
{
    watch_add(watch, control->neighbours.wake_fd, POLLIN);
    listener_watch(&control->listener, watch);
    dial_watch(&control->joining.dial, watch);
    dial_watch(&control->probe.dial, watch);
    for (int i = 0; i < control->neighbours.count; i++)
        channel_watch(&control->neighbours.at[i].channel, watch);
}

void *loop_run(void *argument)
{
    control_t *control = argument;
    pthread_mutex_lock(&control_lock);
    while (!control->stopping) {
        control->paused_at = loop_paused_at(control);
        control->served_at = clock_seconds();
        watch_t watch = {.until = control->served_at + TICK};
        serve(control, &watch);
        loop_watch(control, &watch);
        pthread_mutex_unlock(&control_lock);
        watch_sleep(&watch);
        pthread_mutex_lock(&control_lock);
    }
    pthread_mutex_unlock(&control_lock);
    return NULL;
}

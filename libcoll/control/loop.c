/* The control thread. It sleeps until a socket or a deadline needs it. */
#include "libcoll/control/state.h"

#include <assert.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <sys/eventfd.h>

static_assert(2 + DOOR_GUESTS + NEIGHBOURS + 2 * CONTACT_ADDRESSES <= WATCH_CAPACITY,
              "a watch holds all descriptors of a control");

void loop_wake(const control_t *control)
{
    eventfd_write(control->wake_fd, 1);
}

void loop_call(const control_t *control, dial_t *dial, const contact_t *contact)
{
    contact_t route = contact_seen_from(contact, &control->contact);
    dial_start(dial, &route, hmac_key(contact->nonce, NONCE_BYTES));
}

/* Sends to the neighbours from `first` on. */
void loop_tell(control_t *control, int first, const neighbour_t *except, message_t type,
               const void *body, size_t size)
{
    for (int i = first; i < control->neighbour_count; i++) {
        link_t *link = &control->neighbours[i].link;
        if (&control->neighbours[i] != except)
            link_send(link, type, body, size);
        if (link->queued || link->error)
            loop_wake(control);
    }
}

static void finish_goodbye(control_t *control)
{
    loop_tell(control, FIRST_CHILD, NULL, MESSAGE_GOODBYE, NULL, 0);
    control->left = true;
}

void goodbye_advance(control_t *control)
{
    bool all = control->leaving;
    for (int i = FIRST_CHILD; i < control->neighbour_count; i++)
        all &= control->neighbours[i].leaving;
    if (all && control->tree.parent < 0)
        finish_goodbye(control);
    else if (all)
        link_send(&control->neighbours[PARENT].link, MESSAGE_GOODBYE, NULL, 0);
}

static void dispatch(control_t *control, neighbour_t *from, const frame_t *frame)
{
    switch (frame->type) {
    case MESSAGE_GATHER:
    case MESSAGE_TABLE:
        gather_receive(control, from, frame);
        break;
    case MESSAGE_WANT:
    case MESSAGE_ENTRY:
        directory_receive(control, from, frame);
        break;
    case MESSAGE_VERDICT:
        verdict_give(control, frame->body, from);
        break;
    case MESSAGE_LAST_WORDS:
        free(from->last_words);
        from->last_words = link_take(&from->link);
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
    link_t *link = &neighbour->link;
    for (frame_t frame; link_receive(link, &frame);) {
        if (!message_valid(&frame, control->tree.size, neighbour->ranks))
            link->error = EPROTO;
        else if (!control->status && !control->left)
            dispatch(control, neighbour, &frame);
    }
    int error = link->error;
    if (!error)
        return;
    if (error == ENOMEM)
        link->error = 0; /* Telling it why takes no memory. */
    verdict_lost_neighbour(control, neighbour, error);
    link_close(link);
}

static void attach(control_t *control, neighbour_t *neighbour, link_t *link)
{
    neighbour->link = link_move(link);
    neighbour->link.limit = message_limit(control->tree.size);
    neighbour->joined = true;
    if (control->status)
        link_send(&neighbour->link, MESSAGE_VERDICT, &control->verdict, sizeof(verdict_t));
    pthread_cond_broadcast(&control->changed);
}

/* Only the newcomer hears a refusal; the job goes on without it. */
static void admit_child(void *context, link_t *link, const frame_t *frame)
{
    control_t *control = context;
    if (frame->type != MESSAGE_JOIN || !message_valid(frame, control->tree.size, 1))
        return;
    const join_t *join = frame->body;
    neighbour_t *child = &control->neighbours[FIRST_CHILD + tree_route(&control->tree, join->rank)];
    verdict_t refusal = {.status = COLL_ERR_CONFIG};
    if (join->size != control->tree.size || !child->ranks || child->rank != join->rank) {
        verdict_add(&refusal, "rank %d of %d cannot join ", join->rank, join->size);
        verdict_add_rank(&refusal, control->members, control->tree.rank);
        verdict_add(&refusal, " of %d; give all ranks the same size", control->tree.size);
    } else if (child->joined) {
        verdict_add_rank(&refusal, control->members, child->rank);
        verdict_add(&refusal, " has joined already; give each process its own rank");
    } else {
        control->members[child->rank] = join->member;
        attach(control, child, link);
        return;
    }
    link_send(link, MESSAGE_VERDICT, &refusal, sizeof refusal);
}

static void call_parent(control_t *control)
{
    dial_t *dial = &control->dial;
    link_t link = {0};
    if (!dial_advance(dial, &link))
        return;
    if (link.open) {
        join_t join = {control->tree.rank, control->tree.size,
                       control->members[control->tree.rank]};
        link_send(&link, MESSAGE_JOIN, &join, sizeof join);
        attach(control, &control->neighbours[PARENT], &link);
    } else if (dial->error == EPIPE || dial->error == ECONNRESET || dial->error == ETIMEDOUT) {
        /* A crowded door evicts its guests, and a network may come back. */
        contact_t contact = dial->contact;
        dial_start(dial, &contact, dial->key);
    } else {
        verdict_unreachable_parent(control);
    }
}

static void serve(control_t *control, watch_t *watch)
{
    eventfd_read(control->wake_fd, &(eventfd_t){0});
    door_serve(&control->door, admit_child, control);
    if (control->door.error && !control->gather.completed) {
        error_record("cannot accept a connection: %s", strerror(control->door.error));
        verdict_own_failure(control, COLL_ERR_RESOURCE, coll_last_error());
    }
    call_parent(control);
    for (int i = 0; i < control->neighbour_count; i++)
        serve_neighbour(control, &control->neighbours[i]);
    if (control->status || control->left) {
        dial_stop(&control->probe.dial);
        return;
    }
    waiter_advance(control, watch);
    roll_call_advance(control, watch);
}

void loop_watch(const control_t *control, watch_t *watch)
{
    watch_add(watch, control->wake_fd, POLLIN);
    door_watch(&control->door, watch);
    dial_watch(&control->dial, watch);
    dial_watch(&control->probe.dial, watch);
    for (int i = 0; i < control->neighbour_count; i++)
        link_watch(&control->neighbours[i].link, watch);
}

void *loop_run(void *argument)
{
    control_t *control = argument;
    pthread_mutex_lock(&control_lock);
    while (!control->stopping) {
        watch_t watch = {.until = INFINITY};
        serve(control, &watch);
        loop_watch(control, &watch);
        pthread_mutex_unlock(&control_lock);
        watch_sleep(&watch);
        pthread_mutex_lock(&control_lock);
    }
    pthread_mutex_unlock(&control_lock);
    return NULL;
}

/* The life of a control: creation, the goodbye, forks and the end. */
#include "libcoll/base/thread.h"
#include "libcoll/control/state.h"

#include <math.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* How long control_close tries to deliver what is queued. */
static const double FLUSH_SECONDS = 0.5;

pthread_mutex_t control_lock = PTHREAD_MUTEX_INITIALIZER;
control_t *all_controls;

static void before_fork(void)
{
    pthread_mutex_lock(&control_lock);
}

static void after_fork(void)
{
    pthread_mutex_unlock(&control_lock);
}

/* A child that kept the sockets would hide its parent's death. */
static void in_forked_child(void)
{
    static const verdict_t verdict = {COLL_ERR_ARGUMENT,
                                      "a forked child cannot use its parent's communicator"};
    for (control_t *control = all_controls; control; control = control->next) {
        watch_t watch = {0};
        loop_watch(control, &watch);
        for (nfds_t i = 0; i < watch.count; i++)
            close(watch.fds[i].fd);
        control->forked = true;
        control->verdict = verdict;
        control->status = verdict.status;
    }
    all_controls = NULL;
    after_fork();
}

static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork, in_forked_child);
}

coll_status_t control_create(const settings_t *settings, const call_log_t *calls,
                             control_t **created)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    control_t *control = calloc(1, sizeof *control);
    if (!control)
        return error_set(COLL_ERR_RESOURCE, "out of memory");
    control->settings = *settings;
    control->calls = calls;
    control->fanout = TREE_FANOUT;
    control->probe.peer = -1;
    pthread_cond_init(&control->changed, NULL);
    control->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (control->wake_fd < 0) {
        error_record("cannot open an eventfd: %m");
        free(control);
        return COLL_ERR_RESOURCE;
    }
    pthread_mutex_lock(&control_lock);
    control->next = all_controls;
    all_controls = *created = control;
    pthread_mutex_unlock(&control_lock);
    return COLL_OK;
}

static void place(control_t *control, int rank, int size)
{
    const tree_t *tree = &control->tree;
    control->tree = tree_place(rank, size, control->fanout);
    control->neighbour_count = FIRST_CHILD + tree->children;
    control->neighbours[PARENT].rank = tree->parent;
    for (int i = 0; i < tree->children; i++) {
        neighbour_t *child = &control->neighbours[FIRST_CHILD + i];
        child->rank = tree_child(tree, i);
        child->ranks = tree_child(tree, i + 1) - child->rank;
    }
    for (int i = 0; i < size; i++)
        control->members[i].world_rank = -1;
    member_t *self = &control->members[rank];
    memcpy(self->host, control->contact.host, HOST_BYTES);
    self->pid = control->contact.pid;
    self->settings = hash_bytes(0, control->settings.agreed, strlen(control->settings.agreed));
    memcpy(&self->random, handshake_start().mine.nonce, sizeof self->random);
    control->started_at = clock_seconds();
}

coll_status_t control_start(control_t *control, int rank, int size)
{
    control->members = calloc((size_t)size, sizeof *control->members);
    control->directory = calloc(2 * (size_t)size, sizeof *control->directory);
    if (!control->members || !control->directory)
        return error_set(COLL_ERR_RESOURCE, "out of memory");
    place(control, rank, size);
    coll_status_t status = thread_start(&control->thread, "coll-control", loop_run, control);
    control->running = !status;
    return status;
}

/* Also reads what has come: closing over unread data resets the connection. */
static void flush(control_t *control)
{
    double until = clock_seconds() + FLUSH_SECONDS;
    for (bool queued = true; queued && clock_seconds() < until;) {
        watch_t watch = {.until = until};
        for (int i = 0; i < control->neighbour_count; i++) {
            channel_t *channel = &control->neighbours[i].channel;
            for (frame_t frame; channel_receive(channel, &frame);)
                continue;
            if (channel->queued && !channel->error)
                channel_watch(channel, &watch);
        }
        queued = watch.count > 0;
        if (queued)
            watch_sleep(&watch);
    }
}

void control_close(control_t *control)
{
    /* In a forked child the descriptors are closed already, and may be in other use. */
    if (!control || control->forked)
        return;
    pthread_mutex_lock(&control_lock);
    control->stopping = true;
    pthread_mutex_unlock(&control_lock);
    loop_wake(control);
    if (control->running)
        pthread_join(control->thread, NULL);
    flush(control);

    pthread_mutex_lock(&control_lock);
    control_t **entry = &all_controls;
    while (*entry != control)
        entry = &(*entry)->next;
    *entry = control->next;
    for (int i = 0; i < control->neighbour_count; i++) {
        channel_close(&control->neighbours[i].channel);
        free(control->neighbours[i].gathered);
        free(control->neighbours[i].last_words);
    }
    listener_close(&control->listener);
    dial_stop(&control->dial);
    dial_stop(&control->probe.dial);
    close(control->wake_fd);
    pthread_mutex_unlock(&control_lock);

    directory_free(control);
    pthread_cond_destroy(&control->changed);
    free(control->roll.report);
    free(control->members);
    free(control);
}

void control_leave(control_t *control)
{
    pthread_mutex_lock(&control_lock);
    if (!control->leaving && !control->status) {
        control->leaving = true;
        goodbye_advance(control);
    }
    pthread_mutex_unlock(&control_lock);
}

bool control_left(control_t *control)
{
    return control->left;
}

int control_rank(const control_t *control)
{
    return control->tree.rank;
}

int control_size(const control_t *control)
{
    return control->tree.size;
}

uint64_t control_id(const control_t *control)
{
    return control->members[0].random;
}

/* The life of a control, and the way to its parts from other threads. */
#include "libcoll/base/thread.h"
#include "libcoll/control/state.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

pthread_mutex_t control_lock = PTHREAD_MUTEX_INITIALIZER;
control_t *all_controls;
unsigned control_forks;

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
    control_forks++;
    for (control_t *control = all_controls; control; control = control->next) {
        watch_t watch = {0};
        loop_watch(control, &watch);
        for (nfds_t i = 0; i < watch.count; i++)
            close(watch.fds[i].fd);
        control->forked = true;
    }
    all_controls = NULL;
    after_fork();
}

static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork, in_forked_child);
}

coll_status_t control_create(const settings_t *settings, control_t **created)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    control_t *control = calloc(1, sizeof *control);
    if (!control)
        return error_set(COLL_ERR_RESOURCE, "out of memory");
    control->settings = *settings;
    control->vigil.timeout = settings->timeout;
    control->gather = (gather_t){&control->tree, .neighbours = &control->neighbours};
    control->directory = (directory_t){&control->tree, &control->neighbours, NULL};
    LIST_INSERT_HEAD(&control->groups, &control->world, entry);
    control->references = 1;
    control->fanout = TREE_FANOUT;
    control->probe.peer = -1;
    pthread_cond_init(&control->changed, NULL);
    control->neighbours.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (control->neighbours.wake_fd < 0) {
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
    control->tree = tree_place(rank, size, control->fanout);
    control->world.rank = rank;
    neighbours_place(&control->neighbours, &control->tree);
    member_t *self = &control->members[rank];
    memcpy(self->host, control->contact.host, HOST_BYTES);
    self->pid = control->contact.pid;
    self->settings = hash_bytes(0, control->settings.agreed, strlen(control->settings.agreed));
    memcpy(&self->random, handshake_start().mine.nonce, sizeof self->random);
    control->joining.started_at = clock_seconds();
}

coll_status_t control_start(control_t *control, int rank, int size)
{
    control->members = calloc((size_t)size, sizeof *control->members);
    control->contacts = calloc((size_t)size, sizeof *control->contacts);
    control->directory.listings = calloc((size_t)size, sizeof(listing_t));
    if (!control->members || !control->contacts || !control->directory.listings)
        return error_set(COLL_ERR_RESOURCE, "out of memory");
    place(control, rank, size);
    coll_status_t status = thread_start(&control->thread, "coll-control", loop_run, control);
    control->running = !status;
    return status;
}

static void destroy(control_t *control)
{
    pthread_mutex_lock(&control_lock);
    control->stopping = true;
    pthread_mutex_unlock(&control_lock);
    neighbours_wake(&control->neighbours);
    if (control->running)
        pthread_join(control->thread, NULL);
    neighbours_flush(&control->neighbours);

    pthread_mutex_lock(&control_lock);
    control_t **entry = &all_controls;
    while (*entry != control)
        entry = &(*entry)->next;
    *entry = control->next;
    neighbours_close(&control->neighbours);
    listener_close(&control->listener);
    dial_stop(&control->joining.dial);
    dial_stop(&control->probe.dial);
    pthread_mutex_unlock(&control_lock);

    directory_free(&control->directory);
    gather_free(&control->gather);
    pthread_cond_destroy(&control->changed);
    shrink_free(control->candidacies);
    free(control->roll.report);
    free(control->members);
    free(control->contacts);
    free(control);
}

void control_close(control_t *control)
{
    /* In a forked child the descriptors are closed already, and may be in other use. */
    while (control && !control->forked) {
        pthread_mutex_lock(&control_lock);
        bool last = --control->references == 0;
        control_t *predecessor = last ? control->predecessor : NULL;
        pthread_mutex_unlock(&control_lock);
        if (last)
            destroy(control);
        control = predecessor;
    }
}

control_t *control_retain(control_t *control)
{
    pthread_mutex_lock(&control_lock);
    control->references++;
    pthread_mutex_unlock(&control_lock);
    return control;
}

void control_leave(control_t *control)
{
    pthread_mutex_lock(&control_lock);
    if (!control->leaving && !control->world.status) {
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
    return control->members[0].random | 1;
}

group_t *control_world(control_t *control)
{
    return &control->world;
}

group_t *control_find(const control_t *control, uint64_t id)
{
    group_t *group = LIST_FIRST(&control->groups);
    while (group && group->id != id)
        group = LIST_NEXT(group, entry);
    return group;
}

/* Until something changes, or for a moment. */
void control_sleep(control_t *control)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_nsec += 100000000;
    until.tv_sec += until.tv_nsec / 1000000000;
    until.tv_nsec %= 1000000000;
    pthread_cond_clockwait(&control->changed, &control_lock, CLOCK_MONOTONIC, &until);
}

coll_status_t control_gather(control_t *control, const void *mine, size_t bytes, void *all)
{
    gather_t *gather = &control->gather;
    double since = gather->entered ? clock_seconds() : control->joining.started_at;
    gather_enter(gather, mine, bytes, all);
    while (!control->world.status) {
        gather_advance(gather);
        if (gather->completed == gather->entered)
            break;
        waiter_in_setup(control, gather->entered, since);
        control_sleep(control);
    }
    gather_leave(gather);
    control->world.resumed++;
    return gather->completed == gather->entered ? COLL_OK : control->world.status;
}

vigil_t *control_vigil(control_t *control)
{
    return &control->vigil;
}

coll_status_t control_allgather(control_t *control, const void *mine, size_t bytes, void *all)
{
    pthread_mutex_lock(&control_lock);
    coll_status_t status = control_gather(control, mine, bytes, all);
    pthread_mutex_unlock(&control_lock);
    return status ? error_set(status, "%s", control->world.verdict.text) : COLL_OK;
}

coll_status_t control_publish(control_t *control, const void *address, size_t bytes)
{
    if (bytes > ADDRESS_BYTES)
        return error_set(COLL_ERR_TRANSPORT,
                         "UCX's address has %zu bytes; choose fewer devices with UCX_NET_DEVICES",
                         bytes);
    pthread_mutex_lock(&control_lock);
    bool published = directory_publish(&control->directory, address, bytes);
    pthread_mutex_unlock(&control_lock);
    return published ? COLL_OK : error_set(COLL_ERR_RESOURCE, "out of memory");
}

const void *control_lookup(control_t *control, int rank)
{
    const listing_t *listing = &control->directory.listings[rank];
    if (!listing->entry && listing->requested)
        return NULL;
    /* Under the lock, so that a verdict that came with the address has been read too. */
    pthread_mutex_lock(&control_lock);
    directory_request(&control->directory, rank);
    const entry_t *entry = control->world.status ? NULL : listing->entry;
    pthread_mutex_unlock(&control_lock);
    return entry ? entry->value : NULL;
}

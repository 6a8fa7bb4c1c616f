/* Forming the tree, through a wireup. */
#include "libcoll/base/typos.h"
#include "libcoll/control/state.h"
#include "libcoll/judge/words.h"
#include "libcoll/wireup/wireup.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static_assert(sizeof(contact_t) <= GATHER_BYTES, "contacts are gathered");
static_assert(sizeof(member_t) <= GATHER_BYTES, "members are gathered");

/* How long one wait in a wireup may keep this rank from noticing a verdict. */
static const double SLICE = 0.1;

/*
 * A rank that knows of a failure stays for neighbours that have not joined yet, which would
 * otherwise blame it: until this long after its own start, and at least the second.
 */
static const double LINGER_FROM_START = 2, LINGER_FROM_VERDICT = 0.3;

static coll_status_t listen_on(control_t *control, const char *net)
{
    contact_t *contact = &control->contact;
    coll_status_t status = contact_create(contact, net);
    if (!status && contact->count == 0)
        status = error_set(COLL_ERR_WIREUP, "no network interface is up, not even loopback");
    if (status)
        return status;
    if (control->settings.loopback)
        contact_keep_loopback(contact);
    pthread_mutex_lock(&control_lock);
    status = listener_open(&control->listener, hmac_key(contact->nonce, NONCE_BYTES),
                           control->settings.loopback ? contact->addresses : NULL, &contact->port);
    pthread_mutex_unlock(&control_lock);
    return status;
}

static void call_parent(control_t *control, const contact_t *contact)
{
    member_t *parent = &control->members[control->tree.parent];
    memcpy(parent->host, contact->host, HOST_BYTES);
    parent->pid = contact->pid;
    control->joining.dialled_at = clock_seconds();
    loop_call(control, &control->joining.dial, contact);
    neighbours_wake(&control->neighbours);
}

/* One try, during which the lock is given up. */
static void look_for_parent(control_t *control, wireup_t *wireup)
{
    contact_t contact;
    waiter_in_setup(control, 1, control->joining.started_at);
    pthread_mutex_unlock(&control_lock);
    coll_status_t status = wireup->get(wireup, control->tree.parent, &contact, SLICE);
    pthread_mutex_lock(&control_lock);
    memcpy(control->joining.obstacle, wireup->obstacle, sizeof control->joining.obstacle);
    if (!status) {
        call_parent(control, &contact);
    } else if (status != COLL_ERR_TIMEOUT) {
        verdict_t verdict = {.finding = finding_of(status, CAUSE_OWN, -1, -1)};
        snprintf(verdict.text, sizeof verdict.text, "%s", coll_last_error());
        control->joining.parent_lost = true;
        verdict_give(control, &verdict, NULL);
    }
}

static bool lacks_parent_contact(const control_t *control)
{
    return control->tree.parent >= 0 && control->joining.dialled_at == 0 &&
           !control->joining.parent_lost;
}

static bool all_neighbours_know(const control_t *control)
{
    bool all = control->tree.parent < 0 || control->joining.parent_lost ||
               control->neighbours.at[PARENT].joined;
    for (int i = FIRST_CHILD; i < control->neighbours.count; i++)
        all &= control->neighbours.at[i].joined;
    return all;
}

static void linger(control_t *control, wireup_t *wireup)
{
    double until = fmax(control->joining.started_at + LINGER_FROM_START,
                        clock_seconds() + LINGER_FROM_VERDICT);
    if (wireup->fail)
        wireup->fail(wireup, control->world.verdict.finding.status, control->world.verdict.text,
                     until);
    while (!all_neighbours_know(control) && clock_seconds() < until) {
        if (lacks_parent_contact(control))
            look_for_parent(control, wireup);
        else
            control_sleep(control);
    }
}

/* Only hashes have travelled so far. All ranks come here together, and fetch the words. */
static coll_status_t refuse_settings(control_t *control)
{
    char(*settings)[SETTING_BYTES] = calloc((size_t)control->tree.size, SETTING_BYTES);
    if (!settings) {
        verdict_own_failure(control, COLL_ERR_RESOURCE, "out of memory");
    } else if (!control_gather(control, control->settings.agreed, SETTING_BYTES, settings)) {
        roll_t roll = {control->tree.size, control->members, .settings = settings};
        finding_t finding = judge_settings(&roll);
        verdict_t verdict = words_for(&finding, &roll, NULL);
        verdict_give(control, &verdict, NULL);
    }
    free(settings);
    return control->world.status;
}

/* With every rank's contact, survivors can find each other when the tree is broken. */
static coll_status_t gather_members(control_t *control)
{
    member_t *members = control->members;
    contact_t *contacts = control->contacts;
    coll_status_t status =
        control_gather(control, &members[control->tree.rank], sizeof *members, members);
    for (int rank = 1; !status && rank < control->tree.size; rank++)
        if (members[rank].settings != members[0].settings)
            return refuse_settings(control);
    if (!status)
        status = control_gather(control, &control->contact, sizeof *contacts, contacts);
    for (int rank = 0; rank < control->tree.size; rank++)
        if (!contact_decode(&contacts[rank], &contacts[rank], sizeof *contacts))
            contacts[rank] = (contact_t){0};
    return status;
}

static void log_join(const control_t *control, const char *wireup)
{
    char address[ADDRESS_TEXT_BYTES], parent[32 + ADDRESS_TEXT_BYTES] = "";
    if (control->tree.parent >= 0)
        snprintf(parent, sizeof parent, ", joined rank %d at %s", control->tree.parent,
                 contact_describe(&control->joining.dial.contact, control->joining.dial.address,
                                  address));
    log_info(control->tree.rank, "wireup %s, %d rank%s, on %s%s", wireup, control->tree.size,
             control->tree.size == 1 ? "" : "s", control->contact.host, parent);
}

typedef struct {
    coll_status_t status;
    char text[ERROR_TEXT_BYTES];
} failure_t;

/* `failure` is this rank's own, if it has one. It joins all the same, to tell the others. */
static coll_status_t join_world(control_t *control, wireup_t *wireup, const failure_t *failure)
{
    coll_status_t status = control_start(control, wireup->rank, wireup->size);
    if (!status && wireup->size > 1)
        status = wireup->put(wireup, &control->contact);
    if (status)
        return status;
    pthread_mutex_lock(&control_lock);
    control->joining.advice = wireup->advice;
    if (failure->status)
        verdict_own_failure(control, failure->status, failure->text);
    while (lacks_parent_contact(control) && !control->world.status)
        look_for_parent(control, wireup);
    status = gather_members(control);
    if (status && !wireup->hasty)
        linger(control, wireup);
    pthread_mutex_unlock(&control_lock);
    if (status)
        return error_set(status, "%s", control->world.verdict.text);
    if (control->settings.log)
        log_join(control, wireup->name);
    return COLL_OK;
}

/* Keeps the first failure, whose message later steps would overwrite. */
static coll_status_t note(failure_t *failure, coll_status_t status)
{
    if (status && !failure->status) {
        failure->status = status;
        snprintf(failure->text, sizeof failure->text, "%s", coll_last_error());
    }
    return status;
}

static coll_status_t prepare(control_t *control, int size, failure_t *failure)
{
    long fanout = TREE_FANOUT;
    note(failure, setting_integer("COLL_TEST_FANOUT", 1, TREE_FANOUT, &fanout));
    control->fanout = (int)fanout;
    if (size == 1)
        return contact_create(&control->contact, control->settings.net);
    coll_status_t status = note(failure, listen_on(control, control->settings.net));
    return status == COLL_ERR_CONFIG ? listen_on(control, "") : status;
}

coll_status_t join_through(control_t *control, wireup_t *wireup)
{
    failure_t failure = {0};
    coll_status_t status = prepare(control, wireup->size, &failure);
    if (!status)
        status = join_world(control, wireup, &failure);
    return failure.status ? error_set(failure.status, "%s", failure.text) : status;
}

coll_status_t control_open(const coll_config_t *config, settings_t *settings, coll_status_t setup,
                           control_t **control)
{
    failure_t failure = {0};
    note(&failure, setup);
    wireup_t *wireup = NULL;
    control_t *created = NULL;
    coll_status_t status = wireup_open(config, &wireup);
    if (status || wireup->rank == 0) /* now, since a misspelt name may be why the init will fail */
        typos_report();
    if (!status) {
        settings->loopback = wireup->loopback;
        status = control_create(settings, &created);
        if (!status)
            status = prepare(created, wireup->size, &failure);
        if (!status)
            status = join_world(created, wireup, &failure);
        wireup_close(wireup);
    }
    note(&failure, status);
    if (failure.status) {
        control_close(created);
        return error_set(failure.status, "%s", failure.text);
    }
    *control = created;
    return COLL_OK;
}

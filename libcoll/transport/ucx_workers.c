/* Opens, connects and closes a context and a worker for each rail. */
#include "libcoll/base/locked.h"
#include "libcoll/base/util.h"
#include "libcoll/transport/ucx_setup.h"
#include "libcoll/transport/ucx_site.h"
#include "libcoll/transport/ucx_sockets.h"
#include "libcoll/transport/ucx_state.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

/* Forced closes are local, so they need no longer than this. */
#define DRAIN_SECONDS 0.2

/* A short COLL_TIMEOUT is no reason to give up on a device that is slow to open. */
#define LEAST_OPENING_SECONDS 10

/* An address begins with this; those of the workers follow. */
typedef struct {
    uint32_t offsets[MAX_RAILS];
} contents_t;

/* All that an attempt touches, since one that is given up may still run. */
typedef struct {
    rails_t rails;
    int rail;
    ucp_context_h context;
    ucp_worker_h worker;
} opening_t;

static ucs_status_t open_worker(void *argument)
{
    opening_t *opening = argument;
    ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                  .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    ucs_status_t status = ucx_context_create(&opening->rails, opening->rail, &opening->context);
    return status == UCS_OK ? ucp_worker_create(opening->context, &params, &opening->worker)
                            : status;
}

static ucs_status_t append_address(ucx_t *ucx, int rail)
{
    ucp_address_t *own;
    size_t bytes, offset = max_size(ucx->address_bytes, sizeof(contents_t));
    ucs_status_t status = ucp_worker_get_address(ucx->workers[rail].handle, &own, &bytes);
    if (status != UCS_OK)
        return status;
    char *address = realloc(ucx->address, offset + bytes);
    if (address) {
        if (!ucx->address)
            memset(address, 0, offset);
        ((contents_t *)address)->offsets[rail] = (uint32_t)offset;
        memcpy(address + offset, own, bytes);
        ucx->address = address;
        ucx->address_bytes = offset + bytes;
    }
    ucp_worker_release_address(ucx->workers[rail].handle, own);
    return address ? UCS_OK : UCS_ERR_NO_MEMORY;
}

static ucs_status_t open_rail(ucx_t *ucx, int rail)
{
    worker_t *worker = &ucx->workers[rail];
    worker->endpoints = calloc((size_t)ucx->size, sizeof(ucp_ep_h));
    opening_t *opening = worker->endpoints ? calloc(1, sizeof *opening) : NULL;
    if (!opening)
        return UCS_ERR_NO_MEMORY;
    opening->rails = *ucx->rails;
    opening->rail = rail;
    double seconds = ucx->vigil->timeout;
    ucs_status_t status =
        ucx->rails->rdma
            ? ucx_attempt(open_worker, opening,
                          seconds > LEAST_OPENING_SECONDS ? seconds : LEAST_OPENING_SECONDS)
            : open_worker(opening);
    if (status == UCS_ERR_TIMED_OUT)
        return status; /* NOLINT(clang-analyzer-unix.Malloc): the attempt keeps it */
    worker->context = opening->context;
    worker->handle = opening->worker;
    free(opening);
    if (status == UCS_OK)
        status = ucx_set_handlers(ucx, worker);
    return status == UCS_OK ? append_address(ucx, rail) : status;
}

static ucs_status_t join_events(ucx_t *ucx)
{
    int files[MAX_RAILS], count = 0;
    for (int rail = 0; rail < ucx->rails->count; rail++) {
        if (!ucx->workers[rail].handle)
            continue;
        if (ucx->rails->at[rail].polled)
            return UCS_OK;
        ucs_status_t status = ucp_worker_get_efd(ucx->workers[rail].handle, &files[count++]);
        if (status != UCS_OK)
            return status;
    }
    ucx->owns_event_file = count != 1;
    ucx->event_file = count == 1 ? files[0] : epoll_create1(EPOLL_CLOEXEC);
    for (int i = 0; ucx->owns_event_file && i < count; i++)
        if (epoll_ctl(ucx->event_file, EPOLL_CTL_ADD, files[i],
                      &(struct epoll_event){.events = EPOLLIN}))
            return UCS_ERR_NO_MEMORY;
    return UCS_OK;
}

static coll_status_t explain_failure(ucx_t *ucx, ucs_status_t status)
{
    bool unlocked = ucx_lacks_locked_memory();
    ucx_fail(ucx, -1, status);
    if (unlocked)
        return error_set(COLL_ERR_RESOURCE,
                         "cannot start UCX, which needs more locked memory (%s); " LOCKED_CURE
                         "; or use TCP, with UCX_TLS=^ib",
                         ucx->failure);
    if (status == UCS_ERR_NO_MEMORY || strstr(ucx->failure, "Too many open files"))
        return error_set(COLL_ERR_RESOURCE,
                         "cannot start UCX, which is out of memory or descriptors (%s); check "
                         "ulimit -n and the memory limit",
                         ucx->failure);
    return error_set(COLL_ERR_TRANSPORT,
                     "cannot start UCX (%s); check the UCX_* variables and COLL_NET", ucx->failure);
}

coll_status_t ucx_create(const rails_t *rails, int size, vigil_t *vigil, ucx_handlers_t handlers,
                         ucx_t **result)
{
    ucx_t *ucx = calloc(1, sizeof *ucx);
    if (!ucx)
        return error_set(COLL_ERR_RESOURCE, "out of memory");
    *ucx = (ucx_t){handlers, rails, vigil, size, .event_file = -1};
    rail_range_t team = rails_of_team(rails);
    /* An attempt has its own deadline. */
    ucx_enter(rails->rdma ? NULL : vigil);
    ucs_status_t status = ucx_create_datatype(&ucx->copying);
    for (int rail = 0; status == UCS_OK && rail < team.first + team.count; rail++)
        if (rail == 0 || rail >= team.first)
            status = open_rail(ucx, rail);
    if (status == UCS_OK)
        status = join_events(ucx);
    ucx_leave();
    if (status == UCS_OK) {
        *result = ucx;
        return COLL_OK;
    }
    coll_status_t failure = explain_failure(ucx, status);
    ucx_destroy(ucx);
    return failure;
}

/* Takes back its sends at once. Its entry then holds the request for the rest, or NULL. */
static void begin_close(ucp_ep_h *endpoint)
{
    ucp_request_param_t force = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                 .flags = UCP_EP_CLOSE_FLAG_FORCE};
    void *request = ucp_ep_close_nbx(*endpoint, &force);
    *endpoint = UCS_PTR_IS_PTR(request) ? request : NULL;
}

static void finish_close(const worker_t *worker, void *request, double deadline)
{
    while (ucp_request_check_status(request) == UCS_INPROGRESS && clock_seconds() < deadline)
        ucp_worker_progress(worker->handle);
    ucp_request_free(request);
}

/* Only a forced close cancels a send, and a receive stays posted after its peer has died. */
static void cancel_all(ucx_t *ucx)
{
    for (transfer_t *transfer = ucx->pending, *next; transfer; transfer = next) {
        next = transfer->next;
        if (transfer->receives)
            ucp_request_cancel(ucx->workers[transfer->rail].handle, transfer->request);
    }
    for (const worker_t *worker = ucx->workers; worker < ucx->workers + MAX_RAILS; worker++)
        for (int peer = 0; worker->handle && peer < ucx->size; peer++)
            if (worker->endpoints[peer])
                begin_close(&worker->endpoints[peer]);
    if (ucx->event_file >= 0)
        ucx_shut_full_sockets(ucx->event_file);
    double deadline = clock_seconds() + DRAIN_SECONDS;
    for (const worker_t *worker = ucx->workers; worker < ucx->workers + MAX_RAILS; worker++)
        for (int peer = 0; worker->handle && peer < ucx->size; peer++)
            if (worker->endpoints[peer])
                finish_close(worker, worker->endpoints[peer], deadline);
    while (ucx->pending && clock_seconds() < deadline)
        ucx_progress(ucx);
    for (transfer_t *transfer = ucx->pending; transfer; transfer = transfer->next)
        ucp_request_free(transfer->request);
}

void ucx_destroy(ucx_t *ucx)
{
    if (!ucx)
        return;
    ucx->handlers = (ucx_handlers_t){0};
    ucx_enter(ucx->vigil);
    cancel_all(ucx);
    if (ucx->owns_event_file && ucx->event_file >= 0)
        close(ucx->event_file);
    for (worker_t *worker = ucx->workers; worker < ucx->workers + MAX_RAILS; worker++)
        if (worker->handle)
            ucp_worker_destroy(worker->handle);
    while (ucx->regions)
        ucx_release(ucx->regions);
    for (worker_t *worker = ucx->workers; worker < ucx->workers + MAX_RAILS; worker++) {
        if (worker->context)
            ucp_cleanup(worker->context);
        free(worker->endpoints);
    }
    if (ucx->copying)
        ucp_dt_destroy(ucx->copying);
    ucx_leave();
    free(ucx->address);
    free(ucx);
}

const void *ucx_address(const ucx_t *ucx, size_t *bytes)
{
    *bytes = ucx->address_bytes;
    return ucx->address;
}

/* The rails are connected in order, so the last one stands for all. */
bool ucx_connected(const ucx_t *ucx, int peer)
{
    rail_range_t range = rails_to(ucx->rails, peer);
    return ucx->workers[range.first + range.count - 1].endpoints[peer] != NULL;
}

static void on_endpoint_error(void *argument, ucp_ep_h endpoint, ucs_status_t status)
{
    ucx_t *ucx = argument;
    for (int rail = 0; rail < ucx->rails->count; rail++)
        for (int peer = 0; ucx->workers[rail].handle && peer < ucx->size; peer++)
            if (ucx->workers[rail].endpoints[peer] == endpoint)
                ucx_fail(ucx, peer, status);
    ucx_fail(ucx, -1, status);
}

void ucx_connect(ucx_t *ucx, int peer, const void *address)
{
    contents_t contents;
    memcpy(&contents, address, sizeof contents);
    rail_range_t range = rails_to(ucx->rails, peer);
    for (int rail = range.first; !ucx->failed && rail < range.first + range.count; rail++) {
        worker_t *worker = &ucx->workers[rail];
        ucp_ep_params_t params = {
            .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                          UCP_EP_PARAM_FIELD_ERR_HANDLER,
            .address = (const ucp_address_t *)((const char *)address + contents.offsets[rail]),
            .err_mode = UCP_ERR_HANDLING_MODE_PEER,
            .err_handler = {on_endpoint_error, ucx},
        };
        ucx_enter(ucx->vigil);
        ucs_status_t status = ucp_ep_create(worker->handle, &params, &worker->endpoints[peer]);
        ucx_leave();
        if (status != UCS_OK) {
            worker->endpoints[peer] = NULL;
            ucx_fail(ucx, peer, status);
        }
    }
}

static void add_once(char *text, size_t size, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = text; (at = strstr(at, name)); at++)
        if ((at == text || at[-1] == ',') && (at[length] == ',' || !at[length]))
            return;
    error_append(text, size, "%s%s", text[0] ? "," : "", name);
}

/*
 * UCX 1.13 has no query for this, so read lines such as "lane[0]: 3:tcp/eth0.0 md[1] -> ... am".
 * Other lanes only keep the connection alive, or serve a rendezvous that may be switched off.
 */
static void describe_lanes(char *report, bool rendezvous, char *text, size_t size)
{
    char name[128], *rest;
    for (char *line = strtok_r(report, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        const char *lane = strstr(line, "lane["), *roles = strstr(line, "->");
        if (!lane || !roles || sscanf(lane, "lane[%*d]: %*d:%127s", name) != 1 ||
            !(strstr(roles, " am") || (rendezvous && strstr(roles, " rma_bw"))))
            continue;
        if (strrchr(name, '.'))
            *strrchr(name, '.') = '\0';
        add_once(text, size, name);
    }
}

void ucx_describe(ucx_t *ucx, int peer, char *text, size_t size)
{
    char all[512] = "";
    bool rendezvous = ucx->rails->rdma || ucx_site_sets("RNDV_THRESH");
    rail_range_t range = rails_to(ucx->rails, peer);
    for (int rail = range.first; rail < range.first + range.count; rail++) {
        char report[4096] = "";
        FILE *stream = fmemopen(report, sizeof report - 1, "w");
        if (stream) {
            ucp_ep_print_info(ucx->workers[rail].endpoints[peer], stream);
            fclose(stream);
        }
        describe_lanes(report, rendezvous, all, sizeof all);
    }
    snprintf(text, size, "%s", all[0] ? all : "unknown");
}

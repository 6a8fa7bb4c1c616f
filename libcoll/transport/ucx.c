#include "libcoll/transport/ucx.h"

#include "libcoll/base/error.h"
#include "libcoll/base/util.h"
#include "libcoll/transport/ucx_setup.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Forced closes are local, so they need no longer than this. */
#define DRAIN_SECONDS 0.2

/* A smaller message costs less to copy than the callbacks that would save the copy. */
enum { READ_IN_PLACE_BYTES = 256 };

/* The kinds of active message. */
enum { ENVELOPE, DISCARD };

struct ucx {
    ucx_handlers_t handlers; /* zero while it closes */
    ucp_context_h context;
    ucp_worker_h worker;
    ucp_mem_h pool;
    ucp_address_t *address;
    size_t address_bytes;
    int event_file;
    ucp_datatype_t readable; /* 0 with RDMA, where a plain receive copies nothing */
    transfer_t *pending;
    bool failed, failure_told;
    int failed_peer;
    char failure[512];
    int size;
    ucp_ep_h endpoints[];
};

static void fail(ucx_t *ucx, int peer, ucs_status_t status)
{
    if (ucx->failed)
        return;
    ucx->failed = true;
    ucx->failed_peer = peer;
    ucx_explain(status, ucx->failure, sizeof ucx->failure);
}

const char *ucx_failure(ucx_t *ucx, int *peer)
{
    if (!ucx->failed || ucx->failure_told)
        return NULL;
    ucx->failure_told = true;
    *peer = ucx->failed_peer;
    return ucx->failure;
}

/* The callbacks of a datatype whose "buffer" is the transfer. */
static void *start_unpack(void *context, void *transfer, size_t count)
{
    (void)context, (void)count;
    return transfer;
}

static size_t packed_size(void *state)
{
    return ((transfer_t *)state)->bytes;
}

static ucs_status_t unpack(void *state, size_t offset, const void *piece, size_t bytes)
{
    transfer_t *transfer = state;
    const reader_t *reader = &transfer->reader;
    transfer->was_read =
        bytes == transfer->bytes && reader->read(reader->owner, reader->item, piece);
    if (!transfer->was_read)
        memcpy(transfer->data + offset, piece, bytes);
    return UCS_OK;
}

static void finish_unpack(void *state)
{
    (void)state;
}

static ucs_status_t on_envelope(void *argument, const void *header, size_t header_bytes, void *data,
                                size_t bytes, const ucp_am_recv_param_t *params)
{
    const ucx_handlers_t *handlers = &((ucx_t *)argument)->handlers;
    (void)params;
    if (handlers->on_envelope)
        handlers->on_envelope(handlers->context, header, header_bytes, data, bytes);
    return UCS_OK;
}

/* A send that waits to be matched ends when it is received into nothing. */
static ucs_status_t on_discard(void *argument, const void *header, size_t header_bytes, void *data,
                               size_t bytes, const ucp_am_recv_param_t *params)
{
    ucx_t *ucx = argument;
    ucp_tag_t tag = 0;
    ucp_tag_recv_info_t info;
    (void)data, (void)bytes, (void)params;
    memcpy(&tag, header, min_size(header_bytes, sizeof tag));
    for (ucp_tag_message_h found;
         (found = ucp_tag_probe_nb(ucx->worker, tag, UINT64_MAX, 1, &info));) {
        void *request =
            ucp_tag_msg_recv_nbx(ucx->worker, NULL, 0, found, &(ucp_request_param_t){0});
        if (UCS_PTR_IS_PTR(request))
            ucp_request_free(request);
    }
    return UCS_OK;
}

static ucs_status_t set_handler(ucx_t *ucx, unsigned id, ucp_am_recv_callback_t callback)
{
    ucp_am_handler_param_t params = {
        UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
            UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
        id, UCP_AM_FLAG_WHOLE_MSG, callback, ucx};
    return ucp_worker_set_am_recv_handler(ucx->worker, &params);
}

static ucs_status_t open_worker(ucx_t *ucx, const devices_t *devices, void *pool, size_t pool_bytes)
{
    ucp_worker_params_t worker = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                  .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    ucp_mem_map_params_t map = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                              UCP_MEM_MAP_PARAM_FIELD_LENGTH,
                                .address = pool,
                                .length = pool_bytes};
    ucs_status_t status = ucx_context_create(devices, &ucx->context);
    if (status == UCS_OK)
        status = ucp_worker_create(ucx->context, &worker, &ucx->worker);
    if (status == UCS_OK)
        status = set_handler(ucx, ENVELOPE, on_envelope);
    if (status == UCS_OK)
        status = set_handler(ucx, DISCARD, on_discard);
    if (status == UCS_OK)
        status = ucp_worker_get_efd(ucx->worker, &ucx->event_file);
    if (status == UCS_OK)
        status = ucp_worker_get_address(ucx->worker, &ucx->address, &ucx->address_bytes);
    if (status == UCS_OK)
        status = ucp_mem_map(ucx->context, &map, &ucx->pool);
    if (status == UCS_OK && !ucx_uses_rdma(devices))
        status = ucp_dt_create_generic(&(ucp_generic_dt_ops_t){.start_unpack = start_unpack,
                                                               .packed_size = packed_size,
                                                               .unpack = unpack,
                                                               .finish = finish_unpack},
                                       NULL, &ucx->readable);
    return status;
}

coll_status_t ucx_create(const devices_t *devices, int size, void *pool, size_t pool_bytes,
                         ucx_handlers_t handlers, ucx_t **result)
{
    ucx_t *ucx = calloc(1, sizeof *ucx + (size_t)size * sizeof(ucp_ep_h));
    if (!ucx)
        return error_set(COLL_ERR_RESOURCE, "out of memory");
    ucx->size = size;
    ucx->handlers = handlers;
    ucx_enter();
    ucs_status_t status = open_worker(ucx, devices, pool, pool_bytes);
    ucx_leave();
    if (status == UCS_OK) {
        *result = ucx;
        return COLL_OK;
    }
    fail(ucx, -1, status);
    bool exhausted = status == UCS_ERR_NO_MEMORY || strstr(ucx->failure, "Too many open files");
    error_record("cannot start UCX (%s); check %s", ucx->failure,
                 exhausted ? "ulimit -n and the memory limit" : "the UCX_* variables and COLL_NET");
    ucx_destroy(ucx);
    return exhausted ? COLL_ERR_RESOURCE : COLL_ERR_TRANSPORT;
}

static void close_endpoint(ucx_t *ucx, ucp_ep_h endpoint, double deadline)
{
    ucp_request_param_t force = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                 .flags = UCP_EP_CLOSE_FLAG_FORCE};
    void *request = ucp_ep_close_nbx(endpoint, &force);
    if (!UCS_PTR_IS_PTR(request))
        return;
    while (ucp_request_check_status(request) == UCS_INPROGRESS && clock_seconds() < deadline)
        ucp_worker_progress(ucx->worker);
    ucp_request_free(request);
}

/* Only a forced close cancels a send, and a receive stays posted after its peer has died. */
static void cancel_all(ucx_t *ucx)
{
    for (transfer_t *transfer = ucx->pending, *next; transfer; transfer = next) {
        next = transfer->next;
        if (transfer->receives)
            ucp_request_cancel(ucx->worker, transfer->request);
    }
    double deadline = clock_seconds() + DRAIN_SECONDS;
    for (int peer = 0; peer < ucx->size; peer++)
        if (ucx->endpoints[peer])
            close_endpoint(ucx, ucx->endpoints[peer], deadline);
    while (ucx->pending && clock_seconds() < deadline)
        ucp_worker_progress(ucx->worker);
    for (transfer_t *transfer = ucx->pending; transfer; transfer = transfer->next)
        ucp_request_free(transfer->request);
}

void ucx_destroy(ucx_t *ucx)
{
    if (!ucx)
        return;
    ucx->handlers = (ucx_handlers_t){0};
    ucx_enter();
    if (ucx->address)
        ucp_worker_release_address(ucx->worker, ucx->address);
    if (ucx->worker) {
        cancel_all(ucx);
        ucp_worker_destroy(ucx->worker);
    }
    if (ucx->readable)
        ucp_dt_destroy(ucx->readable);
    if (ucx->pool)
        ucp_mem_unmap(ucx->context, ucx->pool);
    if (ucx->context)
        ucp_cleanup(ucx->context);
    ucx_leave();
    free(ucx);
}

const void *ucx_address(const ucx_t *ucx, size_t *bytes)
{
    *bytes = ucx->address_bytes;
    return ucx->address;
}

bool ucx_connected(const ucx_t *ucx, int peer)
{
    return ucx->endpoints[peer] != NULL;
}

static void on_endpoint_error(void *argument, ucp_ep_h endpoint, ucs_status_t status)
{
    ucx_t *ucx = argument;
    int peer = ucx->size - 1;
    while (peer >= 0 && ucx->endpoints[peer] != endpoint)
        peer--;
    fail(ucx, peer, status);
}

void ucx_connect(ucx_t *ucx, int peer, const void *address)
{
    if (ucx->failed)
        return;
    ucp_ep_params_t params = {
        .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                      UCP_EP_PARAM_FIELD_ERR_HANDLER,
        .address = address,
        .err_mode = UCP_ERR_HANDLING_MODE_PEER,
        .err_handler = {on_endpoint_error, ucx},
    };
    ucx_enter();
    ucs_status_t status = ucp_ep_create(ucx->worker, &params, &ucx->endpoints[peer]);
    ucx_leave();
    if (status != UCS_OK) {
        ucx->endpoints[peer] = NULL;
        fail(ucx, peer, status);
    }
}

static void settle(transfer_t *transfer, ucs_status_t status)
{
    const ucx_handlers_t *handlers = &transfer->ucx->handlers;
    if (status != UCS_OK && !(status == UCS_ERR_CANCELED && transfer->withdrawn)) {
        fail(transfer->ucx, transfer->peer, status);
        return;
    }
    transfer->pending = false;
    if (transfer->owner && handlers->on_complete)
        handlers->on_complete(handlers->context, transfer->owner);
}

static void on_complete(void *request, ucs_status_t status, void *argument)
{
    transfer_t *transfer = argument;
    if (transfer->back) {
        *transfer->back = transfer->next;
        if (transfer->next)
            transfer->next->back = transfer->back;
        transfer->back = NULL;
        ucp_request_free(request);
    }
    transfer->request = request;
    settle(transfer, status);
}

static void on_received(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info,
                        void *argument)
{
    (void)info;
    on_complete(request, status, argument);
}

static ucp_request_param_t begin(ucx_t *ucx, transfer_t *transfer, int peer)
{
    *transfer = (transfer_t){.ucx = ucx, .peer = peer, .pending = true};
    ucx_enter();
    return (ucp_request_param_t){.op_attr_mask =
                                     UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
                                 .cb.send = on_complete,
                                 .user_data = transfer};
}

static void track(ucx_t *ucx, transfer_t *transfer, ucs_status_ptr_t request)
{
    if (!UCS_PTR_IS_PTR(request)) {
        settle(transfer, UCS_PTR_STATUS(request));
    } else if (transfer->request) { /* its callback has run already */
        ucp_request_free(request);
    } else {
        transfer->request = request;
        transfer->next = ucx->pending;
        transfer->back = &ucx->pending;
        if (transfer->next)
            transfer->next->back = &transfer->next;
        ucx->pending = transfer;
    }
    ucx_leave();
}

void ucx_send(ucx_t *ucx, transfer_t *transfer, int peer, const void *data, size_t bytes,
              uint64_t tag, bool paced)
{
    ucp_request_param_t params = begin(ucx, transfer, peer);
    transfer->tag = tag;
    track(ucx, transfer,
          (paced ? ucp_tag_send_sync_nbx : ucp_tag_send_nbx)(ucx->endpoints[peer], data, bytes, tag,
                                                             &params));
}

static ucp_request_param_t begin_receive(ucx_t *ucx, transfer_t *transfer, int peer)
{
    ucp_request_param_t params = begin(ucx, transfer, peer);
    params.cb.recv = on_received;
    transfer->receives = true;
    return params;
}

void ucx_receive(ucx_t *ucx, transfer_t *transfer, int peer, void *data, size_t bytes, uint64_t tag)
{
    ucp_request_param_t params = begin_receive(ucx, transfer, peer);
    track(ucx, transfer, ucp_tag_recv_nbx(ucx->worker, data, bytes, tag, UINT64_MAX, &params));
}

void ucx_receive_or_read(ucx_t *ucx, transfer_t *transfer, int peer, void *data, size_t bytes,
                         uint64_t tag, reader_t reader)
{
    if (!ucx->readable || bytes < READ_IN_PLACE_BYTES) {
        ucx_receive(ucx, transfer, peer, data, bytes, tag);
        return;
    }
    ucp_request_param_t params = begin_receive(ucx, transfer, peer);
    params.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
    params.datatype = ucx->readable;
    transfer->data = data;
    transfer->bytes = bytes;
    transfer->reader = reader;
    track(ucx, transfer, ucp_tag_recv_nbx(ucx->worker, transfer, 1, tag, UINT64_MAX, &params));
}

static void *send_active(ucx_t *ucx, int peer, unsigned id, const void *header, size_t header_bytes,
                         const void *data, size_t bytes, ucp_request_param_t *params)
{
    /* UCX copies an empty message, and may then call it complete before it has left. */
    static const char filler;
    params->op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    params->flags = UCP_AM_SEND_FLAG_EAGER;
    return ucp_am_send_nbx(ucx->endpoints[peer], id, header, header_bytes, bytes ? data : &filler,
                           max_size(bytes, 1), params);
}

void ucx_send_envelope(ucx_t *ucx, transfer_t *transfer, int peer, const void *header,
                       size_t header_bytes, const void *data, size_t bytes)
{
    ucp_request_param_t params = begin(ucx, transfer, peer);
    track(ucx, transfer,
          send_active(ucx, peer, ENVELOPE, header, header_bytes, data, bytes, &params));
}

static void on_discard_sent(void *request, ucs_status_t status, void *tag)
{
    (void)status;
    free(tag);
    ucp_request_free(request);
}

static void ask_to_discard(ucx_t *ucx, const transfer_t *transfer)
{
    ucp_tag_t *tag = malloc(sizeof *tag);
    if (!tag)
        return;
    *tag = transfer->tag;
    ucp_request_param_t params = {.op_attr_mask =
                                      UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
                                  .cb.send = on_discard_sent,
                                  .user_data = tag};
    if (!UCS_PTR_IS_PTR(
            send_active(ucx, transfer->peer, DISCARD, tag, sizeof *tag, NULL, 0, &params)))
        free(tag);
} /* NOLINT(clang-analyzer-unix.Malloc): the callback frees it */

bool ucx_withdraw(ucx_t *ucx, transfer_t *transfer)
{
    if (transfer->pending && transfer->back && !transfer->withdrawn) {
        transfer->withdrawn = true;
        ucx_enter();
        if (transfer->receives)
            ucp_request_cancel(ucx->worker, transfer->request);
        else
            ask_to_discard(ucx, transfer);
        ucx_leave();
    }
    return !transfer->pending;
}

void ucx_flush(ucx_t *ucx, transfer_t *transfer)
{
    ucp_request_param_t params = begin(ucx, transfer, -1);
    track(ucx, transfer, ucp_worker_flush_nbx(ucx->worker, &params));
}

void ucx_progress(ucx_t *ucx)
{
    ucx_enter();
    ucp_worker_progress(ucx->worker);
    ucx_leave();
}

int ucx_arm(ucx_t *ucx)
{
    ucx_enter();
    ucs_status_t status = ucp_worker_arm(ucx->worker);
    ucx_leave();
    return status == UCS_OK ? ucx->event_file : -1;
}

/* UCX 1.13 has no query for this, so read it from a line such as "lane[0]: 3:tcp/eth0.0 md[1]". */
void ucx_describe(ucx_t *ucx, int peer, char *text, size_t size)
{
    char report[4096] = "", name[128] = "unknown";
    FILE *stream = fmemopen(report, sizeof report - 1, "w");
    if (stream) {
        ucp_ep_print_info(ucx->endpoints[peer], stream);
        fclose(stream);
    }
    const char *lane = strstr(report, "lane[0]:");
    if (lane && sscanf(lane, "lane[0]: %*[0-9]:%127s", name) == 1 && strrchr(name, '.'))
        *strrchr(name, '.') = '\0';
    snprintf(text, size, "%s", name);
}

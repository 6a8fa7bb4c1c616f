/* Sends and receives. */
#include "libcoll/base/util.h"
#include "libcoll/transport/ucx_state.h"

#include <stdlib.h>
#include <string.h>

/* A smaller message costs less to copy than the callbacks that would save the copy. */
enum { READ_IN_PLACE_BYTES = 256 };

/* UCX puts a smaller one into a packet, and never registers it. */
enum { INLINE_BYTES = 256 };

/* A lack of locked memory may pass, as messages that came early are received. */
enum { MOST_LACKS = 100 };

void ucx_fail(ucx_t *ucx, int peer, ucs_status_t status)
{
    if (ucx->failed)
        return;
    ucx->failed = true;
    ucx->failed_peer = ucx_lacks_locked_memory() ? LOCKED_MEMORY : peer;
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
    ucp_worker_h worker = argument;
    ucp_tag_t tag = 0;
    ucp_tag_recv_info_t info;
    (void)data, (void)bytes, (void)params;
    memcpy(&tag, header, min_size(header_bytes, sizeof tag));
    for (ucp_tag_message_h found; (found = ucp_tag_probe_nb(worker, tag, UINT64_MAX, 1, &info));) {
        void *request = ucp_tag_msg_recv_nbx(worker, NULL, 0, found, &(ucp_request_param_t){0});
        if (UCS_PTR_IS_PTR(request))
            ucp_request_free(request);
    }
    return UCS_OK;
}

static ucs_status_t set_handler(const worker_t *worker, unsigned id,
                                ucp_am_recv_callback_t callback, void *argument)
{
    ucp_am_handler_param_t params = {
        UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
            UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
        id, UCP_AM_FLAG_WHOLE_MSG, callback, argument};
    return ucp_worker_set_am_recv_handler(worker->handle, &params);
}

ucs_status_t ucx_set_handlers(ucx_t *ucx, worker_t *worker)
{
    ucs_status_t status = set_handler(worker, ENVELOPE, on_envelope, ucx);
    return status == UCS_OK ? set_handler(worker, DISCARD, on_discard, worker->handle) : status;
}

static void settle(transfer_t *transfer, ucs_status_t status)
{
    const ucx_handlers_t *handlers = &transfer->ucx->handlers;
    if (status != UCS_OK && !(status == UCS_ERR_CANCELED && transfer->withdrawn)) {
        ucx_fail(transfer->ucx, transfer->peer, status);
        return;
    }
    transfer->pending = false;
    transfer->ucx->lacks = 0;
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

static ucp_request_param_t begin(ucx_t *ucx, transfer_t *transfer, int peer, int rail)
{
    *transfer = (transfer_t){.ucx = ucx, .peer = peer, .rail = rail, .pending = true};
    ucx_enter(ucx->vigil);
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

static int rail_for(const ucx_t *ucx, int peer, size_t stripe)
{
    rail_range_t range = rails_to(ucx->rails, peer);
    return range.first + (range.count > 1 ? (int)(stripe % (size_t)range.count) : 0);
}

static ucp_ep_h endpoint_of(const ucx_t *ucx, const transfer_t *transfer)
{
    return ucx->workers[transfer->rail].endpoints[transfer->peer];
}

/* The buffer and the count that UCX is given. */
typedef struct {
    void *buffer;
    size_t count;
} payload_t;

/* Left to itself, UCX would register each message alone, and fail the job where it cannot. */
static payload_t present(ucx_t *ucx, transfer_t *transfer, const message_t *message,
                         ucp_request_param_t *params)
{
    bool copies = transfer->reader.read && message->bytes >= READ_IN_PLACE_BYTES;
    if (ucx->rails->rdma && message->bytes >= INLINE_BYTES) {
        if (message->bytes >= ZERO_COPY_BYTES)
            params->memh = ucx_register(ucx, transfer->rail, message->region);
        params->op_attr_mask |= params->memh ? UCP_OP_ATTR_FIELD_MEMH : 0;
        copies = !params->memh;
    }
    if (!copies)
        return (payload_t){message->data, message->bytes};
    params->op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
    params->datatype = ucx->copying;
    transfer->data = message->data;
    transfer->bytes = message->bytes;
    return (payload_t){transfer, 1};
}

void ucx_send(ucx_t *ucx, transfer_t *transfer, const message_t *message, bool paced)
{
    ucp_request_param_t params =
        begin(ucx, transfer, message->peer, rail_for(ucx, message->peer, message->stripe));
    transfer->tag = message->tag;
    payload_t payload = present(ucx, transfer, message, &params);
    track(ucx, transfer,
          (paced ? ucp_tag_send_sync_nbx : ucp_tag_send_nbx)(
              endpoint_of(ucx, transfer), payload.buffer, payload.count, message->tag, &params));
}

void ucx_receive(ucx_t *ucx, transfer_t *transfer, const message_t *message, const reader_t *reader)
{
    ucp_request_param_t params =
        begin(ucx, transfer, message->peer, rail_for(ucx, message->peer, message->stripe));
    params.cb.recv = on_received;
    transfer->receives = true;
    if (reader)
        transfer->reader = *reader;
    payload_t payload = present(ucx, transfer, message, &params);
    track(ucx, transfer,
          ucp_tag_recv_nbx(ucx->workers[transfer->rail].handle, payload.buffer, payload.count,
                           message->tag, UINT64_MAX, &params));
}

static void *send_active(ucx_t *ucx, const transfer_t *along, unsigned id, const void *header,
                         size_t header_bytes, const void *data, size_t bytes,
                         ucp_request_param_t *params)
{
    /* UCX copies an empty message, and may then call it complete before it has left. */
    static const char filler;
    params->op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    params->flags = UCP_AM_SEND_FLAG_EAGER;
    return ucp_am_send_nbx(endpoint_of(ucx, along), id, header, header_bytes,
                           bytes ? data : &filler, max_size(bytes, 1), params);
}

void ucx_send_envelope(ucx_t *ucx, transfer_t *transfer, int peer, const void *header,
                       size_t header_bytes, const void *data, size_t bytes)
{
    ucp_request_param_t params = begin(ucx, transfer, peer, rail_for(ucx, peer, 0));
    payload_t payload =
        present(ucx, transfer, &(message_t){.data = (void *)data, .bytes = bytes}, &params);
    track(ucx, transfer,
          send_active(ucx, transfer, ENVELOPE, header, header_bytes, payload.buffer, payload.count,
                      &params));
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
    if (!UCS_PTR_IS_PTR(send_active(ucx, transfer, DISCARD, tag, sizeof *tag, NULL, 0, &params)))
        free(tag);
} /* NOLINT(clang-analyzer-unix.Malloc): the callback frees it */

bool ucx_withdraw(ucx_t *ucx, transfer_t *transfer)
{
    if (transfer->pending && transfer->back && !transfer->withdrawn) {
        transfer->withdrawn = true;
        ucx_enter(ucx->vigil);
        if (transfer->receives)
            ucp_request_cancel(ucx->workers[transfer->rail].handle, transfer->request);
        else
            ask_to_discard(ucx, transfer);
        ucx_leave();
    }
    return !transfer->pending;
}

void ucx_flush(ucx_t *ucx)
{
    for (int rail = 0; rail < ucx->rails->count; rail++) {
        worker_t *worker = &ucx->workers[rail];
        if (!worker->handle)
            continue;
        ucp_request_param_t params = begin(ucx, &worker->flush, -1, rail);
        track(ucx, &worker->flush, ucp_worker_flush_nbx(worker->handle, &params));
    }
}

bool ucx_flushed(const ucx_t *ucx)
{
    for (int rail = 0; rail < ucx->rails->count; rail++)
        if (ucx->workers[rail].flush.pending)
            return false;
    return true;
}

/* UCX goes on without the buffers that it could not pin, and may then stall without an error. */
static void note_lack(ucx_t *ucx)
{
    if (++ucx->lacks == MOST_LACKS)
        ucx_fail(ucx, -1, UCS_ERR_NO_MEMORY);
    ucx_forget_complaint();
}

void ucx_progress(ucx_t *ucx)
{
    ucx_enter(ucx->vigil);
    for (int rail = 0; rail < ucx->rails->count; rail++)
        if (ucx->workers[rail].handle)
            ucp_worker_progress(ucx->workers[rail].handle);
    ucx_leave();
    if (ucx->rails->rdma && ucx_lacks_locked_memory())
        note_lack(ucx);
}

int ucx_arm(ucx_t *ucx)
{
    bool armed = ucx->event_file >= 0;
    ucx_enter(ucx->vigil);
    for (int rail = 0; armed && rail < ucx->rails->count; rail++)
        armed = !ucx->workers[rail].handle || ucp_worker_arm(ucx->workers[rail].handle) == UCS_OK;
    ucx_leave();
    return armed ? ucx->event_file : -1;
}

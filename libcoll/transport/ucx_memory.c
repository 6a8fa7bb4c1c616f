/* The two ways in which UCX gets at a message's data: registered, or through callbacks. */
#include "libcoll/base/util.h"
#include "libcoll/transport/ucx_state.h"

#include <string.h>

static void *start_pack(void *context, const void *transfer, size_t count)
{
    (void)context, (void)count;
    return (void *)transfer;
}

static void *start_unpack(void *context, void *transfer, size_t count)
{
    return start_pack(context, transfer, count);
}

static size_t packed_size(void *state)
{
    return ((transfer_t *)state)->bytes;
}

static size_t pack(void *state, size_t offset, void *piece, size_t most)
{
    const transfer_t *transfer = state;
    size_t bytes = min_size(transfer->bytes - offset, most);
    memcpy(piece, transfer->data + offset, bytes);
    return bytes;
}

static ucs_status_t unpack(void *state, size_t offset, const void *piece, size_t bytes)
{
    transfer_t *transfer = state;
    const reader_t *reader = &transfer->reader;
    transfer->was_read = reader->read && bytes == transfer->bytes &&
                         reader->read(reader->owner, reader->item, piece);
    if (!transfer->was_read)
        memcpy(transfer->data + offset, piece, bytes);
    return UCS_OK;
}

static void finish(void *state)
{
    (void)state;
}

ucs_status_t ucx_create_datatype(ucp_datatype_t *datatype)
{
    ucp_generic_dt_ops_t callbacks = {start_pack, start_unpack, packed_size, pack, unpack, finish};
    return ucp_dt_create_generic(&callbacks, NULL, datatype);
}

ucp_mem_h ucx_register(ucx_t *ucx, int rail, region_t *region)
{
    if (!region || !ucx->rails->pins)
        return NULL;
    if (!region->ucx) {
        *region = (region_t){region->data, region->bytes, ucx, ucx->regions, .back = &ucx->regions};
        if (region->next)
            region->next->back = &region->next;
        ucx->regions = region;
    }
    if (region->tried >> rail & 1)
        return region->handles[rail];
    region->tried |= 1U << rail;
    ucp_mem_map_params_t map = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                              UCP_MEM_MAP_PARAM_FIELD_LENGTH,
                                .address = region->data,
                                .length = region->bytes};
    ucp_mem_h handle;
    /* It fails for read-only memory, and beyond the limit. */
    if (ucp_mem_map(ucx->workers[rail].context, &map, &handle) == UCS_OK)
        region->handles[rail] = handle;
    else
        ucx_forget_complaint();
    return region->handles[rail];
}

void ucx_release(region_t *region)
{
    ucx_t *ucx = region->ucx;
    if (!ucx)
        return;
    ucx_enter(ucx->vigil);
    for (int rail = 0; rail < MAX_RAILS; rail++)
        if (region->handles[rail])
            ucp_mem_unmap(ucx->workers[rail].context, region->handles[rail]);
    ucx_leave();
    *region->back = region->next;
    if (region->next)
        region->next->back = region->back;
    region->ucx = NULL;
}

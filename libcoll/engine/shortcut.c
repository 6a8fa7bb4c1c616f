#include "libcoll/engine/shortcut.h"

#include "libcoll/engine/drive.h"
#include "libcoll/stage/stage.h"

static bool arrive(const coll_comm_t *comm, uint64_t token)
{
    const node_t *node = &comm->node;
    int spins = comm->engine->crowded ? 0 : QUICK_SPINS;
    for (int peer = 0; peer < node->size; peer++) {
        const slot_t *slot = node_slot(node, 0, peer);
        while (peer != node->rank && !slot_holds(slot, token)) {
            if (spins-- == 0)
                return false;
            cpu_relax();
        }
    }
    return true;
}

static void collect(coll_comm_t *comm, const call_t *call, size_t bytes, size_t pieces)
{
    const signature_t *signature = &call->signature;
    const call_traits_t *traits = &call_traits[signature->kind];
    const node_t *node = &comm->node;
    int me = node->rank;
    for (int sender = 0; sender < node->size; sender++) {
        if (traits->from_root && sender != signature->root)
            continue;
        const char *data = sender == me && call->send
                               ? call->send + (traits->input_blocks ? (size_t)me * bytes : 0)
                               : slot_piece(node_slot(node, 0, sender), pieces, bytes, sender, me);
        if (traits->reduces)
            comm->run.sources[sender] = data;
        else
            stage_copy(call->recv + (traits->output_blocks ? (size_t)sender * bytes : 0), data,
                       bytes);
    }
    if (traits->reduces) {
        reducer_t reducer = {comm->run.reducer.level, signature->dtype, signature->op, node->size};
        void *output = call->recv;
        reduce_many(&reducer, &output, 1, comm->run.sources, node->size, signature->count,
                    REDUCE_FINISH);
    }
}

/* The API has set buffers that this rank does not use to NULL. */
bool shortcut_run(coll_comm_t *comm, const call_t *call)
{
    const signature_t *signature = &call->signature;
    const call_traits_t *traits = &call_traits[signature->kind];
    node_t *node = &comm->node;
    int me = node->rank;
    size_t bytes = signature->count * dtype_bytes(signature->dtype);
    size_t pieces = traits->input_blocks ? (size_t)node->size - 1 : 1;
    slot_t *slot = node_slot(node, 0, me);

    /* All that can be done before touching the slot is: a peer that polls it steals the line. */
    comm->serial = ++comm->engine->serial;
    comm->run.stamp = call_log_start(&comm->group.log, comm->run.stamp, signature);
    uint64_t token = node_token(node, 0, comm->run.stamp, 0);
    if (call->send && !traits->input_blocks)
        memcpy(slot_piece(slot, 1, bytes, me, me), call->send, bytes);
    for (int peer = 0; call->send && traits->input_blocks && peer < node->size; peer++)
        if (peer != me)
            memcpy(slot_piece(slot, pieces, bytes, me, peer), call->send + (size_t)peer * bytes,
                   bytes);
    slot_publish(node, slot, token);

    if (!arrive(comm, token))
        return false;
    if (call->recv)
        collect(comm, call, bytes, pieces);
    node_end_use(node, 0, false);
    call_log_count(&comm->group.log.completed);
    return true;
}

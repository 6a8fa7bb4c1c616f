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

/* Compiled once for even calls and once for uneven ones. */
#define SPECIALISED static inline __attribute__((always_inline))

typedef struct {
    size_t offset, bytes;
} block_t;

SPECIALISED block_t block_of(const call_t *call, bool uneven, place_t place, int rank)
{
    const call_traits_t *traits = &call_traits[call->signature.kind];
    size_t element = dtype_bytes(call->signature.dtype), bytes = call->signature.count * element;
    bool one_of_many = place == INPUT ? traits->input_blocks : traits->output_blocks;
    if (!uneven)
        return (block_t){one_of_many ? (size_t)rank * bytes : 0, bytes};
    const blocks_t *blocks = place == INPUT ? &call->uneven->input : &call->uneven->output;
    return (block_t){one_of_many ? blocks->offsets[rank] * element : 0,
                     blocks->counts[rank] * element};
}

SPECIALISED void collect(coll_comm_t *comm, const call_t *call, bool uneven, size_t bytes,
                         size_t pieces)
{
    const signature_t *signature = &call->signature;
    const call_traits_t *traits = &call_traits[signature->kind];
    const node_t *node = &comm->node;
    int me = node->rank;
    for (int sender = 0; sender < node->size; sender++) {
        if (traits->from_root && sender != signature->root)
            continue;
        const char *data = sender == me && call->send
                               ? call->send + block_of(call, uneven, INPUT, me).offset
                               : slot_piece(node_slot(node, 0, sender), pieces, bytes, sender, me);
        block_t block = block_of(call, uneven, OUTPUT, sender);
        if (traits->reduces)
            comm->run.sources[sender] = data;
        else
            stage_copy(call->recv + block.offset, data, block.bytes);
    }
    if (traits->reduces) {
        reducer_t reducer = {comm->run.reducer.level, signature->dtype, signature->op, node->size};
        void *output = call->recv;
        reduce_many(&reducer, &output, 1, comm->run.sources, node->size,
                    uneven ? call->uneven->output.counts[me] : signature->count, REDUCE_FINISH);
    }
}

/* The API has set buffers that this rank does not use to NULL. */
SPECIALISED bool run(coll_comm_t *comm, const call_t *call, bool uneven)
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
        memcpy(slot_piece(slot, 1, bytes, me, me), call->send,
               block_of(call, uneven, INPUT, me).bytes);
    for (int peer = 0; call->send && traits->input_blocks && peer < node->size; peer++) {
        block_t block = block_of(call, uneven, INPUT, peer);
        if (peer != me)
            memcpy(slot_piece(slot, pieces, bytes, me, peer), call->send + block.offset,
                   block.bytes);
    }
    slot_publish(node, slot, token);

    if (!arrive(comm, token))
        return false;
    if (call->recv)
        collect(comm, call, uneven, bytes, pieces);
    node_end_use(node, 0, false);
    call_log_count(&comm->group.log.completed);
    return true;
}

bool shortcut_run(coll_comm_t *comm, const call_t *call)
{
    return call->uneven ? run(comm, call, true) : run(comm, call, false);
}

#include "libcoll/engine/shortcut.h"

#include "libcoll/engine/drive.h"
#include "libcoll/stage/stage.h"

/* Compiled for uneven calls, for even ones, and for those of two ranks, where loops fall away. */
#define SPECIALISED static inline __attribute__((always_inline))

/* A call to memcpy would take longer than a scalar or two. */
SPECIALISED void copy(char *to, const char *from, size_t bytes)
{
    if (bytes == sizeof(uint64_t))
        memmove(to, from, sizeof(uint64_t));
    else if (bytes == sizeof(uint32_t))
        memmove(to, from, sizeof(uint32_t));
    else
        stage_copy(to, from, bytes);
}

SPECIALISED bool arrive(const coll_comm_t *comm, int size, uint64_t token)
{
    const node_t *node = &comm->node;
    int spins = comm->engine->crowded ? 0 : QUICK_SPINS;
    for (int peer = 0; peer < size; peer++) {
        const slot_t *slot = node_slot(node, 0, peer);
        while (peer != node->rank && !slot_holds(slot, token)) {
            if (spins-- == 0)
                return false;
            cpu_relax();
        }
    }
    return true;
}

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

SPECIALISED void collect(coll_comm_t *comm, const call_t *call, bool uneven, int size, size_t bytes,
                         size_t pieces)
{
    const signature_t *signature = &call->signature;
    const call_traits_t *traits = &call_traits[signature->kind];
    const node_t *node = &comm->node;
    int me = node->rank;
    for (int sender = 0; sender < size; sender++) {
        if (traits->from_root && sender != signature->root)
            continue;
        const char *data = sender == me && call->send
                               ? call->send + block_of(call, uneven, INPUT, me).offset
                               : slot_piece(node_slot(node, 0, sender), pieces, bytes, sender, me);
        block_t block = block_of(call, uneven, OUTPUT, sender);
        if (traits->reduces)
            comm->run.sources[sender] = data;
        else
            copy(call->recv + block.offset, data, block.bytes);
    }
    if (traits->reduces) {
        reducer_t reducer = {comm->run.reducer.level, signature->dtype, signature->op, size};
        void *output = call->recv;
        reduce_many(&reducer, &output, 1, comm->run.sources, size,
                    uneven ? call->uneven->output.counts[me] : signature->count, REDUCE_FINISH);
    }
}

/* The API has set buffers that this rank does not use to NULL. */
SPECIALISED bool run(coll_comm_t *comm, const call_t *call, bool uneven, int size)
{
    const signature_t *signature = &call->signature;
    const call_traits_t *traits = &call_traits[signature->kind];
    node_t *node = &comm->node;
    int me = node->rank;
    size_t bytes = signature->count * dtype_bytes(signature->dtype);
    size_t pieces = traits->input_blocks ? (size_t)size - 1 : 1;
    slot_t *slot = node_slot(node, 0, me);

    /* All that can be done before touching the slot is: a peer that polls it steals the line. */
    comm->serial = ++comm->engine->serial;
    comm->run.stamp = call_log_start(&comm->group.log, comm->run.stamp, signature);
    uint64_t token = node_token(node, 0, comm->run.stamp, 0);
    if (call->send && !traits->input_blocks)
        copy(slot_piece(slot, 1, bytes, me, me), call->send,
             block_of(call, uneven, INPUT, me).bytes);
    for (int peer = 0; call->send && traits->input_blocks && peer < size; peer++) {
        block_t block = block_of(call, uneven, INPUT, peer);
        if (peer != me)
            copy(slot_piece(slot, pieces, bytes, me, peer), call->send + block.offset, block.bytes);
    }
    slot_publish(node, slot, token);

    if (!arrive(comm, size, token))
        return false;
    if (call->recv)
        collect(comm, call, uneven, size, bytes, pieces);
    node_end_use(node, 0, false);
    call_log_count(&comm->group.log.completed);
    return true;
}

bool shortcut_run(coll_comm_t *comm, const call_t *call)
{
    int size = comm->node.size;
    if (call->uneven)
        return run(comm, call, true, size);
    return size == 2 ? run(comm, call, false, 2) : run(comm, call, false, size);
}

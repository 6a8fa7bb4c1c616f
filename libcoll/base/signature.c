#include "libcoll/base/signature.h"

#include <inttypes.h>
#include <stdio.h>

const call_traits_t call_traits[CALL_KINDS] = {
    [CALL_BARRIER] = {"barrier"},
    [CALL_ALLREDUCE] = {"allreduce", .reduces = true},
    [CALL_REDUCE] = {"reduce", .reduces = true, .to_root = true},
    [CALL_REDUCE_SCATTER] = {"reduce_scatter", .reduces = true, .input_blocks = true},
    [CALL_ALLGATHER] = {"allgather", .output_blocks = true},
    [CALL_ALLTOALL] = {"alltoall", .input_blocks = true, .output_blocks = true},
    [CALL_GATHER] = {"gather", .to_root = true, .output_blocks = true},
    [CALL_SCATTER] = {"scatter", .from_root = true, .input_blocks = true},
    [CALL_BROADCAST] = {"broadcast", .from_root = true},
    [CALL_REDUCE_SCATTERV] = {"reduce_scatterv", .reduces = true, .input_blocks = true,
                              .uneven = true},
    [CALL_ALLGATHERV] = {"allgatherv", .output_blocks = true, .uneven = true},
    [CALL_ALLTOALLV] = {"alltoallv", .input_blocks = true, .output_blocks = true, .uneven = true},
    [CALL_SPLIT] = {"split", .output_blocks = true},
    [CALL_MEM_ALLOC] = {"mem_alloc", .output_blocks = true},
    [CALL_FINALIZE] = {"finalize"},
    [CALL_SEND] = {"send"},
    [CALL_RECV] = {"recv"},
    [CALL_RECV_ANY] = {"recv_any"},
};

static const char *const dtype_names[] = {"int8",    "uint8",    "int32",   "int64",
                                          "float16", "bfloat16", "float32", "float64"};
static const char *const op_names[] = {", sum", ", avg",  ", prod", ", min",
                                       ", max", ", band", ", bor",  ", bxor"};
static const char *const refusals[REFUSED_KINDS] = {
    [REFUSED_NOT] = "",
    [REFUSED_TYPE] = " with an unknown type",
    [REFUSED_OPERATOR] = " with an unknown operator",
    [REFUSED_RANK] = " with a rank outside the communicator",
    [REFUSED_COUNT] = " with a count that overflows",
    [REFUSED_NULL] = " with a NULL pointer",
    [REFUSED_OVERLAP] = " with buffers that overlap but are not in place",
    [REFUSED_TAG] = " with a negative tag",
    [REFUSED_BITWISE] = " with a bitwise operator on a floating-point type",
};

const char *signature_describe(const signature_t *signature, char text[SIGNATURE_TEXT_BYTES])
{
    call_kind_t kind = signature->kind;
    if (kind >= CALL_KINDS || signature->refused >= REFUSED_KINDS) {
        snprintf(text, SIGNATURE_TEXT_BYTES, "an unknown call");
        return text;
    }
    const call_traits_t *traits = &call_traits[kind];
    const char *refusal = refusals[signature->refused];
    if (kind >= CALL_SEND && signature->op == OP_SUBGROUP) {
        snprintf(text, SIGNATURE_TEXT_BYTES, "coll_subgroup()");
        return text;
    }
    if (kind == CALL_BARRIER || (kind >= CALL_SPLIT && kind <= CALL_FINALIZE)) {
        snprintf(text, SIGNATURE_TEXT_BYTES, "coll_%s()%s", traits->name, refusal);
        return text;
    }

    const char *dtype = signature->dtype <= COLL_FLOAT64 ? dtype_names[signature->dtype] : "?";
    const char *op = signature->op <= COLL_BXOR ? op_names[signature->op] : ", ?";
    char count[64] = "", rank[24] = "";
    if (!traits->uneven)
        snprintf(count, sizeof count, "count=%" PRIu64 ", ", signature->count);
    else if (kind != CALL_ALLTOALLV)
        snprintf(count, sizeof count, "counts up to %" PRIu64 " with checksum %08x, ",
                 signature->count, (unsigned)signature->root);
    if (kind == CALL_SEND || kind == CALL_RECV || traits->from_root || traits->to_root)
        snprintf(rank, sizeof rank, ", %s=%d", kind >= CALL_SEND ? "peer" : "root",
                 signature->root);
    snprintf(text, SIGNATURE_TEXT_BYTES, "coll_%s(%s%s%s%s)%s", traits->name, count, dtype,
             traits->reduces ? op : "", rank, refusal);
    return text;
}

const char *signature_other_list(int peer, char text[SIGNATURE_TEXT_BYTES])
{
    snprintf(text, SIGNATURE_TEXT_BYTES,
             "called coll_subgroup with another list than rank %d; members must give the same "
             "lists in the same order",
             peer);
    return text;
}

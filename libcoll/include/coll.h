/*
 * libcoll: collective communication on host memory.
 *
 * Rules that hold for every call:
 *
 * Order. All ranks of a communicator start its collectives (with coll_split and coll_mem_alloc)
 * in the same order and with the same count, type, operator and root. A blocking call matches
 * its `i` form. Calls that disagree fail with COLL_ERR_MISMATCH.
 *
 * Buffers. Counts are in elements. Buffers belong to the caller, need no alignment, and may be
 * NULL where nothing is read or written. `send` and `recv` must not overlap, except as each call
 * states under "In place".
 *
 * Threads. Any thread may make any call, also while another waits. The exception is
 * coll_finalize, which must be the last call on its communicator. A forked child cannot use its
 * parent's communicators.
 *
 * Failure. The library never exits, and prints only under COLL_LOG. A call has a deadline while a
 * thread waits for it. A failure on one rank fails the communicator on all ranks: pending requests
 * complete with the error, later calls return it at once, and coll_last_error names the rank at
 * fault. The content of `recv` is then undefined, but memory that did not come from coll_mem_alloc
 * is no longer touched. A communicator and its splits are one world, all of which fails when it
 * loses a rank or a link. An abort, a mismatch or a rank that does not come fails only its own
 * communicator.
 *
 * Bad arguments. The call returns COLL_ERR_ARGUMENT at once, but a collective keeps its place in
 * the order: if all ranks made the same mistake they can go on, and otherwise it is a mismatch.
 */
#ifndef COLL_H
#define COLL_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define COLL_VERSION_MAJOR 0
#define COLL_VERSION_MINOR 1
#define COLL_VERSION_PATCH 0

typedef struct coll_comm coll_comm_t;
typedef struct coll_request coll_request_t;

typedef enum {
    COLL_OK = 0,
    COLL_ERR_ARGUMENT = 1,  /* this rank passed a bad argument */
    COLL_ERR_CONFIG = 2,    /* a setting is malformed, or differs between ranks */
    COLL_ERR_RESOURCE = 3,  /* out of memory, descriptors or threads */
    COLL_ERR_WIREUP = 4,    /* the ranks could not find each other */
    COLL_ERR_TRANSPORT = 5, /* the network or UCX failed */
    COLL_ERR_PEER = 6,      /* another rank died, left or failed */
    COLL_ERR_TIMEOUT = 7,   /* nothing advanced until the deadline */
    COLL_ERR_MISMATCH = 8,  /* the ranks' calls disagree */
    COLL_ERR_ABORTED = 9    /* a rank called coll_abort */
} coll_status_t;

typedef enum {
    COLL_INT8 = 0,
    COLL_UINT8 = 1,
    COLL_INT32 = 2,
    COLL_INT64 = 3,
    COLL_FLOAT16 = 4,
    COLL_BFLOAT16 = 5,
    COLL_FLOAT32 = 6,
    COLL_FLOAT64 = 7
} coll_dtype_t;

/*
 * The bitwise operators work on the integer types, and the others on every type.
 * - float16 and bfloat16 accumulate in float32 and are rounded once, to nearest even.
 * - Integer overflow wraps.
 * - NaN propagates, also through COLL_MIN and COLL_MAX, for which -0 is less than +0.
 * - COLL_AVG is the sum divided by the rank count. On integers it divides the wrapped sum and
 *   truncates towards zero.
 * - The order of floating-point operations may depend on count and placement, unless
 *   COLL_REPRODUCIBLE=1 is set.
 */
typedef enum {
    COLL_SUM = 0,
    COLL_AVG = 1,
    COLL_PROD = 2,
    COLL_MIN = 3,
    COLL_MAX = 4,
    COLL_BAND = 5,
    COLL_BOR = 6,
    COLL_BXOR = 7
} coll_op_t;

/*
 * A host program's key-value store, which all ranks share. It is used only during coll_init, and
 * only from the calling thread. Keys and values are borrowed for the length of the callback.
 * Both callbacks return 0 on success.
 */
typedef struct {
    void *context;
    int (*put)(void *context, const char *key, const void *value, size_t size);
    /* Waits up to `timeout` seconds for the key, copies its value and sets `*size`. It fails if
     * the key does not appear or the value exceeds `capacity`, and may then be called again. */
    int (*get)(void *context, const char *key, void *value, size_t capacity, size_t *size,
               double timeout);
} coll_store_t;

/* Start from COLL_CONFIG_INIT. What is set here beats the environment. */
typedef struct {
    size_t struct_size; /* lets later releases add fields */
    double timeout;     /* seconds without progress; 0 means COLL_TIMEOUT, else 600 */
    int rank;           /* with a store: this process's rank */
    int size;           /* with a store: the number of ranks */
    coll_store_t store; /* set put and get to meet through this store */
} coll_config_t;

/* clang-format off */
#define COLL_CONFIG_INIT {sizeof(coll_config_t), 0.0, 0, 0, {NULL, NULL, NULL}}
/* clang-format on */

/*
 * Joins the ranks that the launcher started, or forms a world of one. Collective, and may be
 * repeated. `config` may be NULL and is not kept. The caller frees `*comm` with coll_finalize; on
 * failure it is NULL.
 */
coll_status_t coll_init(const coll_config_t *config, coll_comm_t **comm);

/*
 * Completes pending requests, waits for the other ranks, and frees the communicator with its
 * coll_mem_alloc memory, whatever it returns. After a failure it returns that failure without
 * waiting. Requests still need their coll_wait. Splits stay usable. NULL is accepted.
 * It has no deadline for a rank that is still in its own code. With this rank's last communicator
 * of a world, it waits until all ranks have finalized theirs.
 */
coll_status_t coll_finalize(coll_comm_t *comm);

/* Fails the communicator on all ranks with COLL_ERR_ABORTED and `reason`, and returns COLL_OK. */
coll_status_t coll_abort(coll_comm_t *comm, const char *reason);

/*
 * The ranks that the failure is blamed on, in rising order: none while there is no failure, or if
 * they are outside `comm`. Of several that die at once, ranks may name different ones; after a
 * coll_shrink it is exactly those that were left out. `*count` is their number, of which at most
 * `capacity` are written. Local.
 */
coll_status_t coll_failed_ranks(coll_comm_t *comm, int *ranks, int capacity, int *count);

/*
 * After any failure, makes a communicator of the ranks that can go on, in their old order. All of
 * them call it, once; it fails `comm` if nothing has yet. It waits up to the timeout for ranks that
 * are still in their own code. On a rank that is left out, as one that was stopped or is on the
 * smaller side of a cut network, it fails with COLL_ERR_PEER and `*result` is NULL. The result is a
 * new world. The caller finalizes both, `comm` not before this call.
 */
coll_status_t coll_shrink(coll_comm_t *comm, coll_comm_t **result);

/* Sets how long this rank's calls may go without progress. Later splits inherit it. */
coll_status_t coll_set_timeout(coll_comm_t *comm, double seconds);

/* Local ranks are those that share memory with this one. All four return -1 for NULL. */
int coll_rank(const coll_comm_t *comm);
int coll_size(const coll_comm_t *comm);
int coll_local_rank(const coll_comm_t *comm);
int coll_local_size(const coll_comm_t *comm);

/*
 * Makes one communicator for each `colour`, ordered by `key` and then by rank. Collective. A
 * negative colour yields NULL. The caller frees `*result` with coll_finalize. It costs one
 * small allgather, and takes no thread or descriptor.
 */
coll_status_t coll_split(coll_comm_t *comm, int colour, int key, coll_comm_t **result);

/*
 * A split that only its members call, each with the same list of `count` ranks of `comm`. Rank i of
 * the result is ranks[i]. It waits for the other members, and stands outside the order of `comm`'s
 * collectives; but ranks that share several subgroups of `comm` make them in the same order. A bad
 * argument fails only this call. The caller frees `*result` with coll_finalize.
 */
coll_status_t coll_subgroup(coll_comm_t *comm, const int *ranks, int count, coll_comm_t **result);

/* Returns once every rank has called it. Any collective with count 0 does the same. */
coll_status_t coll_barrier(coll_comm_t *comm);

/* Reduces `count` elements and leaves the same bits on every rank. In place: send == recv. */
coll_status_t coll_allreduce(coll_comm_t *comm, const void *send, void *recv, size_t count,
                             coll_dtype_t dtype, coll_op_t op);

/* Reduces `count` elements to `root`; the others' `recv` is ignored. In place: send == recv. */
coll_status_t coll_reduce(coll_comm_t *comm, const void *send, void *recv, size_t count,
                          coll_dtype_t dtype, coll_op_t op, int root);

/*
 * Reduces size * count elements, and gives block r to rank r. In place: `recv` is this rank's
 * block of `send`; or send == recv, and the result replaces the first block.
 */
coll_status_t coll_reduce_scatter(coll_comm_t *comm, const void *send, void *recv, size_t count,
                                  coll_dtype_t dtype, coll_op_t op);

/*
 * Puts rank r's `count` elements into block r of every `recv`. In place: `send` is this rank's
 * block of `recv`; or send == recv, which means the same.
 */
coll_status_t coll_allgather(coll_comm_t *comm, const void *send, void *recv, size_t count,
                             coll_dtype_t dtype);

/* Block j of rank i's `send` becomes block i of rank j's `recv`. In place: send == recv. */
coll_status_t coll_alltoall(coll_comm_t *comm, const void *send, void *recv, size_t count,
                            coll_dtype_t dtype);

/*
 * As coll_allgather, but only `root` receives, and only it may work in place. The others' `recv` is
 * ignored, and their `send` is always one block.
 */
coll_status_t coll_gather(coll_comm_t *comm, const void *send, void *recv, size_t count,
                          coll_dtype_t dtype, int root);

/*
 * Gives block r of the root's `send` to rank r; the others' `send` is ignored. In place, at the
 * root: `recv` is its block of `send`; or send == recv, which means the same.
 */
coll_status_t coll_scatter(coll_comm_t *comm, const void *send, void *recv, size_t count,
                           coll_dtype_t dtype, int root);

/*
 * The uneven calls take one count for each rank, any of which may be 0. Offsets are in elements,
 * and NULL means packed in rank order. The blocks of `recv` must not overlap. The arrays are not
 * kept, not even by the `i` forms.
 *
 * Puts rank r's counts[r] elements at offsets[r] of every `recv`. All ranks give the same counts,
 * and their own offsets. In place: as coll_allgather.
 */
coll_status_t coll_allgatherv(coll_comm_t *comm, const void *send, void *recv, const size_t *counts,
                              const size_t *offsets, coll_dtype_t dtype);

/*
 * Reduces packed blocks, and gives rank r the one of counts[r] elements. All ranks give the same
 * counts. In place: as coll_reduce_scatter, but the rest of `send` is then undefined.
 */
coll_status_t coll_reduce_scatterv(coll_comm_t *comm, const void *send, void *recv,
                                   const size_t *counts, coll_dtype_t dtype, coll_op_t op);

/* Rank i's send_counts[j] must equal rank j's recv_counts[i]. It does not work in place. */
coll_status_t coll_alltoallv(coll_comm_t *comm, const void *send, const size_t *send_counts,
                             const size_t *send_offsets, void *recv, const size_t *recv_counts,
                             const size_t *recv_offsets, coll_dtype_t dtype);

/* Copies the root's buffer to every rank. */
coll_status_t coll_broadcast(coll_comm_t *comm, void *buffer, size_t count, coll_dtype_t dtype,
                             int root);

/*
 * Messages between two ranks with the same tag (0 or more) match in the order they were started,
 * and must agree in count and type. They are independent of collectives. A send may wait for its
 * receive, so use the `i` forms to exchange, or to send to this rank itself. A bad argument fails
 * only this call.
 */
coll_status_t coll_send(coll_comm_t *comm, const void *buffer, size_t count, coll_dtype_t dtype,
                        int peer, int tag);
coll_status_t coll_recv(coll_comm_t *comm, void *buffer, size_t count, coll_dtype_t dtype, int peer,
                        int tag);

/*
 * As coll_recv, from the rank whose message with this tag comes first. A message goes to the oldest
 * receive that fits it. `source` may be NULL, and is otherwise set by the time the call is
 * complete.
 */
coll_status_t coll_recv_any(coll_comm_t *comm, void *buffer, size_t count, coll_dtype_t dtype,
                            int tag, int *source);

/*
 * The `i` forms start the call and return. It advances in the background, and owns its buffers
 * until it is complete. The caller frees `*request` with coll_wait; on failure it is NULL.
 */
coll_status_t coll_ibarrier(coll_comm_t *comm, coll_request_t **request);
coll_status_t coll_iallreduce(coll_comm_t *comm, const void *send, void *recv, size_t count,
                              coll_dtype_t dtype, coll_op_t op, coll_request_t **request);
coll_status_t coll_ireduce(coll_comm_t *comm, const void *send, void *recv, size_t count,
                           coll_dtype_t dtype, coll_op_t op, int root, coll_request_t **request);
coll_status_t coll_ireduce_scatter(coll_comm_t *comm, const void *send, void *recv, size_t count,
                                   coll_dtype_t dtype, coll_op_t op, coll_request_t **request);
coll_status_t coll_iallgather(coll_comm_t *comm, const void *send, void *recv, size_t count,
                              coll_dtype_t dtype, coll_request_t **request);
coll_status_t coll_ialltoall(coll_comm_t *comm, const void *send, void *recv, size_t count,
                             coll_dtype_t dtype, coll_request_t **request);
coll_status_t coll_igather(coll_comm_t *comm, const void *send, void *recv, size_t count,
                           coll_dtype_t dtype, int root, coll_request_t **request);
coll_status_t coll_iscatter(coll_comm_t *comm, const void *send, void *recv, size_t count,
                            coll_dtype_t dtype, int root, coll_request_t **request);
coll_status_t coll_ibroadcast(coll_comm_t *comm, void *buffer, size_t count, coll_dtype_t dtype,
                              int root, coll_request_t **request);
coll_status_t coll_iallgatherv(coll_comm_t *comm, const void *send, void *recv,
                               const size_t *counts, const size_t *offsets, coll_dtype_t dtype,
                               coll_request_t **request);
coll_status_t coll_ireduce_scatterv(coll_comm_t *comm, const void *send, void *recv,
                                    const size_t *counts, coll_dtype_t dtype, coll_op_t op,
                                    coll_request_t **request);
coll_status_t coll_ialltoallv(coll_comm_t *comm, const void *send, const size_t *send_counts,
                              const size_t *send_offsets, void *recv, const size_t *recv_counts,
                              const size_t *recv_offsets, coll_dtype_t dtype,
                              coll_request_t **request);
coll_status_t coll_isend(coll_comm_t *comm, const void *buffer, size_t count, coll_dtype_t dtype,
                         int peer, int tag, coll_request_t **request);
coll_status_t coll_irecv(coll_comm_t *comm, void *buffer, size_t count, coll_dtype_t dtype,
                         int peer, int tag, coll_request_t **request);
coll_status_t coll_irecv_any(coll_comm_t *comm, void *buffer, size_t count, coll_dtype_t dtype,
                             int tag, int *source, coll_request_t **request);

/* Waits for the request, frees it and returns its status. Once per request, in any order. */
coll_status_t coll_wait(coll_request_t *request);

/*
 * Never waits or frees. Once `*done` is true it returns the request's status. Testing counts as
 * waiting for the deadline, until the thread starts or waits for another call.
 */
coll_status_t coll_test(coll_request_t *request, bool *done);

/*
 * Allocates zeroed, page-aligned memory that local ranks read and write directly during this
 * communicator's calls, which saves copies. Collective; `bytes` may differ between ranks, and 0
 * yields NULL. The memory lives until coll_mem_free or coll_finalize.
 */
coll_status_t coll_mem_alloc(coll_comm_t *comm, size_t bytes, void **pointer);

/* Local. No pending request may use the memory. NULL is accepted. */
coll_status_t coll_mem_free(coll_comm_t *comm, void *pointer);

/*
 * As coll_mem_free, but leaves private memory with the same address and content, which outlives
 * the communicator. No thread may use it meanwhile. The caller frees it with munmap.
 */
coll_status_t coll_mem_detach(coll_comm_t *comm, void *pointer);

/*
 * Writes into `text` how messages reach `peer`, such as "tcp/eth0,tcp/eth1", cut to `size` bytes
 * with the terminator. Local. It fails with COLL_ERR_ARGUMENT until this rank has sent to that
 * peer.
 */
coll_status_t coll_peer_transport(coll_comm_t *comm, int peer, char *text, size_t size);

/*
 * This host's device on each rail between the nodes, with spaces, such as "mlx5_0:1 mlx5_1:1".
 * Where UCX chooses among several for one rail, commas join them. Empty if libcoll has chosen none,
 * as within one node. Local, and valid until coll_finalize.
 */
const char *coll_rails(const coll_comm_t *comm);

/* Which devices were left out, and why; or empty. Equal on all ranks, and valid as long. */
const char *coll_rails_warning(const coll_comm_t *comm);

/* The loaded library's version, such as "0.1.0". Static storage. */
const char *coll_version(void);

/* A short phrase for the status. Static storage. */
const char *coll_strerror(coll_status_t status);

/*
 * This thread's last failure in full: what failed, on which rank and host, and the cure. Never
 * NULL, and valid until the thread's next failing call.
 */
const char *coll_last_error(void);

#ifdef __cplusplus
}
#endif

#endif

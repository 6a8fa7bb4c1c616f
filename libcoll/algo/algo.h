/*
 * An algorithm is a pure function from (shape, rank, round) to that round's transfers. The engine
 * runs it, and the verifier and the cost model read it. Below, p is the number of ranks and n the
 * size of the largest buffer.
 *
 * Rounds are a rank's own: messages between two ranks pair up in order. Operands have no order,
 * because the kernels are commutative bit for bit.
 */
#ifndef COLL_ALGO_ALGO_H
#define COLL_ALGO_ALGO_H

#include <stdbool.h>

enum { NOBODY = -1 };

typedef struct {
    int size, root;
} shape_t;

/* In a reduction, scratch holds partial values, and writing to the output finishes them. */
typedef enum { INPUT, OUTPUT, SCRATCH, PLACES } place_t;

/* Blocks `first` onwards. Only a COPY may wrap around, or span blocks that belong to ranks. */
typedef struct {
    place_t place;
    int first, count;
} span_t;

typedef enum {
    NOTHING,
    STORE,   /* into = what `from` sent */
    COMBINE, /* into = with (op) what `from` sent */
    COPY,    /* into = with */
} action_t;

/* The send and the receive run together. COMBINE and COPY write only once both are complete. */
typedef struct {
    int to;
    span_t send;
    action_t action;
    int from;
    place_t sent_from; /* tells whether plain or partial values arrive */
    span_t with, into;
} step_t;

typedef struct {
    const char *name;
    /* Fills in a step that starts out empty. False when this rank has no such round. */
    bool (*step)(shape_t shape, int rank, int round, step_t *step);
    int (*blocks)(int size); /* how many blocks the data is cut into */
    int (*depth)(int size);  /* a bound on the longest chain of dependent messages */
    bool neighbours_only;    /* talks to rank +/- 1, with one block of scratch for every index */
    bool reproducible;       /* adds in the fixed order, or does not add */
} algorithm_t;

extern const algorithm_t ring_allreduce, ring_reduce_scatter, ring_allgather;
extern const algorithm_t chain_broadcast, chain_reduce;
extern const algorithm_t doubling_allreduce, halving_allreduce, binomial_reduce;
extern const algorithm_t doubling_reduce_scatter, halving_reduce_scatter;
extern const algorithm_t binomial_broadcast, binomial_gather, binomial_scatter;
extern const algorithm_t bruck_allgather, pairwise_alltoall;

static inline bool algo_step(const algorithm_t *algorithm, shape_t shape, int rank, int round,
                             step_t *step)
{
    *step = (step_t){.to = NOBODY, .from = NOBODY};
    return algorithm->step(shape, rank, round, step);
}

#endif

/*
 * Logarithmic reductions, all in the reproducible order. With p = 2^k + r, the first 2r ranks fold
 * in adjacent pairs. The 2^k that remain are the players, and meet at distances 1, 2, 4 and so on.
 *
 *              depth    bytes per rank     more, if r > 0
 *   doubling   k        k n                depth 2, n bytes
 *   halving    2k       2 (1 - 2^-k) n     depth 2, n bytes
 *   binomial   k        n                  depth 1
 */
#include "libcoll/algo/steps.h"

typedef struct {
    int levels; /* k */
    int pairs;  /* r */
    int root;
} field_t;

static field_t field_of(shape_t shape)
{
    int levels = floor_log2(shape.size);
    return (field_t){levels, shape.size - (1 << levels), shape.root};
}

static int player_of(field_t field, int rank)
{
    return rank < 2 * field.pairs ? rank / 2 : rank - field.pairs;
}

/* The even rank plays for its pair, unless the odd one is the root. */
static int rank_of(field_t field, int player)
{
    if (player >= field.pairs)
        return player + field.pairs;
    return 2 * player + (2 * player + 1 == field.root);
}

static bool plays(field_t field, int rank)
{
    return rank_of(field, player_of(field, rank)) == rank;
}

/* Where a player's value is when a level begins. */
static place_t held(field_t field, int player, int level)
{
    if (level == field.levels)
        return OUTPUT;
    return level == 0 && player >= field.pairs ? INPUT : SCRATCH;
}

static void fold(field_t field, int rank, int blocks, step_t *step)
{
    if (!plays(field, rank))
        step_send(step, rank ^ 1, span(INPUT, 0, blocks));
    else if (rank < 2 * field.pairs)
        step_combine(step, rank ^ 1, INPUT, INPUT, span(SCRATCH, 0, blocks));
}

static void unfold(field_t field, int rank, int blocks, step_t *step)
{
    if (!plays(field, rank))
        step_store(step, rank ^ 1, span(OUTPUT, 0, blocks));
    else if (rank < 2 * field.pairs)
        step_send(step, rank ^ 1, span(OUTPUT, 0, blocks));
}

static void give(field_t field, int player, int level, int first, int count, step_t *step)
{
    step_send(step, rank_of(field, player ^ (1 << level)),
              span(held(field, player, level), first, count));
}

static void take(field_t field, int player, int level, int first, int count, step_t *step)
{
    int partner = player ^ (1 << level);
    step_combine(step, rank_of(field, partner), held(field, partner, level),
                 held(field, player, level), span(held(field, player, level + 1), first, count));
}

static bool doubling_step(shape_t shape, int rank, int round, step_t *step)
{
    field_t field = field_of(shape);
    if (round == 0) {
        fold(field, rank, 1, step);
    } else if (round == field.levels + 1) {
        unfold(field, rank, 1, step);
    } else if (round <= field.levels && plays(field, rank)) {
        give(field, player_of(field, rank), round - 1, 0, 1, step);
        take(field, player_of(field, rank), round - 1, 0, 1, step);
    }
    return round <= field.levels + 1;
}

/* The first block of the half that a player keeps at `level`. */
static int kept_half(field_t field, int player, int level)
{
    int first = 0;
    for (int bit = 0; bit <= level; bit++)
        first += ((player >> bit) & 1) << (field.levels - 1 - bit);
    return first;
}

static bool halving_step(shape_t shape, int rank, int round, step_t *step)
{
    field_t field = field_of(shape);
    int k = field.levels, player = player_of(field, rank);
    if (round == 0) {
        fold(field, rank, 1 << k, step);
    } else if (round == 2 * k + 1) {
        unfold(field, rank, 1 << k, step);
    } else if (round <= 2 * k && plays(field, rank)) {
        int level = round <= k ? round - 1 : 2 * k - round;
        int count = 1 << (k - 1 - level), mine = kept_half(field, player, level);
        if (round <= k) {
            give(field, player, level, mine ^ count, count, step);
            take(field, player, level, mine, count, step);
        } else {
            int partner = rank_of(field, player ^ (1 << level));
            step_send(step, partner, span(OUTPUT, mine, count));
            step_store(step, partner, span(OUTPUT, mine ^ count, count));
        }
    }
    return round <= 2 * k + 1;
}

/* Of two partners, the one on the root's side stays in. */
static bool reduce_step(shape_t shape, int rank, int round, step_t *step)
{
    field_t field = field_of(shape);
    if (round == 0) {
        fold(field, rank, 1, step);
        return true;
    }
    int level = round - 1, player = player_of(field, rank);
    int apart = player ^ player_of(field, shape.root);
    if (level >= field.levels || !plays(field, rank) || apart % (1 << level) != 0)
        return false;
    if (apart & (1 << level))
        give(field, player, level, 0, 1, step);
    else
        take(field, player, level, 0, 1, step);
    return true;
}

static span_t in_scratch(span_t old, int blocks, int size)
{
    int first = (int)((long)old.first * size / blocks);
    return span(SCRATCH, first, (int)((long)(old.first + old.count) * size / blocks) - first);
}

/* Packs all blocks into scratch, runs an allreduce there, and finishes this rank's block. */
static bool scatter_result(const algorithm_t *allreduce, shape_t shape, int rank, int round,
                           step_t *step)
{
    int p = shape.size, blocks = allreduce->blocks(p);
    if (round == 0) {
        step_copy(step, span(INPUT, 0, p), span(SCRATCH, 0, p));
    } else if (allreduce->step(shape, rank, round - 1, step)) {
        step->send = in_scratch(step->send, blocks, p);
        step->with = in_scratch(step->with, blocks, p);
        step->into = in_scratch(step->into, blocks, p);
        step->sent_from = SCRATCH;
    } else if (allreduce->step(shape, rank, round - 2, &(step_t){0})) {
        step_copy(step, span(SCRATCH, rank, 1), span(OUTPUT, rank, 1));
    } else {
        return false;
    }
    return true;
}

static bool doubling_scatter_step(shape_t shape, int rank, int round, step_t *step)
{
    return scatter_result(&doubling_allreduce, shape, rank, round, step);
}

static bool halving_scatter_step(shape_t shape, int rank, int round, step_t *step)
{
    return scatter_result(&halving_allreduce, shape, rank, round, step);
}

static int block_per_player(int size)
{
    return 1 << floor_log2(size);
}

static int doubling_depth(int size)
{
    return 2 * ceil_log2(size) - floor_log2(size);
}

static int halving_depth(int size)
{
    return 2 * ceil_log2(size);
}

const algorithm_t doubling_allreduce = {"doubling", doubling_step, one_block, doubling_depth,
                                        .reproducible = true};
const algorithm_t halving_allreduce = {"halving", halving_step, block_per_player, halving_depth,
                                       .reproducible = true};
const algorithm_t binomial_reduce = {"binomial", reduce_step, one_block, ceil_log2,
                                     .reproducible = true};
const algorithm_t doubling_reduce_scatter = {"doubling", doubling_scatter_step, block_per_rank,
                                             doubling_depth, .reproducible = true};
const algorithm_t halving_reduce_scatter = {"halving", halving_scatter_step, block_per_rank,
                                            halving_depth, .reproducible = true};

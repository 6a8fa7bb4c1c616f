/*
 * A node's ranks trade part of every shard through their slots. A feed gives each carrier the
 * node's sum of its shard's input, and a spread gives all ranks the carriers' output.
 */
#ifndef COLL_STAGE_TRADE_H
#define COLL_STAGE_TRADE_H

#include "libcoll/stage/stage.h"

/* These begin one, for the algorithm's `blocks`. All local ranks must, and in the same order. */
void trade_feed(lane_t *lane, span_t blocks, char *sum);
void trade_spread(lane_t *lane, span_t blocks);

/* FINISHED also if none has begun. */
progress_t trade_advance(run_t *run, lane_t *lane);

#endif

/* Turns the answers to a roll call into a finding. No I/O. */
#ifndef COLL_JUDGE_JUDGE_H
#define COLL_JUDGE_JUDGE_H

#include "libcoll/judge/finding.h"
#include "libcoll/judge/roll.h"

/* The disagreement at collective `number`, which the records quote. */
finding_t judge_mismatch(const roll_t *roll, uint64_t number);

/* The ranks whose settings differ from the majority's. */
finding_t judge_settings(const roll_t *roll);

/* Whether two ranks have given the same answer, to the question that `cause` is about. */
bool judge_alike(const roll_t *roll, cause_t cause, int rank, int other);

/*
 * Has the status COLL_OK if all may go on waiting. It then sets `*other` where a roll call that
 * also asks about that communicator would tell more.
 */
finding_t judge_stalls(const roll_t *roll, uint64_t *other);

#endif

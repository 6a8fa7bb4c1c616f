/* Puts a finding into words. No I/O. */
#ifndef COLL_JUDGE_WORDS_H
#define COLL_JUDGE_WORDS_H

#include "libcoll/judge/judge.h"

#define THEN_HERE " That happened on another communicator; then "

/* `detail` is what the rank or the system said, for the causes that have that; else NULL. */
verdict_t words_for(const finding_t *finding, const roll_t *roll, const char *detail);

/* For CAUSE_OWN on a split, whose ranks a roll call would otherwise tell. */
verdict_t words_for_member(const finding_t *finding, const roll_t *roll, int rank,
                           const char *detail);

/* Puts a failure on another communicator in front, as the first cause. */
void words_add_earlier(verdict_t *verdict, const char *earlier);

#endif

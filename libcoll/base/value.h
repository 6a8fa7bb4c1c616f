/* Switches and durations as people type them. Needs only libc: the plugin is built with it too. */
#ifndef COLL_BASE_VALUE_H
#define COLL_BASE_VALUE_H

#include <stdbool.h>

/* For messages: "give " and one of these. */
#define VALUE_SWITCH_FORMS "on or off (or 1, 0, true, false, yes, no)"
#define VALUE_DURATION_FORMS "a duration such as 90, 90s, 10m, 2h or 00:30:00"

/* Both ignore letter case and spaces around the value, and change nothing on failure. */
bool value_switch(const char *text, bool *on);

/*
 * Seconds (90, 2.5), numbers with units (500ms, 90s, 10 min, 1h30m, 2d), or a clock as Slurm reads
 * it: MINUTES:SECONDS, HOURS:MINUTES:SECONDS or DAYS-HOURS[:MINUTES[:SECONDS]]. The result is
 * finite and not negative.
 */
bool value_duration(const char *text, double *seconds);

#endif

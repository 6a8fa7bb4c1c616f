/* The file of --ddp-events: JSON Lines, which the hub and ddp-retry append to. */
#ifndef DDP_EVENTS_H
#define DDP_EVENTS_H

#include "spank/step/outcome.h"

#include <jansson.h>

/* Text that need not be UTF-8. Empty text is null. */
json_t *events_text(const char *text);

json_t *events_describe_outcome(const struct outcome *outcome);

/* Adds the time and `event` to the fields, which it takes over. A NULL path does nothing. */
bool events_append(const char *path, const char *event, json_t *fields, struct problem *problem);

const char *events_cause_name(enum cause cause);

#endif

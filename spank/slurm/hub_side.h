/* srun's part in watching a step: it starts the hub, and tells it when the step is over. */
#ifndef DDP_HUB_SIDE_H
#define DDP_HUB_SIDE_H

#include "spank/step/message.h"
#include "spank/step/site.h"

/* Opens the hub's port in that range, and fills the ticket's terms. A step that cannot be watched
 * gets a warning, and no port. */
void hub_side_prepare(struct ticket *ticket, const struct site *site, uint32_t low, uint32_t high);

/* Once the step exists. `command_length` is the number of words in its command. */
void hub_side_launch(const struct ticket *ticket, const struct site *site, const char *step,
                     int command_length);

/* Waits for the hub's last words. */
void hub_side_finish(void);

#endif

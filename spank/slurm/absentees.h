/* In srun: finds nodes that run the step without the plugin, and keeps that from being a success.
 */
#ifndef DDP_ABSENTEES_H
#define DDP_ABSENTEES_H

#include "spank/step/attendance.h"
#include "spank/step/roster.h"

/* Fails the step once Slurm has started tasks on a node that never greeted. Cheap to call often. */
void absentees_look(const struct attendance *attendance, struct roster *roster);

/* Before the step's launch. */
void absentees_watch_status(void);

/* After srun's exit handlers: exits with a failure if srun was about to exit with 0. */
void absentees_deny_success(void);

#endif

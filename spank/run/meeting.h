/* The plugin's exchange without the plugin: rank 0 serves, and every other task reports. */
#ifndef DDP_MEETING_H
#define DDP_MEETING_H

#include "spank/step/options.h"

struct meeting {
    struct options options;
    const char *folder; /* NULL: the user's home */
    uint32_t timeout;
    int command_length;
    char **command;
};

/* Sets this process's variables. Rank 0 keeps descriptors open, across exec, that hold the
 * ports. On failure the problem is empty if another task has printed it. */
bool meeting_attend(const struct meeting *meeting, struct problem *problem);

#endif

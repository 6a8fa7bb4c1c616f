/* The arguments on the plugin's line in plugstack.conf. */
#ifndef DDP_SITE_H
#define DDP_SITE_H

#include "spank/base/network.h"

enum { TIMEOUT_LONGEST = 7 * 24 * 3600 };

struct site {
    uint32_t port_low, port_high;
    char net[NETWORK_NAME_SIZE];
    bool pmix, kill_on_bad_exit;
    uint32_t profiles;
    uint32_t timeout; /* seconds */
};

extern const struct site site_defaults;

/* Starts from the defaults. The problem names the wrong argument. */
bool site_parse(struct site *site, int count, char *const *arguments, struct problem *problem);

#endif

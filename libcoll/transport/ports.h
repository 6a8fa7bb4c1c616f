/* This host's RDMA ports, as far as UCX opens them under the user's and the site's settings. */
#ifndef COLL_TRANSPORT_PORTS_H
#define COLL_TRANSPORT_PORTS_H

#include "libcoll/base/vigil.h"
#include "libcoll/transport/rails.h"

#include <sched.h>

/* Ports of one rate, or those that the user has named, in order of name. */
typedef struct {
    int count, surplus; /* the second counts those beyond MAX_RAILS */
    rail_t at[MAX_RAILS];
} port_set_t;

typedef struct {
    port_set_t fastest, slower; /* the next rate's, for when none of the first works */
    bool unopened;              /* a port is active, nothing forbids it, and yet UCX has none */
    bool named;                 /* the user or the site has named devices */
    bool has_tcp;
    devices_t tcp; /* what UCX has opened */
    size_t locked_limit;
} ports_t;

/* Raises the limit on locked memory if there are ports, but pins nothing. */
void ports_survey(vigil_t *vigil, ports_t *ports);

/* Makes one rail of TCP, on `interfaces` unless the user has named devices. */
void ports_fall_back(const ports_t *ports, const devices_t *interfaces, rails_t *rails);

/* The pure part: from what ucp_context_print_info wrote. `rate` may be NULL. */
void ports_parse(const char *report, double (*rate)(const char *port), ports_t *ports);

/* For ranks that stay on one host. They take RDMA only where TCP is forbidden. */
coll_status_t ports_choose_alone(const devices_t *interfaces, vigil_t *vigil, rails_t *rails);

/* Whether the port or interface is attached near one of these CPUs. True if that is unknown. */
bool ports_is_near(const char *sysfs, const char *device, const cpu_set_t *cpus);

#endif

/* The arguments on the plugin's line in plugstack.conf. */
#ifndef DDP_SITE_H
#define DDP_SITE_H

#include "spank/base/network.h"

/* Which --ddp steps are given PMIx, besides those with the profile mpi. */
enum site_mpi { MPI_WHERE_NEEDED, MPI_ALWAYS, MPI_NEVER };

struct site {
    uint32_t port_low, port_high;
    char net[NETWORK_LIST_SIZE];
    enum site_mpi mpi;
    char mpi_type[16]; /* Slurm's name: pmix, pmix_v4 */
    bool kill_on_bad_exit;
    uint32_t profiles;
    uint32_t timeout, watch; /* seconds */
};

extern const struct site site_defaults;

/* Starts from the defaults. The problem names the wrong argument. */
bool site_parse(struct site *site, int count, char *const *arguments, struct problem *problem);

#endif

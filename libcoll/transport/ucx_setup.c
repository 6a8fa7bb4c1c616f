#include "libcoll/transport/ucx_setup.h"

#include "libcoll/base/util.h"
#include "libcoll/transport/arena.h"
#include "libcoll/transport/ucx_log.h"
#include "libcoll/transport/ucx_site.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>
#include <unistd.h>

static bool user_set(const char *prefix, const char *name)
{
    char full[64];
    snprintf(full, sizeof full, "%s%s", prefix, name);
    return ucx_site_sets(full) || (prefix[0] && ucx_site_sets(name));
}

/* Old releases know a transport's setting only without its prefix, and new ones only with it. */
static void prefer(ucp_config_t *config, const char *prefix, const char *name, const char *value)
{
    if (user_set(prefix, name))
        return;
    char full[64];
    snprintf(full, sizeof full, "%s%s", prefix, name);
    ucp_config_modify(config, full, value);
    if (prefix[0])
        ucp_config_modify(config, name, value);
}

/* For a setting that several transports inherit, under any of whose names the user may give it. */
static void prefer_for_rdma(ucp_config_t *config, const char *full, const char *value)
{
    static const char *const prefixes[] = {"IB_",       "RC_",      "RC_VERBS_", "RC_MLX5_", "UD_",
                                           "UD_VERBS_", "UD_MLX5_", "DC_MLX5_",  "SRD_"};
    bool any = strncmp(full, "IB_", 3) == 0;
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if ((any || strncmp(prefixes[i], full, 3) == 0) && user_set(prefixes[i], full + 3))
            return;
    ucp_config_modify(config, full, value);
}

/* A worker takes 4 MiB at first, and every CPU may run a rank with several worlds. */
static bool shm_has_room(void)
{
    size_t wanted = 16 * MIB * max_size((size_t)get_nprocs_conf(), 16);
    struct statvfs shm;
    return access("/dev/shm", W_OK) == 0 && statvfs("/dev/shm", &shm) == 0 &&
           shm.f_bavail * shm.f_frsize >= wanted && arena_may_reach(wanted);
}

/* Not so in a process namespace that has kept the host's /proc. */
static bool proc_knows_our_pid(void)
{
    char pid[16] = "";
    return readlink("/proc/self", pid, sizeof pid - 1) > 0 && strtol(pid, NULL, 10) == getpid();
}

/* Peers open posix segments as /proc/PID/fd/N, which fails between rootless containers. */
static bool peers_may_open_ours(void)
{
    static const ino_t INITIAL_USER_NAMESPACE = 0xeffffffd;
    struct stat users;
    return prctl(PR_GET_DUMPABLE) == 1 && stat("/proc/self/ns/user", &users) == 0 &&
           users.st_ino == INITIAL_USER_NAMESPACE && proc_knows_our_pid();
}

static void tune_tcp(ucp_config_t *config, const devices_t *devices)
{
    if (devices->ipv6)
        prefer(config, "TCP_", "AF_PRIO", "inet6,inet");
    /* A blocking connect to a silent host would outlast every deadline. */
    prefer(config, "TCP_", "CONN_NB", "y");
    if (!user_set("TCP_", "TX_SEG_SIZE") && !user_set("TCP_", "RX_SEG_SIZE")) {
        prefer(config, "TCP_", "TX_SEG_SIZE", "256k");
        prefer(config, "TCP_", "RX_SEG_SIZE", "256k");
    }
    /* Over TCP a rendezvous only adds a round trip. */
    prefer(config, "", "RNDV_THRESH", "inf");
    /* A copied send counts as complete while its end still waits for room in the socket, and
     * would stay there until this rank's next call. */
    prefer(config, "", "ZCOPY_THRESH", "1");
}

static void tune_rdma(ucp_config_t *config)
{
    /* UCX's queues of 4096 pin 70 MiB for a port. A rank here has few peers at a time. */
    prefer_for_rdma(config, "IB_RX_QUEUE_LEN", "128");
    prefer_for_rdma(config, "IB_RX_BUFS_GROW", "128");
    prefer_for_rdma(config, "IB_TX_BUFS_GROW", "64");
    /* A large message that came before its receive would make the pinned pool grow. */
    prefer(config, "", "RNDV_THRESH", "32k");
    /* Its 30 s would fail a rank that is only stopped. COLL_TIMEOUT decides that. */
    prefer_for_rdma(config, "UD_TIMEOUT", "10000000s");
}

static void tune(ucp_config_t *config, const rails_t *rails, int index)
{
    const devices_t *devices = &rails->at[index].devices;
    /* sysv is open to the user's whole group. The next three let a peer reach into the user's
     * buffers, even after a call has failed. Ranks of one node meet on rail 0. */
    prefer(config, "", "TLS",
           index == 0 && shm_has_room() && peers_may_open_ours() ? "^sysv,cma,knem,xpmem"
                                                                 : "^sysv,cma,knem,xpmem,posix");
    /* Without this, asking for error handling silently moves local traffic to TCP. */
    prefer(config, "MM_", "ERROR_HANDLING", "y");
    /* The control tree notices deaths. UCX's own check takes a lane more, and 1.13 aborts if it
     * closes while a greeting waits there. */
    prefer(config, "", "KEEPALIVE_INTERVAL", "inf");
    /* These are among the user's devices, if the user has named any. */
    if (devices->names[0])
        ucp_config_modify(config, "NET_DEVICES", devices->names);
    if (rails->rdma)
        tune_rdma(config);
    else
        tune_tcp(config, devices);
}

ucs_status_t ucx_context_create(const rails_t *rails, int index, ucp_context_h *context)
{
    ucp_config_t *config;
    ucs_status_t status = ucp_config_read(NULL, NULL, &config);
    if (status != UCS_OK)
        return status;
    ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                           .features = UCP_FEATURE_TAG | UCP_FEATURE_AM};
    if (rails)
        tune(config, rails, index);
    /* UCX would pass over a transport that has no events, such as EFA's. */
    if (rails && !rails->at[index].polled)
        params.features |= UCP_FEATURE_WAKEUP;
    status = ucp_init(&params, config, context);
    ucp_config_release(config);
    return status;
}

char *ucx_list_resources(void)
{
    char *report = NULL;
    size_t size;
    ucp_context_h context;
    if (ucx_context_create(NULL, 0, &context) == UCS_OK) {
        FILE *stream = open_memstream(&report, &size);
        if (stream) {
            ucp_context_print_info(context, stream);
            fclose(stream);
        }
        ucp_cleanup(context);
    }
    ucx_forget_complaint();
    return report;
}

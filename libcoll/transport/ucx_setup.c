#include "libcoll/transport/ucx_setup.h"

#include "libcoll/base/util.h"
#include "libcoll/transport/arena.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>
#include <ucs/debug/debug.h>
#include <ucs/debug/log_def.h>
#include <unistd.h>

static _Thread_local int inside; /* handlers call UCX from within UCX */
static _Thread_local char last_complaint[400];

void ucx_enter(void)
{
    inside++;
}

void ucx_leave(void)
{
    inside--;
}

void ucx_explain(ucs_status_t status, char *text, size_t size)
{
    snprintf(text, size, "%s%s%s", ucs_status_string(status), last_complaint[0] ? ": " : "",
             last_complaint);
    last_complaint[0] = '\0';
}

__attribute__((format(printf, 6, 0))) static ucs_log_func_rc_t
keep_log(const char *file, unsigned line, const char *function, ucs_log_level_t level,
         const ucs_log_component_config_t *component, const char *format, va_list arguments)
{
    (void)file, (void)line, (void)function, (void)component;
    if (!inside || level == UCS_LOG_LEVEL_FATAL || level == UCS_LOG_LEVEL_PRINT)
        return UCS_LOG_FUNC_RC_CONTINUE;
    if (level == UCS_LOG_LEVEL_ERROR)
        vsnprintf(last_complaint, sizeof last_complaint, format, arguments);
    return UCS_LOG_FUNC_RC_STOP;
}

static bool handled_by_ucx(int number)
{
    struct sigaction action;
    Dl_info owner;
    return sigaction(number, NULL, &action) == 0 && dladdr((void *)action.sa_sigaction, &owner) &&
           strstr(owner.dli_fname, "libucs");
}

/* Merely loading UCX takes over these signals; with SIGHUP, a program would outlive its terminal.
 */
__attribute__((constructor)) static void restrain_ucx(void)
{
    static const int taken[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGHUP};
    if (!getenv("UCX_LOG_LEVEL"))
        ucs_log_push_handler(keep_log);
    if (getenv("UCX_HANDLE_ERRORS") || getenv("UCX_ERROR_SIGNALS") || getenv("UCX_DEBUG_SIGNO"))
        return;
    ucx_enter();
    for (size_t i = 0; i < sizeof taken / sizeof *taken; i++)
        if (handled_by_ucx(taken[i]))
            ucs_debug_disable_signal(taken[i]);
    ucx_leave();
}

static bool user_set(const char *prefix, const char *name)
{
    char with[64], without[64];
    snprintf(with, sizeof with, "UCX_%s%s", prefix, name);
    snprintf(without, sizeof without, "UCX_%s", name);
    return getenv(with) || getenv(without);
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

bool ucx_uses_rdma(const devices_t *devices)
{
    static const char *const names[] = {"^", "all", "ib", "rc", "ud", "dc", "srd"};
    const char *chosen = getenv("UCX_TLS");
    bool allowed = !chosen;
    for (size_t i = 0; chosen && i < sizeof names / sizeof *names; i++)
        allowed |= strstr(chosen, names[i]) != NULL;
    return devices->rdma && allowed;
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

static void tune(ucp_config_t *config, const devices_t *devices)
{
    /* sysv is open to the user's whole group. The next three let a peer reach into the user's
     * buffers, even after a call has failed. */
    prefer(config, "", "TLS",
           shm_has_room() && peers_may_open_ours() ? "^sysv,cma,knem,xpmem"
                                                   : "^sysv,cma,knem,xpmem,posix");
    /* Without this, asking for error handling silently moves local traffic to TCP. */
    prefer(config, "MM_", "ERROR_HANDLING", "y");
    if (devices->names[0])
        prefer(config, "", "NET_DEVICES", devices->names);
    if (devices->ipv6)
        prefer(config, "TCP_", "AF_PRIO", "inet6,inet");
    /* A blocking connect to a silent host would outlast every deadline. */
    prefer(config, "TCP_", "CONN_NB", "y");
    if (!user_set("TCP_", "TX_SEG_SIZE") && !user_set("TCP_", "RX_SEG_SIZE")) {
        prefer(config, "TCP_", "TX_SEG_SIZE", "256k");
        prefer(config, "TCP_", "RX_SEG_SIZE", "256k");
    }
    if (!ucx_uses_rdma(devices)) {
        /* Over TCP a rendezvous only adds a round trip. */
        prefer(config, "", "RNDV_THRESH", "inf");
        /* A copied send counts as complete while its end still waits for room in the socket, and
         * would stay there until this rank's next call. */
        prefer(config, "", "ZCOPY_THRESH", "1");
    }
}

ucs_status_t ucx_context_create(const devices_t *devices, ucp_context_h *context)
{
    ucp_config_t *config;
    ucs_status_t status = ucp_config_read(NULL, NULL, &config);
    if (status != UCS_OK)
        return status;
    tune(config, devices);
    ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                           .features = UCP_FEATURE_TAG | UCP_FEATURE_AM | UCP_FEATURE_WAKEUP};
    status = ucp_init(&params, config, context);
    ucp_config_release(config);
    return status;
}

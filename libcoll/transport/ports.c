#include "libcoll/transport/ports.h"

#include "libcoll/base/locked.h"
#include "libcoll/transport/ucx_log.h"
#include "libcoll/transport/ucx_setup.h"
#include "libcoll/transport/ucx_site.h"

#include <glob.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PORTS = 64, NAME_BYTES = 64 };

typedef struct {
    char name[NAME_BYTES];
    double rate;
    bool polled;
} found_t;

static bool read_line(const char *path, char *line, int size)
{
    FILE *file = fopen(path, "re");
    bool read = file && fgets(line, size, file);
    if (file)
        fclose(file);
    return read;
}

static double rate_of(const char *port)
{
    char path[PATH_MAX], line[64];
    int length = (int)strcspn(port, ":");
    snprintf(path, sizeof path, "/sys/class/infiniband/%.*s/ports/%s/rate", length, port,
             port + length + 1);
    return read_line(path, line, sizeof line) ? strtod(line, NULL) : 0;
}

static bool is_rdma(const char *transport)
{
    static const char *const names[] = {"rc_verbs", "rc_mlx5", "dc_mlx5",
                                        "ud_verbs", "ud_mlx5", "srd"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strcmp(transport, names[i]) == 0)
            return true;
    return false;
}

static int by_name(const void *left, const void *right)
{
    return strverscmp(((const found_t *)left)->name, ((const found_t *)right)->name);
}

/* From lines such as "#  resource 3 :  md 2  dev 1  flags a- ud_verbs/mlx5_0:1"; a is auxiliary. */
static int find_ports(const char *report, found_t *found, ports_t *ports)
{
    int count = 0;
    for (const char *line = report; (line = strstr(line, " flags ")); line++) {
        char flags[3], transport[NAME_BYTES], device[NAME_BYTES];
        if (sscanf(line, " flags %2s %63[^/]/%63s", flags, transport, device) != 3 || *flags == 'a')
            continue;
        if (strcmp(transport, "tcp") == 0) {
            ports->has_tcp = true;
            devices_add(&ports->tcp, device);
        }
        int i = 0;
        while (i < count && strcmp(found[i].name, device) != 0)
            i++;
        if (!is_rdma(transport) || !strchr(device, ':') || i == MOST_PORTS)
            continue;
        count += i == count;
        memcpy(found[i].name, device, sizeof device);
        found[i].polled |= strcmp(transport, "srd") == 0;
    }
    qsort(found, (size_t)count, sizeof *found, by_name);
    return count;
}

/* Rails carry equal shares, so a slow one would hold all back. Returns their rate. */
static double take_fastest(const found_t *found, int count, double below, port_set_t *set)
{
    double fastest = -1;
    for (int i = 0; i < count; i++)
        if (found[i].rate < below && found[i].rate > fastest)
            fastest = found[i].rate;
    for (int i = 0; i < count; i++) {
        if (found[i].rate != fastest)
            continue;
        if (set->count == MAX_RAILS) {
            set->surplus++;
            continue;
        }
        set->at[set->count].polled = found[i].polled;
        devices_add(&set->at[set->count++].devices, found[i].name);
    }
    return fastest;
}

void ports_parse(const char *report, double (*rate)(const char *port), ports_t *ports)
{
    found_t found[MOST_PORTS] = {0};
    int count = find_ports(report, found, ports);
    for (int i = 0; rate && i < count; i++)
        found[i].rate = rate(found[i].name);
    double fastest = take_fastest(found, count, INFINITY, &ports->fastest);
    take_fastest(found, count, fastest, &ports->slower);
}

/* False if the host has no port at all, so that UCX need not be asked. */
static bool look_in_sysfs(bool *active)
{
    glob_t states;
    if (glob("/sys/class/infiniband/*/ports/*/state", 0, NULL, &states) != 0)
        return false;
    char line[64];
    for (size_t i = 0; i < states.gl_pathc; i++)
        *active |= read_line(states.gl_pathv[i], line, sizeof line) && strstr(line, "ACTIVE");
    globfree(&states);
    return true;
}

void ports_survey(vigil_t *vigil, ports_t *ports)
{
    bool active = false;
    *ports = (ports_t){.named = ucx_site_sets("NET_DEVICES")};
    if (look_in_sysfs(&active)) {
        ports->locked_limit = locked_raise_limit();
        ucx_enter(vigil);
        char *report = ucx_list_resources();
        ucx_leave();
        ports_parse(report ? report : "", ports->named ? NULL : rate_of, ports);
        free(report);
        ports->unopened = active && !ports->fastest.count && !ports->named && !ucx_site_sets("TLS");
    }
    /* Without ports there is nothing to keep UCX from, and it explains its own settings best. */
    if (!ports->fastest.count) {
        ports->has_tcp = true;
        ports->tcp.names[0] = '\0';
    }
}

void ports_fall_back(const ports_t *ports, const devices_t *interfaces, rails_t *rails)
{
    rails->count = 1;
    rails->at[0].devices = ports->named ? ports->tcp : *interfaces;
    rails->at[0].devices.ipv6 = interfaces->ipv6;
}

coll_status_t ports_choose_alone(const devices_t *interfaces, vigil_t *vigil, rails_t *rails)
{
    ports_t ports = {.has_tcp = true};
    if (ucx_site_sets("TLS") || ucx_site_sets("NET_DEVICES"))
        ports_survey(vigil, &ports);
    if (ports.has_tcp) {
        ports_fall_back(&ports, interfaces, rails);
        return COLL_OK;
    }
    if (!locked_ports(ports.locked_limit))
        return error_set(COLL_ERR_RESOURCE,
                         "ulimit -l is %zu KiB, too little for RDMA, and UCX's settings allow no "
                         "TCP; " LOCKED_CURE,
                         ports.locked_limit / 1024);
    rails->count = 1;
    rails->rdma = true;
    rails->pins = locked_is_ample(ports.locked_limit);
    rails->at[0] = ports.fastest.at[0];
    return COLL_OK;
}

bool ports_is_near(const char *sysfs, const char *device, const cpu_set_t *cpus)
{
    char path[PATH_MAX], list[4096];
    snprintf(path, sizeof path, "%s/class/%s/%.*s/device/local_cpulist", sysfs,
             strchr(device, ':') ? "infiniband" : "net", (int)strcspn(device, ":,"), device);
    if (!read_line(path, list, sizeof list))
        return true;
    for (char *next = list; *next >= '0' && *next <= '9'; next += *next == ',') {
        unsigned long first = strtoul(next, &next, 10);
        unsigned long last = *next == '-' ? strtoul(next + 1, &next, 10) : first;
        for (unsigned long cpu = first; cpu <= last && cpu < CPU_SETSIZE; cpu++)
            if (CPU_ISSET(cpu, cpus))
                return true;
    }
    return false;
}

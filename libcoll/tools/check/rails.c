#include "libcoll/tools/check/rails.h"

#include "libcoll/base/address.h"
#include "libcoll/base/locked.h"
#include "libcoll/tools/check/links.h"
#include "libcoll/tools/check/report.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Rails carry equal shares, so one at less than this part of the best does more harm than good. */
static const double LEAST_SHARE = 0.25;

static const char rail_cure[] =
    "tell the site's admins. Until then, name the good devices with UCX_NET_DEVICES or --ddp-net";

static coll_status_t check_locked_memory(coll_comm_t *comm, const identity_t *self, bool *good)
{
    size_t limit = locked_raise_limit();
    int64_t own = limit == SIZE_MAX ? INT64_MAX : (int64_t)(limit / 1024), least;
    int32_t rank = -1;
    char host[sizeof self->host];
    memcpy(host, self->host, sizeof host);
    coll_status_t status = coll_allreduce(comm, &own, &least, 1, COLL_INT64, COLL_MIN);
    if (!status && own == least)
        rank = coll_rank(comm);
    if (!status)
        status = coll_allreduce(comm, &rank, &rank, 1, COLL_INT32, COLL_MAX);
    if (!status)
        status = coll_broadcast(comm, host, sizeof host, COLL_UINT8, rank);
    if (status)
        return status;

    long long kib = least;
    *good &= !strstr(coll_rails_warning(comm), "ulimit -l");
    if (least == INT64_MAX)
        report_pass("memlock", "no limit on any rank");
    else if (*good)
        report_pass("memlock", "ulimit -l is %lld KiB on %s, %s", kib, host,
                    !strchr(coll_rails(comm), ':')          ? "which matters only to RDMA"
                    : locked_is_ample((size_t)least * 1024) ? "which is ample"
                                                            : "so RDMA copies all it sends");
    else if (coll_rank(comm) == 0)
        report_failure("memlock", LOCKED_CURE, "ulimit -l is %lld KiB on %s, too little for RDMA",
                       kib, host);
    return COLL_OK;
}

coll_status_t rails_check_choice(coll_comm_t *comm, const identity_t *self, bool *good)
{
    coll_status_t status = check_locked_memory(comm, self, good);
    const char *warning = coll_rails_warning(comm), *devices = coll_rails(comm);
    if (status)
        return status;
    if (!warning[0])
        report_pass("rails", "%s%s",
                    devices[0] ? "none is left out; rank 0 has " : "there is no choice to make",
                    devices);
    else if (coll_rank(comm) == 0)
        report_failure("rails", rail_cure, "%s", warning);
    *good &= !warning[0];
    return COLL_OK;
}

/* Among the nodes' first ranks. */
static coll_status_t measure(const coll_config_t *config, const identity_t *self, link_t ends[2],
                             double *typical)
{
    coll_comm_t *world, *leaders = NULL;
    coll_status_t status = coll_init(config, &world);
    if (status)
        return status;
    status = coll_split(world, coll_local_rank(world) == 0 ? 0 : -1, 0, &leaders);
    if (!status && leaders)
        status = links_find_slowest(leaders, self, ends, typical);
    coll_status_t parted = coll_finalize(leaders);
    if (!status && !parted)
        status = coll_barrier(world);
    coll_status_t left = coll_finalize(world);
    return status ? status : parted ? parted : left;
}

coll_status_t rails_check_each(const char *devices, const coll_config_t *config,
                               const identity_t *self, bool *good)
{
    link_t ends[MAX_RAILS][2] = {0};
    double best = 0;
    int count = 0;
    for (const char *next = devices; strchr(devices, ' ') && *next; count++) {
        size_t length = strcspn(next, " ");
        char *device = strndup(next, length);
        if (!device || setenv("UCX_NET_DEVICES", device, 1) != 0)
            errx(1, "out of memory");
        free(device);
        double typical = 0;
        coll_status_t status = measure(config, self, ends[count], &typical);
        if (status)
            return status;
        best = fmax(best, typical);
        next += length + (next[length] != '\0');
    }
    for (int rail = 0; self->rank == 0 && rail < count; rail++) {
        const link_t *from = &ends[rail][0], *to = &ends[rail][1];
        char name[16] = "", detail[512] = "";
        text_append(name, sizeof name, "rail %d", rail);
        text_append(detail, sizeof detail, "%s: the slowest link, %s to %s, carries %.1f MB/s",
                    from->transport, from->host, to->host, from->bandwidth / 1e6);
        if (from->bandwidth >= best * LEAST_SHARE)
            report_pass(name, "%s", detail);
        else
            *good =
                report_failure(name, rail_cure, "%s, and the best rail %.1f", detail, best / 1e6);
    }
    return COLL_OK;
}

#include "libcoll/base/locked.h"

#include "libcoll/base/util.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* The queues of all transports of a port; and room for messages that come before their receive. */
#define PORT_BYTES (8 * MIB)
#define SPARE_BYTES (4 * MIB)

/* Locks no page. It tells whether CAP_IPC_LOCK counts, which in a container it may not. */
static bool may_exceed(size_t limit)
{
    size_t bytes = limit + (size_t)getpagesize();
    void *range = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (range == MAP_FAILED)
        return false;
    bool may = mlock2(range, bytes, MLOCK_ONFAULT) == 0;
    munmap(range, bytes);
    return may;
}

size_t locked_raise_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;
    return limit.rlim_cur == RLIM_INFINITY || may_exceed(limit.rlim_cur) ? SIZE_MAX
                                                                         : limit.rlim_cur;
}

static size_t pinned_bytes(void)
{
    size_t kib = 0;
    char line[256];
    FILE *status = fopen("/proc/self/status", "re");
    while (status && fgets(line, sizeof line, status) && sscanf(line, "VmPin: %zu", &kib) != 1)
        continue;
    if (status)
        fclose(status);
    return kib * KIB;
}

size_t locked_ports(size_t limit)
{
    return (limit - min_size(limit, pinned_bytes() + SPARE_BYTES)) / PORT_BYTES;
}

/* Some distributions allow an eighth of the memory. */
bool locked_is_ample(size_t limit)
{
    size_t memory = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)getpagesize();
    return limit >= max_size(memory / 10, 256 * MIB);
}

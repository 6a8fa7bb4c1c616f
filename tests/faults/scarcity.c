#include "tests/faults/scarcity.h"

#include <errno.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/resource.h>
#include <unistd.h>

static _Atomic long countdown = -1;
static _Atomic bool struck;

static bool is_refused(void)
{
    if (countdown < 0 || countdown-- != 0)
        return false;
    errno = ENOMEM;
    struck = true;
    return true;
}

#define WRAP(name, parameters, ...)                              \
    void *__real_##name parameters;                              \
    void *__wrap_##name parameters;                              \
    void *__wrap_##name parameters                               \
    {                                                            \
        return is_refused() ? NULL : __real_##name(__VA_ARGS__); \
    }

WRAP(malloc, (size_t size), size)
WRAP(calloc, (size_t count, size_t size), count, size)
WRAP(realloc, (void *old, size_t size), old, size)
WRAP(aligned_alloc, (size_t alignment, size_t size), alignment, size)

void scarcity_fail_allocation(long allowed)
{
    countdown = allowed;
}

static void set_limit(rlim_t descriptors)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = descriptors < limit.rlim_max ? descriptors : limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

void scarcity_limit_descriptors(long allowed)
{
    int lowest_free = dup(STDOUT_FILENO);
    close(lowest_free);
    set_limit((rlim_t)(lowest_free + allowed));
}

bool scarcity_end(void)
{
    set_limit(RLIM_INFINITY);
    return struck;
}

#include "libcoll/base/descriptors.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/resource.h>

bool descriptors_left(int count)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur > INT_MAX)
        return true;
    /* The highest numbers are the last to be used. */
    for (int fd = (int)limit.rlim_cur - 1; fd >= 0 && count > 0; fd--)
        count -= fcntl(fd, F_GETFD) < 0;
    return count <= 0;
}

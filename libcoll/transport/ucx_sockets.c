#include "libcoll/transport/ucx_sockets.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

static void shut_if_full(int connection)
{
    if (poll(&(struct pollfd){connection, POLLOUT, 0}, 1, 0) == 0)
        shutdown(connection, SHUT_WR);
}

/* An epoll descriptor lists its members as "tfd: N", and each interface has its own. */
void ucx_shut_full_sockets(int event_file)
{
    char line[256];
    snprintf(line, sizeof line, "/proc/self/fdinfo/%d", event_file);
    FILE *members = fopen(line, "re");
    if (!members)
        return;
    while (fgets(line, sizeof line, members)) {
        if (strncmp(line, "tfd:", strlen("tfd:")) != 0)
            continue;
        int member = (int)strtol(line + strlen("tfd:"), NULL, 10);
        struct sockaddr_storage peer;
        if (getpeername(member, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) == 0)
            shut_if_full(member);
        else
            ucx_shut_full_sockets(member);
    }
    fclose(members);
}

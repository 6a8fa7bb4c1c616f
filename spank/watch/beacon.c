#include "spank/watch/beacon.h"

#include <stdio.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

static socklen_t name_beacon(const char *step, struct sockaddr_un *name)
{
    *name = (struct sockaddr_un){.sun_family = AF_UNIX};
    text_append(name->sun_path + 1, sizeof name->sun_path - 1, "slurm-ddp/watch/%s", step);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name->sun_path + 1));
}

/* Anyone can reach an abstract name, or take it first. */
static bool is_own_user(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

int beacon_open(const char *step)
{
    struct sockaddr_un name;
    socklen_t length = name_beacon(step, &name);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (bind(fd, (struct sockaddr *)&name, length) == 0 && listen(fd, 16) == 0))
        return fd;
    close(fd);
    return -1;
}

void beacon_answer(int listener, const struct watch_orders *orders)
{
    int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0)
        return;
    char line[LINE_SIZE];
    watch_orders_write(orders, line);
    if (is_own_user(fd))
        send(fd, line, strlen(line), MSG_NOSIGNAL);
    close(fd);
}

bool beacon_ask(const char *step, struct watch_orders *orders)
{
    struct sockaddr_un name;
    socklen_t length = name_beacon(step, &name);
    char line[LINE_SIZE] = "";
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    const struct timeval patience = {.tv_sec = 2};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    bool answered = connect(fd, (struct sockaddr *)&name, length) == 0 && is_own_user(fd) &&
                    recv(fd, line, sizeof line - 1, 0) > 0;
    close(fd);
    return answered && watch_orders_read(line, orders);
}

#include "spank/watch/witness.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    SENDER_PATIENCE_NS = 100 * 1000 * 1000, /* it may be on its way from one process to the next */
    WITNESS_PATIENCE_MS = 2000,
};

static _Noreturn void testify(int fd)
{
    prctl(PR_SET_NAME, "ddp-witness");
    close(STDERR_FILENO);
    for (unsigned char signal; recv(fd, &signal, 1, 0) == 1;) {
        sigset_t wanted;
        sigemptyset(&wanted);
        sigaddset(&wanted, signal);
        int found;
        do
            found = sigtimedwait(&wanted, NULL, &(struct timespec){.tv_nsec = SENDER_PATIENCE_NS});
        while (found < 0 && errno == EINTR);
        send(fd, (unsigned char[]){signal, found == signal}, 2, MSG_NOSIGNAL);
    }
    _exit(0);
}

void witness_start(struct witness *witness)
{
    int pair[2];
    *witness = (struct witness){.fd = -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0)
        return;
    if ((witness->process = fork()) == 0) {
        close(pair[0]);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        testify(pair[1]);
    }
    close(pair[1]);
    witness->fd = pair[0];
}

bool witness_saw(const struct witness *witness, int signal)
{
    unsigned char question = (unsigned char)signal, answer[2];
    struct pollfd watched = {.fd = witness->fd, .events = POLLIN};
    if (send(witness->fd, &question, 1, MSG_NOSIGNAL | MSG_DONTWAIT) != 1)
        return false;
    /* Skips late answers to earlier questions. */
    while (poll(&watched, 1, WITNESS_PATIENCE_MS) > 0 && recv(witness->fd, answer, 2, 0) == 2)
        if (answer[0] == question)
            return answer[1];
    return false;
}

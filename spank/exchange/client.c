#include "spank/exchange/client.h"

#include "spank/base/clock.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum {
    /* The server's deadline comes first, because it knows who is absent. */
    GRACE = 10 * SECOND,
    /* A burst can overflow the server's backlog; this covers four retransmitted SYNs. */
    SILENCE_PATIENCE = 20 * SECOND,
    REFUSAL_PATIENCE = 2 * SECOND,
    PAUSE_SHORTEST = 50,
    PAUSE_LONGEST = 2 * SECOND,
};

/* Each of the steps of a call returns false with errno set. */
static bool await(int fd, short events, int64_t deadline)
{
    struct pollfd watched = {.fd = fd, .events = events};
    for (int64_t left; (left = deadline - clock_now()) > 0;)
        if (poll(&watched, 1, (int)left) > 0)
            return true;
    errno = ETIMEDOUT;
    return false;
}

static bool send_text(int fd, const char *text, int flags, int64_t deadline)
{
    for (size_t left = strlen(text); left;) {
        if (!await(fd, POLLOUT, deadline))
            return false;
        ssize_t count = send(fd, text, left, flags | MSG_NOSIGNAL);
        if (count < 0 && errno != EAGAIN && errno != EINTR)
            return false;
        text += count > 0 ? count : 0;
        left -= count > 0 ? (size_t)count : 0;
    }
    return true;
}

/* Reads until the server hangs up. */
static bool receive_text(int fd, char *line, int64_t deadline)
{
    for (size_t length = 0; await(fd, POLLIN, deadline);) {
        ssize_t count = recv(fd, line + length, ANSWER_SIZE - 1 - length, 0);
        if (count < 0 && errno != EAGAIN && errno != EINTR)
            return false;
        length += count > 0 ? (size_t)count : 0;
        line[length] = '\0';
        if (count == 0)
            return true;
    }
    return false;
}

/* Sends `line` and `tail` by `send_by`, and replaces `line` with the reply. Returns an errno,
 * which is ETIME if only the reply is missing. */
static int call(const char *host, uint32_t port, char *line, const char *tail, int64_t send_by,
                int64_t deadline)
{
    struct sockaddr_storage address;
    socklen_t length = network_socket_address(host, port, &address);
    if (!length)
        return EDESTADDRREQ;
    int fd = socket(address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return errno;
    bool done = (connect(fd, (struct sockaddr *)&address, length) == 0 || errno == EINPROGRESS) &&
                send_text(fd, line, MSG_MORE, send_by) && send_text(fd, tail, MSG_MORE, send_by) &&
                send_text(fd, "\n", 0, send_by);
    int error = done && receive_text(fd, line, deadline) ? 0 : errno;
    if (done && error == ETIMEDOUT)
        error = ETIME;
    close(fd);
    return error;
}

/* Longer as the wait grows, and spread by rank so that thousands do not return together. */
static void pause_after(int64_t waited, uint32_t rank)
{
    int64_t pause = PAUSE_SHORTEST + waited / 4;
    pause = pause < PAUSE_LONGEST ? pause : PAUSE_LONGEST;
    poll(NULL, 0, (int)(pause / 2 + (int64_t)(rank * 2654435761U >> 8) % pause));
}

bool client_ask(const char *host, const struct ticket *ticket, const struct report *report,
                const char *node_list, struct answer *answer, char *room, struct problem *problem)
{
    int64_t start = clock_now(), heard = start;
    int64_t deadline = start + (int64_t)ticket->timeout * SECOND + GRACE;
    /* slurmstepd greets, and no user may keep it waiting. */
    if (report->is_greeting)
        deadline = start + SILENCE_PATIENCE;
    if (strlen(node_list) >= NODE_LIST_SIZE)
        node_list = "";
    for (;;) {
        report_write(ticket->token, report, room);
        int64_t send_by = clock_now() + SILENCE_PATIENCE;
        int error = call(host, ticket->port, room, node_list,
                         send_by < deadline ? send_by : deadline, deadline);
        if (!error && !answer_read(room, answer))
            error = ECONNRESET;
        if (report->is_greeting ? !error || error == ETIME
                                : !error && answer->verdict != VERDICT_PENDING)
            return true;
        int64_t now = clock_now();
        if (!error) {
            heard = now;
            node_list = "";
        }
        bool dropped = error == ECONNRESET || error == EPIPE;
        if (now >= deadline || now - heard >= (dropped ? SILENCE_PATIENCE : REFUSAL_PATIENCE)) {
            errno = error && error != ETIME ? error : ETIMEDOUT;
            return fail(problem, "no answer from %s port %u: %m", host, ticket->port);
        }
        pause_after(now - start, report->rank);
    }
}

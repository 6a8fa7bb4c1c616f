#include "spank/exchange/server.h"

#include "spank/base/clock.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    /* Beyond this many waiting nodes the rest ask again, since srun may have few descriptors. */
    PARKED_MOST = 256,
    /* Half of the slots that are left, so that one burst cannot push out its own start. */
    ACCEPT_BATCH = 64,
    SLOTS = PARKED_MOST + 2 * ACCEPT_BATCH,
    REQUEST_SIZE = LINE_SIZE + NODE_LIST_SIZE,
    REMINDER = 30 * SECOND,
};

struct connection {
    int fd; /* -1: a free slot */
    uint64_t arrival;
    char *line; /* the request, and then the answer */
    size_t length, size;
    bool parked;      /* has reported, and waits for the verdict or for the rest of it */
    bool is_answered; /* `length` of the line's `size` has been sent */
    bool has_verdict;
    uint32_t first_rank;
};

struct server {
    struct server_config config;
    int64_t start;
    bool reminded;
    uint64_t arrivals;
    uint32_t parked, told;
    struct connection slots[SLOTS];
};

struct server *server_create(const struct server_config *config, struct problem *problem)
{
    struct server *server = calloc(1, sizeof *server);
    if (!server) {
        fail(problem, "out of memory");
        return NULL;
    }
    server->config = *config;
    server->start = clock_now();
    for (size_t i = 0; i < SLOTS; i++)
        server->slots[i].fd = -1;
    return server;
}

static void hang_up(struct server *server, struct connection *connection)
{
    if (connection->fd >= 0)
        close(connection->fd);
    free(connection->line);
    server->parked -= connection->parked;
    *connection = (struct connection){.fd = -1};
}

void server_destroy(struct server *server)
{
    for (size_t i = 0; server && i < SLOTS; i++)
        hang_up(server, &server->slots[i]);
    free(server);
}

/* Only a verdict, with its lists, can be more than the empty buffer of a new socket takes. */
static void send_rest(struct server *server, struct connection *connection)
{
    ssize_t count = send(connection->fd, connection->line + connection->length,
                         connection->size - connection->length, MSG_NOSIGNAL);
    bool is_sound = count >= 0 || errno == EAGAIN || errno == EINTR;
    connection->length += count > 0 ? (size_t)count : 0;
    bool is_sent = connection->length == connection->size;
    server->told += is_sent && connection->has_verdict;
    if (is_sent || !is_sound || !connection->has_verdict)
        hang_up(server, connection);
}

static void reply(struct server *server, struct connection *connection, const struct answer *answer)
{
    free(connection->line);
    if (!(connection->line = answer_write(answer))) {
        hang_up(server, connection);
        return;
    }
    connection->length = 0;
    connection->size = strlen(connection->line);
    connection->is_answered = true;
    connection->has_verdict = answer->verdict != VERDICT_PENDING;
    send_rest(server, connection);
}

static void take_greeting(struct server *server, struct connection *connection,
                          const struct report *greeting)
{
    if (*greeting->problem.text)
        roster_blame(server->config.roster, greeting->node, "%s: %s", greeting->node,
                     greeting->problem.text);
    else if (server->config.attendance)
        attendance_note(server->config.attendance, greeting);
    /* In a step of one node, nobody else is left to log it. */
    struct answer answer = {.verdict = VERDICT_PENDING};
    if (*greeting->problem.text)
        answer.fault = roster_take_fault(server->config.roster);
    reply(server, connection, &answer);
}

static void take_line(struct server *server, struct connection *connection)
{
    struct roster *roster = server->config.roster;
    struct request request;
    request_read(connection->line, server->config.ticket->token, &request);
    if (request.kind == REQUEST_REPORT && request.report.is_greeting) {
        take_greeting(server, connection, &request.report);
        return;
    }
    struct endpoint *own = roster_server_endpoint(roster);
    if (request.kind == REQUEST_REPORT && !*own->address && !request.report.beside_server)
        network_outward(connection->fd, own);
    roster_take(roster, &request);
    if (request.kind == REQUEST_JUNK) {
        hang_up(server, connection);
    } else if (server->parked == PARKED_MOST) {
        reply(server, connection, &(struct answer){.verdict = VERDICT_PENDING});
    } else {
        server->parked++;
        connection->parked = true;
        connection->first_rank = request.report.first_rank;
    }
}

/* Only a holder of the token gets past the first, small buffer. */
static bool make_room(struct connection *connection)
{
    if (connection->length < connection->size)
        return true;
    size_t size = connection->size ? REQUEST_SIZE : LINE_SIZE;
    char *line = size > connection->size ? realloc(connection->line, size) : NULL;
    if (line) {
        connection->line = line;
        connection->size = size;
    }
    return line != NULL;
}

static void receive(struct server *server, struct connection *connection)
{
    while (!connection->parked && make_room(connection)) {
        char *fresh = connection->line + connection->length;
        ssize_t count = recv(connection->fd, fresh, connection->size - connection->length, 0);
        if (count < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        if (count <= 0)
            break;
        connection->length += (size_t)count;
        if (connection->length >= TOKEN_SIZE &&
            !request_has_token(connection->line, server->config.ticket->token))
            break;
        char *end = memchr(fresh, '\n', (size_t)count);
        if (end) {
            *end = '\0';
            take_line(server, connection);
            return;
        }
    }
    hang_up(server, connection);
}

/* Drops the connection that has been sending for longest or, failing that, a parked one. Its
 * node, if it is one, asks again. Returns NULL if there is none. */
static struct connection *evict(struct server *server)
{
    struct connection *victim = NULL;
    for (struct connection *slot = server->slots; slot < server->slots + SLOTS; slot++)
        if (slot->fd >= 0 && !slot->is_answered &&
            (!victim || slot->parked < victim->parked ||
             (slot->parked == victim->parked && slot->arrival < victim->arrival)))
            victim = slot;
    if (victim && victim->parked)
        reply(server, victim, &(struct answer){.verdict = VERDICT_PENDING});
    else if (victim)
        hang_up(server, victim);
    return victim;
}

static struct connection *free_slot(struct server *server)
{
    for (size_t i = 0; i < SLOTS; i++)
        if (server->slots[i].fd < 0)
            return &server->slots[i];
    return evict(server);
}

static void accept_batch(struct server *server)
{
    for (int i = 0; i < ACCEPT_BATCH; i++) {
        int fd = accept4(server->config.listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0) {
            /* With nothing of ours to close, pause: the listener stays readable. */
            if (i == 0 && (errno == EMFILE || errno == ENFILE) && !evict(server))
                poll(NULL, 0, 50);
            return;
        }
        struct connection *connection = free_slot(server);
        *connection = (struct connection){.fd = fd, .arrival = server->arrivals++};
        receive(server, connection);
    }
}

/* Returns whether there was any. */
static bool tell_parked(struct server *server)
{
    bool told = false;
    for (struct connection *slot = server->slots; slot < server->slots + SLOTS; slot++) {
        struct answer answer;
        if (slot->parked && !slot->is_answered) {
            roster_answer(server->config.roster, slot->first_rank, &answer);
            answer.fault = roster_take_fault(server->config.roster);
            reply(server, slot, &answer);
            told = true;
        }
    }
    return told;
}

static const char *absent(const struct server *server, char *names, size_t size)
{
    roster_absent(server->config.roster, names, size);
    if (!*names && server->config.name_nodes)
        server->config.name_nodes(names, size);
    return *names ? names : "any node";
}

void server_abandon(struct server *server)
{
    char names[LINE_SIZE / 2];
    if (roster_verdict(server->config.roster) == VERDICT_PENDING)
        roster_fail(server->config.roster,
                    "the step ended with no report from %s. If nothing above says why, check %s",
                    absent(server, names, sizeof names), server->config.to_check);
}

/* Acts on the time, and returns how long the server may sleep. */
static int watch_clock(struct server *server)
{
    int64_t waited = clock_now() - server->start;
    int64_t limit = (int64_t)server->config.ticket->timeout * SECOND;
    char names[LINE_SIZE / 2];
    if (waited >= limit) {
        const char *nodes = absent(server, names, sizeof names);
        roster_blame(server->config.roster, nodes, "no report from %s after %u s. %s", nodes,
                     server->config.ticket->timeout, server->config.slow_cure);
        return 0;
    }
    if (waited >= REMINDER && !server->reminded) {
        server->reminded = true;
        fprintf(server->config.log, "ddp: still waiting for %s, for up to %u s in all\n",
                absent(server, names, sizeof names), server->config.ticket->timeout);
    }
    return (int)((server->reminded || limit < REMINDER ? limit : REMINDER) - waited);
}

bool server_step(struct server *server, int wait)
{
    if (roster_verdict(server->config.roster) == VERDICT_PENDING) {
        int most = watch_clock(server);
        wait = wait < 0 || wait > most ? most : wait;
    } else if (tell_parked(server)) {
        wait = 0;
    }
    /* Only slots in use: poll refuses a list longer than the limit on open files. */
    struct pollfd watched[1 + SLOTS] = {{.fd = server->config.listener, .events = POLLIN}};
    struct connection *owners[1 + SLOTS];
    nfds_t count = 1;
    for (size_t i = 0; i < SLOTS; i++) {
        if (server->slots[i].fd >= 0) {
            owners[count] = &server->slots[i];
            watched[count++] =
                (struct pollfd){.fd = server->slots[i].fd,
                                .events = server->slots[i].is_answered ? POLLOUT : POLLIN};
        }
    }
    poll(watched, count, wait);
    for (nfds_t i = 1; i < count; i++)
        if (watched[i].revents)
            (owners[i]->is_answered ? send_rest : receive)(server, owners[i]);
    if (watched[0].revents & (POLLHUP | POLLNVAL))
        return false;
    if (watched[0].revents)
        accept_batch(server);
    return true;
}

uint32_t server_told(const struct server *server)
{
    return server->told;
}

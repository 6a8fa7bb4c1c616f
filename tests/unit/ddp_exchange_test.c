/* The real server and client, over loopback. */
#include "spank/base/ports.h"
#include "spank/exchange/client.h"
#include "spank/exchange/server.h"
#include "tests/unit/ddp_fixtures.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NODES = 400 }; /* more than the server parks */

static struct ticket ticket = {.version = EXCHANGE_VERSION, .token = TOKEN, .timeout = 60};
static int listener;
static pid_t server_process;

static void serve(rlim_t descriptors)
{
    struct problem problem;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){descriptors, descriptors});
    struct roster *roster = roster_create(&(struct roster_config){.log = stderr}, &problem);
    struct server_config config = {
        .listener = listener, .ticket = &ticket, .roster = roster, .log = stderr, .slow_cure = ""};
    struct server *server = server_create(&config, &problem);
    while (server_step(server, -1))
        ;
    _exit(roster_verdict(roster));
}

static void start_server(rlim_t descriptors)
{
    struct problem problem;
    listener = ports_listen(0, 0, &ticket.port, &problem);
    assert_true(listener >= 0);
    if ((server_process = fork()) == 0)
        serve(descriptors);
}

static enum verdict stop_server(void)
{
    int status;
    shutdown(listener, SHUT_RDWR);
    close(listener);
    waitpid(server_process, &status, 0);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

struct node {
    pthread_t thread;
    struct report report;
    struct answer answer;
    size_t listed; /* the length of its tasks' places */
};

static void *ask(void *argument)
{
    struct node *node = argument;
    struct problem problem;
    char *room = malloc(ANSWER_SIZE);
    if (client_ask("127.0.0.1", &ticket, &node->report, "", &node->answer, room, &problem))
        node->listed = strlen(node->answer.task_places);
    free(room);
    return NULL;
}

/* If `last_fails`, the last node reports a problem and one more never reports. */
static void meet(rlim_t descriptors, bool last_fails)
{
    static struct node nodes[NODES];
    start_server(descriptors);
    for (uint32_t i = 0; i < NODES; i++) {
        nodes[i] = (struct node){.report = node_report(i, i, 1, NODES + last_fails)};
        if (last_fails && i == NODES - 1)
            fail(&nodes[i].report.problem, "an expected failure");
        assert_int_equal(pthread_create(&nodes[i].thread, NULL, ask, &nodes[i]), 0);
    }
    for (uint32_t i = 0; i < NODES; i++)
        pthread_join(nodes[i].thread, NULL);
    enum verdict expected = last_fails ? VERDICT_FAILED : VERDICT_AGREED;
    assert_int_equal(stop_server(), expected);
    uint32_t to_log = 0;
    for (uint32_t i = 0; i < NODES; i++) {
        to_log += strcmp(nodes[i].answer.fault.node, "n399") == 0;
        assert_int_equal(nodes[i].answer.verdict, expected);
        assert_int_equal(nodes[i].answer.node_rank, last_fails ? 0 : i);
        assert_string_equal(nodes[i].answer.secret, nodes[0].answer.secret);
    }
    assert_int_equal(to_log, last_fails);
}

static void an_answer_that_the_socket_takes_in_pieces_arrives_whole(void **state)
{
    static struct node nodes[NODES];
    enum { TASKS = 16 };
    size_t length = 0;
    (void)state;
    start_server(1024);
    setsockopt(listener, SOL_SOCKET, SO_SNDBUF, &(int){32768}, sizeof(int));
    for (uint32_t i = 0; i < NODES; i++) {
        nodes[i].report = tensorflow_report(i, NODES, TASKS);
        length += TASKS * (strlen(nodes[i].report.endpoint.address) + strlen("'':21000,"));
        assert_int_equal(pthread_create(&nodes[i].thread, NULL, ask, &nodes[i]), 0);
    }
    for (uint32_t i = 0; i < NODES; i++) {
        pthread_join(nodes[i].thread, NULL);
        assert_int_equal(nodes[i].listed, length - 1);
    }
    assert_int_equal(stop_server(), VERDICT_AGREED);
}

static void more_nodes_than_are_parked_all_get_the_answer(void **state)
{
    (void)state;
    meet(1024, false);
}

static void a_server_that_is_short_of_descriptors_still_agrees(void **state)
{
    (void)state;
    meet(24, false);
}

static void one_failure_reaches_every_waiting_node(void **state)
{
    (void)state;
    meet(1024, true);
}

/* Returns how many bytes come back before the server hangs up. */
static ssize_t send_raw(const char *text, size_t length)
{
    struct sockaddr_storage address;
    socklen_t size = network_socket_address("127.0.0.1", ticket.port, &address);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(fd, (struct sockaddr *)&address, size), 0);
    send(fd, text, length, MSG_NOSIGNAL);
    char reply[LINE_SIZE];
    ssize_t count = recv(fd, reply, sizeof reply, MSG_WAITALL);
    close(fd);
    return count < 0 ? 0 : count;
}

static void only_whole_reports_with_the_token_count(void **state)
{
    static char line[2 * NODE_LIST_SIZE];
    struct report report = node_report(1, 0, 1, 1);
    (void)state;
    start_server(1024);
    for (size_t wrong = 0; wrong < TOKEN_SIZE; wrong++) {
        report_write(TOKEN, &report, line);
        text_append(line, LINE_SIZE, "\n");
        line[wrong] = 'x';
        assert_int_equal(send_raw(line, strlen(line)), 0);
    }
    report_write(TOKEN, &report, line);
    size_t length = strlen(line);
    memset(line + length, 'n', sizeof line - length);
    line[sizeof line - 1] = '\n';
    assert_int_equal(send_raw(line, sizeof line), 0);
    line[length - 1] = '\n';
    assert_int_equal(send_raw(line, length), 0);
    assert_int_equal(stop_server(), VERDICT_PENDING);

    start_server(1024);
    line[length - 1] = '\t';
    line[NODE_LIST_SIZE] = '\n';
    assert_true(send_raw(line, NODE_LIST_SIZE + 1) > 0);
    assert_int_equal(stop_server(), VERDICT_AGREED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(more_nodes_than_are_parked_all_get_the_answer),
        cmocka_unit_test(a_server_that_is_short_of_descriptors_still_agrees),
        cmocka_unit_test(one_failure_reaches_every_waiting_node),
        cmocka_unit_test(an_answer_that_the_socket_takes_in_pieces_arrives_whole),
        cmocka_unit_test(only_whole_reports_with_the_token_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

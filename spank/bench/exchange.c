/* Times srun's side of the exchange, from the first report until the last node has its answer.
 * Each simulated node is a thread that runs the real client. */
#include "spank/base/clock.h"
#include "spank/base/ports.h"
#include "spank/exchange/client.h"
#include "spank/exchange/server.h"

#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NODES = 4096, TASKS = 8, OPEN_FILES = 1024, TARGET = 2 * SECOND };
enum { NODES_PER_PROCESS = 512, STACK_SIZE = 256 * 1024 };

static struct ticket ticket = {.version = EXCHANGE_VERSION, .timeout = 30};
static int ready[2], gate[2];

static void *node(void *argument)
{
    uint32_t index = *(uint32_t *)argument, first = index * TASKS;
    struct report report = {.world_size = NODES * TASKS,
                            .rank = first,
                            .first_rank = first,
                            .last_rank = first + TASKS - 1,
                            .tasks = TASKS,
                            .speaks_for = TASKS,
                            .endpoint = {"", "eth0"}};
    text_append(report.endpoint.address, INET6_ADDRSTRLEN, "10.100.%u.%u", index / 250,
                index % 250);
    text_append(report.node, sizeof report.node, "n%04u", index);
    struct answer answer;
    struct problem problem = {"a wrong answer"};
    char byte = 0, *room = malloc(ANSWER_SIZE);
    if (!room || write(ready[1], &byte, 1) != 1 || read(gate[0], &byte, 1) != 0 ||
        !client_ask("127.0.0.1", &ticket, &report, "n[0000-4095]", &answer, room, &problem) ||
        answer.verdict != VERDICT_AGREED || answer.node_rank != index ||
        text_count_items(answer.node_places) != NODES)
        errx(EXIT_FAILURE, "%s: %s", report.node, problem.text);
    free(room);
    return NULL;
}

static void run_nodes(uint32_t first)
{
    pthread_t threads[NODES_PER_PROCESS];
    uint32_t indices[NODES_PER_PROCESS];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    close(gate[1]);
    for (uint32_t i = 0; i < NODES_PER_PROCESS; i++) {
        indices[i] = first + i;
        if (pthread_create(&threads[i], &attributes, node, &indices[i]) != 0)
            errx(EXIT_FAILURE, "cannot start a thread");
    }
    for (uint32_t i = 0; i < NODES_PER_PROCESS; i++)
        pthread_join(threads[i], NULL);
    exit(EXIT_SUCCESS);
}

static void start_nodes(void)
{
    char byte;
    if (pipe(ready) != 0 || pipe(gate) != 0)
        err(EXIT_FAILURE, "pipe");
    for (uint32_t first = 0; first < NODES; first += NODES_PER_PROCESS) {
        pid_t child = fork();
        if (child < 0)
            err(EXIT_FAILURE, "fork");
        if (child == 0)
            run_nodes(first);
    }
    alarm(60);
    for (int i = 0; i < NODES; i++)
        if (read(ready[0], &byte, 1) != 1)
            err(EXIT_FAILURE, "read");
}

int main(void)
{
    struct problem problem;
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){OPEN_FILES, OPEN_FILES}) != 0)
        err(EXIT_FAILURE, "setrlimit");
    struct server_config config = {.ticket = &ticket, .log = stderr, .slow_cure = ""};
    struct server *server;
    if (!text_random(ticket.token, sizeof ticket.token, &problem) ||
        (config.listener = ports_listen(0, 0, &ticket.port, &problem)) < 0 ||
        !(config.roster = roster_create(&(struct roster_config){.log = stderr}, &problem)) ||
        !(server = server_create(&config, &problem)))
        errx(EXIT_FAILURE, "%s", problem.text);
    start_nodes();

    int64_t start = clock_now();
    close(gate[1]);
    while (server_told(server) < NODES)
        server_step(server, -1);
    int64_t elapsed = clock_now() - start;
    server_destroy(server);
    roster_destroy(config.roster);

    for (int status; wait(&status) > 0;)
        if (status)
            return EXIT_FAILURE;
    printf("exchange: %d nodes, hard limit of %d open files: %d ms (target: under %d ms)\n", NODES,
           OPEN_FILES, (int)elapsed, TARGET);
    return elapsed < TARGET ? EXIT_SUCCESS : EXIT_FAILURE;
}

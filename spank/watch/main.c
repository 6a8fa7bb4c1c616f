/* ddp-watch is started by the plugin and by ddp-run, with all signals blocked. See start.c. */
#include "spank/watch/hub/hub.h"
#include "spank/watch/start.h"
#include "spank/watch/watcher.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

/* The ends of the program's input and output must be the program's to signal. */
static void let_go_of_streams(void)
{
    int nothing = open("/", O_PATH | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    close(nothing);
}

static pid_t fork_hub(const struct watch_orders *orders, const char *events)
{
    pid_t hub = fork();
    if (hub == 0) {
        hub_run(orders, events);
        _exit(EXIT_SUCCESS);
    }
    close((int)orders->listener);
    return hub > 0 ? hub : 0;
}

int main(int argc, char **argv)
{
    static struct watch_orders orders;
    const char *role = argc > 1 ? argv[1] : "", *events = argc > 2 && *argv[2] ? argv[2] : NULL;
    if (strcmp(role, WATCH_ROLE_PROBE) == 0)
        return EXIT_SUCCESS;
    if (!watch_orders_read(getenv(ORDERS_VARIABLE), &orders)) {
        fputs("ddp-watch " DDP_VERSION " is started by srun --ddp and by ddp-run\n", stderr);
        return 2;
    }
    prctl(PR_SET_NAME, WATCH_PROGRAM);
    let_go_of_streams();
    if (strcmp(role, WATCH_ROLE_HUB) == 0)
        hub_run(&orders, events);
    else
        watcher_run(&orders, orders.listener ? fork_hub(&orders, events) : 0);
    return EXIT_SUCCESS;
}

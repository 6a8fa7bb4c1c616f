#include "examples/mlp/signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>

static atomic_bool signalled; /* atomic, because any thread may take the signal */

static void on_signal(int number)
{
    (void)number;
    signalled = true;
}

static void stop_on(int number)
{
    sigaction(number, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
}

void signals_prepare(void)
{
    stop_on(SIGUSR1);
    stop_on(SIGPIPE);         /* Ctrl-C also ends the tee of `ddp-mlp | tee log` */
    signal(SIGXFSZ, SIG_IGN); /* a file size limit is then an ordinary error */
}

void signals_catch_endings(void)
{
    stop_on(SIGTERM);
    stop_on(SIGINT);
    struct sigaction hang_up;
    if (sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler != SIG_IGN) /* not nohup */
        stop_on(SIGHUP);
}

bool signals_ask_to_stop(void)
{
    return signalled;
}

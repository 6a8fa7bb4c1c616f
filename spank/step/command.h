/* What a step's command line will do with its variables. */
#ifndef DDP_COMMAND_H
#define DDP_COMMAND_H

#include <stdint.h>

enum command {
    COMMAND_PLAIN,
    COMMAND_LAUNCHER, /* may start a process for each GPU */
    COMMAND_TORCHRUN,
    COMMAND_TORCHRUN_STANDALONE,
    COMMAND_TORCHRUN_NO_ENDPOINT, /* a c10d rendezvous that would meet on localhost */
    COMMAND_TORCHRUN_FIRST_NODE,  /* a static rendezvous with --node-rank=0 */
    COMMAND_TORCHRUN_LOOPBACK,    /* told to meet on localhost */
    COMMAND_TORCHRUN_OTHER_SIZE,  /* a static rendezvous whose --nnodes is not the step's */
    COMMAND_LAST = COMMAND_TORCHRUN_OTHER_SIZE
};

/* Says torchrun only where it is sure, because that can get a step refused. `tasks` run it. */
enum command command_classify(int count, char *const *words, uint32_t tasks);

#endif

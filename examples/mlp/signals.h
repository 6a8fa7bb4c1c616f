/* Turns the signals that would cost a run its work into a request to save and stop. Local. */
#ifndef MLP_SIGNALS_H
#define MLP_SIGNALS_H

#include <stdbool.h>

/* At the start: SIGUSR1, and the signals of a failed write. */
void signals_prepare(void);

/* SIGTERM, Ctrl-C and a hang-up, which until this call end the process. */
void signals_catch_endings(void);

bool signals_ask_to_stop(void);

#endif

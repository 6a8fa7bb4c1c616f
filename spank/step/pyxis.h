/* In a PyTorch image, pyxis and enroot's hook write a rendezvous of their own and one thread into a
 * task's environment. Those values are not the user's. */
#ifndef DDP_PYXIS_H
#define DDP_PYXIS_H

#include "spank/step/environment.h"

/* What the user had in their place. Zeros stand for nothing. */
struct before_pyxis {
    char values[6][64];
};

void pyxis_remember(const struct environment *environment, struct before_pyxis *before);

/* Puts that back, if the task is in such an image. */
void pyxis_undo(const struct environment *environment, const struct before_pyxis *before);

#endif

/* The head's line to each worker's ddp-ray. */
#ifndef DDP_RAY_ROLL_H
#define DDP_RAY_ROLL_H

#include "spank/run/ray/setup.h"

struct roll;

/* NULL on failure. It lasts as long as the process, whose end tells the workers of a crash. */
struct roll *roll_open(const struct setup *setup, struct problem *problem);

/* Sends the line to each worker, also to those that call later. */
void roll_announce(struct roll *roll, const char *line);

/* Waits a tick at most, or until `fd` is readable. */
void roll_serve(struct roll *roll, int fd);

struct turnout {
    uint32_t called, joined, gone;
};

struct turnout roll_turnout(const struct roll *roll);

/* Names the workers that have not joined. */
void roll_absent(const struct roll *roll, char *names, size_t size);

#endif

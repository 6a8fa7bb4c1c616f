/* What watchers and their hub tell each other, a line at a time. No I/O here. */
#ifndef DDP_BULLETIN_H
#define DDP_BULLETIN_H

#include "spank/step/doings.h"
#include "spank/step/message.h"
#include "spank/step/sample.h"

enum caller { CALLER_WATCHER, CALLER_WANTS_TEXT, CALLER_WANTS_JSON };

/* The first line on a connection to the hub. */
struct greeting {
    char token[TOKEN_SIZE];
    uint32_t caller;
    uint32_t task, tasks;
    char node[NODE_NAME_SIZE];
};

enum bulletin_kind {
    /* From a watcher: */
    BULLETIN_SAMPLE,   /* of the rank in slot `number` */
    BULLETIN_LOOKED,   /* all samples for the look `number` have been sent */
    BULLETIN_PONG,     /* the heartbeat */
    BULLETIN_SIGNAL,   /* `number` came from outside the task */
    BULLETIN_ORPHANED, /* slurmstepd is gone */
    BULLETIN_RESIGNED, /* the program goes on unwatched */
    BULLETIN_DOINGS,   /* what runs in the task has changed */
    BULLETIN_ENDED,    /* the program has, as `sample` says. The watcher awaits RELEASE. */
    /* From the hub: */
    BULLETIN_WELCOME, /* `text` is the hub's node, under ddp-run */
    BULLETIN_PING,    /* wants a PONG */
    BULLETIN_GLANCE,  /* look `number`, at the ranks that do not wait, and cheaply */
    BULLETIN_LOOK,    /* look `number`, at all ranks and in full */
    BULLETIN_FAULT,   /* for your node's Slurm log */
    BULLETIN_END,     /* end your task, with the exit code `number` */
    BULLETIN_RELEASE, /* exit with that code or, if it is 0, as your program did */
    BULLETIN_LAST = BULLETIN_RELEASE
};

struct bulletin {
    uint32_t kind, number;
    char text[NODE_NAME_SIZE];
    struct sample sample;
    struct doings doings;
    struct fault fault;
};

/* Each writer fills a `line` of LINE_SIZE, without a line end. */
void greeting_write(const struct greeting *greeting, char *line);
void bulletin_write(const struct bulletin *bulletin, char *line);

bool greeting_read(const char *line, const char *token, struct greeting *greeting);
bool bulletin_read(const char *line, struct bulletin *bulletin);

#endif

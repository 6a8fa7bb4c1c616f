/* Why a step ended, as data and in one line. No I/O here. */
#ifndef DDP_OUTCOME_H
#define DDP_OUTCOME_H

#include "spank/step/hang.h"
#include "spank/step/message.h"

enum { EXIT_HUNG = 124, EXIT_LOST = 137 };

enum cause {
    CAUSE_NONE,
    CAUSE_FAILURE,   /* a rank failed by itself */
    CAUSE_HANG,      /* a wait passed the hang limit, or a waiter's own timeout */
    CAUSE_LOST_NODE, /* it fell silent, or its slurmstepd died */
    CAUSE_SIGNAL,    /* from outside: a cancel, a time limit, pre-emption */
    CAUSE_USAGE,     /* its launchers cannot meet, and would not in another attempt */
    CAUSE_LAST = CAUSE_USAGE
};

struct outcome {
    uint32_t cause;
    uint32_t exit_code;
    uint32_t rank; /* the culprit, if `node` is not empty */
    char node[NODE_NAME_SIZE];
    char place[FRAME_TEXT_SIZE]; /* where it hung */
    uint32_t culprit_code;       /* its own exit code, which a launcher hides */
    bool is_inflicted;           /* it was killed or stopped from outside */
    bool is_widespread;          /* ranks on other nodes fared the same */
    uint32_t age;                /* milliseconds since the fault began */
    uint32_t unsafe_for;         /* milliseconds for which tasks out of reach may still run */
    char text[768];              /* for people, without "ddp: " */
};

/* What a shell would report for a status from wait(). */
uint32_t outcome_exit_code(uint32_t status);

/* The rank whose failure the others only followed, or NULL if none has failed. */
const struct rank_row *outcome_first_failure(const struct rank_row *rows, size_t count);

/* Whether it left a long wait as a framework does at its timeout: by an exception or an abort. */
bool outcome_gave_up(const struct sample *sample);

/*
 * Explains the failure of `first`, which is a copy of one of the rows. If that only gave up
 * waiting, the rows become the picture of whom it waited for, and the result says so; else it is
 * HANG_NONE.
 */
struct finding outcome_judge(struct outcome *outcome, const struct rank_row *first,
                             struct rank_row *rows, size_t count);

/* Makes the first suspect of a judged table the culprit, if there is one. */
void outcome_blame_suspect(struct outcome *outcome, const struct rank_row *rows, size_t count);

/* For ddp-retry. `line` has LINE_SIZE, and starts with the token. */
void outcome_write(const char *token, const struct outcome *outcome, char *line);
bool outcome_read(const char *line, const char *token, struct outcome *outcome);

#endif

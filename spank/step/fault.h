/* A fault, on its way from whoever judged it to a node's Slurm log. */
#ifndef DDP_FAULT_H
#define DDP_FAULT_H

#include "spank/base/hostlist.h"
#include "spank/base/record.h"

enum {
    FAULT_FRAME_SIZE = 1024, /* on the pipe to slurmstepd, which takes that much in one piece */
    FAULT_WORDS_SIZE = 512,
};

struct fault {
    char cause[16]; /* empty: there is none */
    bool has_rank;
    bool is_widespread; /* other nodes fared the same */
    uint32_t rank;
    char node[NODE_NAME_SIZE]; /* the one to blame, or empty */
    char text[256];
};

extern const struct field fault_fields[];

/* A step that could not start. `node` may be empty. */
struct fault fault_at_start(const char *node, const char *text);

/* Never waits. A `pipe` of 0 is none. */
void fault_post(int pipe, const struct fault *fault);

/* Fills `words` (FAULT_WORDS_SIZE) with NAME=VALUE pairs in printable ASCII. The frame is the
 * user's to forge, so any bytes will do. False if they are no fault. */
bool fault_word(const char *frame, char *words);

#endif

/* What srun and the nodes tell each other. No I/O here.
 *
 * srun gives each node a ticket in the step's environment. A node connects, sends one line and
 * reads one: its report, and the answer. The first fields of each (version,
 * and in requests token and node, in tickets port and token) must never change, so that releases
 * which differ can still name each other. */
#ifndef DDP_MESSAGE_H
#define DDP_MESSAGE_H

#include "spank/base/hostlist.h"
#include "spank/base/own_name.h"
#include "spank/step/fault.h"
#include "spank/step/launch.h"
#include "spank/step/options.h"

#ifndef EXCHANGE_VERSION
#define EXCHANGE_VERSION 2
#endif

/* Slurm passes variables that start with SLURM on, whatever --export says. */
#define TICKET_VARIABLE "SLURM_DDP_TICKET"

enum {
    TOKEN_SIZE = 33,
    RANKS_MOST = 1 << 22,
    GPUS_MOST = 256,             /* on one node */
    LINE_SIZE = 2048,            /* any message, without a node list */
    NODE_LIST_SIZE = 128 * 1024, /* the kernel's limit for one variable */
    /* Leaves room in a variable for its name, with a prefix, and for the rest of TF_CONFIG. */
    PLACES_SIZE = NODE_LIST_SIZE - 128,
    ANSWER_SIZE = LINE_SIZE + 2 * PLACES_SIZE,
};

/* How the step is watched. */
struct watch_terms {
    uint32_t port;              /* the hub's; 0: there is none */
    uint32_t watch, hang_limit; /* seconds; 0: off */
    bool fences;                /* a task that loses the hub ends itself, as a restart needs */
};

struct ticket {
    uint32_t version, port;
    char token[TOKEN_SIZE];
    uint32_t timeout;
    struct options options;
    struct watch_terms terms;
};

/* One task's view of its node. */
struct report {
    char node[NODE_NAME_SIZE];
    char step[24]; /* JOB.STEP */
    char release[24];
    uint32_t world_size, rank, local_rank;
    uint32_t speaks_for; /* how many tasks will get the answer: the node's, or this one */
    uint32_t tasks, first_rank, last_rank;
    char ranks[32]; /* the node's, for people */
    uint32_t cpus_per_task, gpus, visible_gpus;
    uint32_t memory;      /* the step's on this node, in MB; 0: unknown or unlimited */
    struct launch launch; /* if the command is a launcher's */
    uint32_t listed_gpus; /* by a launcher's own command, or 0 */
    uint32_t device;      /* among those that the task sees */
    uint32_t traits;      /* enum trait */
    uint32_t job_nodes;
    uint32_t attempt; /* as in the options */
    uint32_t profiles;
    uint32_t kept; /* see environment_kept() */
    struct endpoint endpoint;
    bool beside_server; /* reached it over loopback, so `endpoint` is a guess */
    struct own_name own_name;
    char net[NETWORK_LIST_SIZE];
    bool net_from_site;
    bool has_gpus_alone; /* no other task sees its GPUs */
    bool is_greeting;    /* from slurmstepd, with only the node, its tasks and any problem */
    uint32_t port, port_low, port_high; /* on rank 0's node */
    /* Where each task needs a port: the first of the node's, their range, and all of its ranks. */
    uint32_t task_port, task_port_low, task_port_high;
    char rank_list[640];
    struct problem problem;
};

/* A node's only task cannot hand its workers GPUs that it does not see. */
static inline uint32_t report_usable_gpus(const struct report *node)
{
    if (node->tasks > 1)
        return node->gpus;
    return node->listed_gpus ? node->listed_gpus : node->visible_gpus;
}

enum verdict { VERDICT_PENDING, VERDICT_AGREED, VERDICT_FAILED };

struct answer {
    uint32_t verdict;
    char master_address[INET6_ADDRSTRLEN];
    uint32_t port, nodes, node_rank, gpu_rank, gpus;
    struct endpoint endpoint; /* of the node that asked */
    /* What another node's name resolves to, if the asking node's name may serve its peers. The node
     * empties it if there is no answer from there. */
    char named_peer[INET6_ADDRSTRLEN];
    char run_id[40], secret[TOKEN_SIZE];
    struct fault fault; /* after a failure, for the one node that is to log it */
    /* As in places.h. Borrowed; NULL counts as empty. */
    const char *node_places, *task_places;
};

struct request {
    enum { REQUEST_JUNK, REQUEST_OTHER_VERSION, REQUEST_REPORT } kind;
    uint32_t version;
    struct report report;  /* with another version, only the node */
    const char *node_list; /* the rest of the line that was read; may be empty */
};

/* Each writer fills a `line` of LINE_SIZE, without a line end. */
void ticket_write(const struct ticket *ticket, char *line);
void report_write(const char *token, const struct report *report, char *line);

/* Returns a whole line, with its end, for the caller to free. NULL without memory. */
char *answer_write(const struct answer *answer);

/* Of a ticket with another version, reads only the port and the token. */
bool ticket_read(const char *line, struct ticket *ticket);

/* The answer borrows its places from the line, which is changed. */
bool answer_read(char *line, struct answer *answer);

/* Needs TOKEN_SIZE bytes of `line`. Takes the same time wherever they differ. */
bool request_has_token(const char *line, const char *token);
void request_read(const char *line, const char *token, struct request *request);

#endif

/* Which of the job's nodes work, which wait, and which are out. No I/O here. */
#ifndef DDP_CREW_H
#define DDP_CREW_H

#include "spank/base/hostlist.h"
#include "spank/base/text.h"

enum post {
    POST_NONE, /* the step has no business there */
    POST_WORKER,
    POST_SPARE,
    POST_LOST, /* a spare of last resort, should it answer again */
    POST_OUT,  /* blamed twice, or no longer in the job */
};

enum { BLAMES_MOST = 2 };

struct member {
    char name[NODE_NAME_SIZE];
    enum post post;
    uint32_t tasks, gpus, cpus; /* its share of the job */
    uint32_t blames;
    uint32_t lost_in; /* the round in which it last failed to answer */
    bool is_wanted;   /* by srun's --nodelist */
    bool has_worked;  /* in the last attempt */
};

/* Starts as zeros. The owner frees `members`. */
struct crew {
    struct member *members;
    uint32_t count, size;
    uint32_t needed; /* workers; 0 where srun chooses the nodes */
    uint32_t round;
    bool has_spares; /* at the start */
};

#define EACH_MEMBER(crew, one) \
    for (struct member * (one) = (crew)->members; (one) < (crew)->members + (crew)->count; (one)++)

/* Adds the nodes of a list as Slurm writes it, without a post. */
bool crew_enrol(struct crew *crew, const char *list, struct problem *problem);

/* NULL if there is no such node. */
struct member *crew_find(const struct crew *crew, const char *name);

uint32_t crew_count(const struct crew *crew, enum post post);

/* The names of those that `matches`, with commas, for the caller to free. NULL without memory. */
char *crew_names(const struct crew *crew, bool (*matches)(const struct member *member));
bool member_works(const struct member *member);

/* An attempt starts on the present workers. */
void crew_begin_round(struct crew *crew);

/* Without spares, a node stays however often it is blamed. Both take NULL. */
void crew_blame(struct crew *crew, struct member *member);
void crew_lose(struct crew *crew, struct member *member);

/* Puts out those that are not in the job's present `list`. Returns a worker among them, or NULL. */
struct member *crew_keep_only(struct crew *crew, const char *list);

/* Gives each vacancy to a spare, or else to the node that was lost longest ago, though not in this
 * round. Returns whether there are enough workers. */
bool crew_fill(struct crew *crew);

#endif

/* What a task's command says about the variables that would hurt it. The words are only looked
 * at, in the command and in the shell script that it runs. */
#ifndef DDP_TRAITS_H
#define DDP_TRAITS_H

#include <stdbool.h>
#include <stdint.h>

enum trait {
    TRAIT_SHELL = 1,            /* a shell that a person types into */
    TRAIT_LAUNCHER = 2,         /* starts workers, which inherit what the task has */
    TRAIT_OWN_MASTER = 4,       /* has torchrun's --master-addr or --rdzv-endpoint */
    TRAIT_CONTAINER = 8,        /* runs Apptainer */
    TRAIT_CONTAINER_FIRST = 16, /* and nothing before it */
    TRAIT_CLEAN_CONTAINER = 32, /* which drops the environment */
    TRAIT_ALONE = 64,           /* starts a launcher with flags that keep it to its node */
    TRAIT_JOINED = 128,         /* starts one without such flags */
    TRAIT_COUNTS_GPUS = 256,    /* starts a process on each GPU, or is given the variables to */
    TRAIT_PART = 512,           /* one of several steps that the user's variables join */
    TRAIT_ALL = 1023,
    TRAITS_UNTOUCHED = TRAIT_SHELL | TRAIT_PART /* get no variables */
};

/* `alone`: the step has no other task. */
uint32_t traits_of(int count, char *const *words, bool has_terminal, bool alone);

/* Whether each node is to run by itself, which torchrun's variables for one group would prevent. */
bool traits_keep_to_node(uint32_t traits);

/* How many GPUs the command itself lists in CUDA_VISIBLE_DEVICES=0,1, or 0. */
uint32_t traits_listed_gpus(int count, char *const *words);

#endif

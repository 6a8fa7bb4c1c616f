/* A process under inspection: its modules, its Python, and its threads' stacks. */
#ifndef DDP_PROCESS_H
#define DDP_PROCESS_H

#include "spank/watch/stack/naming.h"
#include "spank/watch/stack/native.h"
#include "spank/watch/stack/python.h"

struct process {
    struct modules modules;
    struct unwinder unwinder;
    struct naming naming;
    bool unwinds;
    const struct module *interpreter; /* NULL unless its Python can be read */
    struct python python;
    uint64_t last_prepared; /* a hash of its addresses */
    char problem[FRAME_TEXT_SIZE];
};

/* Call process_close() whatever it returns. */
bool process_open(struct process *process, pid_t id, int memory);
void process_close(struct process *process);

/* Before reading many threads, call this for each, which makes that much cheaper. False if the
 * thread runs no Python and has the same frames as the one before, as in a pool. */
bool process_prepare(struct process *process, const struct captured_thread *thread,
                     struct stack *scratch);

/* A thread without registers gives Python's frames alone. */
void process_read_stack(struct process *process, const struct captured_thread *thread,
                        struct stack *stack);

#endif

/* Reads a CPython thread's frames from memory. It needs neither the GIL nor a stop. */
#ifndef DDP_PYTHON_H
#define DDP_PYTHON_H

#include "spank/watch/stack/python_layout.h"
#include "spank/watch/stack/stack.h"

#include <sys/types.h>

struct python {
    int memory;
    uint64_t runtime; /* the address of _PyRuntime */
    struct python_layout layout;
};

/* Appends the frames of the thread that has this id in its own pid namespace, if it runs Python. */
void python_read_stack(const struct python *python, pid_t own_id, bool is_main,
                       struct stack *stack);

#endif

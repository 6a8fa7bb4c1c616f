/* One thread's frames, innermost first: the native ones as far as the Python interpreter, then
 * Python's. Native frames further out only tell who called Python, so they are left out. */
#ifndef DDP_STACK_H
#define DDP_STACK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { NATIVE_FRAMES = 128, STACK_FRAMES = 512, PATH_SIZE = 512 };

struct frame {
    char function[128];   /* empty if unknown */
    char file[PATH_SIZE]; /* the Python source, or the program or library */
    uint32_t line;        /* 0 if unknown */
    bool native;
    /* The rest is for native frames. */
    bool interrupted; /* `address` is where it was caught, not where a call returns to */
    uint64_t address, return_address, callee /* the address of `entry` */;
    char entry[64];   /* what its caller called: after a tail call, that is not `function` */
    char source[128]; /* the name of the file that `line` is in */
};

enum activity { RUNNING, ASLEEP, REAPING /* asleep until a child ends */ };

struct stack {
    enum activity activity;
    bool lacks_native;   /* the native frames could not be read */
    const char *program; /* the executable's path, or "" if that is only Python */
    size_t count;
    struct frame frames[STACK_FRAMES];
};

#endif

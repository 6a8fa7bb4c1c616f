/* What only an ancestor may take where Yama is on: the memory's descriptor, and registers. */
#ifndef DDP_CAPTURE_H
#define DDP_CAPTURE_H

#include "spank/step/sighting.h"
#include "spank/watch/stack/machine.h"
#include "spank/watch/stack/stack.h"

enum { CAPTURED_THREADS = 1024, CAPTURED_DESCENDANTS = 128, STACK_COPIES_SIZE = 512 << 10 };

struct captured_thread {
    pid_t id;
    enum activity activity;
    struct registers registers; /* `pc` is 0 if they could not be had */
    const uint8_t *copy;        /* of its stack at that moment, from the stack pointer up */
    size_t copy_size;
};

struct capture {
    pid_t process;
    int memory;                    /* or -1 */
    char refusal[FRAME_TEXT_SIZE]; /* why the memory, or the main thread's registers, are missing */
    bool blocked; /* in uninterruptible sleep: it cannot stop, and its memory may block a reader */
    size_t thread_count, descendant_count, copied;
    struct descendant {
        pid_t id;
        int memory;
    } descendants[CAPTURED_DESCENDANTS];
    /* The main one first. Others only if that might be waiting for one of them. */
    struct captured_thread threads[CAPTURED_THREADS];
    uint8_t copies[STACK_COPIES_SIZE];
};

/* NULL without memory of our own. */
struct capture *capture_take(pid_t process, bool with_descendants);

void capture_free(struct capture *capture);

#endif

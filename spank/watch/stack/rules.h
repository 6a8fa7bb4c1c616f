/* What a library's frame says about a thread. To teach the watcher a library, add rows in rules.c.
 */
#ifndef DDP_RULES_H
#define DDP_RULES_H

#include "spank/watch/stack/stack.h"

/* Where the frames of one call disagree, the later meaning here wins. */
enum meaning {
    NOTHING,
    JOINS,     /* waits for another thread, whatever that does */
    CHILDREN,  /* the meanings without a comment are the site kinds of the same name */
    DELEGATES, /* waits for the threads of a framework's engine, or is one of those */
    PEERS,
    LOADER,
    RENDEZVOUS,
    LOCAL,  /* a call into a library that waits, which itself does not */
    IMPORT, /* counts only if there is no wait further in */
};

enum {
    IF_ASLEEP = 1, /* it also has work of its own to do */
    POLLS = 2,     /* it calls native code again and again, whose return is no end of the wait */
};

struct rule {
    enum meaning meaning;
    /* For Python, a part of the path. For native code, patterns for the file's name. */
    const char *file;
    const char *functions; /* patterns */
    unsigned long flags;
};

/* The first that fits, or NULL. */
const struct rule *rule_for(const struct frame *frame);

#endif

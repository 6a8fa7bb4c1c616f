/* Names and addresses in one module. libdw goes through the whole table for each address, which
 * takes 10 ms in libtorch, so these answer many questions in one pass. */
#ifndef DDP_SYMBOLS_H
#define DDP_SYMBOLS_H

#include "spank/watch/stack/modules.h"

enum { MOST_SYMBOLS = 2048 };

struct symbol {
    uint64_t address; /* the question */
    const char *name; /* stays NULL if no function is there */
    uint64_t start;
};

/* Answers those that lie in this module, of MOST_SYMBOLS at most. */
void symbols_name(const struct module *module, struct symbol *symbols, size_t count);

/* The address of what it defines under this name, or 0. */
uint64_t symbols_find(const struct module *module, const char *name);

#endif

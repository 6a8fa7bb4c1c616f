/* The programs and libraries that a process has mapped, for libdw. Files are opened only when
 * needed, and only the mapped ones: no separate debug files, and no debuginfod. */
#ifndef DDP_MODULES_H
#define DDP_MODULES_H

#include "spank/watch/stack/stack.h"

#include <elfutils/libdwfl.h>

struct module {
    uint64_t start, end, code_start, code_end;
    const char *path; /* as the process's maps give it */
    bool is_program;
    Dwfl_Module *handle;
    struct modules *all;
};

struct modules {
    pid_t process;
    int memory;
    Dwfl *dwfl;
    char program[PATH_SIZE];
    char *maps;
    size_t count;
    struct module *list;
};

bool modules_open(struct modules *modules, pid_t process, int memory);
void modules_close(struct modules *modules);

static inline bool module_has_code_at(const struct module *module, uint64_t address)
{
    return address >= module->code_start && address < module->code_end;
}

/* The module with code at this address, or NULL. */
const struct module *modules_at(const struct modules *modules, uint64_t address);

#endif

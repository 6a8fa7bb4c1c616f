#include "spank/watch/stack/process.h"

#include "spank/base/procfs.h"
#include "spank/base/text.h"
#include "spank/watch/stack/memory.h"
#include "spank/watch/stack/names.h"
#include "spank/watch/stack/symbols.h"

#include <stdio.h>

/* Py_Version came with 3.11. The others are told by a function that each was first to have. */
static unsigned minor_version(const struct module *module)
{
    uint64_t version = symbols_find(module, "Py_Version");
    if (version)
        return memory_word(module->all->memory, version) >> 16 & 255;
    return symbols_find(module, "Py_NewRef") ? 10 : symbols_find(module, "PyCMethod_New") ? 9 : 0;
}

static bool try_python(struct process *process, const struct module *module)
{
    struct python *python = &process->python;
    if (!python->runtime) /* a program that embeds Python may hold the copy that is in use */
        python->runtime = symbols_find(module, "_PyRuntime");
    if (!symbols_find(module, "Py_Initialize"))
        return false;
    python->memory = process->modules.memory;
    if (python_layout_find(&python->layout, minor_version(module), python->memory, python->runtime))
        process->interpreter = module;
    else
        snprintf(process->problem, sizeof process->problem,
                 "Python's lines are read only from 64-bit CPython 3.%d to 3.%d", OLDEST_PYTHON,
                 NEWEST_PYTHON);
    return true;
}

/* The program goes first: an extension may load a libpython that nothing uses. */
static void find_python(struct process *process)
{
    const struct module *list = process->modules.list, *end = list + process->modules.count;
    for (const struct module *module = list; module < end; module++)
        if (module->is_program && try_python(process, module))
            return;
    for (const struct module *module = list; module < end; module++)
        if (text_starts_with(name_of_file(module->path), "libpython") &&
            try_python(process, module))
            return;
}

bool process_open(struct process *process, pid_t id, int memory)
{
    *process = (struct process){0};
    if (!modules_open(&process->modules, id, memory)) {
        snprintf(process->problem, sizeof process->problem, "its memory map cannot be read: %m");
        return false;
    }
    find_python(process);
    process->unwinds = native_attach(&process->unwinder, &process->modules);
    return true;
}

void process_close(struct process *process)
{
    modules_close(&process->modules);
}

bool process_prepare(struct process *process, const struct captured_thread *thread,
                     struct stack *scratch)
{
    scratch->count = 0;
    if (!process->unwinds || !thread->registers.pc ||
        native_unwind(&process->unwinder, thread, process->interpreter, scratch)) {
        naming_ask(&process->naming, scratch);
        return true;
    }
    uint64_t hash = 0, last = process->last_prepared;
    for (size_t i = 0; i < scratch->count; i++)
        hash = hash * 31 + scratch->frames[i].address;
    process->last_prepared = hash;
    if (hash != last)
        naming_ask(&process->naming, scratch);
    return hash != last;
}

void process_read_stack(struct process *process, const struct captured_thread *thread,
                        struct stack *stack)
{
    const struct module *interpreter = process->interpreter;
    stack->activity = thread->activity;
    stack->program = interpreter && interpreter->is_program ? "" : process->modules.program;
    stack->count = 0;
    stack->lacks_native = !process->unwinds || !thread->registers.pc;
    if (!stack->lacks_native) {
        native_unwind(&process->unwinder, thread, interpreter, stack);
        naming_fill(&process->naming, &process->modules, stack);
    }
    if (interpreter) {
        pid_t own_id = (pid_t)process_status(thread->id, "NSpid", 10);
        python_read_stack(&process->python, own_id ? own_id : thread->id,
                          thread->id == process->modules.process, stack);
    }
}

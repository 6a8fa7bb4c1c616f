#include "spank/watch/stack/naming.h"

#include "spank/watch/stack/names.h"

static const struct symbol *note(struct naming *naming, uint64_t address)
{
    static const struct symbol unknown;
    for (size_t i = 0; i < naming->count; i++)
        if (naming->symbols[i].address == address)
            return &naming->symbols[i];
    if (naming->count == MOST_SYMBOLS)
        return &unknown;
    naming->symbols[naming->count] = (struct symbol){.address = address};
    return &naming->symbols[naming->count++];
}

void naming_ask(struct naming *naming, const struct stack *stack)
{
    for (size_t i = 0; i < stack->count && stack->frames[i].native; i++) {
        note(naming, stack->frames[i].address - !stack->frames[i].interrupted);
        note(naming, stack->frames[i].callee);
    }
}

static void answer(struct naming *naming, const struct modules *modules)
{
    struct symbol *open = naming->symbols + naming->answered;
    size_t count = naming->count - naming->answered;
    for (const struct module *module = modules->list; module < modules->list + modules->count;
         module++) {
        size_t i = 0;
        while (i < count && !module_has_code_at(module, open[i].address))
            i++;
        if (i < count)
            symbols_name(module, open, count);
    }
    naming->answered = naming->count;
}

void naming_fill(struct naming *naming, const struct modules *modules, struct stack *stack)
{
    naming_ask(naming, stack);
    answer(naming, modules);
    for (size_t i = 0; i < stack->count && stack->frames[i].native; i++) {
        struct frame *frame = &stack->frames[i];
        const char *function = note(naming, frame->address - !frame->interrupted)->name;
        const char *entry = note(naming, frame->callee)->name;
        name_of_symbol(frame->function, sizeof frame->function, function ? function : "");
        name_of_symbol(frame->entry, sizeof frame->entry, entry ? entry : "");
    }
}

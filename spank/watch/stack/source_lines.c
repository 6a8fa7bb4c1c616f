#include "spank/watch/stack/source_lines.h"

#include "spank/base/text.h"
#include "spank/watch/stack/names.h"
#include "spank/watch/stack/owner.h"

#include <dwarf.h>
#include <string.h>

enum { MOST_FRAMES = 16, DEEPEST_SCOPE = 64, DEEPEST_NAMESPACE = 8 };

/* libdw's own search needs .debug_aranges, which clang does not write. */
static bool find_unit(Dwarf *dwarf, Dwarf_Addr address, Dwarf_Die *unit)
{
    if (dwarf_addrdie(dwarf, address, unit))
        return true;
    for (Dwarf_CU *next = NULL; dwarf_get_units(dwarf, next, &next, NULL, NULL, unit, NULL) == 0;)
        if (dwarf_haspc(unit, address) > 0)
            return true;
    return false;
}

static bool find_child(Dwarf_Die *parent, Dwarf_Addr address, Dwarf_Die *found, int depth)
{
    Dwarf_Die child;
    for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child)) {
        if (dwarf_haspc(&child, address) > 0) {
            *found = child;
            return true;
        }
        int tag = dwarf_tag(&child);
        if ((tag == DW_TAG_namespace || tag == DW_TAG_module) && depth < DEEPEST_NAMESPACE &&
            find_child(&child, address, found, depth + 1))
            return true;
    }
    return false;
}

/* Outermost first. */
static size_t find_inlined_calls(Dwarf_Die scope, Dwarf_Addr address, Dwarf_Die *calls)
{
    size_t count = 0;
    for (int depth = 0; depth < DEEPEST_SCOPE && find_child(&scope, address, &scope, 0); depth++)
        if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
            calls[count++] = scope;
    return count;
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) == 0 ? number : 0;
}

static void set_line(struct frame *frame, const char *path, uint32_t line)
{
    if (path && line) {
        text_copy(frame->source, sizeof frame->source, name_of_file(path));
        frame->line = line;
    }
}

/* Returns how many frames it put in before this one. */
static size_t add_to_frame(const struct modules *modules, struct stack *stack, size_t index)
{
    struct frame *frame = &stack->frames[index];
    Dwarf_Addr address = frame->address - !frame->interrupted, bias;
    const struct module *module = modules_at(modules, address);
    Dwarf *dwarf = module ? dwfl_module_getdwarf(module->handle, &bias) : NULL;
    Dwarf_Die unit, calls[DEEPEST_SCOPE];
    Dwarf_Files *files;
    if (!dwarf || !find_unit(dwarf, address - bias, &unit) ||
        dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return 0;
    Dwarf_Line *row = dwarf_getsrc_die(&unit, address - bias);
    const char *path = dwarf_linesrc(row, NULL, NULL);
    int line = 0;
    dwarf_lineno(row, &line);

    size_t added = 0;
    for (size_t i = find_inlined_calls(unit, address - bias, calls); i-- > 0;) {
        const char *name = dwarf_diename(&calls[i]);
        if (name && path && !strstr(path, "/usr/include/") && !strstr(path, "/include/c++/") &&
            !owner_is_library_file(path) && stack->count < STACK_FRAMES) {
            memmove(frame + 1, frame, (stack->count++ - index - added++) * sizeof *frame);
            text_copy(frame->function, sizeof frame->function, name);
            *frame->entry = '\0';
            set_line(frame++, path, (uint32_t)line);
        }
        path = dwarf_filesrc(files, number_of(&calls[i], DW_AT_call_file), NULL, NULL);
        line = (int)number_of(&calls[i], DW_AT_call_line);
    }
    set_line(frame, path, (uint32_t)line);
    return added;
}

void source_lines_add(const struct modules *modules, struct stack *stack)
{
    for (size_t i = 0, done = 0; i < stack->count && done < MOST_FRAMES; i++) {
        if (stack->frames[i].native && owner_is_user(stack, &stack->frames[i])) {
            i += add_to_frame(modules, stack, i);
            done++;
        }
    }
}

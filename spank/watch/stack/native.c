#include "spank/watch/stack/native.h"

#include "spank/base/text.h"
#include "spank/watch/stack/memory.h"
#include "spank/watch/stack/symbols.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

enum { FARTHEST_FRAME_RECORD = 1 << 20, MOST_GUESSES = 32 };

struct walk {
    const struct modules *modules;
    const struct module *boundary;
    bool ended;
    size_t count;
    struct step {
        uint64_t address;
        bool interrupted;
    } steps[NATIVE_FRAMES + 1];
};

static bool read_stack(const struct unwinder *unwinder, uint64_t address, uint64_t *word)
{
    const struct captured_thread *thread = unwinder->thread;
    uint64_t offset = address - thread->registers.values[STACK_POINTER];
    if (offset >= thread->copy_size || thread->copy_size - offset < sizeof *word)
        return memory_read(unwinder->modules->memory, address, word, sizeof *word);
    memcpy(word, thread->copy + offset, sizeof *word);
    return true;
}

static bool read_for_libdw(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *argument)
{
    (void)dwfl;
    struct unwinder *unwinder = argument;
    if (!read_stack(unwinder, address, word))
        return false;
    if (address > unwinder->highest_read)
        unwinder->highest_read = address;
    *word &= UINT64_MAX >> (64 - ADDRESS_BITS); /* the rest may be a pointer's signature */
    return true;
}

static pid_t only_thread(Dwfl *dwfl, void *unwinder, void **thread)
{
    (void)dwfl;
    bool first = !*thread;
    *thread = unwinder;
    return first;
}

static bool give_registers(Dwfl_Thread *thread, void *argument)
{
    const struct registers *registers = &((struct unwinder *)argument)->registers;
    dwfl_thread_state_register_pc(thread, registers->pc);
    for (int i = 0; i < REGISTERS; i++) {
        uint64_t value = registers->values[i] & UINT64_MAX >> (64 - ADDRESS_BITS);
        if ((registers->complete || value) && !dwfl_thread_state_registers(thread, i, 1, &value))
            return false;
    }
    return true;
}

bool native_attach(struct unwinder *unwinder, const struct modules *modules)
{
    static const Dwfl_Thread_Callbacks callbacks = {.next_thread = only_thread,
                                                    .memory_read = read_for_libdw,
                                                    .set_initial_registers = give_registers};
    unwinder->modules = modules;
    return MACHINE_KNOWN && dwfl_attach_state(modules->dwfl, NULL, 1, &callbacks, unwinder);
}

/* A return address may be the first of the next function, or of the next line. */
static uint64_t inside(struct step step)
{
    return step.address - !step.interrupted;
}

static int take_step(Dwfl_Frame *frame, void *argument)
{
    struct walk *walk = argument;
    struct step *step = &walk->steps[walk->count];
    if (!dwfl_frame_pc(frame, &step->address, &step->interrupted))
        return DWARF_CB_ABORT;
    const struct module *module = modules_at(walk->modules, inside(*step));
    walk->ended = ++walk->count > NATIVE_FRAMES || (module && module == walk->boundary);
    return walk->ended ? DWARF_CB_ABORT : DWARF_CB_OK;
}

/* Whether the rule for this frame starts from the frame pointer. */
static bool needs_frame_pointer(const struct modules *modules, struct step step)
{
    const struct module *module = modules_at(modules, inside(step));
    Dwarf_Addr bias;
    Dwarf_CFI *rules = module ? dwfl_module_eh_cfi(module->handle, &bias) : NULL;
    Dwarf_Frame *rule;
    if (!rules || dwarf_cfi_addrframe(rules, inside(step) - bias, &rule) != 0)
        return false;
    Dwarf_Op *operations;
    size_t count;
    bool needs = dwarf_frame_cfa(rule, &operations, &count) == 0 && count > 0 &&
                 (operations->atom == DW_OP_breg0 + FRAME_POINTER ||
                  (operations->atom == DW_OP_bregx && operations->number == FRAME_POINTER));
    free(rule);
    return needs;
}

static void walk_stack(struct unwinder *unwinder, struct walk *walk)
{
    walk->count = 0;
    walk->ended = false;
    unwinder->highest_read = unwinder->registers.values[STACK_POINTER];
    dwfl_getthread_frames(walk->modules->dwfl, 1, take_step, walk);
}

static bool is_stuck(const struct walk *walk)
{
    return !walk->ended && walk->count &&
           needs_frame_pointer(walk->modules, walk->steps[walk->count - 1]);
}

/*
 * Of a sleeping thread we have no frame pointer, unless an inner function saved it. It points just
 * below the return address of the frame that needs it, so libdw is given each such place in turn.
 * Older calls have left return addresses too: the best is one from a call of this very function.
 */
static void guess_frame_pointer(struct unwinder *unwinder, struct walk *walk)
{
    const struct modules *modules = walk->modules;
    struct symbol function = {.address = inside(walk->steps[walk->count - 1])};
    symbols_name(modules_at(modules, function.address), &function, 1);
    uint64_t first = (unwinder->highest_read + 15) & ~(uint64_t)15, best = 0, word;
    size_t known = walk->count;
    int guesses = 0;
    for (uint64_t place = first; place - first < FARTHEST_FRAME_RECORD && guesses < MOST_GUESSES &&
                                 read_stack(unwinder, place + 8, &word);
         place += 16) {
        if (!modules_at(modules, word) || !machine_follows_call(modules->memory, word))
            continue;
        uint64_t callee = machine_callee(modules->memory, word);
        bool certain = function.name && callee == function.start;
        if (best && !certain)
            continue;
        guesses++;
        unwinder->registers.values[FRAME_POINTER] = place;
        walk_stack(unwinder, walk);
        if (walk->count <= known || is_stuck(walk) ||
            !modules_at(modules, inside(walk->steps[walk->count - 1])))
            continue;
        if (certain)
            return;
        best = place;
    }
    unwinder->registers.values[FRAME_POINTER] = best;
    walk_stack(unwinder, walk);
}

bool native_unwind(struct unwinder *unwinder, const struct captured_thread *thread,
                   const struct module *boundary, struct stack *stack)
{
    struct walk walk = {.modules = unwinder->modules, .boundary = boundary};
    unwinder->thread = thread;
    unwinder->registers = thread->registers;
    walk_stack(unwinder, &walk);
    if (RETURNS_BY_STACK && !thread->registers.complete && is_stuck(&walk))
        guess_frame_pointer(unwinder, &walk);

    for (size_t i = 0; i + walk.ended < walk.count; i++) {
        struct frame *frame = &stack->frames[stack->count++];
        *frame = (struct frame){.native = true,
                                .interrupted = walk.steps[i].interrupted,
                                .address = walk.steps[i].address};
        if (i + 1 < walk.count && !walk.steps[i + 1].interrupted)
            frame->return_address = walk.steps[i + 1].address;
        frame->callee = machine_callee(walk.modules->memory, frame->return_address);
        const struct module *module = modules_at(walk.modules, inside(walk.steps[i]));
        if (module)
            text_copy(frame->file, sizeof frame->file, module->path);
    }
    return walk.ended;
}

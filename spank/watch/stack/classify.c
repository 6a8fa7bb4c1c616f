#include "spank/watch/stack/classify.h"

#include "spank/watch/stack/names.h"
#include "spank/watch/stack/owner.h"
#include "spank/watch/stack/rules.h"

#include <string.h>

static const enum site_kind kinds[IMPORT + 1] = {[CHILDREN] = AT_CHILDREN,
                                                 [PEERS] = AT_PEERS,
                                                 [LOADER] = AT_LOADER,
                                                 [RENDEZVOUS] = AT_RENDEZVOUS};

struct reading {
    enum meaning meaning;
    size_t outermost; /* the last frame with that meaning */
    size_t user;      /* the first frame of the user's, or `count` */
    uint64_t exit_address;
    bool polls, in_engine;
};

static bool applies(const struct rule *rule, const struct stack *stack)
{
    return rule &&
           (!(rule->flags & IF_ASLEEP) || stack->activity != RUNNING || stack->lacks_native);
}

static struct reading read_library_frames(const struct stack *stack)
{
    struct reading reading = {0};
    bool unrelated = false; /* what an import or a signal's handler does is no part of a call */
    for (; reading.user < stack->count; reading.user++) {
        const struct frame *frame = &stack->frames[reading.user];
        if (owner_is_user(stack, frame))
            break;
        const struct rule *rule = unrelated ? NULL : rule_for(frame);
        unrelated |= (frame->interrupted && reading.user > 0) || (rule && rule->meaning == IMPORT);
        if (unrelated || !applies(rule, stack))
            continue;
        reading.polls |= rule->flags & POLLS;
        reading.in_engine |= rule->meaning == DELEGATES;
        if (rule->meaning < reading.meaning)
            continue;
        reading.meaning = rule->meaning;
        reading.outermost = reading.user;
        if (frame->native)
            reading.exit_address = frame->return_address;
    }
    return reading;
}

/* A module's own code runs beneath the import, so this looks past the user's frames. */
static bool is_importing(const struct stack *stack)
{
    for (size_t i = 0; i < stack->count; i++) {
        const struct rule *rule = stack->frames[i].native ? NULL : rule_for(&stack->frames[i]);
        if (rule && rule->meaning == IMPORT)
            return true;
    }
    return false;
}

/* Without code of the user's: an installed program's, else the first that has a line or a name. */
static size_t most_telling(const struct stack *stack, size_t from)
{
    size_t with_line = stack->count, with_name = stack->count;
    for (size_t i = stack->count; i-- > from;) {
        with_line = stack->frames[i].native ? with_line : i;
        with_name = *stack->frames[i].function ? i : with_name;
    }
    for (size_t i = with_line < stack->count ? with_line : from; i < stack->count; i++)
        if (owner_is_application(&stack->frames[i]))
            return i;
    return with_line < stack->count ? with_line : with_name < stack->count ? with_name : from;
}

/* Of Python's frames, the public one: `all_reduce`, not the decorator's `wrapper` around it. */
static size_t find_call(const struct stack *stack, size_t place, size_t outermost)
{
    for (size_t i = place; i-- > outermost;) {
        const struct frame *frame = &stack->frames[i];
        if (!frame->native && *frame->file != '<' &&
            !name_matches(frame->function, "_* <* *wrap* decorate* reraise_* cache_miss"))
            return i;
    }
    return outermost;
}

static uint64_t mix(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3; /* FNV-1a */
    return hash;
}

/* Leaves out the frames inside the call, which change while a thread spins or polls. */
static uint64_t identify(const struct stack *stack, size_t from)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (const struct frame *frame = stack->frames + from; frame < stack->frames + stack->count;
         frame++) {
        hash = mix(hash, frame->function, strlen(frame->function) + 1);
        hash = mix(hash, frame->file, strlen(frame->file) + 1);
        if (!frame->native)
            hash = mix(hash, &frame->line, sizeof frame->line);
        else if (!frame->interrupted)
            hash = mix(hash, &frame->address, sizeof frame->address);
    }
    return hash;
}

/* An import moves on from module to module beneath one line of the user's. */
static size_t innermost_line(const struct stack *stack)
{
    size_t i = 0;
    while (i < stack->count && stack->frames[i].native)
        i++;
    return i;
}

struct site classify(const struct stack *stack)
{
    struct reading reading = read_library_frames(stack);
    struct site site = {.kind = kinds[reading.meaning],
                        .is_users = reading.user < stack->count,
                        .joins = reading.meaning == JOINS,
                        .in_engine = reading.in_engine};
    bool waits = site.kind != AT_WORK;
    if ((site.kind == AT_WORK || site.kind == AT_CHILDREN) && is_importing(stack)) {
        site.kind = AT_IMPORT;
    } else if (site.kind == AT_WORK && stack->activity == REAPING) {
        site.kind = AT_CHILDREN;
        reading.outermost = reading.user ? reading.user - 1 : 0;
    }
    site.place = site.is_users ? reading.user : most_telling(stack, waits ? reading.outermost : 0);
    site.is_called =
        site.is_users || (site.place < stack->count && !stack->frames[site.place].native &&
                          owner_is_application(&stack->frames[site.place]));
    site.call = find_call(stack, site.place, reading.outermost);
    site.identity = identify(stack, site.kind == AT_IMPORT ? innermost_line(stack) : site.place);
    if (!reading.polls && site.kind == AT_PEERS)
        site.exit_address = reading.exit_address;
    return site;
}

bool classify_waits_through(const struct site *site, const struct site *other)
{
    if (site->kind != AT_WORK)
        return false;
    if (site->in_engine)
        return other->in_engine && other->kind == AT_PEERS;
    /* A library's own threads always wait, and mean nothing by it. */
    return site->joins && other->is_called && other->kind != AT_WORK && other->kind != AT_IMPORT &&
           other->kind != AT_CHILDREN;
}

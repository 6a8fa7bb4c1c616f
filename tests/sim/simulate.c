#include "tests/sim/simulate.h"

#include "libcoll/base/util.h"

#include <stdlib.h>

typedef struct {
    step_t step;
    int round;
    bool sending, receiving, finished, queued;
    int clock, arrival;
    long sent, received;
} actor_t;

typedef struct {
    const experiment_t *experiment;
    outcome_t outcome;
    int size, room; /* blocks of scratch and of landing */
    actor_t *actors;
    symbol_t *scratch, *landing;
    bool *talks; /* rank by rank */
    int *ready, ready_count;
} world_t;

symbol_t symbol_input(int rank, int block)
{
    return hash_step(hash_step(UINT64_MAX, (uint64_t)rank), (uint64_t)block);
}

symbol_t symbol_add(symbol_t a, symbol_t b, bool keeps_order)
{
    return keeps_order ? hash_step(1, a + b) : a + b;
}

static void *allocate(size_t rows, size_t columns, size_t size)
{
    void *memory = calloc(rows * columns, size);
    if (!memory)
        abort();
    return memory;
}

static void require(world_t *world, bool condition, const char *fault)
{
    if (!condition && !world->outcome.fault)
        world->outcome.fault = fault;
}

static symbol_t *cell(world_t *world, int rank, place_t place, int block)
{
    if (place == OUTPUT)
        return &world->outcome.outputs[(size_t)rank * world->outcome.blocks + block];
    return &world->scratch[(size_t)rank * world->room + (world->room > 1 ? block : 0)];
}

static symbol_t load(world_t *world, int rank, span_t span, int i)
{
    int block = (span.first + i) % world->outcome.blocks;
    const symbol_t *inputs = world->experiment->inputs;
    if (span.place == INPUT)
        return inputs ? inputs[rank] : symbol_input(rank, block);
    symbol_t value = *cell(world, rank, span.place, block);
    require(world, value != 0, "reads a block that was never written");
    return value;
}

static void store(world_t *world, int rank, span_t span, int i, symbol_t value)
{
    symbol_t *target = cell(world, rank, span.place, (span.first + i) % world->outcome.blocks);
    require(world, span.place != INPUT, "writes to the input");
    require(world, span.place != OUTPUT || *target == 0, "writes an output twice");
    *target = value;
}

static void wake(world_t *world, int rank)
{
    if (!world->actors[rank].queued)
        world->ready[world->ready_count++] = rank;
    world->actors[rank].queued = true;
}

static bool fits(const world_t *world, span_t span)
{
    return span.first >= 0 && span.count > 0 && span.count <= world->room &&
           span.first + span.count <= world->outcome.blocks;
}

static void try_transfer(world_t *world, int from, int to)
{
    actor_t *sender = &world->actors[from], *receiver = &world->actors[to];
    if (!sender->sending || sender->step.to != to || !receiver->receiving ||
        receiver->step.from != from)
        return;
    span_t sent = sender->step.send, into = receiver->step.into;
    require(world, fits(world, sent) && fits(world, into), "a span is out of bounds");
    require(world, sent.count == into.count, "a send and its receive differ in size");
    require(world,
            !world->experiment->reduces ||
                (sent.first == into.first && sent.place == receiver->step.sent_from),
            "a receiver is wrong about what arrives");
    for (int i = 0; i < sent.count && !world->outcome.fault; i++)
        world->landing[(size_t)to * world->room + i] = load(world, from, sent, i);
    sender->sending = receiver->receiving = false;
    sender->sent += sent.count;
    receiver->received += sent.count;
    receiver->arrival = sender->clock + 1;
    world->talks[(size_t)from * world->size + to] = true;
    wake(world, from);
    wake(world, to);
}

static void complete_step(world_t *world, int rank)
{
    actor_t *actor = &world->actors[rank];
    const step_t *step = &actor->step;
    const symbol_t *landed = &world->landing[(size_t)rank * world->room];
    require(world, step->action != COMBINE || step->with.place != OUTPUT,
            "adds to a value that is already rounded");
    for (int i = 0; step->action != NOTHING && i < step->into.count; i++) {
        symbol_t value = step->action == STORE ? landed[i] : load(world, rank, step->with, i);
        if (step->action == COMBINE)
            value = symbol_add(value, landed[i], world->experiment->keeps_order);
        store(world, rank, step->into, i, value);
    }
    actor->clock += step->to != NOBODY;
    if (actor->arrival > actor->clock)
        actor->clock = actor->arrival;
}

static void run_actor(world_t *world, int rank)
{
    const experiment_t *experiment = world->experiment;
    actor_t *actor = &world->actors[rank];
    step_t *step = &actor->step;
    while (!actor->finished && !actor->sending && !actor->receiving && !world->outcome.fault) {
        if (actor->round > 0)
            complete_step(world, rank);
        actor->finished =
            !algo_step(experiment->algorithm, experiment->shape, rank, actor->round++, step);
        actor->sending = !actor->finished && step->to != NOBODY;
        actor->receiving = !actor->finished && step->from != NOBODY;
        require(world,
                step->to >= NOBODY && step->to < world->size && step->to != rank &&
                    step->from >= NOBODY && step->from < world->size && step->from != rank,
                "names a rank that is no peer");
        if (actor->sending && !world->outcome.fault)
            try_transfer(world, rank, step->to);
        if (actor->receiving && !world->outcome.fault)
            try_transfer(world, step->from, rank);
    }
}

static void summarise(world_t *world)
{
    outcome_t *outcome = &world->outcome;
    for (int rank = 0; rank < world->size; rank++) {
        const actor_t *actor = &world->actors[rank];
        int peers = 0;
        for (int peer = 0; peer < world->size; peer++)
            peers += world->talks[(size_t)rank * world->size + peer];
        require(world, actor->finished, "deadlock");
        outcome->depth = actor->clock > outcome->depth ? actor->clock : outcome->depth;
        outcome->most_peers = peers > outcome->most_peers ? peers : outcome->most_peers;
        outcome->most_sent = (long)max_size(actor->sent, outcome->most_sent);
        outcome->most_received = (long)max_size(actor->received, outcome->most_received);
    }
}

outcome_t simulate(const experiment_t *experiment)
{
    int size = experiment->shape.size, blocks = experiment->algorithm->blocks(size);
    int room = experiment->algorithm->neighbours_only ? 1 : blocks;
    world_t world = {
        experiment,
        {.blocks = blocks, .outputs = allocate(size, blocks, sizeof(symbol_t))},
        size,
        room,
        .actors = allocate(size, 1, sizeof(actor_t)),
        .scratch = allocate(size, room, sizeof(symbol_t)),
        .landing = allocate(size, room, sizeof(symbol_t)),
        .talks = allocate(size, size, sizeof(bool)),
        .ready = allocate(size, 1, sizeof(int)),
    };
    int root = experiment->shape.root;
    if (experiment->root_has_output)
        *cell(&world, root, OUTPUT, 0) = load(&world, root, (span_t){INPUT, 0, 1}, 0);
    for (int rank = 0; rank < size; rank++)
        wake(&world, rank);
    while (world.ready_count > 0) {
        int rank = world.ready[--world.ready_count];
        run_actor(&world, rank);
        world.actors[rank].queued = false;
    }
    summarise(&world);
    free(world.actors);
    free(world.scratch);
    free(world.landing);
    free(world.talks);
    free(world.ready);
    return world.outcome;
}

#include "libcoll/select/select.h"

#include <stdio.h>
#include <string.h>

/*
 * The bytes that a core moves from another's cache in the time of one hand-over between them.
 * It plays the part in a node that the ratio of hop to byte plays on the network.
 */
#define HAND_OVER_BYTES (4 * KIB)

static const algorithm_t *const candidates[CALL_BROADCAST + 1][MAX_CANDIDATES] = {
    [CALL_ALLREDUCE] = {&doubling_allreduce, &ring_allreduce, &halving_allreduce},
    [CALL_REDUCE] = {&binomial_reduce, &chain_reduce},
    [CALL_REDUCE_SCATTER] = {&ring_reduce_scatter, &doubling_reduce_scatter,
                             &halving_reduce_scatter},
    [CALL_ALLGATHER] = {&ring_allgather, &bruck_allgather},
    [CALL_ALLTOALL] = {&pairwise_alltoall},
    [CALL_GATHER] = {&binomial_gather},
    [CALL_SCATTER] = {&binomial_scatter},
    [CALL_BROADCAST] = {&binomial_broadcast, &chain_broadcast},
};

/* A call, as far as planning cares. */
typedef struct {
    call_kind_t pattern;
    size_t count;
    size_t element; /* bytes, in the widest form that travels */
    int root;
    bool has_blocks; /* the count is per rank */
} job_t;

static bool allowed(const selector_t *selector, const algorithm_t *algorithm)
{
    if (selector->reproducible && !algorithm->reproducible)
        return false;
    if (selector->algo == ALGO_RING || selector->algo == ALGO_TREE)
        return algorithm->neighbours_only == (selector->algo == ALGO_RING);
    return true;
}

static void menu_init(menu_t *menu, const selector_t *selector, int size)
{
    for (int pattern = CALL_ALLREDUCE; size > 1 && pattern <= CALL_BROADCAST; pattern++) {
        const algorithm_t *const *list = candidates[pattern];
        for (int i = 0, count = 0; i < MAX_CANDIDATES && list[i]; i++)
            if (!list[1] || allowed(selector, list[i]))
                menu->candidates[pattern][count++] = cost_profile(list[i], size);
    }
}

size_t select_chunk_bytes(const settings_t *settings)
{
    size_t chunk = settings->test_chunk / CACHE_LINE * CACHE_LINE;
    return chunk ? min_size(chunk, CHUNK_BYTES) : CHUNK_BYTES;
}

/*
 * A rank keeps a window of LANES messages in flight, whatever the number of nodes. TCP's sockets
 * hold more, and a chunk stays in the cache. RDMA has only the window, in which 400 Gbit/s need
 * 1 MB at 20 us a round, and equal waves keep more than half of it full.
 */
size_t select_message_bytes(links_t links, size_t chunk_bytes, size_t bytes)
{
    size_t chunks = links.rdma ? AREA_BYTES / CHUNK_BYTES + 1 : (size_t)(links.rails / links.teams);
    size_t window = LANES * min_size(chunks * chunk_bytes, AREA_BYTES);
    size_t messages = LANES * max_size(divide_up(bytes, window), 1);
    return max_size(round_up(divide_up(bytes, messages), CACHE_LINE), chunk_bytes);
}

void selector_init(selector_t *selector, const topology_t *topology, const settings_t *settings,
                   size_t slot_bytes, bool crowded)
{
    *selector = (selector_t){topology,
                             settings->algo,
                             settings->reproducible,
                             .chunk_bytes = select_chunk_bytes(settings),
                             .slot_bytes = slot_bytes,
                             .crowded = crowded,
                             .links = {1, 1, false}};
    if (select_uses_messages(selector)) {
        menu_init(&selector->flat, selector, topology->size);
        menu_init(&selector->leaders, selector, topology->nodes);
    } else if (topology->size > 1 && selector->algo != ALGO_HIERARCHY) {
        selector->tiny_bytes = min_size(HAND_OVER_BYTES, slot_bytes) / (size_t)(topology->size - 1);
    }
}

static call_kind_t pattern_of(call_kind_t kind)
{
    if (kind <= CALL_BROADCAST)
        return kind;
    if (kind == CALL_REDUCE_SCATTERV)
        return CALL_REDUCE_SCATTER;
    return kind == CALL_ALLTOALLV ? CALL_ALLTOALL : CALL_ALLGATHER;
}

static job_t job_of(const signature_t *signature)
{
    if (signature->count == 0)
        return (job_t){CALL_ALLREDUCE, .element = 1};
    const call_traits_t *traits = &call_traits[signature->kind];
    return (job_t){
        .pattern = pattern_of(signature->kind),
        .count = signature->count,
        .element = (traits->reduces ? dtype_partial_bytes : dtype_bytes)(signature->dtype),
        .root = traits->uneven ? 0 : signature->root,
        .has_blocks = traits->input_blocks || traits->output_blocks,
    };
}

/* Equal slices of at most `most_bytes`: a short last one would cost a full latency. */
static void cut(plan_t *plan, const job_t *job, size_t most_bytes)
{
    size_t most = max_size(most_bytes / job->element, 1);
    size_t even = divide_up(job->count, max_size(divide_up(job->count, most), 1));
    plan->slice = min_size(round_up(even, CACHE_LINE), most);
    plan->slices = plan->slice ? divide_up(job->count, plan->slice) : 1;
}

static stage_t *add_stage(plan_t *plan, stage_kind_t kind, call_kind_t pattern, int blocks)
{
    stage_t *stage = &plan->stages[plan->stage_count++];
    *stage = (stage_t){kind, pattern, .blocks = blocks, .input = USER_INPUT, .output = USER_OUTPUT};
    return stage;
}

static stage_t *add_node_stage(plan_t *plan, const topology_t *topology, stage_kind_t kind,
                               call_kind_t pattern, int local_root)
{
    const call_traits_t *traits = &call_traits[pattern];
    bool split = kind == STAGE_NODE_RING || traits->input_blocks || traits->output_blocks;
    stage_t *stage = add_stage(plan, kind, pattern, split ? topology->local_size : 1);
    stage->shape = (shape_t){topology->local_size, local_root};
    stage->member = topology->local_rank;
    return stage;
}

/* The ring moves fewer bytes than an exchange, but takes a hand-over for each rank. */
static bool node_ring_pays(const selector_t *selector, size_t bytes)
{
    size_t ranks = (size_t)selector->topology->local_size;
    if (ranks == 1 || (selector->reproducible && ranks > 2))
        return false;
    /* On shared cores the ranks' bytes add up, so saving them pays sooner. */
    size_t block = (selector->crowded ? 2 : 4) * HAND_OVER_BYTES;
    return bytes >= ranks * min_size(block, selector->slot_bytes);
}

/* It saves every rank from adding everything. On shared cores it costs a context switch. */
static bool second_exchange_pays(const selector_t *selector, size_t bytes)
{
    size_t ranks = (size_t)selector->topology->size;
    size_t worth = min_size(2 * HAND_OVER_BYTES, selector->slot_bytes);
    return ranks > 2 && bytes > (selector->crowded ? 3 : 1) * worth / (ranks - 2);
}

static void plan_node(const selector_t *selector, const job_t *job, plan_t *plan)
{
    const topology_t *topology = selector->topology;
    size_t ranks = (size_t)topology->size, bytes = job->count * job->element;
    size_t slot = selector->slot_bytes;
    bool sums_whole = job->pattern == CALL_ALLREDUCE || job->pattern == CALL_REDUCE;

    if (job->pattern == CALL_ALLREDUCE && selector->algo == ALGO_HIERARCHY) {
        bool ring = node_ring_pays(selector, bytes);
        add_node_stage(plan, topology, ring ? STAGE_NODE_RING : STAGE_EXCHANGE, CALL_REDUCE, 0);
        add_node_stage(plan, topology, STAGE_EXCHANGE, CALL_BROADCAST, 0)->input = USER_OUTPUT;
        cut(plan, job, ring ? ranks * slot : slot);
    } else if (sums_whole && node_ring_pays(selector, bytes)) {
        add_node_stage(plan, topology, STAGE_NODE_RING, job->pattern, job->root);
        cut(plan, job, ranks * slot);
    } else if (job->pattern == CALL_ALLREDUCE && second_exchange_pays(selector, bytes)) {
        add_node_stage(plan, topology, STAGE_EXCHANGE, CALL_REDUCE_SCATTER, 0);
        add_node_stage(plan, topology, STAGE_EXCHANGE, CALL_ALLGATHER, 0)->input = USER_OUTPUT;
        cut(plan, job, slot);
    } else {
        add_node_stage(plan, topology, STAGE_EXCHANGE, job->pattern, job->root);
        cut(plan, job,
            call_traits[job->pattern].input_blocks && ranks > 1 ? slot / (ranks - 1) : slot);
    }
}

/* Chooses the cheapest candidate for one of `shards` equal parts, and cuts the plan for it. */
static const profile_t *cheapest(const selector_t *selector, const menu_t *menu, const job_t *job,
                                 bool carries, size_t shards, plan_t *plan)
{
    const profile_t *list = menu->candidates[job->pattern], *best = list;
    size_t count = job->has_blocks ? job->count : divide_up(job->count, shards);
    size_t sharers = divide_up(shards, (size_t)selector->links.rails);
    uint64_t best_time = UINT64_MAX;
    for (int i = 0; i < MAX_CANDIDATES && list[i].algorithm; i++) {
        size_t blocks = (size_t)list[i].blocks, per_count = job->has_blocks ? blocks : 1;
        size_t bytes = count * job->element * per_count, chunk = selector->chunk_bytes;
        /* Fewer messages are cheaper, as long as no more is in flight than in full lanes. */
        size_t slice_bytes =
            blocks * (bytes <= LANES * blocks * chunk
                          ? 2 * chunk
                          : select_message_bytes(selector->links, chunk, divide_up(bytes, blocks)));
        bool one_block_at_a_time =
            list[i].algorithm->neighbours_only || job->pattern == CALL_ALLTOALL;
        if (carries || !one_block_at_a_time)
            slice_bytes = min_size(slice_bytes, AREA_BYTES);
        uint64_t time = cost_picoseconds(&list[i], bytes * sharers, slice_bytes * sharers);
        if (time < best_time) {
            best = &list[i];
            best_time = time;
            cut(plan, job, job->has_blocks ? slice_bytes / blocks : slice_bytes * shards);
        }
    }
    return best;
}

static void plan_flat(const selector_t *selector, const job_t *job, plan_t *plan)
{
    const topology_t *topology = selector->topology;
    const profile_t *best = cheapest(selector, &selector->flat, job, false, 1, plan);
    stage_t *stage = add_stage(plan, STAGE_MESSAGES, job->pattern, best->blocks);
    stage->algorithm = best->algorithm;
    stage->shape = (shape_t){topology->size, job->root};
    stage->member = topology->rank;
    stage->root_rank = job->root;
    /* In order of nodes, a ring enters and leaves each node once, however the ranks are placed. */
    if (best->algorithm->neighbours_only) {
        stage->members = topology->by_node;
        stage->member = topology->position[topology->rank];
        stage->shape.root = topology->position[job->root];
    }
}

/* In node, across the nodes' leaders, in node. The root leads its own node. */
static void plan_hierarchy(const selector_t *selector, const job_t *job, plan_t *plan)
{
    const topology_t *topology = selector->topology;
    int node = topology->node_of[topology->rank], root_node = topology->node_of[job->root];
    int leader = node == root_node ? topology_local_rank(topology, job->root) : 0;
    bool reduces = job->pattern != CALL_BROADCAST;
    const profile_t *best = cheapest(selector, &selector->leaders, job, true, 1, plan);

    if (reduces) {
        bool ring = node_ring_pays(selector, plan->slice * job->element);
        stage_kind_t kind = ring ? STAGE_NODE_RING : STAGE_EXCHANGE;
        add_node_stage(plan, topology, kind, CALL_REDUCE, leader)->output = CARRY;
    }
    if (topology->local_rank == leader) {
        stage_t *stage = add_stage(plan, STAGE_MESSAGES, job->pattern, best->blocks);
        stage->algorithm = best->algorithm;
        stage->input = reduces ? CARRY : USER_INPUT;
        stage->shape = (shape_t){topology->nodes, root_node};
        stage->member = node;
        stage->members = topology->leaders;
        stage->root_rank = job->root;
    }
    if (job->pattern != CALL_REDUCE)
        add_node_stage(plan, topology, STAGE_EXCHANGE, CALL_BROADCAST, leader)->input = USER_OUTPUT;
}

/* 0 if the call is too small for shards, or of a kind that has none. */
static int count_shards(const selector_t *selector, const job_t *job)
{
    const topology_t *topology = selector->topology;
    size_t bytes = job->count * job->element, chunk = selector->chunk_bytes;
    if (job->pattern == CALL_ALLGATHER || job->pattern == CALL_REDUCE_SCATTER) {
        /* Uneven nodes take several passes, and each adds its latency. */
        bool pays = topology->fewest == topology->most || bytes * (size_t)topology->size >= chunk;
        return pays ? topology->fewest : 0;
    }
    if (job->has_blocks || bytes < chunk)
        return 0;
    int shards = (int)min_size(2 * bytes / chunk, (size_t)topology->fewest);
    return shards < selector->links.teams ? shards : shards - shards % selector->links.teams;
}

/* Each of a node's ranks runs the algorithm on its shard, with its like on the other nodes. */
static void plan_shards(const selector_t *selector, const job_t *job, int shards, plan_t *plan)
{
    const topology_t *topology = selector->topology;
    int node = topology->node_of[topology->rank], root_node = topology->node_of[job->root];
    const profile_t *best =
        cheapest(selector, &selector->leaders, job, false, (size_t)shards, plan);
    if (job->pattern == CALL_BROADCAST && node == root_node)
        add_node_stage(plan, topology, STAGE_EXCHANGE, CALL_BROADCAST,
                       topology_local_rank(topology, job->root));
    stage_t *stage = add_stage(plan, STAGE_SHARDS, job->pattern, best->blocks);
    stage->algorithm = best->algorithm;
    stage->shape = (shape_t){topology->nodes, root_node};
    stage->member = node;
    stage->root_rank = job->root;
    stage->topology = topology;
    stage->shards = shards;
    stage->passes = job->has_blocks || shards == topology->fewest
                        ? (int)divide_up((size_t)topology->most, (size_t)shards)
                        : 1;
    /* In place, a reduce-scatter's result replaces the block of rank 0. */
    stage->first_pass = job->has_blocks ? topology_first_shard(topology, 0) / shards : 0;
    stage->first_shard = topology_first_shard(topology, topology->rank);
}

bool select_shares_memory(const selector_t *selector)
{
    return selector->algo == ALGO_AUTO || selector->algo == ALGO_HIERARCHY;
}

bool select_uses_messages(const selector_t *selector)
{
    return selector->topology->size > 1 &&
           (!select_shares_memory(selector) || selector->topology->nodes > 1);
}

void select_plan(const selector_t *selector, const signature_t *signature, plan_t *plan)
{
    const topology_t *topology = selector->topology;
    job_t job = job_of(signature);
    /* A hierarchy's order of additions depends on the placement. */
    bool fixed_order = selector->reproducible && job.count && call_traits[job.pattern].reduces;
    plan->stage_count = 0;

    if (!select_uses_messages(selector)) {
        plan_node(selector, &job, plan);
        return;
    }
    bool layered = select_shares_memory(selector) && topology->most > 1 && !fixed_order;
    int shards = layered ? count_shards(selector, &job) : 0;
    if (shards)
        plan_shards(selector, &job, shards, plan);
    else if (layered && !job.has_blocks)
        plan_hierarchy(selector, &job, plan);
    else
        plan_flat(selector, &job, plan);
}

bool select_direct(const selector_t *selector, const signature_t *signature, plan_t *plan)
{
    const topology_t *topology = selector->topology;
    job_t job = job_of(signature);
    /* It saves a copy and costs a second hand-over. */
    if (select_uses_messages(selector) || topology->size == 1 ||
        call_traits[signature->kind].uneven ||
        job.count * job.element < min_size(HAND_OVER_BYTES, selector->slot_bytes))
        return false;
    plan->slice = job.count;
    plan->slices = 1;
    plan->stage_count = 0;
    add_node_stage(plan, topology, STAGE_DIRECT, job.pattern, job.root);
    return true;
}

void select_counts(const selector_t *selector, plan_t *plan)
{
    *plan = (plan_t){.slices = 1};
    add_node_stage(plan, selector->topology, STAGE_COUNTS, CALL_ALLTOALL, 0);
}

void plan_describe(const plan_t *plan, char *text, size_t size)
{
    static const char *const names[] = {
        [STAGE_EXCHANGE] = "shared-memory exchange",
        [STAGE_NODE_RING] = "shared-memory ring",
        [STAGE_DIRECT] = "direct access to shared buffers",
        [STAGE_COUNTS] = "shared-memory exchange with counts",
    };
    text[0] = '\0';
    for (int i = 0; i < plan->stage_count; i++) {
        const stage_t *stage = &plan->stages[i];
        size_t used = strlen(text);
        if (stage->shards)
            snprintf(text + used, size - used, "%s%s over %d nodes in %d shard%s",
                     i ? ", then " : "", stage->algorithm->name, stage->shape.size, stage->shards,
                     stage->shards == 1 ? "" : "s");
        else
            snprintf(text + used, size - used, "%s%s over %d ranks", i ? ", then " : "",
                     stage->algorithm ? stage->algorithm->name : names[stage->kind],
                     stage->shape.size);
    }
}

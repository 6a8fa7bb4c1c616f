#include "libcoll/stage/shard_view.h"

static bool has_blocks(const shards_t *shards)
{
    return shards->slice.total == SIZE_MAX;
}

static void choose_shards(shards_t *shards, const stage_t *stage, int pass)
{
    const topology_t *topology = stage->topology;
    shards->first = pass * stage->shards;
    shards->count = stage->shards;
    if (has_blocks(shards) && shards->first + shards->count > topology->most)
        shards->count = topology->most - shards->first;
    int size = topology->local_size,
        index = (stage->first_shard + size - shards->first % size) % size;
    shards->own = index < shards->count ? shards->first + index : NOBODY;
}

/* Of a slice without blocks. */
static size_t start_of(const shards_t *shards, int shard)
{
    return min_size((size_t)(shard - shards->first) * shards->length, shards->slice.total);
}

static void narrow(view_t *view, const shards_t *shards)
{
    size_t start = start_of(shards, shards->own);
    view->total = start_of(shards, shards->own + 1) - start;
    view->block = shards->block;
    for (place_t place = INPUT; place <= OUTPUT; place++) {
        view->areas[place].data = view_at(view, place, 0, start);
        view->areas[place].stride = view->block * view->areas[place].element;
    }
}

void shards_cut(shards_t *shards, view_t *view, const buffers_t *buffers, const stage_t *stage,
                size_t first, size_t most, int pass, char *scratch, char *carry)
{
    view_slice(&shards->slice, buffers, stage, first, most, scratch, carry);
    choose_shards(shards, stage, pass);
    *view = shards->slice;
    area_t *sums = &view->areas[SCRATCH];
    if (has_blocks(shards)) {
        shards->block = view->block;
        shards->length = view->block * (size_t)stage->shape.size;
    } else {
        size_t line = CACHE_LINE / sums->element;
        shards->length = round_up(divide_up(view->total, (size_t)shards->count), line);
        shards->block = round_up(divide_up(shards->length, (size_t)stage->blocks), line);
        if (shards->own != NOBODY)
            narrow(view, shards);
    }
    sums->stride = stage->algorithm->neighbours_only ? 0 : view->block * sums->element;
    if (!sums->partial)
        return;
    view->areas[INPUT] = (area_t){carry, sums->stride, sums->element, NULL, true};
    /* The result is on its way to the root. */
    if (stage->pattern == CALL_REDUCE && stage->topology->rank != stage->root_rank)
        view->areas[OUTPUT].data = scratch;
}

stretch_t shards_stretch(const shards_t *shards, const stage_t *stage, place_t place, int shard,
                         size_t at, size_t end)
{
    const view_t *slice = &shards->slice;
    int block = 0;
    size_t start = at, present, span = end - at;
    if (has_blocks(shards)) {
        block = stage_owner(stage, shard, (int)(at / shards->block));
        start = at % shards->block;
        present = block == NOBODY ? 0 : view_length(slice, place, block);
        span = min_size(span, shards->block - start);
    } else {
        start += start_of(shards, shard);
        present = start_of(shards, shard + 1);
    }
    size_t count = min_size(present - min_size(present, start), span);
    return (stretch_t){count ? view_at(slice, place, block, start) : NULL, count, span - count};
}

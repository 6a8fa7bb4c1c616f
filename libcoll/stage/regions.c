/* A call's buffers are registered whole. Chunk by chunk, UCX's cache would merge them ever anew. */
#include "libcoll/stage/stage.h"

enum { OUTPUT_REGION, INPUT_REGION, FIRST_POOL_REGION };

static void find_extent(const run_t *run, bool input, region_t *region)
{
    const buffers_t *call = &run->call;
    const topology_t *topology = run->selector->topology;
    const call_traits_t *traits = &call_traits[call->signature->kind];
    size_t element = dtype_bytes(call->signature->dtype), first = 0, end = call->signature->count;
    if (call->uneven) {
        const blocks_t *blocks = input ? &call->uneven->input : &call->uneven->output;
        first = blocks->offsets ? SIZE_MAX : 0;
        end = blocks->offsets ? 0 : blocks->counts[topology->rank];
        for (int rank = 0; blocks->offsets && rank < topology->size; rank++) {
            if (!blocks->counts[rank])
                continue;
            first = min_size(first, blocks->offsets[rank]);
            end = max_size(end, blocks->offsets[rank] + blocks->counts[rank]);
        }
    } else if (input ? traits->input_blocks : traits->output_blocks) {
        end *= (size_t)topology->size;
    }
    char *data = input ? (char *)call->send : call->recv;
    if (data && first < end)
        *region = (region_t){data + first * element, .bytes = (end - first) * element};
}

region_t *run_region(run_t *run, const char *data, size_t bytes)
{
    region_t *regions = run->regions;
    if (!regions[FIRST_POOL_REGION].data) {
        find_extent(run, false, &regions[OUTPUT_REGION]);
        find_extent(run, true, &regions[INPUT_REGION]);
        for (int area = 0; area < AREAS; area++)
            regions[FIRST_POOL_REGION + area] = (region_t){
                lane_area(run, &(lane_t){.index = 0}, area), .bytes = LANES * AREA_BYTES};
    }
    for (region_t *region = regions; region < regions + FIRST_POOL_REGION + AREAS; region++) {
        uintptr_t offset = (uintptr_t)data - (uintptr_t)region->data;
        if (offset < region->bytes && bytes <= region->bytes - offset)
            return region;
    }
    return NULL;
}

void run_release(run_t *run)
{
    if (!run->regions[FIRST_POOL_REGION].data)
        return;
    for (int i = 0; i < FIRST_POOL_REGION + AREAS; i++)
        ucx_release(&run->regions[i]);
    memset(run->regions, 0, sizeof run->regions);
}

#include "libcoll/stage/view.h"

static inline area_t area_of(const buffers_t *buffers, buffer_t buffer, size_t first, char *carry)
{
    const signature_t *signature = buffers->signature;
    if (buffer == CARRY)
        return (area_t){carry, 0, dtype_partial_bytes(signature->dtype), NULL, true};
    const call_traits_t *traits = &call_traits[signature->kind];
    bool input = buffer == USER_INPUT,
         blocks = input ? traits->input_blocks : traits->output_blocks;
    size_t element = dtype_bytes(signature->dtype);
    area_t area = {input ? (char *)buffers->send : buffers->recv,
                   blocks ? signature->count * element : 0, element, NULL, false};
    if (buffers->uneven)
        area.blocks = input ? &buffers->uneven->input : &buffers->uneven->output;
    else if (area.data)
        area.data += first * element;
    return area;
}

void view_slice(view_t *view, const buffers_t *buffers, const stage_t *stage, size_t first,
                size_t most, char *scratch, char *carry)
{
    const signature_t *signature = buffers->signature;
    area_t *input = &view->areas[INPUT], *output = &view->areas[OUTPUT];
    bool reduces = call_traits[signature->kind].reduces;
    size_t length = min_size(most, signature->count - first);
    size_t wide = (reduces ? dtype_partial_bytes : dtype_bytes)(signature->dtype);

    *input = area_of(buffers, stage->input, first, carry);
    *output = area_of(buffers, stage->output, first, carry);
    view->first = first;
    view->block = view->total = length;
    if (input->stride || output->stride) {
        view->total = SIZE_MAX;
    } else if (stage->blocks > 1) {
        view->block = round_up(divide_up(length, (size_t)stage->blocks), CACHE_LINE / wide);
        input->stride = view->block * input->element;
        output->stride = view->block * output->element;
    }
    if (stage->algorithm)
        view->areas[SCRATCH] =
            (area_t){scratch, stage->algorithm->neighbours_only ? 0 : view->block * wide, wide,
                     NULL, reduces};
}

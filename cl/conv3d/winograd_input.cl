/* The input stage of winograd.cl. */
#include "conv3d/winograd_guard.cl"

INLINE void transform_run(const cell_reader *cells, const box *run, int tiles,
                          __global floatv *slots, magnitudes seen[RUN])
{
    column kept[KEPT_COLUMNS];
    uint columns = 0;
#pragma unroll 1
    for (int t = 0; t < tiles; t++) {
        const intv largest = transform_tile(cells, t, kept, &columns, slots + t * SLOTS + 1);
        seen[t].largest = MAX(seen[t].largest, largest);
        measure_anchors(run, t, cells, &seen[t]);
    }
}

/* Gives up, and returns false, if more than `bearable_loss` of the outputs are left to the repair.
 * A quarter of the block is sample enough. */
OUTLINE bool transform_input(const __global element_t *input, const geometry *shape,
                             const tiling *tiles, const block *work, float bearable_loss)
{
    float lost = 0.0f;
    for (int first = 0, count; first < work->tiles; first += count) {
        box found;
        count = take_run(shape, tiles, work, first, &found);
        const box run = found;
        magnitudes seen[RUN];
        for (int i = 0; i < count * (ANCHORS + 1); i++)
            ((intv *)seen)[i] = 0;

#pragma unroll 1
        for (int channel = 0; channel < FOLDED_CHANNELS; channel += VEC) {
            const cell_reader cells =
                open_cells(input, shape, &run, count, work->group, channel, work->patch);
            transform_run(&cells, &run, count,
                          work->slots + channel / VEC * work->vector_step + first * SLOTS, seen);
        }
        lost += judge_run(input, shape, work, &run, first, count, seen);
        if (4 * (first + count) >= work->tiles && lost > bearable_loss * (first + count))
            return false;
    }
    return true;
}

/* The products of winograd.cl: for each point, the block's tiles times that point's weights. */
#include "conv3d/dead_points.cl"
#include "conv3d/fetch.cl"
#include "conv3d/winograd_block.cl"

/* One block of channels of one point, for `rows` tiles. `slot` is the first tile's product's. */
INLINE void multiply_rows(int rows, __global floatv *slot, index_t vector_step, int first_channel,
                          int end_channel, int first_vector, weight_stream *weights,
                          fetch_list *fetches)
{
    register_tile tile;
    clear_tile(&tile);
#pragma unroll 1
    for (int channel = first_channel; channel < end_channel; channel += VEC) {
        const __global floatv *point = slot + channel / VEC * vector_step + 1;
        /* A vector's inputs lie too far from the last one's for the hardware to foresee them. A
         * few filters leave no time to ask. */
        const __global floatv *next =
            channel + VEC < end_channel
                ? point + vector_step
                : slot + first_channel / VEC * vector_step + 1 + rows * SLOTS;
        const __global float *inputs[ROWS];
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            inputs[r] = (const __global float *)(point + r * SLOTS);
            if (r < rows && OUT_CHANNELS > SIDE)
                fetch_near(next + r * SLOTS);
            if (r < rows && first_vector == 0)
                fetch_ahead(point + r * SLOTS + 1);
        }
        fetch_some(fetches);
        multiply_terms(&tile, rows, inputs, 0, MIN(VEC, FOLDED_CHANNELS - channel), weights);
    }
    close_tile(&tile);
    flush_tile(&tile, rows, first_channel == 0, slot + first_vector * vector_step, SLOTS,
               vector_step);
}

/* Three heights of the register tile share a block's tiles out with little waste. */
#define ROW_STEP CEIL_DIV(ROWS, 8)

/* The last pass may run past the block's end, where stale denormals would be slow. */
INLINE void clear_spare_tiles(const block *work)
{
    const int passes = CEIL_DIV(work->tiles, ROWS);
    const int end =
        MAX(passes * (ROWS - 2 * ROW_STEP), work->tiles + (passes * ROWS - work->tiles) % ROW_STEP);
    for (int v = 0; v < CEIL_DIV(FOLDED_CHANNELS, VEC); v++)
#pragma unroll 1
        for (int slot = work->tiles * SLOTS; slot < end * SLOTS; slot++)
            work->slots[v * work->vector_step + slot] = 0.0f;
}

INLINE void multiply_tiles(const block *work, int point, int first_channel, int end_channel,
                           int first_vector, const __global floatv *weights,
                           const __global floatv *next_weights, fetch_list *fetches)
{
    const int passes = CEIL_DIV(work->tiles, ROWS);
    weight_stream stream = {0, (const __global char *)next_weights, fetch_step(passes), false};
    for (int tile = 0, left = passes; tile < work->tiles; left--) {
        __global floatv *slot = work->slots + tile * SLOTS + point;
        const int tiles = work->tiles - tile;
        stream.next = weights;
        if (tiles > left * (ROWS - ROW_STEP)) {
            multiply_rows(ROWS, slot, work->vector_step, first_channel, end_channel, first_vector,
                          &stream, fetches);
            tile += ROWS;
        } else if (tiles > left * (ROWS - 2 * ROW_STEP)) {
            multiply_rows(ROWS - ROW_STEP, slot, work->vector_step, first_channel, end_channel,
                          first_vector, &stream, fetches);
            tile += ROWS - ROW_STEP;
        } else {
            multiply_rows(ROWS - 2 * ROW_STEP, slot, work->vector_step, first_channel, end_channel,
                          first_vector, &stream, fetches);
            tile += ROWS - 2 * ROW_STEP;
        }
    }
}

OUTLINE void multiply_points(const block *shared_work, int3 taps, const __global floatv *packed,
                             const fetch_list *listed)
{
    const block work = *shared_work;
    fetch_list fetches = *listed;
    clear_spare_tiles(&work);
    schedule_fetches(&fetches, (index_t)live_vectors(taps) * (work.end_panel - work.first_panel) *
                                   CEIL_DIV(work.tiles, ROWS));
    for (int point = 0; point < POINTS; point++) {
        const uint live = live_folds(point, taps);
        for (int panel = work.first_panel; panel < work.end_panel; panel++)
#pragma unroll 1
            for (int channel = 0, onward; channel < FOLDED_CHANNELS; channel = onward) {
                /* A point with no live fold has one empty block, which writes its zeros. */
                int end = MIN(channel + BLOCK_TERMS, FOLDED_CHANNELS);
                end = SKIPS_FOLDS ? first_in_folds(~live, channel, end) : end;
                onward = SKIPS_FOLDS ? first_in_folds(live, end, FOLDED_CHANNELS) : end;
                const index_t start = packed_panel_start(work.group, point, panel);
                const index_t next =
                    onward == FOLDED_CHANNELS && panel + 1 == work.end_panel
                        ? packed_panel_start(work.group, (point + 1) % POINTS, work.first_panel)
                        : start + onward * COLUMNS;
                multiply_tiles(&work, point, channel, end, (panel - work.first_panel) * COLUMNS,
                               packed + start + channel * COLUMNS, packed + next, &fetches);
            }
    }
}

/* Direct convolution on a CPU device, channels first, with vectors along the width. It needs no
 * transposing and no channels to fill its lanes, which suits thin inputs and narrow groups.
 * A work-item takes boxes of outputs of one group. It stages their input, padded and split by the
 * stride's phases, and runs a register tile of ROWS output channels by COLUMNS vectors over it.
 * With one output channel those vectors make a STACK, one over another, and share their loads.
 *
 * Defines: BLOCK_CHANNELS, summed in registers; and those of the included files. */
#include "common/work_queue.cl"
#include "conv3d/destination.cl"
#include "conv3d/fetch.cl"
#include "conv3d/planar_patch.cl"
#include "conv3d/register_tile.cl"

#define FILTER_BLOCKS CEIL_DIV(OUT_CHANNELS, ROWS)

/* Packed weights go by group, block of filters, input channel, tap, then filter. A work-item packs
 * one block. */
THREAD_KERNEL void pack_planar(PACK_ARGS)
{
    const weight_tensor weights = WEIGHT_TENSOR;
    const index_t group = get_global_id(0) / FILTER_BLOCKS;
    const int first = get_global_id(0) % FILTER_BLOCKS * ROWS;
    __global float *to = packed + packed_offset + get_global_id(0) * IN_CHANNELS * TAPS * ROWS;
    for (int i = 0; i < IN_CHANNELS * TAPS; i++)
        for (int r = 0; r < ROWS; r++)
            *to++ = load_weight(&weights, group, first + r, i / TAPS, tap_coordinates(i % TAPS));
}

/* Adds one row of taps of one channel. */
INLINE void multiply_row(register_tile *tile, const __global float *const windows[COLUMNS],
                         index_t row, const patch *from, const __global float *weights)
{
#pragma unroll
    for (int x = 0; x < KERNEL_W; x++) {
        if (!IS_LIVE_COLUMN(x, from->taps))
            continue;
        const index_t cell = row + x % HOP_W * from->phase_step + x / HOP_W;
        /* The shorter side of the tile is the one held in registers. */
#pragma unroll
        for (int i = 0; i < ROWS * COLUMNS; i++) {
            const int r = COLUMNS < ROWS ? i / COLUMNS : i % ROWS;
            const int c = COLUMNS < ROWS ? i % COLUMNS : i / ROWS;
            tile->sums[r][c] += load_global_floats(windows[c] + cell) * weights[x * ROWS + r];
        }
    }
}

/* The same for a stack, and all `height` rows of taps at one depth. */
INLINE void multiply_stack(register_tile *tile, const __global float *window, const patch *from,
                           int height, const __global float *weights)
{
#pragma unroll 1
    for (int x = 0; x < LIVE_TAPS(from->taps).x; x++, weights++)
#pragma unroll
        for (int phase = 0; phase < MIN(HOP_H, KERNEL_H); phase++) {
            const __global float *cells =
                window + (ptrdiff_t)(phase * PHASES.x + (uint)x % HOP_W) * from->phase_step +
                (uint)x / HOP_W;
            floatv taps[KERNEL_H];
#pragma unroll
            for (int y = phase; y < KERNEL_H; y += HOP_H)
                taps[y] = weights[y * KERNEL_W];
#pragma unroll
            for (int row = 0; row < STACK + (KERNEL_H - 1) / HOP_H; row++, cells += from->row_step)
#pragma unroll
                for (int y = phase; y < KERNEL_H; y += HOP_H)
                    if (y < height && row >= y / HOP_H && row - y / HOP_H < STACK)
                        tile->sums[0][row - y / HOP_H] += load_global_floats(cells) * taps[y];
        }
}

/* A pointwise layer with few filters has too few tiles to spread the fetches over. */
#define FETCHES_BY_CHANNEL (TAPS == 1 && IN_CHANNELS > 12 * FILTER_BLOCKS)

INLINE void multiply_channels(register_tile *tile, const __global float *const windows[COLUMNS],
                              const patch *from, int first, const __global float *weights,
                              fetch_list *fetches)
{
    clear_tile(tile);
    const int3 taps = LIVE_TAPS(from->taps);
#pragma unroll 1
    for (int channel = first; channel < MIN(first + BLOCK_CHANNELS, IN_CHANNELS); channel++)
#pragma unroll 1
        for (int z = 0; z < taps.z; z++) {
            if (FETCHES_BY_CHANNEL)
                fetch_some(fetches);
            const index_t plane =
                (index_t)(channel * PHASES.z + z % HOP_D) * PHASES.y * PHASES.x * from->phase_step +
                z / HOP_D * from->plane_step;
            const __global float *plane_weights =
                weights + (channel * TAPS + z * KERNEL_H * KERNEL_W) * ROWS;
            if (STACK > 1 && taps.y == KERNEL_H)
                multiply_stack(tile, windows[0] + plane, from, KERNEL_H, plane_weights);
            else if (STACK > 1)
                multiply_stack(tile, windows[0] + plane, from, FEWEST_H, plane_weights);
            else
#pragma unroll 1
                for (int y = 0; y < taps.y; y++)
                    multiply_row(tile, windows,
                                 plane + (index_t)(y % HOP_H * PHASES.x) * from->phase_step +
                                     y / HOP_H * from->row_step,
                                 from, plane_weights + y * KERNEL_W * ROWS);
        }
}

/* Long sums stay accurate by going to `totals` in blocks. */
INLINE void multiply_filters(register_tile *tile, const __global float *const windows[COLUMNS],
                             const patch *from, const __global float *weights,
                             __global floatv *totals, fetch_list *fetches)
{
#pragma unroll 1
    for (int first = 0; first < IN_CHANNELS; first += BLOCK_CHANNELS) {
        multiply_channels(tile, windows, from, first, weights, fetches);
        if (IN_CHANNELS > BLOCK_CHANNELS)
            flush_tile(tile, ROWS, first == 0, totals, COLUMNS, 1);
    }
#pragma unroll
    for (int i = 0; i < ROWS * COLUMNS; i++)
        if (IN_CHANNELS > BLOCK_CHANNELS)
            tile->sums[i / COLUMNS][i % COLUMNS] = totals[i];
}

/* COLUMNS vectors of outputs. */
typedef struct {
    const __global float *windows[COLUMNS];
    __global element_t *outputs[COLUMNS]; /* In the group's first channel. */
    int counts[COLUMNS];                  /* 0 past the box's end. */
    bool is_whole;
} columns;

/* Takes the next vectors of a box, row by row, and moves *at past them. */
INLINE void take_columns(columns *taken, int3 *at, const box *outputs, const patch *from,
                         const destination *to, int group)
{
    __global element_t *origin =
        output_at(to, outputs->image, group * OUT_CHANNELS, outputs->output);
#pragma unroll
    for (int c = 0; c < COLUMNS; c++) {
        const bool exists = at->z < outputs->size.z;
        taken->windows[c] =
            from->cells + (exists ? at->z * from->plane_step + at->y * from->row_step + at->x : 0);
        taken->outputs[c] = origin + position_of(*at * AXES(OUTPUT_STEP), to->size);
        taken->counts[c] = exists ? MIN(outputs->size.x - at->x, VEC) : 0;
        taken->is_whole = (c == 0 || taken->is_whole) && taken->counts[c] == VEC;
        at->x = at->x + VEC < outputs->size.x ? at->x + VEC : 0;
        at->y += at->x == 0;
        at->z += at->y == outputs->size.y;
        at->y = at->y == outputs->size.y ? 0 : at->y;
    }
}

/* The same for a stack. */
INLINE void take_stack(columns *taken, int3 *at, const box *outputs, const patch *from,
                       const destination *to, int group)
{
    const int3 left = outputs->size - *at;
    __global element_t *origin =
        output_at(to, outputs->image, group * OUT_CHANNELS, outputs->output) +
        position_of(*at * AXES(OUTPUT_STEP), to->size);
    taken->windows[0] = from->cells + at->z * from->plane_step + at->y * from->row_step + at->x;
#pragma unroll
    for (int c = 0; c < COLUMNS; c++) {
        taken->outputs[c] = origin + (index_t)c * OUTPUT_STEP_H * to->size.x;
        taken->counts[c] = c < left.y ? MIN(left.x, VEC) : 0;
    }
    taken->is_whole = left.x >= VEC && left.y >= STACK;
    at->x = left.x > VEC ? at->x + VEC : 0;
    at->y = left.x > VEC ? at->y : left.y > STACK ? at->y + STACK : 0;
    at->z += left.x <= VEC && left.y <= STACK;
}

INLINE void write_tile(const register_tile *tile, const columns *taken, const destination *to,
                       int group, int first_filter, bool is_whole)
{
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        const int filter = first_filter + r;
        if (OUT_CHANNELS % ROWS != 0 && filter >= OUT_CHANNELS)
            continue;
        const float2 terms = channel_terms(to, group * OUT_CHANNELS + filter);
#pragma unroll
        for (int c = 0; c < COLUMNS; c++)
            write_outputs(
                to, tile->sums[r][c] * terms.x + terms.y, is_whole ? VEC : taken->counts[c],
                taken->outputs[c] + filter * volume_of(to->size), OUTPUT_STEP_W,
                STACK > 1 ? (index_t)STACK * OUTPUT_STEP_H * to->size.x : 2 * COLUMNS * VEC);
    }
}

OUTLINE void convolve_box(const box *shared_outputs, int group, const patch *shared_from,
                          const destination *shared_to, const __global float *packed,
                          __global floatv *totals, const fetch_list *listed)
{
    const box outputs = *shared_outputs;
    const patch from = *shared_from;
    const destination to = *shared_to;
    fetch_list fetches = *listed;
    const int vectors = outputs.size.z * outputs.size.y * CEIL_DIV(outputs.size.x, VEC);
    schedule_fetches(&fetches, (index_t)CEIL_DIV(vectors, COLUMNS) * FILTER_BLOCKS *
                                   (FETCHES_BY_CHANNEL ? IN_CHANNELS : 1));

    for (int3 at = 0; at.z < outputs.size.z;) {
        columns taken;
        if (STACK > 1)
            take_stack(&taken, &at, &outputs, &from, &to, group);
        else
            take_columns(&taken, &at, &outputs, &from, &to, group);
#pragma unroll 1
        for (int block = 0; block < FILTER_BLOCKS; block++) {
            register_tile tile;
            if (!FETCHES_BY_CHANNEL)
                fetch_some(&fetches);
            multiply_filters(&tile, taken.windows, &from,
                             packed + ((index_t)group * FILTER_BLOCKS + block) * IN_CHANNELS *
                                          TAPS * ROWS,
                             totals, &fetches);
            if (taken.is_whole && OUTPUT_STEP_W == 1)
                write_tile(&tile, &taken, &to, group, block * ROWS, true);
            else
                write_tile(&tile, &taken, &to, group, block * ROWS, false);
        }
    }
}

THREAD_KERNEL void planar(LATTICE_ARGS, int3 box_size, int3 patch_steps, WORKSPACE_ARGS)
{
    const int seat = take_seat(counters, badge);
    const geometry shape = GEOMETRY;
    const destination to = LATTICE_DESTINATION(output_size.x % VEC == 0);
    const tiling boxes = tile_outputs(&shape, box_size);
    input += input_offset;

    __global floatv *fetch_memory = workspace + seat * workspace_step;
    __global floatv *totals = fetch_memory + fetch_vectors(fetch_lines);
    const patch staged = {(__global float *)(totals + ROWS * COLUMNS), patch_steps.x, patch_steps.y,
                          patch_steps.z, shape.taps};

    /* In memory's order: by image, group, then box. */
    const index_t per_image = boxes.count / batch;
    work_queue queue = open_queue(counters, seat, boxes.count * GROUPS);
    for (index_t unit; (unit = claim(&queue)) >= 0;) {
        box outputs[2];
        int groups[2];
        for (int i = 0; i < 2; i++) {
            const index_t plane = (unit + i) / per_image;
            outputs[i] =
                box_at(&shape, &boxes, plane / GROUPS * per_image + (unit + i) % per_image);
            groups[i] = plane % GROUPS;
        }
        if (volume_of(outputs[0].size) == 0)
            continue;
        const patch from = open_patch(input, &shape, &outputs[0], groups[0] * IN_CHANNELS,
                                      IN_CHANNELS, FILTER_BLOCKS, &staged);
        fetch_list fetches = start_fetch_list(fetch_memory, fetch_lines);
        list_input(&fetches, input, &shape, &outputs[1], groups[1] * IN_CHANNELS, IN_CHANNELS);
        convolve_box(&outputs[0], groups[0], &from, &to, packed + packed_offset, totals, &fetches);
    }
}

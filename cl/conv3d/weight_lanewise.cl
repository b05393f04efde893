/* The weight gradient of depthwise and narrow-group layers on a CPU device, in either layout. A
 * work-item takes one part of the boxes of outputs, and sums a plane of taps at a time in
 * registers.
 *
 * Defines: those of the included files. */
#define IN_PLACE 0

#include "conv3d/weight_parts.cl"

#include "common/work_queue.cl"
#include "conv3d/dense_cells.cl"
#include "conv3d/gradient_rows.cl"
#include "conv3d/lane_groups.cl"

/* Rows of taps that are summed together. */
#define HELD_ROWS (KERNEL_H * KERNEL_W <= 12 ? KERNEL_H : 1)

/* `cells` is at the first tap. */
INLINE void add_taps(const __global floatv *cells, int3 cell_size, const __global floatv *gradients,
                     int3 size, int channel, __global floatv *totals)
{
    floatv sums[HELD_ROWS * KERNEL_W];
#pragma unroll
    for (int i = 0; i < HELD_ROWS * KERNEL_W; i++)
        sums[i] = 0.0f;
    for (int z = 0; z < size.z; z++)
        for (int y = 0; y < size.y; y++) {
            const __global floatv *row =
                cells + position_of((int3)(0, y, z) * AXES(HOP), cell_size);
#pragma unroll 1
            for (int x = 0; x < size.x; x++, row += HOP_W, gradients++)
#pragma unroll
                for (int i = 0; i < HELD_ROWS * KERNEL_W; i++)
                    sums[i] += spread(row[i / KERNEL_W * cell_size.x + i % KERNEL_W], channel) *
                               *gradients;
        }
#pragma unroll
    for (int i = 0; i < HELD_ROWS * KERNEL_W; i++)
        totals[i] += sums[i];
}

/* A block's totals go by input channel, then tap. */
OUTLINE void add_box(const __global floatv *cells, const __global floatv *gradients, int3 size,
                     __global floatv *totals)
{
    const int3 cell_size = cells_under(size);
#pragma unroll 1
    for (int tap = 0; tap < TAPS; tap += HELD_ROWS * KERNEL_W)
#pragma unroll
        for (int channel = 0; channel < IN_CHANNELS; channel++)
            add_taps(cells + position_of(tap_coordinates(tap), cell_size), cell_size, gradients,
                     size, channel, totals + channel * TAPS + tap);
}

OUTLINE void write_totals(const __global floatv *totals, bool accumulate, __global float *result)
{
    for (int filter = 0; filter < ALL_OUT_CHANNELS; filter++) {
        const int block = filter / (BLOCK_GROUPS * OUT_CHANNELS);
        const __global float *lane = (const __global float *)(totals + block * IN_CHANNELS * TAPS) +
                                     filter % (BLOCK_GROUPS * OUT_CHANNELS);
#pragma unroll 1
        for (int i = 0; i < IN_CHANNELS * TAPS; i++)
            put_sum(lane[i * VEC], accumulate, result++);
    }
}

THREAD_KERNEL void weight_lanewise(GRADIENT_ARGS, RESULT_ARGS, int parts, int3 box_size,
                                   WORKSPACE_ARGS)
{
    const int seat = take_seat(counters, badge);
    const geometry shape = GEOMETRY;
    const twins gate = GRADIENT_GATE;
    const tiling boxes = tile_outputs(&shape, box_size);
    __global floatv *totals = workspace + seat * workspace_step;
    __global floatv *gradients = totals + BLOCKS * IN_CHANNELS * TAPS;
    __global floatv *cells = gradients + volume_of(box_size) + VEC;

    work_queue queue = open_queue(counters, seat, parts);
    for (index_t part; (part = claim(&queue)) >= 0;) {
        for (int i = 0; i < BLOCKS * IN_CHANNELS * TAPS; i++)
            totals[i] = 0.0f;
        const index_t first = cut_start(boxes.count, parts, part);
        const index_t count = cut_start(boxes.count, parts, part + 1) - first;
        /* In memory's order. */
        for (index_t i = 0; i < count * BLOCKS; i++) {
            const box outputs =
                box_at(&shape, &boxes, first + (CHANNELS_LAST ? i / BLOCKS : i % count));
            const int block = CHANNELS_LAST ? i % BLOCKS : i / count;
            const int groups = MIN(BLOCK_GROUPS, GROUPS - block * BLOCK_GROUPS);
            if (volume_of(outputs.size) == 0)
                continue;
            const source from = open_source(input + input_offset, &shape, outputs.image,
                                            block * BLOCK_GROUPS, 0, groups * IN_CHANNELS);
            const int3 cell_size = cells_under(outputs.size);
            gather_patch(&from, outputs.input, cell_size, cell_size.x, cells);
            gather_gradients(gate, &shape, &outputs, block * BLOCK_GROUPS * OUT_CHANNELS,
                             groups * OUT_CHANNELS, outputs.size, gradients);
            add_box(cells, gradients, outputs.size, totals + block * IN_CHANNELS * TAPS);
        }
        write_totals(totals, accumulate, result + result_offset + part * ALL_WEIGHTS);
    }
}

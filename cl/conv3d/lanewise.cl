/* Depthwise and narrow-group convolution on a CPU device, channels last. A vector holds the output
 * channels of several groups, and each lane multiplies its own group's input, so nothing is staged.
 * A work-item takes boxes of outputs, and computes STACK rows of RUN neighbours at a time.
 *
 * Defines: RUN; STACK, which is 1 or 2; and those of the included files. A group's channels fit one
 * vector. */
#include "common/work_queue.cl"
#include "conv3d/destination.cl"
#include "conv3d/lane_groups.cl"

#define RUN_CELLS ((RUN - 1) * HOP_W + KERNEL_W)
#define CELL_PITCH ((index_t)DILATION_W * ALL_IN_CHANNELS)
#define HANGS_OVER ((BLOCKS - 1) * BLOCK_GROUPS * IN_CHANNELS + VEC > ALL_IN_CHANNELS)
#define FETCHED_LINES                                                                              \
    CEIL_DIV(RUN * HOP_W * MIN(DILATION_W, 2) * VEC * (int)sizeof(element_t), LINE_BYTES)

/* Packed weights go by block, row of taps, input channel, then tap. A work-item packs one block. */
THREAD_KERNEL void pack_lanewise(PACK_ARGS)
{
    const weight_tensor weights = WEIGHT_TENSOR;
    const index_t first_group = get_global_id(0) * BLOCK_GROUPS;
    __global float *to = packed + packed_offset + get_global_id(0) * TAPS * IN_CHANNELS * VEC;
    for (int i = 0; i < TAPS * IN_CHANNELS; i++) {
        const int channel = i / KERNEL_W % IN_CHANNELS;
        const int tap = i / KERNEL_W / IN_CHANNELS * KERNEL_W + i % KERNEL_W;
#pragma unroll 1
        for (int lane = 0; lane < VEC; lane++)
            *to++ = load_weight(&weights, MIN(first_group + lane / OUT_CHANNELS, GROUPS - 1),
                                lane % OUT_CHANNELS, channel, tap_coordinates(tap));
    }
}

/* A row of input, and the taps that it meets in each of the STACK rows of outputs. */
typedef struct {
    const __global element_t *cells; /* At the first window's first cell. */
    int weights;                     /* The first row's, within a block's. */
} input_row;

/* Input rows serve the upper row of outputs, the lower, or both: a bit for each. */
#define KINDS ((1 << STACK) - 1)
#define ROW_WEIGHTS (IN_CHANNELS * KERNEL_W)

/* The rows under a stack of outputs that are not padding. */
typedef struct {
    input_row rows[KINDS][KERNEL_D * KERNEL_H];
    int counts[KINDS];
    const __global element_t *last; /* The row that is furthest on. */
    int left, width;
    int3 taps;
    twins gate;
    const __global element_t *end;
} source;

INLINE void find_rows(source *from, const __global element_t *image, int3 size, int3 at, int height)
{
#pragma unroll
    for (int kind = 0; kind < KINDS; kind++)
        from->counts[kind] = 0;
    from->left = at.x;
    from->last = image;
    for (int z = 0; z < from->taps.z; z++)
        for (int y = 0; y < from->taps.y + (height - 1) * HOP_H; y++) {
            const int3 start = at + (int3)(0, y, z) * AXES(DILATION);
            const int serves = (y < from->taps.y) | (height > 1 && y >= HOP_H) << 1;
            if (!serves || (uint)start.z >= (uint)size.z || (uint)start.y >= (uint)size.y)
                continue;
            from->last = image + position_of(start, size) * ALL_IN_CHANNELS;
            const input_row row = {from->last, (z * KERNEL_H + y) * ROW_WEIGHTS};
            from->rows[serves - 1][from->counts[serves - 1]++] = row;
        }
}

INLINE void multiply_cell(floatv sums[RUN], floatv values, int cell,
                          const floatv weights[ROW_WEIGHTS], int3 taps)
{
#pragma unroll
    for (int channel = 0; channel < IN_CHANNELS; channel++) {
        const floatv inputs = spread(values, channel);
#pragma unroll
        for (int tap = 0; tap < KERNEL_W; tap++)
            if (cell >= tap && (cell - tap) % HOP_W == 0 && (cell - tap) / HOP_W < RUN &&
                IS_LIVE_COLUMN(tap, taps))
                sums[(cell - tap) / HOP_W] += inputs * weights[channel * KERNEL_W + tap];
    }
}

/* For the run at the tensor's end, where a whole vector would hang over. */
OUTLINE floatv read_last(twins gate, const __global element_t *at, const __global element_t *end)
{
    return read_before(gate, at, end);
}

typedef enum {
    INSIDE,
    AT_EDGE,
    AT_END
} run_place;

/* Adds the rows that `serve` these rows of outputs. Cells in the padding are skipped, and so is
 * most of a run's overhang. */
INLINE void multiply_rows(const source *from, int serves, run_place place, int left, index_t first,
                          const __global floatv *packed, floatv sums[STACK][RUN])
{
#pragma unroll 1
    for (int i = 0; i < from->counts[serves - 1]; i++) {
        const input_row row = from->rows[serves - 1][i];
        floatv weights[STACK][ROW_WEIGHTS];
#pragma unroll
        for (int y = 0; y < STACK; y++)
#pragma unroll
            for (int k = 0; k < ROW_WEIGHTS; k++)
                if (serves >> y & 1)
                    weights[y][k] = packed[row.weights - y * HOP_H * ROW_WEIGHTS + k];
#pragma unroll
        for (int cell = 0; cell < RUN_CELLS; cell++) {
            if (place != INSIDE && (uint)(left + cell * DILATION_W) >= (uint)from->width)
                continue;
            const __global element_t *at = row.cells + first + cell * CELL_PITCH;
            const floatv values = place == AT_END ? read_last(from->gate, at, from->end)
                                                  : read_vector(from->gate, at);
#pragma unroll
            for (int y = 0; y < STACK; y++)
                if (serves >> y & 1)
                    multiply_cell(sums[y], values, cell, weights[y], from->taps);
        }
    }
}

/* STACK by RUN outputs of one block. `first` is its first element's distance from the start of the
 * rows. */
INLINE void convolve_run(const source *from, run_place place, int left, index_t first,
                         const __global floatv *packed, floatv sums[STACK][RUN])
{
#pragma unroll
    for (int i = 0; i < STACK * RUN; i++)
        sums[i / RUN][i % RUN] = 0.0f;
#pragma unroll
    for (int serves = 1; serves <= KINDS; serves++)
        multiply_rows(from, serves, place, left, first, packed, sums);
}

/* All blocks of `count` outputs, up to RUN, from the row's output `x` on. */
INLINE void convolve_blocks(const source *from, const destination *to, run_place place, int x,
                            int count, int height, __global element_t *output,
                            const __global floatv *packed, index_t ahead)
{
    const index_t row_step = (index_t)OUTPUT_STEP_H * to->size.x * ALL_OUT_CHANNELS;
    const index_t step = (index_t)OUTPUT_STEP_W * ALL_OUT_CHANNELS;
    const index_t first = (index_t)x * HOP_W * CELL_PITCH;
#pragma unroll 1
    for (int block = 0; block < BLOCKS; block++) {
        /* Between them, the blocks fetch the run's part of the row that will be new. */
        const __global char *next = (const __global char *)(from->last + ahead + first);
#pragma unroll
        for (int line = 0; line < FETCHED_LINES; line++)
#pragma unroll
            for (int row = 0; row < STACK * MIN(HOP_H, KERNEL_H); row++)
                fetch_ahead(next + (block * FETCHED_LINES + line) * LINE_BYTES -
                            (index_t)row * DILATION_H * from->width * ALL_IN_CHANNELS *
                                sizeof(element_t));

        floatv sums[STACK][RUN];
        convolve_run(from, place, from->left + x * HOP_W * DILATION_W,
                     first + block * BLOCK_GROUPS * IN_CHANNELS,
                     packed + (index_t)block * TAPS * IN_CHANNELS, sums);
        const int channel = block * BLOCK_GROUPS * OUT_CHANNELS;
        const int lanes = MIN(BLOCK_GROUPS * OUT_CHANNELS, ALL_OUT_CHANNELS - channel);
        const lane_terms terms = load_terms(to, channel, lanes);
#pragma unroll
        for (int y = 0; y < STACK; y++)
#pragma unroll
            for (int i = 0; i < RUN; i++)
                if (y < height && (place == INSIDE || i < count))
                    write_outputs(to, with_terms(sums[y][i], &terms), lanes,
                                  output + y * row_step + (x + i) * step + channel, 1,
                                  2 * RUN * step);
    }
}

/* `height` rows, up to STACK, of `count` outputs of one class. */
OUTLINE void convolve_rows(const source *from, const destination *shared_to,
                           __global element_t *output, int count, int height,
                           const __global floatv *packed, index_t ahead)
{
    const destination to = *shared_to;
    for (int x = 0; x < count; x += RUN) {
        const int left = from->left + x * HOP_W * DILATION_W;
        if (HANGS_OVER &&
            from->end - from->last < ((index_t)x * HOP_W + RUN_CELLS) * CELL_PITCH + VEC)
            convolve_blocks(from, &to, AT_END, x, count - x, height, output, packed, ahead);
        else if (left >= 0 && left + (RUN_CELLS - 1) * DILATION_W < from->width && x + RUN <= count)
            convolve_blocks(from, &to, INSIDE, x, RUN, height, output, packed, ahead);
        else
            convolve_blocks(from, &to, AT_EDGE, x, count - x, height, output, packed, ahead);
    }
}

THREAD_KERNEL void lanewise(LATTICE_ARGS, int3 box_size, SEAT_ARGS)
{
    const int seat = take_seat(counters, badge);
    const geometry shape = GEOMETRY;
    const destination to =
        LATTICE_DESTINATION(BLOCK_GROUPS * OUT_CHANNELS == VEC && ALL_OUT_CHANNELS % VEC == 0);
    const tiling boxes = tile_outputs(&shape, box_size);
    const index_t image_size = volume_of(input_size) * ALL_IN_CHANNELS;
    input += input_offset;

    source from;
    from.width = input_size.x;
    from.taps = shape.taps;
    from.gate = shape.gate;
    from.end = input + batch * image_size;
    /* The same rows come up again one output deeper, all but the deepest already in cache. */
    const int3 onwards =
        (KERNEL_D > 1 ? (int3)(0, 0, 1) : (int3)(0, STACK, 0)) * AXES(STRIDE) * AXES(CLASSES);

    work_queue queue = open_queue(counters, seat, boxes.count);
    for (index_t unit; (unit = claim(&queue)) >= 0;) {
        const box outputs = box_at(&shape, &boxes, unit);
        for (int z = 0; z < outputs.size.z; z++)
            for (int y = 0; y < outputs.size.y; y += STACK) {
                const int height = MIN(outputs.size.y - y, STACK);
                const int3 step = (int3)(0, y, z) * AXES(CLASSES);
                find_rows(&from, input + outputs.image * image_size, input_size,
                          outputs.input + step * AXES(STRIDE), height);
                convolve_rows(&from, &to, output_at(&to, outputs.image, 0, outputs.output + step),
                              outputs.size.x, height,
                              (const __global floatv *)(packed + packed_offset),
                              position_of(onwards, input_size) * ALL_IN_CHANNELS);
            }
    }
}

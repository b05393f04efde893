/* A 1x1x1 convolution on a CPU device, channels first. The register tile is ROWS filters by a strip
 * of COLUMNS vectors of places. The first block of filters reads the strip from the tensor, and
 * leaves its floats in the inner cache for the others, so no pass only copies.
 *
 * Defines: BLOCK_CHANNELS, summed in registers; and those of the included files. */
#include "common/work_queue.cl"
#include "conv3d/destination.cl"
#include "conv3d/register_tile.cl"

#define STRIP (COLUMNS * VEC)
#define CHANNEL_BLOCKS CEIL_DIV(IN_CHANNELS, BLOCK_CHANNELS)
#define BLOCK_WEIGHTS (BLOCK_CHANNELS * ROWS)

/* The first blocks have ROWS filters, and the rest one fewer. */
#define FILTER_BLOCKS CEIL_DIV(OUT_CHANNELS, ROWS)
#define TALL_BLOCKS (OUT_CHANNELS - FILTER_BLOCKS * (ROWS - 1))

/* In places. A few dozen lines are on their way, and no more: all channels may share a cache set.
 */
#define INPUT_LEAD (CEIL_DIV(64, BLOCK_CHANNELS) * MAX(STRIP, LINE_ELEMENTS))
#define OUTPUT_LEAD (2 * MAX(STRIP, LINE_ELEMENTS))

INLINE int first_filter_of(int block)
{
    return block * (ROWS - 1) + MIN(block, TALL_BLOCKS);
}

/* Packed weights go by group, block of channels, block of filters, channel, then filter. A
 * work-item packs one block of both. */
THREAD_KERNEL void pack_pointwise(PACK_ARGS)
{
    const weight_tensor weights = WEIGHT_TENSOR;
    index_t group = get_global_id(0);
    const int3 block = take_coordinates(&group, (int3)(FILTER_BLOCKS, CHANNEL_BLOCKS, 1));
    const int first = block.y * BLOCK_CHANNELS;
    __global float *to = packed + packed_offset + get_global_id(0) * BLOCK_WEIGHTS;
    for (int channel = first; channel < MIN(first + BLOCK_CHANNELS, IN_CHANNELS); channel++)
#pragma unroll
        for (int r = 0; r < ROWS; r++)
            *to++ = load_weight(&weights, group, first_filter_of(block.x) + r, channel, 0);
}

/* One strip of a group's tensors, and the worker's memory. */
typedef struct {
    const __global element_t *input; /* In the block of channels at hand. */
    const __global element_t *end;   /* Of the tensor. */
    __global element_t *output;
    twins gate;
    ptrdiff_t volume;
    int group;
    int first_channel, channels;
    const __global float *weights;
    __global floatv *cells;  /* By channel, then column. */
    __global floatv *totals; /* By strip, filter, then column. */
} strip;

/* While the blocks of filters go through a strip, a later one is fetched, a channel at a time. */
typedef struct {
    const __global element_t *next;
    int wait;
} fetcher;

INLINE void fetch_in_turn(fetcher *ahead, const strip *work)
{
    if (--ahead->wait > 0)
        return;
#pragma unroll
    for (int i = 0; i < STRIP; i += LINE_ELEMENTS) {
        fetch_ahead(ahead->next + i);
        if (IS_GATED)
            fetch_ahead(twin_of(work->gate, ahead->next + i));
    }
    ahead->next += work->volume;
    ahead->wait = FILTER_BLOCKS;
}

INLINE void multiply_channels(register_tile *tile, int rows, bool reads_tensor, const strip *work,
                              fetcher *ahead)
{
    const __global element_t *at = work->input;
    const __global float *weights = work->weights;
    clear_tile(tile);
#pragma unroll 1
    for (ptrdiff_t i = 0; i < work->channels * COLUMNS; i += COLUMNS, weights += ROWS) {
        fetch_in_turn(ahead, work);
        floatv cells[COLUMNS];
#pragma unroll
        for (int c = 0; c < COLUMNS; c++) {
            cells[c] = reads_tensor ? read_vector(work->gate, at + c * VEC) : work->cells[i + c];
            if (reads_tensor && FILTER_BLOCKS > 1)
                work->cells[i + c] = cells[c];
        }
        at += work->volume;
#pragma unroll
        for (int r = 0; r < ROWS; r++)
#pragma unroll
            for (int c = 0; c < COLUMNS; c++)
                if (r < rows)
                    tile->sums[r][c] += cells[c] * weights[r];
    }
}

INLINE void write_tile(const register_tile *tile, int rows, const strip *work,
                       const destination *to, int first_filter, int places)
{
    __global element_t *at = work->output + first_filter * work->volume;
#pragma unroll
    for (int r = 0; r < ROWS; r++, at += work->volume) {
        if (r >= rows)
            continue;
        const int filter = first_filter + r;
        const float2 terms = channel_terms(to, work->group * OUT_CHANNELS + filter);
#pragma unroll
        for (int c = 0; c < COLUMNS; c++) {
            floatv sums = tile->sums[r][c];
            if (CHANNEL_BLOCKS > 1)
                sums += work->totals[filter * COLUMNS + c];
            write_outputs(to, sums * terms.x + terms.y, MAX(places - c * VEC, 0), at + c * VEC, 1,
                          c % LINE_VECTORS == 0 ? OUTPUT_LEAD : 0);
        }
    }
}

/* `is_whole` is a constant. A strip that is not may hang over the tensor's end. */
INLINE void multiply_strip(strip work, const destination *to, bool is_whole, int places,
                           const __global element_t *later)
{
#pragma unroll 1
    for (int i = 0; i < work.channels * COLUMNS && !is_whole; i++) {
        const __global element_t *row = work.input + i / COLUMNS * work.volume;
        work.cells[i] = read_before(work.gate, row + i % COLUMNS * VEC, work.end);
    }
    fetcher ahead = {later, 0};
#pragma unroll 1
    for (int block = 0; block < FILTER_BLOCKS; block++, work.weights += BLOCK_WEIGHTS) {
        const int rows = block < TALL_BLOCKS ? ROWS : ROWS - 1, first = first_filter_of(block);
        register_tile tile;
        if (is_whole && block == 0)
            multiply_channels(&tile, ROWS, true, &work, &ahead);
        else if (rows == ROWS || !is_whole)
            multiply_channels(&tile, ROWS, false, &work, &ahead);
        else
            multiply_channels(&tile, ROWS - 1, false, &work, &ahead);

        if (CHANNEL_BLOCKS > 1 && work.first_channel + work.channels < IN_CHANNELS)
            flush_tile(&tile, rows, work.first_channel == 0, work.totals + first * COLUMNS, COLUMNS,
                       1);
        else
            write_tile(&tile, rows, &work, to, first, places);
    }
}

/* So many `places` of one block of channels. The one that follows starts at `next`. */
OUTLINE void multiply_strips(const strip *first, const destination *shared_to, int places,
                             const __global element_t *next)
{
    strip work = *first;
    const destination to = *shared_to;
    for (; places >= STRIP; places -= STRIP) {
        const __global element_t *later = places > INPUT_LEAD
                                              ? work.input + INPUT_LEAD
                                              : next + (INPUT_LEAD - places) / STRIP * STRIP;
        multiply_strip(work, &to, true, STRIP, later);
        work.input += STRIP;
        work.output += STRIP;
        work.totals += OUT_CHANNELS * COLUMNS;
    }
    if (places > 0)
        multiply_strip(work, &to, false, places, next);
}

/* A unit of work is so many `strips` of one image and group. */
THREAD_KERNEL void pointwise(CONV_ARGS, int strips, WORKSPACE_ARGS)
{
    const int seat = take_seat(counters, badge);
    const geometry shape = GEOMETRY;
    const destination to = DESTINATION(false); /* Streamed stores would stall the loads. */
    const index_t volume = volume_of(input_size), length = strips * STRIP;
    const index_t planes = (index_t)batch * GROUPS, per_plane = (volume - 1) / length + 1;
    input += input_offset;

    strip work = {
        .end = input + planes * IN_CHANNELS * volume, .gate = shape.gate, .volume = volume};
    work.cells = workspace + seat * workspace_step;
    work.totals = work.cells + BLOCK_CHANNELS * COLUMNS;
    work_queue queue = open_queue(counters, seat, planes * per_plane);
    for (index_t unit; (unit = claim(&queue)) >= 0;) {
        const index_t plane = unit / per_plane, first = unit % per_plane * length;
        const int places = MIN(length, volume - first);
        const __global element_t *start = input + plane * IN_CHANNELS * volume + first;
        const __global element_t *next_start =
            start + places + (first + places < volume ? 0 : (IN_CHANNELS - 1) * volume);
        work.group = plane % GROUPS;
        work.output = to.tensor + plane * OUT_CHANNELS * volume + first;
        for (int block = 0; block < CHANNEL_BLOCKS; block++) {
            work.first_channel = block * BLOCK_CHANNELS;
            work.channels = MIN(IN_CHANNELS - work.first_channel, BLOCK_CHANNELS);
            work.input = start + work.first_channel * volume;
            work.weights =
                packed + packed_offset +
                ((index_t)work.group * CHANNEL_BLOCKS + block) * FILTER_BLOCKS * BLOCK_WEIGHTS;
            multiply_strips(&work, &to, places,
                            block + 1 < CHANNEL_BLOCKS ? work.input + BLOCK_CHANNELS * volume
                                                       : next_start);
        }
    }
}

/* Max pooling's gradient on a CPU device, with a lane for each channel. A work-item takes bands of
 * the input: some rows of some depths. It notes the winner and the gradient of each window that
 * reaches the band, and then each cell gathers the gradients of the windows that it has won.
 *
 * Defines: HAS_INDICES; and those of the included files. */

#include "maxpool/lanes.cl"
#include "maxpool/taps.cl"

#define COVER_ROWS (COVER(D) * COVER(H))

/* Whole rows. */
typedef struct {
    int3 origin, size;
} region;

/* A winner is a position in the plane, or -1. */
typedef struct {
    intv winners, gradients;
} verdict;

typedef struct {
    const __global element_t *input, *gradient; /* At the image, or at the first plane. */
    const __global uint2 *indices;
    const __global element_t *input_end, *gradient_end;
    int3 input_size, output_size, padding;
    int channels; /* Of a cell: all of them, or the planes that are in the lanes. */

    region own, outputs, cells; /* Cells are the band and all else that those outputs see. */

    /* By row, output, then vector of channels. The first row, and both ends of each, have no
     * winners, and stand for the windows that do not exist. */
    __global verdict *verdicts;
    int row_length;
    __global floatv *staged_cells, *staged_gradients, *staged_indices, *sums; /* Channels first. */
} band;

INLINE int vectors_of(const band *work)
{
    return CHANNELS_LAST ? CEIL_DIV(work->channels, VEC) : 1;
}

INLINE void place_band(band *work, int3 origin, int3 size)
{
    const int3 last = min(origin + size, work->input_size) - 1;
    const int2 depth = OUTPUTS_OVER(origin.z, last.z, work->output_size.z, work->padding.z, D);
    const int2 height = OUTPUTS_OVER(origin.y, last.y, work->output_size.y, work->padding.y, H);
    const int3 first_output = (int3)(0, height.x, depth.x);
    const int3 last_output = (int3)(work->output_size.x - 1, height.y, depth.y);
    const int3 reach =
        last_output * AXES(STRIDE) - work->padding + (AXES(KERNEL) - 1) * AXES(DILATION);
    work->own.origin = origin;
    work->own.size = last + 1 - origin;
    work->outputs.origin = first_output;
    work->outputs.size = max(last_output + 1 - first_output, (int3)0);
    work->cells.origin = clamp(first_output * AXES(STRIDE) - work->padding, (int3)0, origin);
    work->cells.size = clamp(reach, last, work->input_size - 1) + 1 - work->cells.origin;
}

/* The low words of `count` indices, or -1 where the high one is not 0. */
INLINE intv load_indices(const __global uint2 *at, int count)
{
    uint2 lanes[VEC];
    if (count < VEC)
        for (int lane = 0; lane < VEC; lane++)
            lanes[lane] = at[MIN(lane, count - 1)];
    const __global float *words = (const __global float *)at;
    const intv a = as_intv(count < VEC ? load_floats((float *)lanes) : load_global_floats(words));
    const intv b =
        as_intv(count < VEC ? load_floats((float *)lanes + VEC) : load_global_floats(words + VEC));
    const intv even = (intv)(a.even, b.even), odd = (intv)(a.odd, b.odd);
    return LOW_WORD_FIRST((int2)(1, 0)).x ? even | (odd != 0) : odd | (even != 0);
}

INLINE void stage_region(const __global element_t *planes, const __global element_t *end, int3 size,
                         const region *part, __global floatv *cells)
{
    const int rows = part->size.y * size.x;
    const bool is_whole = volume_of(part->size) == volume_of(size);
    for (int z = 0; z < part->size.z; z++)
        gather_planes(planes + position_of(part->origin + (int3)(0, 0, z), size), end,
                      volume_of(size), rows, planes + (z + part->size.z) * rows * VEC * is_whole,
                      cells + z * rows);
}

/* `rows` are in the input, and `local_rows` in the cells. */
INLINE intv find_winners(const band *work, const index_t rows[TAP_ROWS],
                         const index_t local_rows[TAP_ROWS], const index_t columns[KERNEL_W],
                         int channel, bool is_safe)
{
    contest held;
#pragma unroll
    for (int tap = 0; tap < TAPS; tap++) {
        const int row = tap / KERNEL_W;
        const index_t column = columns[tap % KERNEL_W];
        const __global element_t *at =
            work->input + (rows[row] + column) * work->channels + channel;
        const floatv values = !CHANNELS_LAST ? work->staged_cells[local_rows[row] + column]
                              : is_safe      ? load_vector(at)
                                             : load_before(at, work->input_end);
        if (CHANNELS_LAST && row % KERNEL_H >= KERNEL_H - STRIDE_H &&
            tap % KERNEL_W >= KERNEL_W - STRIDE_W)
            fetch_further(at);
        if (tap == 0)
            held = open_contest(values, rows[row] + column);
        else
            challenge(&held, values, rows[row] + column);
    }
    return held.winners;
}

/* -1 in place of an index that is not of one of the window's cells. */
INLINE intv keep_own(intv indices, const index_t rows[TAP_ROWS], const index_t columns[KERNEL_W])
{
    intv is_own = 0;
#pragma unroll
    for (int tap = 0; tap < TAPS; tap++)
        is_own |= indices == (int)(rows[tap / KERNEL_W] + columns[tap % KERNEL_W]);
    return indices | ~is_own;
}

/* A few lines of what a later band of planes will stage: so many `elements` for each output. */
INLINE void fetch_planes(const __global element_t *planes, const region *part, int3 size,
                         index_t output, int elements)
{
    const index_t volume = volume_of(size), staged = volume_of(part->size);
    const __global element_t *next =
        staged == volume ? planes + (2 * volume + output * elements) * VEC
                         : planes + position_of(part->origin, size) + staged +
                               output % VEC * volume + output / VEC * VEC * elements;
#pragma unroll
    for (int line = 0; line < VEC * elements; line += LINE_ELEMENTS)
        fetch_ahead(next + line);
}

/* `output` counts within the band's outputs in the channels-first layout, and else in the image. */
INLINE void judge_output(const band *work, const index_t rows[TAP_ROWS],
                         const index_t local_rows[TAP_ROWS], const index_t columns[KERNEL_W],
                         index_t output, bool is_safe, __global verdict *found)
{
    if (!CHANNELS_LAST && !HAS_INDICES)
        fetch_planes(work->input, &work->cells, work->input_size, output,
                     MIN(STRIDE_D * STRIDE_H * STRIDE_W, 8));
    if (!CHANNELS_LAST)
        fetch_planes(work->gradient, &work->outputs, work->output_size, output, 1);
    for (int v = 0; v < vectors_of(work); v++) {
        const index_t element = output * work->channels + v * VEC;
        if (CHANNELS_LAST)
            fetch_further(work->gradient + element);
        found[v].gradients =
            as_intv(CHANNELS_LAST ? load_before(work->gradient + element, work->gradient_end)
                                  : work->staged_gradients[output]);
        found[v].winners = !HAS_INDICES
                               ? find_winners(work, rows, local_rows, columns, v * VEC, is_safe)
                               : keep_own(CHANNELS_LAST ? load_indices(work->indices + element,
                                                                       work->channels - v * VEC)
                                                        : as_intv(work->staged_indices[output]),
                                          rows, columns);
    }
}

/* Where output 0 of a row would be. The row is counted within the band's outputs. */
INLINE __global verdict *verdict_row(const band *work, int3 at)
{
    const int row = is_inside(at, work->outputs.size) ? 1 + at.z * work->outputs.size.y + at.y : 0;
    return work->verdicts + ((index_t)row * work->row_length + COVER(W) - 1) * vectors_of(work);
}

INLINE void judge_row(const band *work, int3 row, bool is_safe)
{
    const int3 at = work->outputs.origin + row;
    index_t rows[TAP_ROWS], local_rows[TAP_ROWS];
    find_tap_rows(work->input_size, work->padding, at.z, at.y, 0, work->input_size, rows);
    find_tap_rows(work->input_size, work->padding, at.z, at.y, work->cells.origin, work->cells.size,
                  local_rows);
    index_t output =
        CHANNELS_LAST ? position_of(at, work->output_size) : position_of(row, work->outputs.size);
    __global verdict *found = verdict_row(work, row);
    for (int x = 0; x < work->output_size.x; x++, output++, found += vectors_of(work)) {
        const index_t left = (index_t)x * STRIDE_W - work->padding.x;
        index_t columns[KERNEL_W];
        if (is_safe && left >= 0 && left + SPAN_OF(W) <= work->input_size.x) {
#pragma unroll
            for (int tap = 0; tap < KERNEL_W; tap++)
                columns[tap] = left + tap * DILATION_W;
            judge_output(work, rows, local_rows, columns, output, true, found);
        } else {
            find_tap_columns(work->input_size, work->padding, x, columns);
            judge_output(work, rows, local_rows, columns, output, false, found);
        }
    }
}

OUTLINE void stage_band(const band *work)
{
    const region *outputs = &work->outputs;
    if (!HAS_INDICES)
        stage_region(work->input, work->input_end, work->input_size, &work->cells,
                     work->staged_cells);
    stage_region(work->gradient, work->gradient_end, work->output_size, outputs,
                 work->staged_gradients);
    const int count = outputs->size.y * outputs->size.x;
    for (int z = 0; z < outputs->size.z && HAS_INDICES; z++) {
        const __global uint2 *first =
            work->indices + position_of(outputs->origin + (int3)(0, 0, z), work->output_size);
        for (int square = 0; square < SQUARES; square++)
            for (int i = 0; i < count; i += VEC) {
                floatv rows[SIDE];
#pragma unroll
                for (int j = 0; j < SIDE; j++) {
                    const int lane = MIN(square * SIDE + j, work->channels - 1);
                    rows[j] = as_floatv(
                        load_indices(first + lane * volume_of(work->output_size) + i, count - i));
                }
                rows_to_cells(rows, square, work->staged_indices + z * count + i);
            }
    }
}

OUTLINE void judge_band(const band *shared_work)
{
    const band work = *shared_work;
    const bool is_safe =
        !CHANNELS_LAST || HAS_INDICES || work.channels % VEC == 0 ||
        work.input_end - work.input > volume_of(work.input_size) * work.channels + VEC;
    for (int z = 0; z < work.outputs.size.z; z++)
        for (int y = 0; y < work.outputs.size.y; y++)
            judge_row(&work, (int3)(0, y, z), is_safe);
}

/* What a cell has won from one row's windows. The rows' sums do not wait for one another. */
INLINE floatv won_in_row(const __global verdict *newest, int vectors, intv position)
{
    floatv sum = 0.0f;
#pragma unroll
    for (int i = 0; i < COVER(W); i++) {
        const __global verdict *window = newest - i * vectors;
        const floatv won = as_floatv(window->gradients & (window->winners == position));
        sum = i == 0 ? won : sum + won;
    }
    return sum;
}

/* To the writer in the channels-last layout, and else to `sums`. */
INLINE void gather_row(const band *work, int3 at, writer *out, __global floatv *sums)
{
    const int vectors = vectors_of(work);
    const int3 last = (at + work->padding) / AXES(STRIDE) - work->outputs.origin;
    const __global verdict *rows[COVER_ROWS];
#pragma unroll
    for (int row = 0; row < COVER_ROWS; row++)
        rows[row] = verdict_row(work, (int3)(0, last.y - row % COVER(H), last.z - row / COVER(H)));

    intv position = (int)position_of(at, work->input_size);
    for (int x = 0; x < work->input_size.x; x++, position += 1)
        for (int v = 0; v < vectors; v++) {
            const index_t newest = (index_t)((uint)(x + work->padding.x) / STRIDE_W) * vectors + v;
            floatv sum = 0.0f;
#pragma unroll
            for (int row = 0; row < COVER_ROWS; row++) {
                const floatv won = won_in_row(rows[row] + newest, vectors, position);
                sum = row == 0 ? won : sum + won;
            }
            if (CHANNELS_LAST)
                put(out, &sum, 1, work->channels - v * VEC);
            else
                sums[x] = sum;
        }
}

/* `count` sums of each of the band's planes. The staged cells have served, and make room. */
INLINE void write_planes(const band *work, int count, __global element_t *planes, bool streams)
{
    const index_t pitch = volume_of(work->input_size);
    __global float *joined = (__global float *)work->staged_cells;
    join_planes(work->sums, count, joined);
    const int together = count == pitch ? work->channels : 1;
    for (int lane = 0; lane < work->channels; lane += together)
        write_floats(joined + lane * count, together * count, planes + lane * pitch, streams);
}

OUTLINE void write_band(const band *shared_work, __global element_t *result, bool streams)
{
    const band work = *shared_work;
    const int3 size = work.own.size;
    for (int z = 0; z < size.z; z++) {
        const int3 at = work.own.origin + (int3)(0, 0, z);
        floatv pending[WRITER_VECTORS];
        writer out = {result +
                          position_of(at, work.input_size) * (CHANNELS_LAST ? work.channels : 1),
                      pending, 0, streams};
        for (int y = 0; y < size.y; y++)
            gather_row(&work, at + (int3)(0, y, 0), &out, work.sums + y * size.x);
        if (CHANNELS_LAST)
            close_writer(&out);
        else
            write_planes(&work, size.y * size.x, out.next, streams);
    }
}

/* The rooms are in vectors. */
THREAD_KERNEL void maxpool_gradient(MAXPOOL_ARGS, GRADIENT_ARGS, int streams, int3 band_size,
                                    int row_length, index_t verdict_room, index_t cell_room,
                                    index_t output_room, __global floatv *workspace,
                                    index_t workspace_step, SEAT_ARGS)
{
    const int seat = take_seat(counters, badge);
    const index_t planes = (index_t)batch * channels;
    const int set_planes = CHANNELS_LAST ? channels : VEC;
    const int3 bands = CEIL_DIV(input_size, band_size);
    workspace += seat * workspace_step;
    for (index_t i = 0; i < verdict_room; i++)
        workspace[i] = as_floatv((intv)-1);

    band work;
    work.input_end = input + input_offset + planes * volume_of(input_size);
    work.gradient_end = gradient + gradient_offset + planes * volume_of(output_size);
    work.input_size = input_size;
    work.output_size = output_size;
    work.padding = padding;
    work.verdicts = (__global verdict *)workspace;
    work.row_length = row_length;
    work.sums = workspace + verdict_room;
    work.staged_cells = work.sums + cell_room;
    work.staged_gradients = work.staged_cells + cell_room;
    work.staged_indices = work.staged_gradients + output_room;

    /* Even shares: a work queue's atomic would wait for each band's streamed stores. */
    const index_t units = CEIL_DIV(planes, set_planes) * volume_of(bands);
    const index_t end = share_start(units, seat + 1);
    for (index_t unit = share_start(units, seat); unit < end; unit++) {
        index_t set = unit;
        place_band(&work, take_coordinates(&set, bands) * band_size, band_size);
        const index_t plane = set * set_planes;
        work.channels = MIN(set_planes, planes - plane);
        work.input = input + input_offset + plane * volume_of(input_size);
        work.gradient = gradient + gradient_offset + plane * volume_of(output_size);
        work.indices = indices + indices_offset + plane * volume_of(output_size);
        if (!CHANNELS_LAST)
            stage_band(&work);
        judge_band(&work);
        write_band(&work, output + output_offset + plane * volume_of(input_size), streams);
    }
}

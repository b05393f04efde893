/* Max pooling of small planes on a CPU device, channels first, and its gradient. Their rows are too
 * short for vectors, so a work-item transposes VEC planes at a time, and gives each a lane.
 *
 * Defines: those of the included files. */
#include "maxpool/lanes.cl"
#include "maxpool/taps.cl"

/* Lists the offsets in bytes of each output's cells. */
OUTLINE void list_taps(int3 input_size, int3 output_size, int3 padding, __global int *taps)
{
    for (int i = 0; i < volume_of(output_size); i++) {
        index_t rest = i, rows[TAP_ROWS], columns[KERNEL_W];
        const int3 at = take_coordinates(&rest, output_size);
        find_tap_rows(input_size, padding, at.z, at.y, 0, input_size, rows);
        find_tap_columns(input_size, padding, at.x, columns);
        for (int tap = 0; tap < TAPS; tap++)
            *taps++ = (rows[tap / KERNEL_W] + columns[tap % KERNEL_W]) * sizeof(floatv);
    }
}

#define CELL_AT(cells, offset) (*(__global floatv *)((__global char *)(cells) + (offset)))

/* An output's share of the fetching of later planes: about `cells` vectors. */
INLINE void fetch_cells(const __global element_t *next, int cells)
{
#pragma unroll
    for (int line = 0; line < cells * VEC; line += LINE_ELEMENTS)
        fetch_ahead(next + line);
}

#define CELLS_PER_OUTPUT (MIN(STRIDE_D * STRIDE_H * STRIDE_W, 8) * 3 / 2)

/* Each line is asked for twice, as in fetch_onwards: from here on, and again by gather_planes. */
INLINE const __global element_t *far_ahead(const __global element_t *planes, int volume)
{
    return planes + MAX(2 * VEC * volume, FETCH_DISTANCE * 3 / 2);
}

INLINE void gather_next(const __global element_t *planes, const __global element_t *end, int volume,
                        __global floatv *cells)
{
    gather_planes(planes, end, volume, volume, planes + MAX(VEC * volume, FETCH_DISTANCE / 4),
                  cells);
}

OUTLINE void pool_planes(__global floatv *cells, const __global int *taps, int inputs, int outputs,
                         const __global element_t *next, __global floatv *maxima)
{
    const int step = CEIL_DIV(VEC * inputs, outputs);
#pragma unroll 1
    for (int i = 0; i < outputs; i++, taps += TAPS, next += step) {
        floatv values[TAPS];
#pragma unroll
        for (int tap = 0; tap < TAPS; tap++)
            values[tap] = CELL_AT(cells, taps[tap]);
        maxima[i] = largest_of(values, TAPS);
        fetch_cells(next, CELLS_PER_OUTPUT);
    }
}

/* Adds each output's gradient to the sum of the cell that wins its window. */
OUTLINE void undo_planes(__global floatv *cells, const __global floatv *gradients,
                         const __global int *taps, int inputs, int outputs,
                         const __global element_t *next, const __global element_t *next_gradients,
                         __global floatv *sums)
{
    const int step = CEIL_DIV(VEC * inputs, outputs);
#pragma unroll 4
    for (int i = 0; i < inputs; i++)
        sums[i] = 0.0f;
#pragma unroll 1
    for (int i = 0; i < outputs; i++, taps += TAPS, next += step, next_gradients += VEC) {
        int offsets[TAPS];
        floatv best[TAPS];
        intv winners[TAPS];
#pragma unroll
        for (int tap = 0; tap < TAPS; tap++) {
            offsets[tap] = taps[tap];
            best[tap] = CELL_AT(cells, offsets[tap]);
            winners[tap] = MARK(tap);
        }
        hold_tournament(best, winners, TAPS);
        const floatv gradient = gradients[i];
#pragma unroll
        for (int tap = 0; tap < TAPS; tap++) {
            const floatv sum = CELL_AT(sums, offsets[tap]);
            CELL_AT(sums, offsets[tap]) = winners[0] == MARK(tap) ? sum + gradient : sum;
        }
        fetch_cells(next, CELLS_PER_OUTPUT);
        fetch_cells(next_gradients, 1);
    }
}

/* A thread's memory has arrays of `cell_room` vectors, and then the taps. */
THREAD_KERNEL void maxpool_planes(MAXPOOL_ARGS, GRADIENT_ARGS, int streams,
                                  __global floatv *workspace, int cell_room, int workspace_step)
{
    const index_t planes = (index_t)batch * channels;
    const int inputs = volume_of(input_size), outputs = volume_of(output_size);
    const int written = UNDOES ? inputs : outputs;
    const index_t end = share_start(planes, get_global_id(0) + 1);
    __global floatv *cells = workspace + get_global_id(0) * workspace_step;
    __global floatv *results = cells + cell_room, *gradients = results + cell_room;
    __global int *taps = (__global int *)(gradients + UNDOES * cell_room);
    list_taps(input_size, output_size, padding, taps);
    input += input_offset;
    gradient += gradient_offset;
    for (index_t plane = share_start(planes, get_global_id(0)); plane < end; plane += VEC) {
        const __global element_t *first = input + plane * inputs;
        gather_next(first, input + planes * inputs, inputs, cells);
        if (UNDOES) {
            const __global element_t *first_gradient = gradient + plane * outputs;
            gather_next(first_gradient, gradient + planes * outputs, outputs, gradients);
            undo_planes(cells, gradients, taps, inputs, outputs, far_ahead(first, inputs),
                        far_ahead(first_gradient, outputs), results);
        } else {
            pool_planes(cells, taps, inputs, outputs, far_ahead(first, inputs), results);
        }
        write_planes(results, written, MIN(end - plane, VEC),
                     output + output_offset + plane * written, written, (__global float *)cells,
                     streams);
    }
}

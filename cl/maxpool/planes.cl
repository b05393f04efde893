/* Max pooling of small planes on a CPU device, channels first. Their rows are too short for
 * vectors, so a work-item transposes VEC planes at a time, and gives each a lane.
 *
 * Defines: those of the included files. */
#include "maxpool/lanes.cl"
#include "maxpool/taps.cl"

/* `taps` has the offsets in bytes of each output's cells. Meanwhile it fetches `fetched` elements
 * from `next` on. */
OUTLINE void pool_planes(const __global floatv *cells, const __global int *taps, int outputs,
                         const __global element_t *next, int fetched, __global floatv *maxima)
{
    const int step = CEIL_DIV(fetched, outputs);
#pragma unroll 1
    for (int i = 0; i < outputs; i++, taps += TAPS, next += step) {
        floatv values[TAPS];
#pragma unroll
        for (int tap = 0; tap < TAPS; tap++)
            values[tap] = *(const __global floatv *)((const __global char *)cells + taps[tap]);
        maxima[i] = largest_of(values, TAPS);
#pragma unroll
        for (int line = 0; line < MIN(STRIDE_D * STRIDE_H * STRIDE_W, 8) * VEC * 3 / 2;
             line += LINE_BYTES / sizeof(element_t))
            fetch_ahead(next + line);
    }
}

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

THREAD_KERNEL void maxpool_planes(MAXPOOL_ARGS, int streams, __global floatv *workspace,
                                  int cell_room, int workspace_step)
{
    const index_t planes = (index_t)batch * channels;
    const int inputs = volume_of(input_size), outputs = volume_of(output_size);
    const index_t end = share_start(planes, get_global_id(0) + 1);
    __global floatv *cells = workspace + get_global_id(0) * workspace_step;
    __global floatv *maxima = cells + cell_room;
    __global int *taps = (__global int *)(maxima + cell_room);
    list_taps(input_size, output_size, padding, taps);
    input += input_offset;
    for (index_t plane = share_start(planes, get_global_id(0)); plane < end; plane += VEC) {
        /* Each line is asked for twice, as in fetch_onwards. */
        const __global element_t *next = input + plane * inputs + MAX(VEC * inputs, FETCH_DISTANCE);
        gather_planes(input + plane * inputs, input + planes * inputs, inputs, inputs, next, cells);
        pool_planes(cells, taps, outputs, next + VEC * inputs, VEC * inputs, maxima);
        write_planes(maxima, outputs, MIN(end - plane, VEC),
                     output + output_offset + plane * outputs, outputs, (__global float *)cells,
                     streams);
    }
}

/* A thread's share of the output's rows, in memory's order. */
#include "maxpool/taps.cl"

typedef struct {
    const __global element_t *inputs[TAP_ROWS];
    const __global element_t *start, *end; /* Of the tensor. */
} output_row;

typedef struct {
    index_t next, end;
    int z, y;
    const __global element_t *plane; /* Or the image, if channels are last. */
    const __global element_t *input_start, *input_end;
    int3 input, output, padding;
    int pitch; /* Elements from one cell to the next. */
} row_walk;

INLINE row_walk start_walk(const __global element_t *input, int3 input_size, int3 output_size,
                           int3 padding, int batch, int channels, int pitch)
{
    const index_t planes = (index_t)batch * (channels / pitch);
    const index_t plane_size = volume_of(input_size) * pitch;
    const index_t rows = planes * output_size.z * output_size.y;
    const index_t first = share_start(rows, get_global_id(0));
    index_t plane = first;
    const int3 at = take_coordinates(&plane, (int3)(1, output_size.yz));
    const row_walk walk = {first,
                           share_start(rows, get_global_id(0) + 1),
                           at.z,
                           at.y,
                           input + plane * plane_size,
                           input,
                           input + planes * plane_size,
                           input_size,
                           output_size,
                           padding,
                           pitch};
    return walk;
}

INLINE output_row take_row(row_walk *walk)
{
    index_t positions[TAP_ROWS];
    find_tap_rows(walk->input, walk->padding, walk->z, walk->y, 0, walk->input, positions);
    output_row row;
#pragma unroll
    for (int i = 0; i < TAP_ROWS; i++)
        row.inputs[i] = walk->plane + positions[i] * walk->pitch;
    row.start = walk->input_start;
    row.end = walk->input_end;

    walk->next++;
    if (++walk->y == walk->output.y) {
        walk->y = 0;
        walk->z = walk->z + 1 == walk->output.z ? 0 : walk->z + 1;
        walk->plane += walk->z == 0 ? volume_of(walk->input) * walk->pitch : 0;
    }
    return row;
}

/* A thread's share of the output's rows, in memory's order. */
#include "maxpool/taps.cl"

typedef struct {
    const __global element_t *inputs[TAP_ROWS];
    const __global element_t *start, *end; /* Of the tensor. */
    index_t ahead;                         /* From what is read to what is fetched meanwhile. */
} output_row;

typedef struct {
    output_row row;
    int inner_rows; /* Those to come that are the last one again, `step` further on. */
    index_t step;

    index_t next, end;
    int z, y;                        /* Of the row after the inner ones. */
    const __global element_t *plane; /* Or the image, if channels are last. */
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
    const index_t step = (index_t)MIN(STRIDE_H, input_size.y) * input_size.x * pitch;
    row_walk walk = {.step = step,
                     .next = first,
                     .end = share_start(rows, get_global_id(0) + 1),
                     .z = at.z,
                     .y = at.y,
                     .plane = input + plane * plane_size,
                     .input = input_size,
                     .output = output_size,
                     .padding = padding,
                     .pitch = pitch};
    walk.row.start = input;
    walk.row.end = input + planes * plane_size;
    walk.row.ahead = fetch_distance(step);
    return walk;
}

INLINE void take_row(row_walk *walk)
{
    walk->next++;
    if (walk->inner_rows-- > 0) {
#pragma unroll
        for (int i = 0; i < TAP_ROWS; i++)
            walk->row.inputs[i] += walk->step;
        return;
    }
    index_t positions[TAP_ROWS];
    find_tap_rows(walk->input, walk->padding, walk->z, walk->y, 0, walk->input, positions);
#pragma unroll
    for (int i = 0; i < TAP_ROWS; i++)
        walk->row.inputs[i] = walk->plane + positions[i] * walk->pitch;

    const index_t top = (index_t)walk->y * STRIDE_H - walk->padding.y;
    walk->inner_rows = top < 0 ? 0 : MAX(walk->input.y - top - SPAN_OF(H), 0) / STRIDE_H;
    walk->y += 1 + walk->inner_rows;
    if (walk->y == walk->output.y) {
        walk->y = 0;
        walk->z = walk->z + 1 == walk->output.z ? 0 : walk->z + 1;
        walk->plane += walk->z == 0 ? volume_of(walk->input) * walk->pitch : 0;
    }
}

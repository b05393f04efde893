/* A span of the output's rows, in memory's order. A sheet is the rows of one depth.
 *
 * Defines: PITCH, the elements of a cell. */
#include "common/streams.cl"
#include "maxpool/taps.cl"

typedef struct {
    const __global element_t *inputs[TAP_ROWS];
    const __global element_t *start, *end; /* Of the tensor. */
} output_row;

typedef struct {
    output_row row;
    row_span rows;                              /* Those still to come. */
    int z, y;                                   /* Of the next one. */
    ptrdiff_t top;                              /* From a sheet's start to that one's first taps. */
    const __global element_t *plane;            /* Or the image, if channels are last. */
    const __global element_t *sheets[KERNEL_D]; /* Under its taps. */
    int3 input, output, padding;
    ptrdiff_t row_pitch;
} row_walk;

INLINE void find_sheets(row_walk *walk)
{
    const int2 inside = CELLS_INSIDE(walk->z, walk->input.z, walk->padding.z, D);
#pragma unroll
    for (int i = 0; i < KERNEL_D; i++)
        walk->sheets[i] = walk->plane + nearest_inside(walk->z, i, inside, walk->padding.z,
                                                       STRIDE_D, DILATION_D) *
                                            (walk->input.y * walk->row_pitch);
}

/* The rows of outputs in a tensor of so many `planes`. */
INLINE index_t rows_of(index_t planes, int3 output_size)
{
    return planes * output_size.z * output_size.y;
}

INLINE row_walk start_walk(const __global element_t *input, int3 input_size, int3 output_size,
                           int3 padding, index_t planes, row_span rows)
{
    const index_t plane_size = volume_of(input_size) * PITCH;
    const ptrdiff_t row_pitch = (ptrdiff_t)input_size.x * PITCH;
    index_t plane = rows.first;
    const int3 at = take_coordinates(&plane, (int3)(1, output_size.yz));
    row_walk walk = {.rows = rows,
                     .z = at.z,
                     .y = at.y,
                     .top = (at.y * STRIDE_H - padding.y) * row_pitch,
                     .plane = input + plane * plane_size,
                     .input = input_size,
                     .output = output_size,
                     .padding = padding,
                     .row_pitch = row_pitch};
    walk.row.start = input;
    walk.row.end = input + planes * plane_size;
    find_sheets(&walk);
    return walk;
}

INLINE void next_sheet(row_walk *walk)
{
    const ptrdiff_t sheet_size = walk->input.y * walk->row_pitch;
    walk->y = 0;
    walk->top = -walk->padding.y * walk->row_pitch;
    if (KERNEL_D == 1 && STRIDE_D == 1) {
        walk->sheets[0] += sheet_size;
        return;
    }
    if (++walk->z == walk->output.z) {
        walk->z = 0;
        walk->plane += walk->input.z * sheet_size;
    }
    find_sheets(walk);
}

/* From a sheet's start to a row of taps. */
INLINE ptrdiff_t row_offset(const row_walk *walk, int tap)
{
    if (DILATION_H > 1)
        return nearest_inside(walk->y, tap,
                              CELLS_INSIDE(walk->y, walk->input.y, walk->padding.y, H),
                              walk->padding.y, STRIDE_H, DILATION_H) *
               walk->row_pitch;
    /* The padding is at most half a window, and no window starts past the end. */
    const ptrdiff_t offset = walk->top + tap * walk->row_pitch;
    const ptrdiff_t after_start = tap < KERNEL_H / 2 ? MAX(offset, 0) : offset;
    return tap > 0 ? MIN(after_start, (walk->input.y - 1) * walk->row_pitch) : after_start;
}

INLINE void take_row(row_walk *walk)
{
#pragma unroll
    for (int i = 0; i < TAP_ROWS; i++)
        walk->row.inputs[i] = walk->sheets[i / KERNEL_H] + row_offset(walk, i % KERNEL_H);
    walk->rows.first++;
    walk->rows.count--;
    walk->top += STRIDE_H * walk->row_pitch;
    if (++walk->y == walk->output.y)
        next_sheet(walk);
}

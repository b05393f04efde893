/* Max pooling with vectors along the width. It takes the maximum down each column of a row's
 * windows, and then across the columns, which never leave the registers.
 *
 * Defines: those of the included files. PITCH is 1 unless the stride along the width is. */
#include "common/writer.cl"
#include "maxpool/output_rows.cl"

/* Each sheet under a window is a stream too. */
#define STREAMS MAX(BEST_STREAMS / KERNEL_D, 1)
#define STREAM_LEAD (2 * TURN)

#define TAP_PITCH (DILATION_W * PITCH)

/* The vectors of columns under a vector of outputs. The next one shares all but STRIDE_W. */
#define HELD MAX(CEIL_DIV((VEC - 1) * STRIDE_W + (KERNEL_W - 1) * TAP_PITCH + 1, VEC), STRIDE_W)

/* Sizes are in elements. */
typedef struct {
    int left, width, outputs;
} row_shape;

INLINE row_shape shape_of(int3 input_size, int3 output_size, int3 padding)
{
    const row_shape shape = {padding.x * PITCH, input_size.x * PITCH, output_size.x * PITCH};
    return shape;
}

/* Whether so many elements can be read from the start of the row's padding. */
INLINE bool can_read(const output_row *row, row_shape shape, ptrdiff_t elements)
{
    return row->inputs[0] - row->start >= shape.left &&
           row->end - row->inputs[TAP_ROWS - 1] >= elements - shape.left;
}

/* The columns from element `x` of the rows on. Unless it `is_safe`, they may leave the tensor. */
INLINE floatv pool_down(const output_row *row, index_t x, bool is_safe)
{
    floatv values[TAP_ROWS];
#pragma unroll
    for (int i = 0; i < TAP_ROWS; i++) {
        const __global element_t *at = row->inputs[i] + x;
        values[i] = is_safe ? load_vector(at) : load_between(at, row->start, row->end);
    }
    return largest_of(values, TAP_ROWS);
}

/* The padding is minus infinity. */
INLINE floatv pad(floatv columns, index_t x, int width)
{
    return as_uintv((int)x + lane_numbers()) < (uint)width ? columns : (floatv)(-INFINITY);
}

/* If there are `others`, they are another row's, and give the second half of the outputs. */
INLINE floatv pool_across(const floatv columns[HELD], const floatv *others)
{
    floatv values[KERNEL_W];
#pragma unroll
    for (int tap = 0; tap < KERNEL_W; tap++) {
        values[tap] = pick_every(columns, tap * TAP_PITCH, STRIDE_W);
        if (others)
            values[tap].hi = pick_every(others, tap * TAP_PITCH, STRIDE_W).lo;
    }
    return largest_of(values, KERNEL_W);
}

/* Max pooling on a CPU device, with vectors along the width. It takes the maximum down each column
 * of a row's windows, and then across the columns, which never leave the registers.
 *
 * Defines: PITCH, the elements of a cell, which is 1 unless the stride along the width is; and
 * those of the included files. */
#include "common/writer.cl"
#include "maxpool/output_rows.cl"

#define TAP_PITCH (DILATION_W * PITCH)

/* The vectors of columns under a vector of outputs. The next one shares all but STRIDE_W. */
#define HELD MAX(CEIL_DIV((VEC - 1) * STRIDE_W + (KERNEL_W - 1) * TAP_PITCH + 1, VEC), STRIDE_W)

/* A vector of columns from element `x` of the rows on. The padding is minus infinity. */
INLINE floatv pool_down(const output_row *row, index_t x, index_t width, bool is_safe)
{
    floatv values[TAP_ROWS];
#pragma unroll
    for (int i = 0; i < TAP_ROWS; i++) {
        const __global element_t *at = row->inputs[i] + x;
        values[i] = is_safe ? load_vector(at) : load_between(at, row->start, row->end);
        if (IS_NEW_ROW(i))
            fetch_onwards(at);
    }
    return as_uintv((int)x + lane_numbers()) < (uint)width ? largest_of(values, TAP_ROWS)
                                                           : (floatv)(-INFINITY);
}

INLINE floatv pool_across(const floatv columns[HELD])
{
    floatv values[KERNEL_W];
#pragma unroll
    for (int tap = 0; tap < KERNEL_W; tap++)
        values[tap] = pick_every(columns, tap * TAP_PITCH, STRIDE_W);
    return largest_of(values, KERNEL_W);
}

/* Sizes are in elements. */
INLINE void pool_row(const output_row *row, int count, int left, int width, bool is_safe,
                     writer *out)
{
    index_t x = -left;
    floatv columns[HELD];
#pragma unroll
    for (int i = STRIDE_W; i < HELD; i++, x += VEC)
        columns[i] = pool_down(row, x, width, is_safe);
#pragma unroll 1
    for (; count > 0; count -= VEC) {
#pragma unroll
        for (int i = 0; i < HELD; i++)
            if (i + STRIDE_W < HELD) {
                columns[i] = columns[i + STRIDE_W];
            } else {
                columns[i] = pool_down(row, x, width, is_safe);
                x += VEC;
            }
        put(out, pool_across(columns), count);
    }
}

/* For the rows at the tensor's two ends, where a stray read would leave it. */
OUTLINE void pool_with_care(const output_row *row, int count, int left, int width, writer *out)
{
    pool_row(row, count, left, width, false, out);
}

THREAD_KERNEL void maxpool_rows(MAXPOOL_ARGS, int streams)
{
    row_walk walk =
        start_walk(input + input_offset, input_size, output_size, padding, batch, channels, PITCH);
    const int count = output_size.x * PITCH, width = input_size.x * PITCH, left = padding.x * PITCH;
    floatv pending[WRITER_VECTORS];
    writer out = {output + output_offset + walk.next * count, pending, 0, streams};
    while (walk.next < walk.end) {
        const output_row row = take_row(&walk);
        if (row.inputs[0] - row.start >= left &&
            row.end - row.inputs[TAP_ROWS - 1] >= (index_t)count * STRIDE_W + HELD * VEC) {
            pool_row(&row, count, left, width, true, &out);
        } else {
            /* The copies let the originals stay in registers. */
            const output_row row_copy = row;
            writer out_copy = out;
            pool_with_care(&row_copy, count, left, width, &out_copy);
            out = out_copy;
        }
    }
    close_writer(&out);
}

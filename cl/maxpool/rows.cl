/* Max pooling on a CPU device, with vectors along the width. It takes the maximum down each column
 * of a row's windows, and then across the columns, which never leave the registers.
 *
 * Defines: PITCH, the elements of a cell, which is 1 unless the stride along the width is;
 * SHORT_ROW, the vectors from the padding's start to a row's end, if one run takes them all, else
 * 0; and those of the included files. */
#include "common/writer.cl"
#include "maxpool/output_rows.cl"

#define IS_SHORT (SHORT_ROW > 0)
#define TAP_PITCH (DILATION_W * PITCH)

/* The vectors of columns under a vector of outputs. The next one shares all but STRIDE_W. */
#define HELD MAX(CEIL_DIV((VEC - 1) * STRIDE_W + (KERNEL_W - 1) * TAP_PITCH + 1, VEC), STRIDE_W)

#define KEPT (HELD - STRIDE_W)

/* The most vectors that start in the padding, which is less than a window. */
#define PADDED_VECTORS CEIL_DIV((KERNEL_W - 1) * TAP_PITCH, VEC)

/* The vectors of outputs that are written together. */
#define RUN (IS_SHORT ? CEIL_DIV(SHORT_ROW, STRIDE_W) : MAX(LONGEST_RUN / STRIDE_W, 1))

/* Vector `number` of the columns from element `x` of the rows on. */
INLINE floatv pool_down(const output_row *row, index_t x, int number, bool is_safe)
{
    floatv values[TAP_ROWS];
#pragma unroll
    for (int i = 0; i < TAP_ROWS; i++) {
        const __global element_t *at = row->inputs[i] + x + number * VEC;
        values[i] = is_safe ? load_vector(at) : load_between(at, row->start, row->end);
    }
    if (!IS_SHORT && number % LINE_VECTORS == 0)
        fetch_new_rows(row->inputs, x + number * VEC);
    return largest_of(values, TAP_ROWS);
}

/* The padding is minus infinity. */
INLINE floatv pad(floatv columns, index_t x, int width)
{
    return as_uintv((int)x + lane_numbers()) < (uint)width ? columns : (floatv)(-INFINITY);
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
    floatv columns[HELD + (RUN - 1) * STRIDE_W];
#if IS_SHORT
    floatv maxima[RUN];
#pragma unroll
    for (int i = 0; i < SHORT_ROW * VEC * STRIDE_H; i += LINE_ELEMENTS)
        fetch_onwards(row->inputs[TAP_ROWS - 1] + i);
#pragma unroll
    for (int i = 0; i < HELD + (RUN - 1) * STRIDE_W; i++) {
        columns[i] = i < SHORT_ROW ? pool_down(row, x, i, is_safe) : (floatv)(-INFINITY);
        if (i < SHORT_ROW && (i < PADDED_VECTORS || i == SHORT_ROW - 1))
            columns[i] = pad(columns[i], x + i * VEC, width);
    }
#pragma unroll
    for (int v = 0; v < RUN; v++)
        maxima[v] = pool_across(columns + v * STRIDE_W);
    put(out, maxima, RUN, count);
#else
#pragma unroll
    for (int i = 0; i < KEPT; i++, x += VEC)
        columns[i] = pad(pool_down(row, x, 0, is_safe), x, width);
#pragma unroll 1
    for (; count > 0; count -= RUN * VEC, x += RUN * STRIDE_W * VEC) {
#pragma unroll
        for (int i = 0; i < RUN * STRIDE_W; i++)
            columns[KEPT + i] = pool_down(row, x, i, is_safe);
        if (x < 0 || x + RUN * STRIDE_W * VEC > width)
#pragma unroll
            for (int i = 0; i < RUN * STRIDE_W; i++)
                columns[KEPT + i] = pad(columns[KEPT + i], x + i * VEC, width);
        floatv maxima[RUN];
#pragma unroll
        for (int v = 0; v < RUN; v++)
            maxima[v] = pool_across(columns + v * STRIDE_W);

        put_run(out, maxima, RUN, count);
#pragma unroll
        for (int i = 0; i < KEPT; i++)
            columns[i] = columns[i + RUN * STRIDE_W];
    }
#endif
}

/* For the rows at the tensor's two ends, where a stray read would leave it. */
OUTLINE void pool_with_care(const output_row *row, int count, int left, int width, writer *out)
{
    pool_row(row, count, left, width, false, out);
}

THREAD_KERNEL void maxpool_rows(MAXPOOL_ARGS, int streams, SEAT_ARGS)
{
    const int seat = take_seat(counters, badge);
    row_walk walk = start_walk(input + input_offset, input_size, output_size, padding, batch,
                               channels, PITCH, seat);
    const int count = output_size.x * PITCH, width = input_size.x * PITCH, left = padding.x * PITCH;
    floatv pending[WRITER_VECTORS];
    writer out = {output + output_offset + walk.first * count, pending, 0, streams};
    /* Between these, no read leaves the tensor. */
    const __global element_t *lowest = walk.row.start + left;
    const __global element_t *highest =
        walk.row.end - MIN(walk.row.end - walk.row.start,
                           (ptrdiff_t)count * STRIDE_W + (HELD + RUN * STRIDE_W) * VEC);
    for (int rows; (rows = rows_in_sheet(&walk)) > 0; next_sheet(&walk, rows))
#pragma unroll 1
        for (int i = 0; i < rows; i++) {
            take_row(&walk);
            const output_row row = walk.row;
            if (row.inputs[0] >= lowest && row.inputs[TAP_ROWS - 1] < highest) {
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

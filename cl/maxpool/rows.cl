/* Max pooling of long rows on a CPU device, with vectors along the width.
 *
 * Defines: those of the included files. */
#include "maxpool/columns.cl"

#define KEPT (HELD - STRIDE_W)

/* The vectors of outputs that are written together. */
#define RUN MAX(LONGEST_RUN / STRIDE_W, 1)

/* Too long for a turn. */
INLINE bool has_long_rows(row_shape shape)
{
    return (ptrdiff_t)shape.width * STRIDE_H > 8 * TURN;
}

/* Each new row is a stream of its own, which runs on into the same tap's next row. */
INLINE void fetch_long_rows(const output_row *row, int width, ptrdiff_t x)
{
    const ptrdiff_t ahead = x < width ? x : x + (ptrdiff_t)(STRIDE_H - 1) * width;
#pragma unroll
    for (int i = 0; i < TAP_ROWS; i++)
        if (IS_NEW_ROW(i))
            fetch_near(row->inputs[i] + ahead);
}

INLINE floatv pool_down_and_fetch(const output_row *row, row_shape shape, index_t x, int number,
                                  bool is_safe)
{
    x += number * VEC;
    const floatv columns = pool_down(row, x, is_safe);
    if (number % LINE_VECTORS != 0)
        return columns;
    if (STRIDE_H > 1 && has_long_rows(shape))
        fetch_long_rows(row, shape.width, x + STREAM_LEAD);
    else
        fetch_new_rows(row->inputs, x, STREAM_LEAD);
    return columns;
}

INLINE void pool_row(const output_row *row, row_shape shape, bool is_safe, writer *out)
{
    index_t x = -shape.left;
    floatv columns[HELD + (RUN - 1) * STRIDE_W];
#pragma unroll
    for (int i = 0; i < KEPT; i++, x += VEC)
        columns[i] = pad(pool_down_and_fetch(row, shape, x, 0, is_safe), x, shape.width);
#pragma unroll 1
    for (int count = shape.outputs; count > 0; count -= RUN * VEC, x += RUN * STRIDE_W * VEC) {
#pragma unroll
        for (int i = 0; i < RUN * STRIDE_W; i++)
            columns[KEPT + i] = pool_down_and_fetch(row, shape, x, i, is_safe);
        if (x < 0 || x + RUN * STRIDE_W * VEC > shape.width)
#pragma unroll
            for (int i = 0; i < RUN * STRIDE_W; i++)
                columns[KEPT + i] = pad(columns[KEPT + i], x + i * VEC, shape.width);
        floatv maxima[RUN];
#pragma unroll
        for (int v = 0; v < RUN; v++)
            maxima[v] = pool_across(columns + v * STRIDE_W, 0);

        put_run(out, maxima, RUN, count);
#pragma unroll
        for (int i = 0; i < KEPT; i++)
            columns[i] = columns[i + RUN * STRIDE_W];
    }
}

/* For the rows at the tensor's two ends, where a stray read would leave it. */
OUTLINE void pool_with_care(const output_row *row, row_shape shape, writer *out)
{
    pool_row(row, shape, false, out);
}

INLINE void pool_next_row(row_walk *walk, row_shape shape, writer *shared_out)
{
    take_row(walk);
    if (can_read(&walk->row, shape,
                 (ptrdiff_t)shape.outputs * STRIDE_W + (HELD + RUN * STRIDE_W) * VEC)) {
        /* The copies stay in registers. */
        const output_row row = walk->row;
        writer out = *shared_out;
        pool_row(&row, shape, true, &out);
        *shared_out = out;
    } else {
        pool_with_care(&walk->row, shape, shared_out);
    }
}

THREAD_KERNEL void maxpool_rows(MAXPOOL_ARGS, int streams, SEAT_ARGS)
{
    const int seat = take_seat(counters, badge);
    const index_t planes = (index_t)batch * (channels / PITCH);
    const row_shape shape = shape_of(input_size, output_size, padding);
    floatv pending[STREAMS][WRITER_VECTORS];
    row_walk walks[STREAMS];
    writer outs[STREAMS];
    for (int i = 0; i < STREAMS; i++) {
        const row_span rows = span_of(rows_of(planes, output_size), seat, i, STREAMS);
        const writer out = {output + output_offset + rows.first * shape.outputs, pending[i], 0,
                            streams};
        walks[i] = start_walk(input + input_offset, input_size, output_size, padding, planes, rows);
        outs[i] = out;
    }
    /* A turn is whole rows. Where one is far too long, the streams go one after another. */
    const index_t turn =
        has_long_rows(shape) ? walks[0].rows.count : CEIL_DIV(TURN, shape.width * STRIDE_H);
    while (walks[0].rows.count > 0)
#pragma unroll 1
        for (int i = 0; i < STREAMS; i++)
#pragma unroll 1
            for (index_t rows = MIN(turn, walks[i].rows.count); rows > 0; rows--)
                pool_next_row(walks + i, shape, outs + i);
    for (int i = 0; i < STREAMS; i++)
        close_writer(outs + i);
}

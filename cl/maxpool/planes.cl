/* Max pooling of planes with short rows on a CPU device. Such a row leaves no time for finding its
 * taps, so they are listed once, for a stretch of whole planes.
 *
 * Defines: ROW_VECTORS, from the padding's start to a row's end; ROW_LANES, which hold a row of
 * outputs: half a vector, or whole ones; LEAST_STRETCH, in rows of outputs; LIST_LENGTH; and those
 * of the included files. */
#include "maxpool/columns.cl"

#define OUTPUT_VECTORS CEIL_DIV(ROW_LANES, VEC)
#define JOINED_ROWS CEIL_DIV(VEC, ROW_LANES)
#define COLUMN_VECTORS (HELD + (OUTPUT_VECTORS - 1) * STRIDE_W)

/* The most vectors that start in the padding, which is less than a window. */
#define PADDED_VECTORS CEIL_DIV((KERNEL_W - 1) * TAP_PITCH, VEC)

#define ROW_READS (ROW_VECTORS * VEC * MIN(STRIDE_H, KERNEL_H))
#define TURN_ROWS (2 * CEIL_DIV(TURN, ROW_READS))

typedef struct {
    const __global element_t *start, *end; /* Of the tensor. */
    row_shape shape;
    const uint *taps; /* For each of the stretch's rows, and one more: where its TAP_ROWS start. */
    int rows;
    index_t size;
} stretch_layout;

typedef struct {
    const __global element_t *stretch;
    int row;       /* The next, in the stretch. */
    index_t count; /* The rows still to come. */
    writer out;
    floatv pending[WRITER_VECTORS + TURN_ROWS * OUTPUT_VECTORS];
} stream;

OUTLINE void list_taps(row_walk walk, uint *taps)
{
    while (walk.rows.count > 0) {
        take_row(&walk);
        for (int i = 0; i < TAP_ROWS; i++)
            *taps++ = walk.row.inputs[i] - walk.row.start;
    }
}

INLINE void find_columns(const stretch_layout *layout, const __global element_t *stretch,
                         const uint *taps, bool is_safe, floatv columns[COLUMN_VECTORS])
{
    const row_shape shape = layout->shape;
    output_row row = {.start = layout->start, .end = layout->end};
#pragma unroll
    for (int i = 0; i < TAP_ROWS; i++)
        row.inputs[i] = stretch + taps[i];
#pragma unroll
    for (int z = 1; z <= KERNEL_D; z++)
#pragma unroll
        for (int i = 0; i < ROW_READS; i += LINE_ELEMENTS)
            fetch_near(row.inputs[z * KERNEL_H - 1] + STREAM_LEAD + i);
    is_safe = is_safe || can_read(&row, shape, ROW_VECTORS * VEC);
#pragma unroll
    for (int i = 0; i < COLUMN_VECTORS; i++) {
        const int x = i * VEC - shape.left;
        columns[i] = i < ROW_VECTORS ? pool_down(&row, x, is_safe) : (floatv)(-INFINITY);
        if (i < ROW_VECTORS && (i < PADDED_VECTORS || i == ROW_VECTORS - 1))
            columns[i] = pad(columns[i], x, shape.width);
    }
}

/* Leaves the stream's next `rows` pending. It may read one more. */
INLINE void pool_rows(const stretch_layout *layout, stream *from, int rows, bool is_safe)
{
    const __global element_t *stretch = from->stretch;
    const uint *taps = layout->taps + from->row * TAP_ROWS;
    const int outputs = layout->shape.outputs;
    float *results = (float *)from->pending + from->out.count;
    from->out.count += rows * outputs;
#pragma unroll 1
    for (; rows > 0; rows -= JOINED_ROWS, results += JOINED_ROWS * outputs) {
        floatv columns[JOINED_ROWS][COLUMN_VECTORS];
#pragma unroll
        for (int i = 0; i < JOINED_ROWS; i++, taps += TAP_ROWS)
            find_columns(layout, stretch, taps, is_safe, columns[i]);
#if ROW_LANES < VEC
        const floatv maxima = pool_across(columns[0], columns[1]);
        PASTE(vstore, ROW_LANES)(maxima.lo, 0, results);
        PASTE(vstore, ROW_LANES)(maxima.hi, 0, results + outputs);
#else
#pragma unroll
        for (int v = 0; v < OUTPUT_VECTORS; v++)
            store_floats(pool_across(columns[0] + v * STRIDE_W, 0), results + v * VEC);
#endif
    }
}

/* For the stretches at the tensor's two ends, where a stray read would leave it. */
OUTLINE void pool_with_care(stretch_layout layout, stream *from, int rows)
{
    pool_rows(&layout, from, rows, false);
}

INLINE void take_turn(const stretch_layout *layout, stream *from)
{
    /* What is pending is a round old, so its stores are done. */
    if (from->out.count >= WRITER_BATCH / 2) {
        writer out = from->out;
        drain(&out);
        from->out = out;
    }
    const int rows = MIN(MIN(layout->rows - from->row, TURN_ROWS), from->count);
    if (from->stretch - layout->start >= layout->shape.left &&
        layout->end - from->stretch >= JOINED_ROWS * layout->size + ROW_VECTORS * VEC)
        pool_rows(layout, from, rows, true);
    else
        pool_with_care(*layout, from, rows);
    from->count -= rows;
    from->row += rows;
    if (from->row == layout->rows) {
        from->row = 0;
        from->stretch += layout->size;
    }
}

THREAD_KERNEL void maxpool_planes(MAXPOOL_ARGS, int streams, SEAT_ARGS)
{
    const int seat = take_seat(counters, badge);
    const index_t planes = (index_t)batch * (channels / PITCH);
    const index_t plane_size = volume_of(input_size) * PITCH;
    const int stretch_planes = CEIL_DIV(LEAST_STRETCH, rows_of(1, output_size));
    uint taps[LIST_LENGTH];
    input += input_offset;
    const stretch_layout layout = {.start = input,
                                   .end = input + planes * plane_size,
                                   .shape = shape_of(input_size, output_size, padding),
                                   .taps = taps,
                                   .rows = rows_of(stretch_planes, output_size),
                                   .size = stretch_planes * plane_size};
    const row_span listed = {0, layout.rows + 1};
    list_taps(start_walk(input, input_size, output_size, padding, planes, listed), taps);

    stream all[STREAMS];
    for (int i = 0; i < STREAMS; i++) {
        const row_span rows = span_of(rows_of(planes, output_size), seat, i, STREAMS);
        const writer out = {output + output_offset + rows.first * layout.shape.outputs,
                            all[i].pending, 0, streams};
        all[i].stretch = input + rows.first / layout.rows * layout.size;
        all[i].row = rows.first % layout.rows;
        all[i].count = rows.count;
        all[i].out = out;
    }
    for (bool has_more = true; has_more;) {
        has_more = false;
#pragma unroll 1
        for (int i = 0; i < STREAMS; i++) {
            take_turn(&layout, all + i);
            has_more |= all[i].count > 0;
        }
    }
    for (int i = 0; i < STREAMS; i++)
        close_writer(&all[i].out);
}

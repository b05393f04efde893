/* Max pooling on a CPU device, channels last, with vectors along the channels. It takes turns among
 * streams of rows, and keeps the maxima down the columns that the next window shares.
 *
 * Defines: those of the included files. */
#include "maxpool/channels.cl"
#include "maxpool/output_rows.cl"

/* Each new row under a window is a stream too, and so is each new column if a cell fills a page. */
#define NEW_ROWS (KERNEL_D * MIN(STRIDE_H, KERNEL_H))
#define NEW_COLUMNS MIN(STRIDE_W, KERNEL_W)
#define IS_WIDE (PITCH >= 8 * TURN)
#define STREAMS (!IS_WIDE && 2 * NEW_ROWS <= BEST_STREAMS ? 2 : 1)
#define STREAM_LEAD MAX(FETCH_LEAD / NEW_ROWS / (IS_WIDE ? NEW_COLUMNS : STREAMS), TURN)

/* The columns that one window hands to the next. */
#define SHARED (DILATION_W == 1 ? MAX(KERNEL_W - STRIDE_W, 0) : 0)
#define KEPT                                                                                       \
    (PITCH <= 16384 / STREAMS / MAX(SHARED, 1) ? SHARED : 0) /* A thread's stack is small. */

INLINE floatv pool_down(const output_row *row, index_t x, int width, ptrdiff_t channel,
                        bool is_safe)
{
    const ptrdiff_t nearest = MIN(MAX(x, 0), width - 1);
    floatv values[TAP_ROWS];
#pragma unroll
    for (int i = 0; i < TAP_ROWS; i++) {
        const __global element_t *at = row->inputs[i] + nearest * PITCH + channel;
        values[i] = is_safe ? load_vector(at) : load_between(at, row->start, row->end);
    }
    /* With no dilation, the nearest column to the padding is in the window too. */
    return DILATION_W == 1 || x == nearest ? largest_of(values, TAP_ROWS) : (floatv)(-INFINITY);
}

INLINE void fetch_column(const output_row *row, index_t x, ptrdiff_t channel)
{
#pragma unroll
    for (int i = 0; i < TAP_ROWS; i++)
        if (IS_NEW_ROW(i))
            fetch_near(row->inputs[i] + (ptrdiff_t)x * PITCH + channel + STREAM_LEAD);
}

/* A line for each new cell, while the window that ends at column `right` is at `channel`. */
INLINE void fetch_for_next(const output_row *row, index_t right, ptrdiff_t channel)
{
    const int skipped = channel + STREAM_LEAD < PITCH ? 0 : STRIDE_W - 1;
#pragma unroll
    for (int x = 0; x < NEW_COLUMNS; x++)
        if (IS_WIDE)
            fetch_column(row, right - x * DILATION_W + skipped, channel);
        else
            fetch_column(row, right, channel * NEW_COLUMNS + x * LINE_ELEMENTS);
}

/* The window from column `left` on, whose first columns are `kept`. It leaves the next one's. */
INLINE floatv pool_window(const output_row *row, index_t left, int width, ptrdiff_t channel,
                          bool is_safe, floatv *kept)
{
    floatv columns[KERNEL_W];
#pragma unroll
    for (int tap = 0; tap < KERNEL_W; tap++)
        columns[tap] =
            tap < KEPT ? kept[tap]
                       : pool_down(row, left + (index_t)tap * DILATION_W, width, channel, is_safe);
#pragma unroll
    for (int tap = 0; tap < KEPT; tap++)
        kept[tap] = columns[tap + STRIDE_W];
    return largest_of(columns, KERNEL_W);
}

INLINE void pool_cell(const output_row *row, index_t left, int width, bool is_safe, bool streams,
                      floatv *kept, __global element_t *output)
{
#pragma unroll 2
    for (ptrdiff_t channel = 0; channel < PITCH; channel += TOGETHER * VEC) {
        fetch_for_next(row, left + SPAN_OF(W) - 1, channel);
        floatv maxima[TOGETHER];
#pragma unroll
        for (int v = 0; v < TOGETHER; v++, kept += KEPT)
            maxima[v] = pool_window(row, left, width, channel + v * VEC, is_safe, kept);
        store_together(maxima, channel, streams, output);
    }
}

/* For the outputs at the tensor's end, where a stray read would leave it. */
OUTLINE void pool_with_care(output_row row, index_t left, int width, floatv *kept,
                            __global element_t *output)
{
    pool_cell(&row, left, width, false, false, kept, output);
}

/* Whether the window's last vectors of channels end within the tensor. */
INLINE bool can_read_past(const output_row *row, index_t left, int width)
{
    const index_t room = row->end - row->inputs[TAP_ROWS - 1];
    return PITCH % VEC == 0 || room - MIN(left + SPAN_OF(W), width) * PITCH >= VEC;
}

/* Keeps the columns that the first window would have been handed. */
INLINE void open_row(const output_row *row, index_t left, int width, floatv *kept)
{
    for (ptrdiff_t v = 0; v < CELL_VECTORS; v++)
#pragma unroll
        for (int tap = 0; tap < KEPT; tap++) {
            if (v % TOGETHER == 0 && tap >= KERNEL_W / 2)
                fetch_column(row, left + tap, v * VEC);
            kept[v * KEPT + tap] =
                pool_down(row, left + tap, width, v * VEC, can_read_past(row, left, width));
        }
}

INLINE void pool_cells(const output_row *row, int outputs, index_t left, int width, bool streams,
                       floatv *kept, __global element_t *output)
{
#pragma unroll 1
    for (int x = 0; x < outputs; x++, left += STRIDE_W, output += PITCH)
        if (streams)
            pool_cell(row, left, width, true, true, kept, output);
        else if (can_read_past(row, left, width))
            pool_cell(row, left, width, true, false, kept, output);
        else
            pool_with_care(*row, left, width, kept, output);
}

THREAD_KERNEL void maxpool_cells(MAXPOOL_ARGS, int outgrows_cache, SEAT_ARGS)
{
    const int seat = take_seat(counters, badge);
    output += output_offset;
    const bool streams = outgrows_cache && can_stream_cells(output);
    row_walk walks[STREAMS];
    floatv kept[STREAMS][KEPT ? CELL_VECTORS * KEPT : 1];
    for (int i = 0; i < STREAMS; i++)
        walks[i] = start_walk(input + input_offset, input_size, output_size, padding, batch,
                              span_of(rows_of(batch, output_size), seat, i, STREAMS));
    const int turn =
        STREAMS > 1 ? CEIL_DIV(2 * TURN, (index_t)PITCH * STRIDE_W * NEW_ROWS) : output_size.x;
    while (walks[0].rows.count > 0) {
        __global element_t *outputs[STREAMS];
        int live = 0;
#pragma unroll 1
        for (; live < STREAMS && walks[live].rows.count > 0; live++) {
            outputs[live] = output + walks[live].rows.first * output_size.x * PITCH;
            take_row(walks + live);
            open_row(&walks[live].row, -padding.x, input_size.x, kept[live]);
        }
        for (index_t x = 0; x < output_size.x; x += turn)
#pragma unroll 1
            for (int i = 0; i < live; i++) {
                const output_row row = walks[i].row;
                pool_cells(&row, MIN(turn, output_size.x - x), x * STRIDE_W - padding.x,
                           input_size.x, streams, kept[i], outputs[i] + x * PITCH);
            }
    }
}

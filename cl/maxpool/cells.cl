/* Max pooling on a CPU device, channels last, with vectors along the channels. RUN neighbouring
 * outputs share the maxima down their columns.
 *
 * Defines: PITCH, the elements of a cell; and those of the included files. */
#include "maxpool/output_rows.cl"

/* With a stride there is little to share, and reading in memory's order matters more. */
#define RUN (STRIDE_W == 1 ? 2 : 1)

/* The vectors of channels that are streamed together: others must not come between a line's. */
#define STREAMED (RUN > 1 ? LINE_VECTORS : 1)

/* Windows that share a column ask for it alike, so the compiler computes it once. */
INLINE floatv pool_down(const output_row *row, index_t x, int width, int channel, bool is_safe)
{
    const index_t nearest = MIN(MAX(x, 0), width - 1);
    floatv values[TAP_ROWS];
#pragma unroll
    for (int i = 0; i < TAP_ROWS; i++) {
        const __global element_t *at = row->inputs[i] + channel + nearest * PITCH;
        values[i] = is_safe ? load_vector(at) : load_between(at, row->start, row->end);
    }
    /* With no dilation, the nearest column to the padding is in the window too. */
    return DILATION_W == 1 || x == nearest ? largest_of(values, TAP_ROWS) : (floatv)(-INFINITY);
}

INLINE void pool_run(const output_row *row, index_t left, int width, int channel, int outputs,
                     bool is_safe, floatv maxima[RUN])
{
#pragma unroll
    for (int i = 0; i < RUN; i++) {
        if (i >= outputs)
            continue;
        floatv columns[KERNEL_W];
#pragma unroll
        for (int tap = 0; tap < KERNEL_W; tap++)
            columns[tap] = pool_down(row, left + (index_t)i * STRIDE_W + (index_t)tap * DILATION_W,
                                     width, channel, is_safe);
        maxima[i] = largest_of(columns, KERNEL_W);
    }
}

/* For the outputs at the tensor's end, where a stray read would leave it. */
OUTLINE void pool_with_care(const output_row *row, index_t left, int width, int count,
                            __global element_t *output)
{
#pragma unroll 1
    for (int i = 0; i < count; i++, left += STRIDE_W, output += PITCH)
        for (int channel = 0; channel < PITCH; channel += VEC) {
            floatv maxima[RUN];
            pool_run(row, left, width, channel, 1, false, maxima);
            store_first(maxima[0], PITCH - channel, output + channel);
        }
}

/* As much as some vectors of channels of a run take, but in memory's order. */
INLINE void fetch_rows(const output_row *row, index_t first, int vectors)
{
#pragma unroll
    for (int i = 0; i < TAP_ROWS; i++)
#pragma unroll
        for (int line = 0; line < RUN * STRIDE_W * LINE_ELEMENTS; line += LINE_ELEMENTS)
            if (IS_NEW_ROW(i) && line < RUN * STRIDE_W * VEC * vectors)
                fetch_onwards(row->inputs[i] + first + line, row->ahead);
}

/* `count` outputs, up to RUN. */
INLINE void pool_channels(const output_row *row, index_t left, int width, int count, bool streams,
                          __global element_t *output)
{
    const int vectors = streams ? STREAMED : 1;
#pragma unroll 2
    for (int channel = 0; channel < PITCH; channel += vectors * VEC) {
        floatv maxima[STREAMED][RUN];
        fetch_rows(row,
                   (left + SPAN_OF(W) + (RUN - 1) * STRIDE_W - 1) * PITCH +
                       (index_t)channel * RUN * STRIDE_W,
                   vectors);
#pragma unroll
        for (int v = 0; v < STREAMED; v++)
            if (v < vectors)
                pool_run(row, left, width, channel + v * VEC, RUN, true, maxima[v]);
#pragma unroll
        for (int i = 0; i < RUN; i++) {
            __global element_t *at = output + channel + (index_t)i * PITCH;
            if (i < count && streams) {
#pragma unroll
                for (int v = 0; v < STREAMED; v++)
                    stream_vector(maxima[v][i], at + v * VEC);
            } else if (i < count) {
                fetch_further(at);
                store_first(maxima[0][i], PITCH - channel, at);
            }
        }
    }
}

THREAD_KERNEL void maxpool_cells(MAXPOOL_ARGS, int outgrows_cache)
{
    row_walk walk =
        start_walk(input + input_offset, input_size, output_size, padding, batch, channels, PITCH);
    output += output_offset + walk.first * output_size.x * PITCH;
    const bool is_whole = PITCH % VEC == 0;
    const bool streams = outgrows_cache && PITCH % (STREAMED * VEC) == 0 &&
                         (size_t)output % (STREAMED * sizeof(elementv)) == 0;
    for (int rows; (rows = rows_in_sheet(&walk)) > 0; next_sheet(&walk, rows))
#pragma unroll 1
        for (int i = 0; i < rows; i++) {
            take_row(&walk);
            const output_row row = walk.row;
            const index_t room = row.end - row.inputs[TAP_ROWS - 1];
            for (int x = 0; x < output_size.x; x += RUN) {
                const index_t left = (index_t)x * STRIDE_W - padding.x;
                const index_t right = MIN(left + (RUN - 1) * STRIDE_W + SPAN_OF(W), input_size.x);
                const int count = MIN(output_size.x - x, RUN);
                if (streams) {
                    pool_channels(&row, left, input_size.x, count, true, output);
                } else if (is_whole || room - right * PITCH >= VEC) {
                    pool_channels(&row, left, input_size.x, count, false, output);
                } else {
                    const output_row copy = row; /* Lets `row` stay in registers. */
                    pool_with_care(&copy, left, input_size.x, count, output);
                }
                output += (index_t)count * PITCH;
            }
        }
}

/* A sweep with channels last, in memory's order. A window writes the columns that no later one
 * reaches, and hands the others' gradients across in the sweep's spare memory.
 *
 * Defines: those of the included files. */
#include "maxpool/sweep.cl"

#if CHANNELS_LAST

#define HANDED_COLUMNS (KERNEL_W - STRIDE_W)

/* A tap in the padding takes the nearest column's value and name. */
INLINE verdict judge_cell(const sweep *row, int tap_row, ptrdiff_t left, ptrdiff_t channel,
                          bool is_inner)
{
    floatv values[KERNEL_W];
    intv taps[KERNEL_W];
#pragma unroll
    for (int tap = 0; tap < KERNEL_W; tap++) {
        const ptrdiff_t column = is_inner ? left + tap : MIN(MAX(left + tap, 0), row->width - 1);
        const __global element_t *at = row->inputs[tap_row] + column * PITCH + channel;
        values[tap] = load_vector(at);
        taps[tap] = (int)(column - left);
    }
    return judge(values, taps, tap_row);
}

/* The cells that a window writes often lie whole pages apart, and then their stores would stall the
 * sweep's loads: see stream_vector. So each cell's go one step later than those of the cell before.
 * With two rows of taps there are too few loads for that to pay. */
#define MOST_LAG 8
#define WINDOW_CELLS (WRITTEN_ROWS * STRIDE_W)
#define LAGS (PITCH % LINE_ELEMENTS == 0 && WINDOW_CELLS <= MOST_LAG && TAP_ROWS > 2)

/* By the step at which they are due, and then by cell. */
typedef struct {
    floatv values[MOST_LAG][MOST_LAG][TOGETHER];
    __global element_t *places[MOST_LAG][MOST_LAG]; /* Null if nothing is. */
} late_stores;

INLINE void store_due(const sweep *row, late_stores *late, uint step)
{
#pragma unroll
    for (int lag = 1; lag < WINDOW_CELLS * LAGS; lag++) {
        __global element_t **place = &late->places[step % MOST_LAG][lag];
        if (*place)
            store_together(late->values[step % MOST_LAG][lag], 0, row->streams, *place);
        *place = 0;
    }
}

/* Takes all that the sheet gives some channels of one cell. With a `lag`, it leaves them in `late`.
 */
INLINE void finish_cell(const sweep *row, int last_row, ptrdiff_t column, ptrdiff_t channel,
                        floatv sums[TOGETHER], late_stores *late, uint step, int lag)
{
#pragma unroll
    for (int v = 0; v < TOGETHER; v++)
        sums[v] =
            pass_back(row, last_row, column * CELL_VECTORS + (size_t)channel / VEC + v, sums[v]);
    if (last_row >= WRITTEN_ROWS || !row->results[last_row])
        return;
    __global element_t *cell = row->results[last_row] + column * PITCH;
    if (lag == 0) {
        store_together(sums, channel, row->streams, cell);
        return;
    }
    late->places[(step + lag) % MOST_LAG][lag] = cell + channel;
#pragma unroll
    for (int v = 0; v < TOGETHER; v++)
        late->values[(step + lag) % MOST_LAG][lag][v] = sums[v];
}

INLINE void undo_window(const sweep *row, ptrdiff_t x, bool is_inner, late_stores *late, uint *step)
{
    const ptrdiff_t left = x * STRIDE_W - PADDING_W;
    const __global element_t *gradients = row->gradients + x * PITCH;
    __global floatv *down = row->handed_down + x * CELL_VECTORS * HANDED_DOWN;
    __global floatv *across = row->spare;
#pragma unroll 1
    for (ptrdiff_t channel = 0; channel < PITCH; channel += TOGETHER * VEC) {
        fetch_onwards(gradients + channel);
#pragma unroll
        for (int i = 0; i < STRIDE_W; i++)
            fetch_new_rows(row->inputs,
                           (left + HANDED_COLUMNS) * PITCH + channel * STRIDE_W + i * LINE_ELEMENTS,
                           FETCH_LEAD);
        floatv sums[LAST_ROWS][KERNEL_W][TOGETHER];
#pragma unroll
        for (int v = 0; v < TOGETHER; v++, down += HANDED_DOWN) {
            verdict rows[TAP_ROWS];
#pragma unroll
            for (int i = 0; i < TAP_ROWS; i++)
                if (IS_NEW_ROW(i))
                    rows[i] = judge_cell(row, i, left, channel + v * VEC, is_inner);
            undo_windows(rows, load_vector(gradients + channel + v * VEC), row->first_real, down);
#pragma unroll
            for (int i = 0; i < LAST_ROWS; i++, across += HANDED_COLUMNS)
#pragma unroll
                for (int tap = 0; tap < KERNEL_W; tap++)
                    sums[i][tap][v] =
                        pass_on(share_of(rows, i, tap), tap, KERNEL_W, STRIDE_W, across);
        }
#pragma unroll
        for (int i = 0; i < LAST_ROWS; i++)
#pragma unroll
            for (int tap = 0; tap < STRIDE_W; tap++)
                if (is_inner || (size_t)(left + tap) < row->width)
                    finish_cell(row, i, left + tap, channel, sums[i][tap], late, *step,
                                LAGS * (i * STRIDE_W + tap));
        store_due(row, late, (*step)++);
    }
}

/* The columns that the last window left, and any beyond it. That leaves only zeros handed across,
 * since the padding wins nothing. */
INLINE void write_rest(const sweep *row, int last_row)
{
    const ptrdiff_t first = row->outputs * STRIDE_W - PADDING_W;
#pragma unroll 1
    for (ptrdiff_t tap = MAX(-first, 0); first + tap < row->width; tap++)
#pragma unroll 1
        for (ptrdiff_t v = 0; v < CELL_VECTORS; v += TOGETHER) {
            floatv sums[TOGETHER] = {0.0f};
#pragma unroll
            for (int i = 0; i < TOGETHER; i++)
                if (tap < HANDED_COLUMNS) {
                    const ptrdiff_t at = ((v + i) * LAST_ROWS + last_row) * HANDED_COLUMNS + tap;
                    sums[i] = row->spare[at];
                    row->spare[at] = 0.0f;
                }
            finish_cell(row, last_row, first + tap, v * VEC, sums, 0, 0, 0);
        }
}

/* The writers are for channels first. */
INLINE void sweep_row(const sweep *row, writer *outs)
{
    late_stores late;
    for (int i = 0; i < MOST_LAG; i++)
        for (int lag = 1; lag < WINDOW_CELLS * LAGS; lag++)
            late.places[i][lag] = 0;
    uint step = 0;
    const int inner_end = inner_windows_end(row);
    for (ptrdiff_t x = 0; x < row->outputs;)
        if (x * STRIDE_W < PADDING_W || x >= inner_end)
            undo_window(row, x++, false, &late, &step);
        else
#pragma unroll 1
            for (; x < inner_end; x++)
                undo_window(row, x, true, &late, &step);
#pragma unroll 1
    for (int lag = 1; lag < WINDOW_CELLS; lag++)
        store_due(row, &late, step++);
#pragma unroll
    for (int i = 0; i < LAST_ROWS; i++)
        write_rest(row, i);
}

#endif

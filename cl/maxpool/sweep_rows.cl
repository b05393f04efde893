/* A sweep with channels first, with a lane for each window along the width. A vector of windows
 * and the one before it have all that STRIDE_W vectors of columns can win.
 *
 * Defines: RUN, the vectors of windows that go together; and those of the included files. */
#include "maxpool/sweep.cl"

#if !CHANNELS_LAST

/* The windows run this far ahead of the columns that are written. */
#define LEAD CEIL_DIV(PADDING_W, STRIDE_W)

/* The vectors of a row under a vector of windows. */
#define HELD CEIL_DIV((VEC - 1) * STRIDE_W + KERNEL_W, VEC)

/* The gradients that a vector of windows gives each tap of the last rows. */
typedef struct {
    floatv taps[LAST_ROWS][KERNEL_W];
} shares;

/* A tap in the padding is minus infinity, and before the row it takes the first column's name. */
INLINE verdict judge_row(const sweep *row, int tap_row, ptrdiff_t first, bool is_inner)
{
    const ptrdiff_t left = first * STRIDE_W - PADDING_W;
    floatv held[HELD], values[KERNEL_W];
    intv taps[KERNEL_W];
#pragma unroll
    for (int i = 0; i < HELD; i++)
        held[i] = load_vector(row->inputs[tap_row] + left + i * VEC);
#pragma unroll
    for (int tap = 0; tap < KERNEL_W; tap++) {
        values[tap] = STRIDE_W <= 2 ? load_every(row->inputs[tap_row] + left + tap, STRIDE_W)
                                    : pick_every(held, tap, STRIDE_W);
        taps[tap] = tap;
        if (!is_inner) {
            const intv columns = (int)left + tap + lane_numbers() * STRIDE_W;
            values[tap] = as_uintv(columns) < (uint)row->width ? values[tap] : (floatv)(-INFINITY);
            if (first < 0 && tap < PADDING_W)
                taps[tap] = MIN(tap - MIN(columns, 0), PADDING_W);
        }
    }
    return judge(values, taps, tap_row);
}

/* The windows from `first` on. Inner ones are all real, and see no padding. */
INLINE shares undo_vector(const sweep *row, ptrdiff_t first, bool is_inner, __global floatv *down)
{
    verdict rows[TAP_ROWS];
#pragma unroll
    for (int i = 0; i < TAP_ROWS; i++)
        if (IS_NEW_ROW(i))
            rows[i] = judge_row(row, i, first, is_inner);
    floatv gradients = load_vector(row->gradients + first);
    if (!is_inner)
        gradients = as_uintv((int)first + lane_numbers()) < (uint)row->outputs ? gradients : 0.0f;
    undo_windows(rows, gradients, row->first_real, down);
    shares found;
#pragma unroll
    for (int i = 0; i < LAST_ROWS * KERNEL_W; i++)
        found.taps[i / KERNEL_W][i % KERNEL_W] = share_of(rows, i / KERNEL_W, i % KERNEL_W);
    return found;
}

/* Vector `number` of the row whose columns are dealt out to these phases. */
INLINE floatv interleave(const floatv phases[STRIDE_W], int number)
{
    if (STRIDE_W == 2)
        return zip(phases[0], phases[STRIDE_W - 1], number);
    float lanes[VEC];
#pragma unroll
    for (int lane = 0; lane < VEC; lane++) {
        const int column = number * VEC + lane;
        lanes[lane] = ((const float *)&phases[column % STRIDE_W])[column / STRIDE_W];
    }
    return load_floats(lanes);
}

INLINE void collect(const floatv before[KERNEL_W], const floatv now[KERNEL_W],
                    floatv sums[STRIDE_W])
{
    floatv phases[STRIDE_W];
#pragma unroll
    for (int tap = 0; tap < KERNEL_W; tap++) {
        const int column = tap - PADDING_W + LEAD * STRIDE_W;
        const floatv both[] = {before[tap], now[tap]};
        const floatv won = pick_every(both, VEC - column / STRIDE_W, 1);
        phases[column % STRIDE_W] = tap < STRIDE_W ? won : phases[column % STRIDE_W] + won;
    }
#pragma unroll
    for (int i = 0; i < STRIDE_W; i++)
        sums[i] = interleave(phases, i);
}

/* One writer keeps to memory's order, so each depth's later rows wait in the spare memory. */
INLINE __global floatv *waiting_sums(const sweep *row, int last_row, ptrdiff_t first)
{
    return row->spare + (size_t)first / VEC * STRIDE_W * WRITTEN_ROWS + last_row * RUN * STRIDE_W;
}

INLINE void write_run(const sweep *row, const floatv *sums, ptrdiff_t first, writer *out)
{
#pragma unroll
    for (int i = 0; i < RUN * STRIDE_W; i += LONGEST_RUN)
        put_run(out, sums + i, MIN(RUN * STRIDE_W - i, LONGEST_RUN),
                MAX(row->width - first * STRIDE_W - i * VEC, 0));
}

/* The columns from `first` times the stride on. */
INLINE void undo_run(const sweep *row, ptrdiff_t first, bool is_inner, shares *before,
                     writer outs[STRIDE_D])
{
#pragma unroll
    for (int i = 0; i < RUN * VEC; i += LINE_ELEMENTS)
        fetch_onwards(row->gradients + first + i);
#pragma unroll
    for (int column = 0; column < RUN * VEC * STRIDE_W; column += LINE_ELEMENTS)
        fetch_new_rows(row->inputs, first * STRIDE_W + column, FETCH_LEAD);

    floatv sums[LAST_ROWS][RUN * STRIDE_W];
#pragma unroll
    for (int v = 0; v < RUN; v++) {
        const shares now =
            undo_vector(row, LEAD + first + v * VEC, is_inner,
                        row->handed_down + (1 + (size_t)first / VEC + v) * HANDED_DOWN);
#pragma unroll
        for (int i = 0; i < LAST_ROWS; i++)
            collect(before->taps[i], now.taps[i], sums[i] + v * STRIDE_W);
        *before = now;
    }
#pragma unroll
    for (int i = 0; i < LAST_ROWS; i++)
#pragma unroll
        for (int v = 0; v < RUN * STRIDE_W; v++)
            sums[i][v] = pass_back(row, i, (size_t)first / VEC * STRIDE_W + v, sums[i][v]);
#pragma unroll
    for (int i = WRITTEN_ROWS - 1; i >= 0; i--)
        if (i % STRIDE_H > 0)
#pragma unroll
            for (int v = 0; v < RUN * STRIDE_W; v++)
                waiting_sums(row, i, first)[v] = sums[i][v];
        else if (row->results[i])
            write_run(row, sums[i], first, &outs[i / STRIDE_H]);
}

INLINE void write_waiting(const sweep *row, int last_row, writer *out)
{
    move_writer(out, row->results[last_row]);
#pragma unroll 1
    for (ptrdiff_t first = 0; first * STRIDE_W < row->width; first += RUN * VEC) {
        floatv sums[RUN * STRIDE_W];
#pragma unroll
        for (int v = 0; v < RUN * STRIDE_W; v++)
            sums[v] = waiting_sums(row, last_row, first)[v];
        write_run(row, sums, first, out);
    }
}

INLINE void sweep_row(const sweep *row, writer outs[STRIDE_D])
{
#pragma unroll
    for (int z = 0; z < STRIDE_D; z++)
        if (row->results[z * STRIDE_H])
            move_writer(&outs[z], row->results[z * STRIDE_H]);

    shares before = {0.0f};
    if (LEAD > 0)
        before = undo_vector(row, LEAD - VEC, false, row->handed_down);
    const int inner_end = inner_windows_end(row) - LEAD;
    ptrdiff_t first = 0;
#pragma unroll 1
    for (; first + RUN * VEC <= inner_end; first += RUN * VEC)
        undo_run(row, first, true, &before, outs);
#pragma unroll 1
    for (; first * STRIDE_W < row->width; first += RUN * VEC)
        undo_run(row, first, false, &before, outs);

#pragma unroll
    for (int i = 0; i < WRITTEN_ROWS; i++)
        if (i % STRIDE_H > 0 && row->results[i])
            write_waiting(row, i, &outs[i / STRIDE_H]);
}

#endif

/* One row of the input in sweeps.cl: the sweep that finds each window's winner within the row, and
 * the one that gives those winners their gradients. Nothing but a NaN beats an earlier tap, so one
 * in the padding can take the nearest column's name.
 *
 * Defines: PADDING_W, before; PITCH, the elements of a cell; RUN, the vectors that go together;
 * IS_SHORT, if a row of windows is one run; and those of the included files. */
#include "common/writer.cl"
#include "maxpool/taps.cl"

/* Each has a value for each window along the width; with channels last, whole vectors of them. */
typedef struct {
    __global floatv *maxima;
    __global intv *winners; /* Their columns, or with channels first their taps' marks. Past both
                               ends there are windows with none, -1. */
    __global floatv *gradients;
} ring_row;

typedef struct {
    const __global element_t *start, *end; /* Of the input. */
    int width, outputs;
    ptrdiff_t vectors; /* In each part of a ring's row. */
} row_shape;

#define CELL_VECTORS CEIL_DIV(PITCH, VEC)

INLINE floatv add_if_won(floatv sum, intv columns, intv winners, floatv gradients, bool is_first)
{
    return winners != columns ? sum : is_first ? gradients : sum + gradients;
}

#if CHANNELS_LAST

/* The elements from a row's start that judge_row may read. */
#define ROW_REACH(shape) ((index_t)(shape)->width * PITCH + VEC)

INLINE void judge_row(const row_shape *shape, const __global element_t *row, bool is_safe,
                      ring_row to)
{
    for (int x = 0; x < shape->outputs; x++) {
        int columns[KERNEL_W];
#pragma unroll
        for (int tap = 0; tap < KERNEL_W; tap++)
            columns[tap] = MIN(MAX(x * STRIDE_W - PADDING_W + tap, 0), shape->width - 1);
#pragma unroll RUN
        for (ptrdiff_t v = 0; v < CELL_VECTORS; v++) {
            floatv values[KERNEL_W];
            intv winners[KERNEL_W];
#pragma unroll
            for (int tap = 0; tap < KERNEL_W; tap++) {
                const __global element_t *at = row + (ptrdiff_t)columns[tap] * PITCH + v * VEC;
                values[tap] =
                    is_safe ? load_vector(at) : load_between(at, shape->start, shape->end);
                winners[tap] = columns[tap];
                if (tap >= KERNEL_W - STRIDE_W &&
                    (RUN % LINE_VECTORS != 0 || v % LINE_VECTORS == 0))
                    fetch_onwards(at);
            }
            hold_tournament(values, winners, KERNEL_W);
            *to.maxima++ = values[0];
            *to.winners++ = winners[0];
        }
    }
}

INLINE void write_row(const row_shape *shape, ring_row from, writer *out)
{
    for (uint x = 0; x < shape->width; x++) {
        const ptrdiff_t newest = (ptrdiff_t)((x + PADDING_W) / STRIDE_W) * CELL_VECTORS;
#pragma unroll 1
        for (ptrdiff_t first = 0; first < CELL_VECTORS; first += RUN) {
            floatv sums[RUN];
#pragma unroll
            for (int v = 0; v < RUN; v++) {
                sums[v] = 0.0f;
#pragma unroll
                for (int i = 0; i < COVER(W); i++) {
                    const ptrdiff_t at = newest + first + v - i * CELL_VECTORS;
                    sums[v] =
                        add_if_won(sums[v], (int)x, from.winners[at], from.gradients[at], i == 0);
                }
            }
            put_run(out, sums, RUN, PITCH - first * VEC);
        }
    }
}

#else

/* The vectors of the row under a run of windows. */
#define HELD CEIL_DIV((RUN * VEC - 1) * STRIDE_W + KERNEL_W, VEC)

#define ROW_REACH(shape) (((shape)->vectors * STRIDE_W + HELD) * VEC)

/* The windows from `first` on. Inner ones are all real, and see no padding. */
INLINE void judge_run(const row_shape *shape, const floatv held[HELD], int first, bool is_inner,
                      ring_row to)
{
#pragma unroll
    for (int v = 0; v < RUN; v++) {
        const intv windows = first + v * VEC + lane_numbers();
        floatv values[KERNEL_W];
        intv winners[KERNEL_W];
#pragma unroll
        for (int tap = 0; tap < KERNEL_W; tap++) {
            const intv column = windows * STRIDE_W + (tap - PADDING_W);
            values[tap] = pick_every(held + v * STRIDE_W, tap, STRIDE_W);
            winners[tap] = MARK(tap);
            if (!is_inner) {
                values[tap] =
                    as_uintv(column) < (uint)shape->width ? values[tap] : (floatv)(-INFINITY);
                winners[tap] -= tap < PADDING_W ? MIN(column, 0) : (intv)0;
                winners[tap] = windows < shape->outputs ? winners[tap] : (intv)-1;
            }
        }
        hold_tournament(values, winners, KERNEL_W);
        to.maxima[v] = values[0];
        to.winners[v] = winners[0];
    }
}

INLINE void judge_row(const row_shape *shape, const __global element_t *row, bool is_safe,
                      ring_row to)
{
    row -= PADDING_W;
#pragma unroll 1
    for (int first = 0; first < shape->vectors * VEC; first += RUN * VEC) {
        floatv held[HELD];
#pragma unroll
        for (int i = 0; i < HELD; i++) {
            held[i] = is_safe ? load_vector(row + i * VEC)
                              : load_between(row + i * VEC, shape->start, shape->end);
            if (i < RUN * STRIDE_W && i % LINE_VECTORS == 0)
                fetch_onwards(row + i * VEC);
        }
        const int left = first * STRIDE_W - PADDING_W;
        if (is_safe && left >= 0 && left + HELD * VEC <= shape->width && !IS_SHORT)
            judge_run(shape, held, first, true, to);
        else
            judge_run(shape, held, first, false, to);
        row += RUN * VEC * STRIDE_W;
        to.maxima += RUN;
        to.winners += RUN;
    }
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

/* The columns that start with vector `v` of the windows. */
INLINE void collect(ring_row from, ptrdiff_t v, floatv sums[STRIDE_W])
{
    floatv phases[STRIDE_W];
#pragma unroll
    for (int phase = 0; phase < STRIDE_W; phase++) {
        phases[phase] = 0.0f;
#pragma unroll
        for (int tap = (phase + PADDING_W) % STRIDE_W; tap < KERNEL_W; tap += STRIDE_W) {
            const int window = (phase + PADDING_W - tap) / STRIDE_W;
            phases[phase] = add_if_won(
                phases[phase], MARK(tap),
                as_intv(load_global_floats((const __global float *)(from.winners + v) + window)),
                load_global_floats((const __global float *)(from.gradients + v) + window),
                tap < STRIDE_W);
        }
    }
#pragma unroll
    for (int i = 0; i < STRIDE_W; i++)
        sums[i] = interleave(phases, i);
}

INLINE void write_row(const row_shape *shape, ring_row from, writer *out)
{
#pragma unroll 1
    for (ptrdiff_t first = 0; first < shape->vectors; first += RUN) {
        floatv sums[RUN * STRIDE_W];
#pragma unroll
        for (int v = 0; v < RUN; v++)
            collect(from, first + v, sums + v * STRIDE_W);
#pragma unroll
        for (int i = 0; i < RUN * STRIDE_W; i += LONGEST_RUN)
            put_run(out, sums + i, MIN(RUN * STRIDE_W - i, LONGEST_RUN),
                    MAX(shape->width - (first * STRIDE_W + i) * VEC, 0));
    }
}

#endif

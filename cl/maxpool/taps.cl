/* A window's taps, for the CPU kernels, which unroll them. A tap in the padding can read the
 * nearest tap that is not, since seeing a value twice changes no maximum. */
#include "common/seats.cl"
#include "maxpool/window.cl"

#define TAP_ROWS (KERNEL_D * KERNEL_H)
#define TAPS (TAP_ROWS * KERNEL_W)

/* Whether this row of taps was not under the last row of outputs. */
#define IS_NEW_ROW(row) ((row) % KERNEL_H >= KERNEL_H - STRIDE_H)

/* The most windows over one cell, along an axis. */
#define COVER(axis) CEIL_DIV((int)SPAN_OF(axis), STRIDE_##axis)

#define FETCH_DISTANCE (8192 / (int)sizeof(element_t))

/* For input that is read in order, in one stream. */
#define FETCH_LEAD (FETCH_DISTANCE / 4)

INLINE void fetch_onwards(const __global element_t *at)
{
    fetch_near(at + FETCH_LEAD);
}

/* A line for each new row, `done` elements into the rows and `lead` more. They are read side by
 * side, but memory is faster when asked in its own order. */
INLINE void fetch_new_rows(const __global element_t *const rows[TAP_ROWS], ptrdiff_t done, int lead)
{
#pragma unroll
    for (int z = 1; z <= KERNEL_D; z++)
#pragma unroll
        for (int y = 0; y < MIN(STRIDE_H, KERNEL_H); y++)
            fetch_near(rows[z * KERNEL_H - 1] + done * STRIDE_H + y * LINE_ELEMENTS + lead);
}

/* NaN if any is. A CPU's one-step maximum keeps a NaN only from its second operand. */
INLINE floatv largest_of(const floatv *values, int count)
{
    floatv best = values[0];
    intv is_nan = 0;
#pragma unroll
    for (int i = 1; i < count; i++) {
        best = best > values[i] ? best : values[i];
        if (i + 1 < count && (i % 2 == 1 || i + 2 == count))
            is_nan |= (values[i - 1] != values[i - 1]) | (values[i] != values[i]);
    }
    if (count == 2)
        is_nan = values[0] != values[0];
    return as_floatv(as_intv(best) | is_nan);
}

/* Whether later `values` beat the `best` so far. The first maximum wins, unless there is a NaN:
 * then the last NaN does. */
INLINE intv beats(floatv values, floatv best)
{
    /* With infinity in a NaN's place, one comparison does it. */
    return ~(values <= (best < INFINITY ? best : (floatv)INFINITY));
}

/* Leaves the winner of at most 64 first in both arrays. Pairs play at once, which shortens the
 * wait. */
INLINE void hold_tournament(floatv *values, intv *names, int count)
{
#pragma unroll
    for (int gap = 1; gap < 64; gap *= 2)
#pragma unroll
        for (int i = 0; i + gap < count; i += 2 * gap) {
            const intv wins = beats(values[i + gap], values[i]);
            values[i] = wins ? values[i + gap] : values[i];
            names[i] = wins ? names[i + gap] : names[i];
        }
}

/* The same contest in fewer instructions, for cells that come in the order of their names. One may
 * come again. */
typedef struct {
    floatv best; /* A NaN always wins, and then stands as infinity, so that only another one can. */
    intv winners;
} contest;

INLINE contest open_contest(floatv values, int name)
{
    const contest opened = {values < INFINITY ? values : (floatv)INFINITY, name};
    return opened;
}

INLINE void challenge(contest *held, floatv values, int name)
{
    const floatv ranks = values < INFINITY ? values : (floatv)INFINITY;
    const intv winners = ~(values <= held->best) & name;
    held->winners = MAX(held->winners, winners);
    held->best = held->best > ranks ? held->best : ranks;
}

INLINE int nearest_inside(int output, int tap, int2 inside, int padding, int stride, int dilation)
{
    return MIN(MAX(output * stride - padding + tap * dilation, inside.x), inside.y);
}

/* Where each row of an output's taps starts, as positions in a `box` of the input from `origin`. */
INLINE void find_tap_rows(int3 size, int3 padding, int z, int y, int3 origin, int3 box,
                          index_t rows[TAP_ROWS])
{
    const int2 depth = CELLS_INSIDE(z, size.z, padding.z, D);
    const int2 height = CELLS_INSIDE(y, size.y, padding.y, H);
#pragma unroll
    for (int row = 0; row < TAP_ROWS; row++)
        rows[row] = position_of(
            (int3)(0, nearest_inside(y, row % KERNEL_H, height, padding.y, STRIDE_H, DILATION_H),
                   nearest_inside(z, row / KERNEL_H, depth, padding.z, STRIDE_D, DILATION_D)) -
                origin,
            box);
}

INLINE void find_tap_columns(int3 size, int3 padding, int x, index_t columns[KERNEL_W])
{
    const int2 inside = CELLS_INSIDE(x, size.x, padding.x, W);
#pragma unroll
    for (int tap = 0; tap < KERNEL_W; tap++)
        columns[tap] = nearest_inside(x, tap, inside, padding.x, STRIDE_W, DILATION_W);
}

/* A vector that may hang over either end of the tensor. Those lanes hold anything. */
OUTLINE floatv load_between(const __global element_t *at, const __global element_t *start,
                            const __global element_t *end)
{
    if (at >= start && end - at >= VEC)
        return load_vector(at);
    float lanes[VEC];
#pragma unroll 1
    for (int lane = 0; lane < VEC; lane++)
        lanes[lane] = at + lane >= start && at + lane < end ? load_element(at + lane) : 0.0f;
    return load_floats(lanes);
}

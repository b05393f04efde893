/* One sweep of sweeps.cl, along a row of outputs. Each new row of taps finds its own winner, and
 * the window's gradient goes to the best row. What a later window needs of a row is handed down.
 *
 * Defines: PADDING_W, before; NAME_BITS, enough for a tap along the width; and those of the
 * included files. */
#include "common/writer.cl"
#include "maxpool/channels.cl"
#include "maxpool/taps.cl"

#define HANDED_ROWS (KERNEL_H - STRIDE_H)
#define HANDED_DEPTHS (KERNEL_D - STRIDE_D)

/* The rows of taps that no later window of the sheet reaches. Those of the first depths are
 * written, and the others' gradients are handed back to the next sheet. */
#define LAST_ROWS (KERNEL_D * STRIDE_H)
#define WRITTEN_ROWS (STRIDE_D * STRIDE_H)
#define LAST_ROW(number) ((number) / STRIDE_H * KERNEL_H + (number) % STRIDE_H)
#define NEW_ROW(number) (LAST_ROW(number) + HANDED_ROWS)

/* For each depth of a vector of windows: the rows' maxima, their gradients, and their winners. */
#define HANDED_VECTORS (HANDED_ROWS > 0 ? 2 * HANDED_ROWS + 1 : 0)
#define HANDED_DOWN (KERNEL_D * HANDED_VECTORS)

typedef struct {
    const __global element_t *inputs[TAP_ROWS]; /* Only the new rows. */
    const __global element_t *gradients;
    __global element_t *results[WRITTEN_ROWS]; /* Null if they are not to be written. */
    int first_real;                            /* Of the rows of taps. */
    int width, outputs;
    __global floatv *handed_down, *spare;
    __global floatv *handed_back[STRIDE_H]; /* By vector of the input's row, then depth. */
    bool streams;
} sweep;

/* The first window along the width that is not real, or that reaches past the row's end. */
INLINE int inner_windows_end(const sweep *row)
{
    return MIN((row->width + PADDING_W - KERNEL_W + STRIDE_W) / STRIDE_W, row->outputs);
}

/* One row of a vector of windows' taps. */
typedef struct {
    floatv maxima, gradients;
    intv winners; /* As names. */
} verdict;

/* A window's rows keep their names side by side in one word. */
#define NAME(tap, row) ((tap) << (row) % KERNEL_H * NAME_BITS)

/* `taps` says which tap each value is of. */
INLINE verdict judge(floatv values[KERNEL_W], intv taps[KERNEL_W], int row)
{
#pragma unroll
    for (int tap = 0; tap < KERNEL_W; tap++)
        taps[tap] = NAME(taps[tap], row);
    hold_tournament(values, taps, KERNEL_W);
    const verdict found = {values[0], 0.0f, taps[0]};
    return found;
}

/* Padding is minus infinity, and so the `first_real` row has to win by decree: no value is at most
 * a NaN. Else this is `beats`. */
INLINE void share_among(verdict rows[TAP_ROWS], floatv gradients, int first_real)
{
    intv wins[TAP_ROWS];
    floatv best = rows[0].maxima;
#pragma unroll
    for (int i = 1; i < TAP_ROWS; i++) {
        const bool may_be_first = i / KERNEL_H <= KERNEL_D / 2 && i % KERNEL_H <= KERNEL_H / 2;
        const floatv cap = may_be_first && i == first_real ? NAN : INFINITY;
        wins[i] = ~(rows[i].maxima <= (best < cap ? best : cap));
        best = wins[i] ? rows[i].maxima : best;
    }
    intv left = as_intv(gradients);
#pragma unroll
    for (int i = TAP_ROWS - 1; i >= 0; i--) {
        const intv won = i > 0 ? left & wins[i] : left;
        rows[i].gradients = IS_NEW_ROW(i) ? as_floatv(won) : rows[i].gradients + as_floatv(won);
        left ^= won;
    }
}

/* Takes the new rows' verdicts, and completes those of the last rows. */
INLINE void undo_windows(verdict rows[TAP_ROWS], floatv gradients, int first_real,
                         __global floatv *handed)
{
#pragma unroll
    for (int i = 0; i < TAP_ROWS; i++)
        if (!IS_NEW_ROW(i)) {
            const __global floatv *from = handed + i / KERNEL_H * HANDED_VECTORS;
            const verdict old = {from[i % KERNEL_H], from[HANDED_ROWS + i % KERNEL_H],
                                 as_intv(from[2 * HANDED_ROWS]) & NAME((1 << NAME_BITS) - 1, i)};
            rows[i] = old;
        }
    share_among(rows, gradients, first_real);
#pragma unroll
    for (int z = 0; z < KERNEL_D * (HANDED_ROWS > 0); z++) {
        __global floatv *to = handed + z * HANDED_VECTORS;
        uintv names = as_uintv(to[2 * HANDED_ROWS]);
#pragma unroll
        for (int y = STRIDE_H; y < KERNEL_H; y++) {
            const verdict *row = &rows[z * KERNEL_H + y];
            to[y - STRIDE_H] = row->maxima;
            to[HANDED_ROWS + y - STRIDE_H] = row->gradients;
            if (IS_NEW_ROW(y))
                names |= as_uintv(row->winners);
        }
        to[2 * HANDED_ROWS] = as_floatv(names >> STRIDE_H * NAME_BITS);
    }
}

/* What one tap of a last row has won. */
INLINE floatv share_of(const verdict rows[TAP_ROWS], int last_row, int tap)
{
    const verdict *row = &rows[LAST_ROW(last_row)];
    return as_floatv(as_intv(row->gradients) & (row->winners == NAME(tap, LAST_ROW(last_row))));
}

/* Adds what the last window along an axis handed on for this tap, and hands the sum on if the next
 * window has it too. The taps must come in order. */
INLINE floatv pass_on(floatv share, int tap, int taps, int stride, __global floatv *handed)
{
    if (tap < taps - stride)
        share += handed[tap];
    if (tap >= stride)
        handed[tap - stride] = share;
    return share;
}

/* The same in depth, for one vector of a last row. */
INLINE floatv pass_back(const sweep *row, int last_row, ptrdiff_t vector, floatv sum)
{
    return pass_on(sum, last_row / STRIDE_H, KERNEL_D, STRIDE_D,
                   row->handed_back[last_row % STRIDE_H] + vector * HANDED_DEPTHS);
}

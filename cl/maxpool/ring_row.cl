/* One row of the input in sweeps.cl: the sweep that finds each window's winner within the row, and
 * the one that gives those winners their gradients.
 *
 * Defines: PADDING_W, before; and those of the included files. */
#include "common/writer.cl"
#include "maxpool/taps.cl"

/* Each has a value for each window along the width; with channels last, whole vectors of them. */
typedef struct {
    __global floatv *maxima;
    __global intv *winners; /* Their columns. Past both ends there are windows with none, -1. */
    __global floatv *gradients;
} ring_row;

typedef struct {
    const __global element_t *start, *end; /* Of the input. */
    int width, outputs, channels;
} row_shape;

/* The first maximum wins, unless there is a NaN: then the last NaN does. */
INLINE intv beats(floatv values, floatv best)
{
    return (values > best) | (values != values);
}

/* Nothing but a NaN beats an earlier tap with the same column, so padding can take the nearest. */
INLINE void judge_taps(const floatv values[KERNEL_W], const intv columns[KERNEL_W], floatv *best,
                       intv *winners)
{
    *best = values[0];
    *winners = columns[0];
#pragma unroll
    for (int tap = 1; tap < KERNEL_W; tap++) {
        const intv wins = beats(values[tap], *best);
        *best = wins ? values[tap] : *best;
        *winners = wins ? columns[tap] : *winners;
    }
}

INLINE floatv won_by(intv columns, intv winners, floatv gradients)
{
    return winners == columns ? gradients : (floatv)0.0f;
}

#if CHANNELS_LAST

INLINE void judge_row(const row_shape *shape, const __global element_t *row, bool is_safe,
                      ring_row to)
{
    for (int x = 0; x < shape->outputs; x++) {
        const __global element_t *cells[KERNEL_W];
        intv columns[KERNEL_W];
#pragma unroll
        for (int tap = 0; tap < KERNEL_W; tap++) {
            const int column = MIN(MAX(x * STRIDE_W - PADDING_W + tap, 0), shape->width - 1);
            cells[tap] = row + (index_t)column * shape->channels;
            columns[tap] = column;
        }
#pragma unroll 1
        for (int channel = 0; channel < shape->channels; channel += VEC) {
            floatv values[KERNEL_W], best;
#pragma unroll
            for (int tap = 0; tap < KERNEL_W; tap++) {
                const __global element_t *at = cells[tap] + channel;
                values[tap] =
                    is_safe ? load_vector(at) : load_between(at, shape->start, shape->end);
                if (tap >= KERNEL_W - STRIDE_W)
                    fetch_onwards(at);
            }
            intv winners;
            judge_taps(values, columns, &best, &winners);
            *to.maxima++ = best;
            *to.winners++ = winners;
        }
    }
}

INLINE void write_row(const row_shape *shape, ring_row from, writer *out)
{
    const index_t vectors = CEIL_DIV(shape->channels, VEC);
    for (uint x = 0; x < shape->width; x++) {
        index_t newest = (x + PADDING_W) / STRIDE_W * vectors;
#pragma unroll 1
        for (int left = shape->channels; left > 0; left -= VEC, newest++) {
            floatv sum = 0.0f;
#pragma unroll
            for (int i = 0; i < COVER(W); i++)
                sum += won_by((int)x, from.winners[newest - i * vectors],
                              from.gradients[newest - i * vectors]);
            put(out, sum, left);
        }
    }
}

#else

/* The vectors of the row under a vector of windows. */
#define HELD CEIL_DIV((VEC - 1) * STRIDE_W + KERNEL_W, VEC)

INLINE void judge_row(const row_shape *shape, const __global element_t *row, bool is_safe,
                      ring_row to)
{
    intv first = lane_numbers() * STRIDE_W - PADDING_W;
    row -= PADDING_W;
#pragma unroll 1
    for (int left = shape->outputs; left > 0;
         left -= VEC, row += VEC * STRIDE_W, first += VEC * STRIDE_W) {
        floatv held[HELD], values[KERNEL_W], best;
#pragma unroll
        for (int i = 0; i < HELD; i++) {
            held[i] = is_safe ? load_vector(row + i * VEC)
                              : load_between(row + i * VEC, shape->start, shape->end);
            if (i < STRIDE_W)
                fetch_onwards(row + i * VEC);
        }
        intv columns[KERNEL_W], winners;
#pragma unroll
        for (int tap = 0; tap < KERNEL_W; tap++) {
            const intv column = first + tap;
            values[tap] = as_uintv(column) < (uint)shape->width ? pick_every(held, tap, STRIDE_W)
                                                                : (floatv)(-INFINITY);
            columns[tap] = tap == 0 && PADDING_W > 0 ? MAX(column, 0) : column;
        }
        judge_taps(values, columns, &best, &winners);
        *to.maxima++ = best;
        *to.winners++ = lane_numbers() < left ? winners : (intv)-1;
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

INLINE void write_row(const row_shape *shape, ring_row from, writer *out)
{
    intv first = lane_numbers() * STRIDE_W;
#pragma unroll 1
    for (int left = shape->width; left > 0; left -= VEC * STRIDE_W, first += VEC * STRIDE_W) {
        floatv phases[STRIDE_W];
#pragma unroll
        for (int phase = 0; phase < STRIDE_W; phase++) {
            phases[phase] = 0.0f;
#pragma unroll
            for (int tap = (phase + PADDING_W) % STRIDE_W; tap < KERNEL_W; tap += STRIDE_W) {
                const int window = (phase + PADDING_W - tap) / STRIDE_W;
                phases[phase] += won_by(
                    first + phase,
                    as_intv(load_global_floats((const __global float *)from.winners + window)),
                    load_global_floats((const __global float *)from.gradients + window));
            }
        }
        from.winners++;
        from.gradients++;
#pragma unroll
        for (int i = 0; i < STRIDE_W; i++)
            put(out, interleave(phases, i), MAX(left - i * VEC, 0));
    }
}

#endif

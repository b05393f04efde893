/* A channel's mean and variance, and the sums of its gradients.
 *
 * Sums are taken about a pivot that follows the mean, so a mean that is far from zero cancels
 * nothing. They grow in short blocks, none longer than all that came before it.
 *
 * Defines: USES_BATCH, if the statistics are the batch's; and those of fusion.cl. */
#include "common/fusion.cl"

/* The members of a struct of floats, or of vectors. The squares count only if it USES_BATCH, and
 * the last two only if it UNDOES. */
#define SUMS_OF(type)                                                                              \
    type sum;       /* Of x - pivot. */                                                            \
    type squares;   /* Of (x - pivot)^2. */                                                        \
    type gradients; /* Of the output's gradient, g. */                                             \
    type products   /* Of g * (x - pivot). */

typedef struct {
    SUMS_OF(float);
} sums;

typedef struct {
    SUMS_OF(float);
    float pivot, count;
} moments;

/* These are macros so that they serve floats and vectors. */
#define INCLUDE(block, gap, gradient)                                                              \
    do {                                                                                           \
        (block).sum += (gap);                                                                      \
        if (USES_BATCH)                                                                            \
            (block).squares += (gap) * (gap);                                                      \
        if (UNDOES) {                                                                              \
            (block).gradients += (gradient);                                                       \
            (block).products += (gradient) * (gap);                                                \
        }                                                                                          \
    } while (0)

/* `lost` carries the rounding error from one addition to the next. */
#define ADD_EXACTLY(type, total, lost, term)                                                       \
    do {                                                                                           \
        const type carried = (term) + (lost), all = (total) + carried;                             \
        (lost) = isfinite(all) ? carried - (all - (total)) : (type)0.0f;                           \
        (total) = all;                                                                             \
    } while (0)

/* Adds a block's sums about the pivot to `total`, then moves the pivot to the new mean. `count`
 * includes the block. */
#define ABSORB(type, total, lost, count, block)                                                    \
    do {                                                                                           \
        const type all_sum = (total).sum + (block).sum;                                            \
        const type mean = (total).pivot + all_sum / (count);                                       \
        const type moved = mean - (total).pivot;                                                   \
        (total).pivot = mean;                                                                      \
        (total).sum = all_sum - (count) * moved;                                                   \
        if (USES_BATCH)                                                                            \
            ADD_EXACTLY(type, (total).squares, (lost).squares,                                     \
                        (block).squares - moved * (all_sum + (total).sum));                        \
        if (UNDOES) {                                                                              \
            ADD_EXACTLY(type, (total).gradients, (lost).gradients, (block).gradients);             \
            ADD_EXACTLY(type, (total).products, (lost).products,                                   \
                        (block).products - moved * (total).gradients);                             \
        }                                                                                          \
    } while (0)

/* Joins `count` parts that lie `step` apart. Any empty ones come last. */
INLINE moments join_moments(const __global moments *parts, int count, index_t step)
{
    moments total = parts[0];
    sums lost = {0.0f};
    for (int i = 1; i < count && parts[i * step].count > 0.0f; i++) {
        const moments part = parts[i * step];
        const float gap = part.pivot - total.pivot;
        const float sum = part.sum + part.count * gap;
        const sums block = {sum, part.squares + gap * (part.sum + sum), part.gradients,
                            part.products + gap * part.gradients};
        total.count += part.count;
        ABSORB(float, total, lost, total.count, block);
    }
    return total;
}

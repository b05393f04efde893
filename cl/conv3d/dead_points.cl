/* Winograd's products that need not be made.
 *
 * Along an axis, the weights' last point is just their last tap. A stride's short folds, and a
 * gradient's short phases, lack that tap, so their product there is zero. For three taps at stride
 * 2, that leaves 2m + 1 products for m outputs, in place of 2m + 2.
 *
 * Defines: SKIPS_FOLDS, which needs folds of whole vectors, and at most 32 of them. */
#include "conv3d/winograd_tile.cl"

#include "conv3d/gather.cl"

/* A bit for each fold that has weights at this point. If any has, the first has. */
INLINE uint live_folds(index_t point, int3 taps)
{
    const int3 is_last = take_coordinates(&point, AXES(POINTS)) == AXES(POINTS) - 1;
    const int3 live = is_last ? taps - (FOLDED_TAPS - 1) * AXES(HOP) : AXES(FOLDS);
    uint bits = 0;
#pragma unroll
    for (int fold = 0; fold < FOLDS * SKIPS_FOLDS; fold++)
        bits |= (uint)(fold % FOLDS_W < live.x && fold / FOLDS_W % FOLDS_H < live.y &&
                       fold / FOLDS_W / FOLDS_H < live.z)
                << fold;
    return bits;
}

/* The first folded channel from `channel` up to `end` whose fold's bit is set, or `end`. */
INLINE int first_in_folds(uint folds, int channel, int end)
{
    while (channel < end && !(folds >> channel / IN_CHANNELS & 1))
        channel = (channel / IN_CHANNELS + 1) * IN_CHANNELS;
    return MIN(channel, end);
}

/* The vectors of folded channels that are multiplied, over all points. */
INLINE int live_vectors(int3 taps)
{
    if (!SKIPS_FOLDS)
        return POINTS * CEIL_DIV(FOLDED_CHANNELS, VEC);
    const int3 products = (AXES(POINTS) - 1) * AXES(FOLDS) + taps - (FOLDED_TAPS - 1) * AXES(HOP);
    return volume_of(products) * CEIL_DIV(IN_CHANNELS, VEC);
}

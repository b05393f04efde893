/* Brings channels-first input of any dtype into a patch of floats, padded and split by the stride's
 * phases.
 *
 * Defines: STACK, the rows of outputs that go together. */
#include "conv3d/padded_rows.cl"

#define PHASES MIN(AXES(HOP), AXES(KERNEL))
#define SPACING (AXES(STRIDE) * AXES(CLASSES))

/* Staged input goes by channel, phase, then cell. Steps are in floats. */
typedef struct {
    __global float *cells;
    int row_step, plane_step, phase_step;
    int3 taps; /* Those that are live. */
} patch;

/* Outputs past a box's end are computed too, and stale denormals under them would be slow. */
INLINE int3 computed_size(const box *outputs)
{
    const int3 step = (int3)(VEC, STACK, 1);
    return CEIL_DIV(outputs->size, step) * step;
}

OUTLINE void stage(const __global element_t *input, const geometry *shared_shape,
                   const box *outputs, int first_channel, int channels, const patch *shared_to)
{
    const geometry shape = *shared_shape;
    const patch to = *shared_to;
    for (int i = 0; i < channels * volume_of(PHASES); i++) {
        index_t channel = i;
        const int3 phase = take_coordinates(&channel, PHASES);
        copy_padded(input, &shape,
                    element_of(outputs->image, first_channel + channel, 0, ALL_IN_CHANNELS,
                               volume_of(shape.input)),
                    outputs->input + phase * AXES(DILATION),
                    computed_size(outputs) + (AXES(KERNEL) - 1 - phase) / AXES(HOP), SPACING, 1,
                    (int2)(to.row_step, to.plane_step), to.cells + i * to.phase_step);
    }
}

/* The patch of some channels under a box: `staged`, filled; or, if it is read in few `passes`, the
 * input itself, where that has the same floats. Its channels may all share a set of the cache.
 * Channels are counted over all groups. */
INLINE patch open_patch(const __global element_t *input, const geometry *shape, const box *outputs,
                        int first_channel, int channels, int passes, const patch *staged)
{
    const index_t volume = volume_of(shape->input);
    const int3 size = computed_size(outputs);
    if (passes <= 5 && DTYPE == FLOAT32 && !IS_GATED && all(SPACING * AXES(DILATION) == 1) &&
        volume <= INT_MAX &&
        all(outputs->input >= 0 && outputs->input + cells_under(size) <= shape->input)) {
        const patch in_place = {
            (__global float *)input + element_of(outputs->image, first_channel,
                                                 position_of(outputs->input, shape->input),
                                                 ALL_IN_CHANNELS, volume),
            shape->input.x, shape->input.y * shape->input.x, volume, staged->taps};
        return in_place;
    }
    stage(input, shape, outputs, first_channel, channels, staged);
    return *staged;
}

/* Brings channels-first input of any dtype into a patch of floats, padded and split by the stride's
 * phases.
 *
 * Defines: STACK, the rows of outputs that go together. */
#include "common/vector_fusion.cl"
#include "conv3d/lattice.cl"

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

/* For the rows at the tensor's two ends, where a stray read would leave it. */
OUTLINE void stage_by_element(twins gate, const __global element_t *row, int left, int width,
                              int count, __global float *cells)
{
#pragma unroll 1
    for (int i = 0, x = left; i < count; i++, x += SPACING.x)
        cells[i] = (uint)x < (uint)width ? read_element(gate, row + x) : 0.0f;
}

/* `size` cells of one phase of one channel, from coordinates `at` on. */
INLINE void stage_phase(const __global element_t *input, const geometry *shape,
                        index_t channel_start, int3 at, int3 size, const patch *to,
                        __global float *cells)
{
    const index_t elements = shape->batch * volume_of(shape->input) * ALL_IN_CHANNELS;
    for (int z = 0; z < size.z; z++)
        for (int y = 0; y < size.y; y++) {
            const int3 start = at + (int3)(0, y, z) * SPACING;
            const index_t first = channel_start + position_of(start, shape->input);
            __global floatv *row =
                (__global floatv *)(cells + z * to->plane_step + y * to->row_step);
            if ((uint)start.z >= (uint)shape->input.z || (uint)start.y >= (uint)shape->input.y) {
                for (int x = 0; x < size.x; x += VEC)
                    *row++ = 0.0f;
            } else if (first < 0 || first + (index_t)(size.x + VEC) * SPACING.x > elements) {
                stage_by_element(shape->gate, input + first - at.x, at.x, shape->input.x, size.x,
                                 (__global float *)row);
            } else {
#pragma unroll 1
                for (int x = 0; x < size.x; x += VEC)
                    *row++ =
                        as_uintv(at.x + (x + lane_numbers()) * SPACING.x) < (uint)shape->input.x
                            ? read_every(shape->gate, input + first + x * SPACING.x, SPACING.x)
                            : (floatv)0.0f;
            }
        }
}

OUTLINE void stage(const __global element_t *input, const geometry *shared_shape,
                   const box *outputs, int first_channel, int channels, const patch *shared_to)
{
    const geometry shape = *shared_shape;
    const patch to = *shared_to;
    for (int i = 0; i < channels * volume_of(PHASES); i++) {
        index_t channel = i;
        const int3 phase = take_coordinates(&channel, PHASES);
        stage_phase(input, &shape,
                    element_of(outputs->image, first_channel + channel, 0, ALL_IN_CHANNELS,
                               volume_of(shape.input)),
                    outputs->input + phase * AXES(DILATION),
                    computed_size(outputs) + (AXES(KERNEL) - 1 - phase) / AXES(HOP), &to,
                    to.cells + i * to.phase_step);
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

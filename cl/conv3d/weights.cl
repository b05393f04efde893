/* The caller's weights.
 *
 * An input gradient, like a transposed convolution, runs as a convolution on FLIPPED weights, once
 * for each phase of the stride. A phase has every TAP_STEPth tap of the WHOLE window. That makes
 * KERNEL taps along an axis, or in some phases only FEWEST, and the rest of the window is then
 * dead.
 *
 * Defines: FLIPPED; those four for each axis; IN_CHANNELS and OUT_CHANNELS of one group. */
#include "common/layout.cl"

#define TAPS (KERNEL_D * KERNEL_H * KERNEL_W)

/* Written so that the compiler knows what it can. */
#define LIVE_ALONG(axis, taps) (FEWEST_##axis == KERNEL_##axis ? KERNEL_##axis : (taps))
#define LIVE_TAPS(taps)                                                                            \
    ((int3)(LIVE_ALONG(W, (taps).x), LIVE_ALONG(H, (taps).y), LIVE_ALONG(D, (taps).z)))
#define IS_LIVE_COLUMN(column, taps) ((column) < FEWEST_W || (column) < (taps).x)

typedef struct {
    const __global element_t *tensor; /* At the phase's first tap. */
    int3 taps;
} weight_tensor;

#define WEIGHT_ARGS const __global element_t *weight, index_t weight_offset, int3 weight_taps
#define WEIGHT_TENSOR {weight + weight_offset, LIVE_TAPS(weight_taps)}

/* The parameters of a kernel that packs. */
#define PACK_ARGS WEIGHT_ARGS, __global float *packed, index_t packed_offset

INLINE int3 tap_coordinates(int tap)
{
    return (int3)(tap % KERNEL_W, tap / KERNEL_W % KERNEL_H, tap / KERNEL_W / KERNEL_H);
}

/* Filters and channels are counted within the group. */
INLINE index_t weight_index(index_t group, int filter, int channel, int3 tap)
{
    if (FLIPPED)
        return ((group * IN_CHANNELS + channel) * OUT_CHANNELS + filter) * volume_of(AXES(WHOLE)) -
               position_of(tap * AXES(TAP_STEP), AXES(WHOLE));
    return ((group * OUT_CHANNELS + filter) * IN_CHANNELS + channel) * volume_of(AXES(KERNEL)) +
           position_of(tap, AXES(KERNEL));
}

/* Zero for a dead tap, and past the group's last filter. */
INLINE float load_weight(const weight_tensor *from, index_t group, int filter, int channel,
                         int3 tap)
{
    if (filter >= OUT_CHANNELS || !is_inside(tap, from->taps))
        return 0.0f;
    return load_element(from->tensor + weight_index(group, filter, channel, tap));
}

/* Winograd's tiles on a CPU device.
 *
 * Strides and untransformed axes are folded into the channels (see gather.cl), which leaves a dense
 * convolution of POINTS - TILE + 1 taps along each axis.
 *
 * Defines: TILE (outputs), POINTS and FOLDS for each axis; RUN, the most tiles gathered at once
 * along the width; REGISTERS, the vectors that a core holds. */
#define SPACING_D (STRIDE_D * CLASSES_D)
#define SPACING_H (STRIDE_H * CLASSES_H)
#define SPACING_W (STRIDE_W * CLASSES_W)

#include "conv3d/guard.cl"
#include "conv3d/register_tile.cl"

typedef floatv value;
#include "conv3d/winograd_transform.cl"

#define POINTS (POINTS_D * POINTS_H * POINTS_W)
#define PLANE_POINTS (POINTS_H * POINTS_W)
#define FOLDED_CHANNELS (FOLDS_D * FOLDS_H * FOLDS_W * IN_CHANNELS)
#define FOLDED_TAPS (AXES(POINTS) - AXES(TILE) + 1)

/* Unrolling a transform's lines pays only if its values about fit the registers. */
#define UNROLLED_LINES(values, lines) (8 * (values) <= 9 * REGISTERS ? (lines) : 1)

/* The tiles from `first` on that lie side by side, at most `most`, as one box. Returns how many. */
INLINE int take_tiles(const geometry *shape, const tiling *tiles, index_t first, int most, box *run)
{
    *run = box_at(shape, tiles, first);
    const int count = MIN(MIN(tiles->per_class.x - run->step.x / TILE_W, most), RUN);
    run->size.x = MIN(CEIL_DIV(shape->kept.x - run->output.x, CLASSES_W), count * TILE_W);
    return count;
}

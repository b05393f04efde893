/* The cells under a box of outputs, for the kernels that transform nothing: gathered into a patch,
 * with no folds, or read where they are.
 *
 * Defines: IN_PLACE, if the input is floats with channels last, and no padding is read. */
#define FOLDS_D 1
#define FOLDS_H 1
#define FOLDS_W 1
#define SPACING_D DILATION_D
#define SPACING_H DILATION_H
#define SPACING_W DILATION_W

#include "conv3d/gather.cl"
#include "conv3d/padded_rows.cl"

#define ROWS_ARE_DENSE (GROUPS == 1 && (CHANNELS_LAST || IN_CHANNELS == 1) && DILATION_W == 1)

/* Whether a patch's cells have all their channels side by side. A few need no vector for each cell.
 * With one tap, more of them make one run with their weights. */
#define IS_COMPACT (IN_CHANNELS < VEC || (ROWS_ARE_DENSE && IN_CHANNELS <= MOST_COMPACT_CHANNELS))
#ifndef MOST_COMPACT_CHANNELS
#define MOST_COMPACT_CHANNELS 0
#endif

#define CELL_STEP (IN_PLACE ? AXES(DILATION) : (int3)1)
#define CELL_FLOATS (IN_PLACE ? ALL_IN_CHANNELS : IS_COMPACT ? IN_CHANNELS : VEC)

/* In floats. `size` is the patch's, or the input's. */
INLINE index_t cell_offset(int3 cell, int3 size)
{
    return position_of(cell * CELL_STEP, size) * CELL_FLOATS;
}

/* In place. The channel is counted over all groups. */
INLINE const __global float *first_cell(const __global element_t *input, const geometry *shape,
                                        const box *outputs, int channel)
{
    return (const __global float *)input + element_of(outputs->image, channel,
                                                      position_of(outputs->input, shape->input),
                                                      ALL_IN_CHANNELS, volume_of(shape->input));
}

OUTLINE void gather_vector(const __global element_t *input, const geometry *shape,
                           const box *outputs, int3 cells, int group, int first_channel,
                           __global floatv *patch)
{
    if (IS_COMPACT && ROWS_ARE_DENSE) {
        copy_padded(input, shape, outputs->image * volume_of(shape->input) * IN_CHANNELS,
                    outputs->input, cells, AXES(DILATION), IN_CHANNELS,
                    (int2)(1, cells.y) * cells.x * IN_CHANNELS, (__global float *)patch);
        return;
    }
    const source from = open_source(input, shape, outputs->image, group, first_channel,
                                    IN_CHANNELS - first_channel);
    gather_patch(&from, outputs->input, cells, cells.x, patch);
    for (ptrdiff_t cell = 0; IS_COMPACT && cell < volume_of(cells); cell++)
        store_global_floats(patch[cell], (__global float *)patch + cell * IN_CHANNELS);
}

/* Along one axis: of `count` steps of `length`, those from x up to y are inside the input, for some
 * start from `lowest` to `highest`. */
INLINE int2 steps_inside(int lowest, int highest, int size, int length, int count)
{
    return (int2)(MIN(CEIL_DIV(MAX(-highest, 0), length), count),
                  MIN(CEIL_DIV(MAX(size - lowest, 0), length), count));
}

/* The input's side of weight_direct.cl. A "term" is a channel and a tap, and its value for an
 * output is the float at the sum of two offsets: the term's and that output's window's.
 *
 * Defines: IS_PLANAR, if the channels are too few for vectors; and those of the included files. */
#include "conv3d/dense_cells.cl"
#include "conv3d/register_tile.cl"

#if IS_PLANAR
#define STACK 1
#include "conv3d/planar_patch.cl"
#endif

/* Some input channels by some panels of one group, and the worker's memory for them. */
typedef struct {
    int group;
    int first_channel, channels;
    int first_panel, panels;
    int3 cells;     /* Of the patch, or of the input itself. */
    int patch_step; /* From one vector of channels to the next, or from one planar phase. */

    __global floatv *patch;
    __global floatv *gradients; /* By vector of filters, then output. */
    __global floatv *sums;      /* By panel, term, then column. */
    __global index_t *terms, *windows;
} slice;

/* Neighbouring terms share lines. */
INLINE int term_number(const slice *work, int channel, int tap)
{
    return IS_PLANAR ? channel * TAPS + tap : tap * work->channels + channel;
}

INLINE index_t term_offset(const slice *work, int channel, int3 tap)
{
#if IS_PLANAR
    return (channel * volume_of(PHASES) + position_of(tap % AXES(HOP), PHASES)) * work->patch_step +
           position_of(tap / AXES(HOP), work->cells);
#else
    return cell_offset(tap, work->cells) +
           (IN_PLACE ? channel : (index_t)(channel / VEC) * work->patch_step * VEC + channel % VEC);
#endif
}

/* The last pass of the register tile may hang over. */
OUTLINE void list_terms(const slice *work)
{
    for (int tap = 0; tap < TAPS; tap++)
        for (int channel = 0; channel < work->channels; channel++)
            work->terms[term_number(work, channel, tap)] =
                term_offset(work, channel, tap_coordinates(tap));
    for (int i = 0; i < ROWS; i++)
        work->terms[work->channels * TAPS + i] = 0;
}

OUTLINE void list_windows(const slice *work, int3 size)
{
    const int3 cells = work->cells;
    __global index_t *window = work->windows;
    for (int z = 0; z < size.z; z++)
        for (int y = 0; y < size.y; y++)
            for (int x = 0; x < size.x; x++)
                *window++ = IS_PLANAR ? position_of((int3)(x, y, z), cells)
                                      : cell_offset((int3)(x, y, z) * AXES(HOP), cells);
}

/* Returns what the offsets count from. */
INLINE const __global float *stage_input(const __global element_t *input, const geometry *shape,
                                         const slice *work, const box *outputs)
{
    const int first = work->group * IN_CHANNELS + work->first_channel;
    if (IN_PLACE)
        return first_cell(input, shape, outputs, first);
#if IS_PLANAR
    const patch to = {(__global float *)work->patch, work->cells.x, work->cells.y * work->cells.x,
                      work->patch_step};
    stage(input, shape, outputs, first, work->channels, &to);
#else
    for (int channel = 0; channel < work->channels; channel += VEC)
        gather_vector(input, shape, outputs, work->cells, work->group,
                      work->first_channel + channel,
                      work->patch + channel / VEC * work->patch_step);
#endif
    return (const __global float *)work->patch;
}

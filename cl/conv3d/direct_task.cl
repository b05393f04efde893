/* What the stages of direct.cl share.
 *
 * A strided gradient's phases can be JOINED: each window then gives a block of that many outputs,
 * one for each phase, so the input is gathered once and the output written in whole rows. If it
 * SHUFFLES, each phase of each channel is a filter of its own, which fills the vectors where
 * channels are few.
 *
 * Defines: JOINED for each axis; SHUFFLES; STAGED_VECTORS, the vectors of channels gathered at
 * once; and BLOCK_ROWS, the rows of taps summed in registers. */
#define IS_JOINED (JOINED_D * JOINED_H * JOINED_W > 1)
#define STAGED_CHANNELS (STAGED_VECTORS * VEC)
#define MOST_COMPACT_CHANNELS                                                                      \
    (TAPS == 1 && !IS_JOINED && BUNDLE == 1 ? MIN(STAGED_CHANNELS, 128) : 0)
#include "conv3d/dense_cells.cl"
#include "conv3d/destination.cl"
#include "conv3d/register_tile.cl"

/* Those that are multiplied one after another. */
#define PHASES (SHUFFLES ? 1 : JOINED_D * JOINED_H * JOINED_W)
#define PHASES_W (SHUFFLES ? 1 : JOINED_W)

#define TAP_ROWS (KERNEL_D * KERNEL_H)
#define IS_ONE_BLOCK (IN_CHANNELS <= STAGED_CHANNELS && BLOCK_ROWS == TAP_ROWS)

/* A pointwise layer that is read in place has too few steps to spread a list of fetches over. Its
 * tiles go through both tensors in order, so each fetches for one that soon follows. */
#define FETCHES_BY_TILE (IN_PLACE && TAPS == 1 && !IS_JOINED)
#define OUTPUTS_AHEAD(channels) (ptrdiff_t)MAX(2 * ROWS, 512 / (channels))

typedef struct {
    uchar4 live; /* As live_tap_rows says. */
    int rows;
} tile_note;

/* One box for some panels of one group, and the worker's memory for it. */
typedef struct {
    box outputs;
    int3 cells;
    int group;
    int first_panel, end_panel;

    __global floatv *patch; /* By vector of input channels, then cell. */
    __global floatv *sums;  /* By vector of output channels, then as sum_place says. */
    __global int *list;     /* The outputs to compute, each as the first cell of its window. */
    /* Their offsets in the output, from the box's first, if it WRITES_TILES. */
    __global index_t *positions;
    __global tile_note *tiles; /* At each one that starts a register tile. */
    int patch_step, sums_step;
} task;

/* Whether the last sums go from the registers to the output. */
#define WRITES_TILES (CHANNELS_LAST && !IS_JOINED)

INLINE int window_start(const task *work, int3 output)
{
    return (int)position_of(output * AXES(HOP) * CELL_STEP, work->cells);
}

INLINE int3 output_of(const task *work, uint cell)
{
    const uint row = cell / work->cells.x;
    return (int3)(cell % work->cells.x, row % work->cells.y, row / work->cells.y) /
           (AXES(HOP) * CELL_STEP);
}

INLINE void list_output_at(const task *work, int place, int3 at, int3 tensor_size)
{
    work->list[place] = window_start(work, at);
    if (WRITES_TILES)
        work->positions[place] =
            position_of(at * AXES(OUTPUT_STEP), tensor_size) * ALL_OUT_CHANNELS;
}

INLINE int3 phase_coordinates(index_t phase)
{
    return take_coordinates(&phase, AXES(JOINED));
}

/* A shuffled filter's phase (xyz) and channel (w). Filters go in the output's order. */
INLINE int4 unshuffle(int filter)
{
    const int phases = FILTERS / OUT_CHANNELS;
    return (int4)(phase_coordinates(CHANNELS_LAST ? filter / OUT_CHANNELS : filter % phases),
                  CHANNELS_LAST ? filter % OUT_CHANNELS : filter / phases);
}

/* The width's phases are interleaved, as they are in the output. */
INLINE int sum_place(const task *work, int place, int phase)
{
    return phase / JOINED_W * (work->sums_step / (JOINED_D * JOINED_H)) + place * PHASES_W +
           phase % JOINED_W;
}

/* What the stages of winograd.cl share. */
#include "conv3d/winograd_tile.cl"

/* A tile's slots for one vector of channels. Point p's input is in slot p + 1, and its product goes
 * to slot p, over the input that is done with. An odd count spreads tiles over the cache's sets. */
#define SLOTS ((POINTS + 1) | 1)

/* Packed weights go by group, point, panel, folded channel and column. */
INLINE index_t packed_panel_start(int group, int point, int panel)
{
    return (((index_t)group * POINTS + point) * PANELS + panel) * FOLDED_CHANNELS * COLUMNS;
}

/* A tile's outputs that see only zeros, and would get only the others' rounding errors. */
typedef struct {
    bool has_any;
    uchar rows[TILE_D * TILE_H]; /* A bit for each output, if it has any. */
} blanks;

/* Consecutive tiles for some panels of one group, and the worker's memory for them. */
typedef struct {
    index_t first_tile;
    int tiles;
    int group;
    int first_panel, end_panel;

    __global floatv *patch; /* A run's input or results, for one vector of channels. */
    __global floatv *slots; /* By vector of channels, tile, then slot. */
    index_t vector_step;
    __global int *thresholds; /* The first tile's. */
    blanks *blanks;
    bool writes_once; /* The output is the residual, so the repair cannot write over a result. */
} block;

INLINE int take_run(const geometry *shape, const tiling *tiles, const block *work, int first,
                    box *run)
{
    return take_tiles(shape, tiles, work->first_tile + first, work->tiles - first, run);
}

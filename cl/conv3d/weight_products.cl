/* The products of weight_winograd.cl: for each point, a block's inputs, transposed, times its
 * gradients. The register tile has ROWS input channels by COLUMNS vectors of filters. */
#include "conv3d/winograd_tile.cl"

#define SLOTS (POINTS | 1) /* A tile's. An odd count spreads tiles over the cache's sets. */

/* Some vectors of folded channels by some panels of one group, and the worker's memory for them. */
typedef struct {
    int group;
    int first_vector, vectors;
    int first_panel, panels;
    int tiles; /* In the block at hand. */

    __global floatv *patch; /* A run's cells or gradients, and then one point of all the slots. */
    __global floatv *slots; /* By vector of channels and then of filters, tile, then point. */
    __global floatv *sums;  /* By point, panel, channel, then column. */
    index_t vector_step, point_step;
} slice;

/* The last pass of the register tile may hang over. */
INLINE int panel_step(const slice *work)
{
    return (work->vectors * VEC + ROWS) * COLUMNS;
}

/* Slots lie pages apart. Brought together, one point of them stays in the inner cache. */
INLINE void stage_point(const slice *work, int point, int pitch, __global floatv *inputs,
                        __global floatv *gradients)
{
    const __global floatv *from = work->slots + point;
    for (int v = 0; v < work->vectors; v++, from += work->vector_step)
#pragma unroll 4
        for (int t = 0; t < work->tiles; t++)
            inputs[t * pitch + v] = from[t * SLOTS];
    for (int panel = 0; panel < work->panels; panel++, from += COLUMNS * work->vector_step)
#pragma unroll 2
        for (int t = 0; t < work->tiles; t++)
#pragma unroll
            for (int c = 0; c < COLUMNS; c++)
                *gradients++ = from[c * work->vector_step + t * SLOTS];
}

INLINE void multiply_rows(int rows, int tiles, const __global float *inputs, int pitch,
                          const __global floatv *gradients, const __global floatv *ahead,
                          bool is_first, __global floatv *sums)
{
#pragma unroll
    for (int i = 0; i < ROWS * COLUMNS; i += CEIL_DIV(LINE_BYTES, VEC * 4))
        fetch_ahead(sums + i);
    register_tile tile;
    clear_tile(&tile);
#pragma unroll 1
    for (int t = 0; t < tiles; t++, inputs += pitch * VEC, gradients += COLUMNS, ahead += SLOTS) {
        fetch_ahead(ahead);
#pragma unroll
        for (int r = 0; r < ROWS; r++)
#pragma unroll
            for (int c = 0; c < COLUMNS; c++)
                if (r < rows)
                    tile.sums[r][c] += inputs[r] * gradients[c];
    }
    flush_tile(&tile, rows, is_first, sums, COLUMNS, 1);
}

/* Two heights of the register tile share the channels out with little waste. */
#define SHORT_ROWS (ROWS - CEIL_DIV(ROWS, 6))

OUTLINE void multiply_points(const slice *shared_work, bool is_first)
{
    const slice work = *shared_work;
    const int pitch = (work.vectors + 1) | 1;
    const int channels = MIN(work.vectors * VEC, FOLDED_CHANNELS - work.first_vector * VEC);
    const int passes = CEIL_DIV(channels, ROWS);
    const int all_vectors = work.vectors + work.panels * COLUMNS;
    __global floatv *gradients = work.patch + work.tiles * pitch;
    for (int i = 0; i < work.tiles; i++)
        work.patch[i * pitch + work.vectors] = 0.0f; /* Stale denormals would be slow. */

    for (int point = 0; point < POINTS; point++) {
        stage_point(&work, point, pitch, work.patch, gradients);
        for (int panel = 0, pass = 0; panel < work.panels; panel++)
            for (int row = 0, left = passes; row < channels; left--, pass++) {
                const __global floatv *ahead =
                    work.slots + MIN(pass, all_vectors - 1) * work.vector_step + point + 1;
                const __global float *inputs = (const __global float *)work.patch + row;
                const __global floatv *panel_gradients = gradients + panel * work.tiles * COLUMNS;
                __global floatv *sums =
                    work.sums + point * work.point_step + panel * panel_step(&work) + row * COLUMNS;
                if (channels - row > left * SHORT_ROWS) {
                    multiply_rows(ROWS, work.tiles, inputs, pitch, panel_gradients, ahead, is_first,
                                  sums);
                    row += ROWS;
                } else {
                    multiply_rows(SHORT_ROWS, work.tiles, inputs, pitch, panel_gradients, ahead,
                                  is_first, sums);
                    row += SHORT_ROWS;
                }
            }
    }
}

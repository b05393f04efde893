/* Winograd's input transform on a CPU device, for one vector of channels under a run of tiles.
 *
 * Neighbouring tiles overlap, so depth and height are transformed first, once for each column of
 * cells, and then the width, for each tile. */
#include "conv3d/winograd_tile.cl"

#include "conv3d/gather.cl"

#define COLUMN_POINTS (POINTS_D * POINTS_H)
#define PATCH_PITCH ((RUN - 1) * TILE_W + POINTS_W)
#define KEPT_COLUMNS (POINTS_W > 4 ? 8 : 4) /* A power of two that spans a tile. */

#if CHANNELS_LAST && IN_CHANNELS % VEC == 0

/* One vector of channels under a run of tiles. The tensor holds such vectors, so they are read in
 * place. A row in the padding reads the nearest real one, and is masked. */
typedef struct {
    const __global element_t *planes[POINTS_D]; /* Null in the padding. */
    index_t rows[POINTS_H];
    int row_masks[POINTS_H];
    int left, width;
    twins gate;
} cell_reader;

INLINE cell_reader open_cells(const __global element_t *input, const geometry *shape,
                              const box *run, int tiles, int group, int channel,
                              __global floatv *patch)
{
    const int3 size = shape->input;
    index_t fold = FOLDS > 1 ? channel / IN_CHANNELS : 0;
    const int3 at = run->input + take_coordinates(&fold, AXES(FOLDS)) * AXES(DILATION);
    input += element_of(run->image, group * IN_CHANNELS + channel % IN_CHANNELS, 0, ALL_IN_CHANNELS,
                        volume_of(size));
    cell_reader cells;
#pragma unroll
    for (int i = 0; i < POINTS_D; i++) {
        const int z = at.z + i * SPACING_D;
        cells.planes[i] = (uint)z < (uint)size.z
                              ? input + position_of((int3)(0, 0, z), size) * ALL_IN_CHANNELS
                              : 0;
    }
#pragma unroll
    for (int i = 0; i < POINTS_H; i++) {
        const int y = at.y + i * SPACING_H, nearest = MIN(MAX(y, 0), size.y - 1);
        cells.rows[i] = position_of((int3)(0, nearest, 0), size) * ALL_IN_CHANNELS;
        cells.row_masks[i] = -(y == nearest);
    }
    cells.left = at.x;
    cells.width = size.x;
    cells.gate = shape->gate;
    return cells;
}

/* Whether a column's cells at this depth can be read. If not, they are padding. */
INLINE bool has_line(const cell_reader *cells, int z, int column)
{
    return cells->planes[z] && (uint)(cells->left + column * SPACING_W) < (uint)cells->width;
}

INLINE floatv read_cell(const cell_reader *cells, int z, int y, int column)
{
    const __global element_t *at = cells->planes[z] +
                                   (index_t)(cells->left + column * SPACING_W) * ALL_IN_CHANNELS +
                                   cells->rows[y];
    fetch_ahead(at + (index_t)4 * SPACING_W * ALL_IN_CHANNELS);
    return as_floatv(as_intv(read_vector(cells->gate, at)) & cells->row_masks[y]);
}

#else

/* One vector of channels under a run of tiles, gathered into the patch. */
typedef struct {
    const __global floatv *patch;
} cell_reader;

INLINE cell_reader open_cells(const __global element_t *input, const geometry *shape,
                              const box *run, int tiles, int group, int channel,
                              __global floatv *patch)
{
    const source from =
        open_source(input, shape, run->image, group, channel, FOLDED_CHANNELS - channel);
    gather_patch(&from, run->input, AXES(POINTS) + (int3)((tiles - 1) * TILE_W, 0, 0), PATCH_PITCH,
                 patch);
    const cell_reader cells = {patch};
    return cells;
}

INLINE bool has_line(const cell_reader *cells, int z, int column)
{
    return true;
}

INLINE floatv read_cell(const cell_reader *cells, int z, int y, int column)
{
    return cells->patch[(z * POINTS_H + y) * PATCH_PITCH + column];
}

#endif

typedef struct {
    floatv points[COLUMN_POINTS];
    intv largest;
} column;

INLINE void transform_column(const cell_reader *cells, int x, column *result)
{
    intv largest = 0;
#pragma unroll UNROLLED_LINES(COLUMN_POINTS, 6)
    for (int z = 0; z < POINTS_D; z++) {
        floatv line[POINTS_H] = {0.0f};
        if (has_line(cells, z, x)) {
#pragma unroll
            for (int y = 0; y < POINTS_H; y++) {
                line[y] = read_cell(cells, z, y, x);
                largest = MAX(largest, magnitude_of(line[y]));
            }
            transform_inputs(line, 1, POINTS_H);
        }
#pragma unroll
        for (int y = 0; y < POINTS_H; y++)
            result->points[z * POINTS_H + y] = line[y];
    }
#pragma unroll UNROLLED_LINES(COLUMN_POINTS, 6)
    for (int y = 0; y < POINTS_H; y++)
        transform_inputs(result->points + y, POINTS_H, POINTS_D);
    result->largest = largest;
}

/* The tile that starts at column `left`. Returns its largest magnitudes. */
INLINE intv transform_across(const column kept[KEPT_COLUMNS], uint left, __global floatv *points)
{
    const column *columns[POINTS_W];
    intv largest = 0;
#pragma unroll
    for (int x = 0; x < POINTS_W; x++) {
        columns[x] = &kept[POINTS_W > 1 ? (left + x) % KEPT_COLUMNS : 0];
        largest = MAX(largest, columns[x]->largest);
    }
#pragma unroll UNROLLED_LINES(4 * POINTS_W, 2)
    for (int i = 0; i < COLUMN_POINTS; i++) {
        floatv line[POINTS_W];
#pragma unroll
        for (int x = 0; x < POINTS_W; x++)
            line[x] = columns[x]->points[i];
        transform_inputs(line, 1, POINTS_W);
#pragma unroll
        for (int x = 0; x < POINTS_W; x++)
            points[i * POINTS_W + x] = line[x];
    }
    return largest;
}

/* The run's next tile, after the `*columns` columns that are done. */
INLINE intv transform_tile(const cell_reader *cells, int tile, column kept[KEPT_COLUMNS],
                           uint *columns, __global floatv *points)
{
#pragma unroll 1
    for (; *columns < tile * TILE_W + POINTS_W; ++*columns)
        transform_column(cells, *columns, &kept[POINTS_W > 1 ? *columns % KEPT_COLUMNS : 0]);
    return transform_across(kept, tile * TILE_W, points);
}

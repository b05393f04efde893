/* The output transform of winograd.cl. */
#include "conv3d/scatter.cl"
#include "conv3d/winograd_block.cl"

/* Returns NaN in the lanes that have a result that is not finite, and 0 in the others. */
INLINE floatv transform_output_tile(__global floatv *points, __global floatv *results, int pitch)
{
#pragma unroll 1
    for (int i = 0; i < PLANE_POINTS && POINTS_D > 1; i++) {
        floatv line[POINTS_D];
#pragma unroll
        for (int z = 0; z < POINTS_D; z++)
            line[z] = points[z * PLANE_POINTS + i];
        transform_products(line, 1, POINTS_D, TILE_D);
#pragma unroll
        for (int z = 0; z < TILE_D; z++)
            points[z * PLANE_POINTS + i] = line[z];
    }
    floatv probe = 0.0f;
#pragma unroll 1
    for (int z = 0; z < TILE_D; z++) {
        floatv plane[PLANE_POINTS];
#pragma unroll UNROLLED_LINES(PLANE_POINTS, 6)
        for (int x = 0; x < POINTS_W; x++) {
            floatv line[POINTS_H];
#pragma unroll
            for (int y = 0; y < POINTS_H; y++)
                line[y] = points[z * PLANE_POINTS + y * POINTS_W + x];
            transform_products(line, 1, POINTS_H, TILE_H);
#pragma unroll
            for (int y = 0; y < TILE_H; y++)
                plane[y * POINTS_W + x] = line[y];
        }
#pragma unroll UNROLLED_LINES(PLANE_POINTS, 6)
        for (int y = 0; y < TILE_H; y++) {
            floatv line[POINTS_W];
#pragma unroll
            for (int x = 0; x < POINTS_W; x++)
                line[x] = plane[y * POINTS_W + x];
            transform_products(line, 1, POINTS_W, TILE_W);
#pragma unroll
            for (int x = 0; x < TILE_W; x++) {
                results[(z * TILE_H + y) * pitch + x] = line[x];
                probe += 0.0f * line[x];
            }
        }
    }
    return probe;
}

OUTLINE void clear_blanks(const blanks *tile, __global floatv *results, int pitch)
{
    for (int row = 0; row < TILE_D * TILE_H; row++)
#pragma unroll
        for (int x = 0; x < TILE_W; x++)
            if (tile->rows[row] >> x & 1)
                results[row * pitch + x] = 0.0f;
}

/* For a block that writes once: the first tile from `first` on that is left to the repair, because
 * of its input or because its transform could overflow. */
INLINE int find_unwritable(const block *work, int first, int vectors)
{
    int tile = first;
    for (; tile < work->tiles && work->thresholds[tile] == TILE_TRUSTED; tile++) {
        intv is_large = 0;
        for (int v = 0; v < vectors; v++)
            for (int point = 0; point < POINTS; point++)
                is_large |=
                    !(fabs(work->slots[v * work->vector_step + tile * SLOTS + point]) < 0x1p110f);
        if (any_lane(is_large))
            work->thresholds[tile--] = TILE_SPOILED;
    }
    return tile;
}

OUTLINE void transform_output(const destination *output, const geometry *shape, const tiling *tiles,
                              const block *work)
{
    const int first_vector = work->first_panel * COLUMNS;
    const int end_vector = MIN(work->end_panel * COLUMNS, OUT_VECTORS);
    const bool writes_once = RESIDUAL && work->writes_once;
    int end = writes_once ? 0 : work->tiles;
    for (int first = 0, count; first < work->tiles; first += count) {
        if (writes_once && first >= end)
            end = find_unwritable(work, first, end_vector - first_vector);
        count = 1;
        if (first == end)
            continue;
        box run;
        count = take_tiles(shape, tiles, work->first_tile + first, end - first, &run);
        const bool is_whole = rows_join(output, run.size.x);
        const int pitch = is_whole ? run.size.x : count * TILE_W;
        const int joined_rows = is_whole ? run.size.y : 1;
        floatv probes[RUN];
        for (int t = 0; t < count; t++)
            probes[t] = 0.0f;

        for (int v = first_vector; v < end_vector; v++) {
            __global floatv *slots = work->slots + (v - first_vector) * work->vector_step;
            /* Backwards, since the last tile's overhang lands on the next row's start. */
#pragma unroll 1
            for (int t = count - 1; t >= 0; t--)
                probes[t] += transform_output_tile(slots + (first + t) * SLOTS,
                                                   work->patch + t * TILE_W, pitch);
            for (int t = 0; t < count; t++)
                if (work->blanks[first + t].has_any)
                    clear_blanks(&work->blanks[first + t], work->patch + t * TILE_W, pitch);
            const sink to =
                open_sink(output, run.image, work->group, v * VEC, OUT_CHANNELS - v * VEC);
            for (int z = 0; z < run.size.z; z++)
                for (int y = 0; y < run.size.y; y += joined_rows)
                    scatter_row(&to, run.output + (int3)(0, y, z) * AXES(CLASSES),
                                joined_rows * run.size.x, work->patch + (z * TILE_H + y) * pitch);
        }
        /* Intermediates can overflow where a direct sum would not. */
        for (int t = 0; t < count; t++)
            if (any_lane(probes[t] != 0.0f))
                work->thresholds[first + t] = TILE_SPOILED;
    }
}

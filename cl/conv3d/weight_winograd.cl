/* A weight gradient on a CPU device: Winograd's convolution, transposed. The input goes through the
 * forward transform and the output's gradient through the transpose of the output's. Their products
 * are summed over the tiles, point by point, and only those sums are transformed into taps.
 *
 * A work-item takes one part of the tiles, for a slice of the input's channels and of the filters.
 *
 * Defines: SUMMED_BLOCKS, the most blocks of tiles in a sum of points, which keeps it accurate; and
 * those of the included files. */
#include "conv3d/weight_parts.cl"

#include "common/work_queue.cl"
#include "conv3d/gradient_rows.cl"
#include "conv3d/weight_products.cl"
#include "conv3d/winograd_cells.cl"

#define FOLDED_VECTORS CEIL_DIV(FOLDED_CHANNELS, VEC)

/* A slice's vectors go by channel and then fold, so that its weights lie together in the result. */
INLINE int first_channel_of(int vector)
{
    return IN_CHANNELS % VEC == 0 ? vector % FOLDS * IN_CHANNELS + vector / FOLDS * VEC
                                  : vector * VEC;
}

OUTLINE void transform_cells(const __global element_t *input, const geometry *shape,
                             const slice *work, const box *shared_run, int tiles,
                             __global floatv *slots)
{
    const box run = *shared_run;
#pragma unroll 1
    for (int v = 0; v < work->vectors; v++, slots += work->vector_step) {
        const cell_reader cells = open_cells(input, shape, &run, tiles, work->group,
                                             first_channel_of(work->first_vector + v), work->patch);
        column kept[KEPT_COLUMNS];
        uint columns = 0;
#pragma unroll 1
        for (int t = 0; t < tiles; t++)
            transform_tile(&cells, t, kept, &columns, slots + t * SLOTS);
    }
}

INLINE void evaluate_tile(const __global floatv *outputs, int pitch, __global floatv *points)
{
#pragma unroll 1
    for (int z = 0; z < TILE_D; z++) {
        floatv plane[PLANE_POINTS];
#pragma unroll
        for (int y = 0; y < TILE_H; y++) {
#pragma unroll
            for (int x = 0; x < TILE_W; x++)
                plane[y * POINTS_W + x] = outputs[(z * TILE_H + y) * pitch + x];
            evaluate(plane + y * POINTS_W, 1, POINTS_W, TILE_W);
        }
#pragma unroll
        for (int x = 0; x < POINTS_W; x++) {
            evaluate(plane + x, POINTS_W, POINTS_H, TILE_H);
#pragma unroll
            for (int y = 0; y < POINTS_H; y++)
                points[z * PLANE_POINTS + y * POINTS_W + x] = plane[y * POINTS_W + x];
        }
    }
#pragma unroll 1
    for (int i = 0; i < PLANE_POINTS && POINTS_D > 1; i++) {
        floatv line[POINTS_D];
#pragma unroll
        for (int z = 0; z < TILE_D; z++)
            line[z] = points[z * PLANE_POINTS + i];
        evaluate(line, 1, POINTS_D, TILE_D);
#pragma unroll
        for (int z = 0; z < POINTS_D; z++)
            points[z * PLANE_POINTS + i] = line[z];
    }
}

OUTLINE void transform_gradients(twins gate, const geometry *shape, const slice *work,
                                 const box *run, int tiles, __global floatv *slots)
{
    const int3 size = AXES(TILE) * (int3)(tiles, 1, 1);
    for (int v = 0; v < work->panels * COLUMNS; v++, slots += work->vector_step) {
        const int filter = MIN(work->first_panel * COLUMNS + v, OUT_VECTORS - 1) * VEC;
        gather_gradients(gate, shape, run, work->group * OUT_CHANNELS + filter,
                         MIN(OUT_CHANNELS - filter, VEC), size, work->patch);
#pragma unroll 1
        for (int t = 0; t < tiles; t++)
            evaluate_tile(work->patch + t * TILE_W, size.x, slots + t * SLOTS);
    }
}

/* Along one axis, `count` sums at each of n points that lie `step` apart become r taps. */
INLINE void points_to_taps(__global floatv *sums, index_t step, int count, int n, int r)
{
#pragma unroll 1
    for (int i = 0; i < count && n > 1; i++) {
        floatv line[6];
#pragma unroll
        for (int point = 0; point < 6; point++)
            line[point] = point < n ? sums[point * step + i] : (floatv)0.0f;
        scale_points(line, 1, n);
        transform_products(line, 1, n, r);
#pragma unroll
        for (int tap = 0; tap < 5; tap++)
            if (tap < r)
                sums[tap * step + i] = line[tap];
    }
}

/* One folded channel's taps, for SIDE filters: the lines of more would not share the inner cache.
 */
INLINE void write_taps(const slice *work, const __global float *sums, int folded_channel,
                       int first_filter, bool accumulate, __global float *result)
{
    index_t fold = folded_channel / IN_CHANNELS;
    const int3 shift = take_coordinates(&fold, AXES(FOLDS));
    const int3 count = CEIL_DIV(AXES(KERNEL) - shift, AXES(HOP));
    const int lanes =
        OUT_CHANNELS % (COLUMNS * VEC) == 0 ? SIDE : MIN(OUT_CHANNELS - first_filter, SIDE);
    result += weight_index(work->group, first_filter, folded_channel % IN_CHANNELS, shift);
    for (int z = 0; z < (TILE_D > 1 ? count.z : 1); z++)
        for (int y = 0; y < (TILE_H > 1 ? count.y : 1); y++)
            for (int x = 0; x < (TILE_W > 1 ? count.x : 1); x++) {
                const int3 at = (int3)(x, y, z);
                const __global float *from =
                    sums + position_of(at, AXES(POINTS)) * work->point_step * VEC;
                __global float *to = result + position_of(at * AXES(HOP), AXES(KERNEL));
                if (accumulate || lanes < SIDE)
                    for (int lane = 0; lane < lanes; lane++)
                        put_sum(from[lane], accumulate, to + (index_t)lane * IN_CHANNELS * TAPS);
                else
#pragma unroll
                    for (int lane = 0; lane < SIDE; lane++)
                        to[(index_t)lane * IN_CHANNELS * TAPS] = from[lane];
            }
}

OUTLINE void write_slice(const slice *shared_work, bool accumulate, __global float *result)
{
    const slice work = *shared_work;
    const index_t step = work.point_step;
    for (int panel = 0; panel < work.panels; panel++)
        for (int v = 0; v < work.vectors; v++) {
            __global floatv *sums = work.sums + panel * panel_step(&work) + v * VEC * COLUMNS;
#pragma unroll 1
            for (int i = 0; i < POINTS_D * POINTS_H; i++)
                points_to_taps(sums + i * POINTS_W * step, step, VEC * COLUMNS, POINTS_W,
                               FOLDED_TAPS.x);
#pragma unroll 1
            for (int i = 0; i < POINTS_D * FOLDED_TAPS.x; i++)
                points_to_taps(sums + (i / FOLDED_TAPS.x * PLANE_POINTS + i % FOLDED_TAPS.x) * step,
                               POINTS_W * step, VEC * COLUMNS, POINTS_H, FOLDED_TAPS.y);
#pragma unroll 1
            for (int i = 0; i < FOLDED_TAPS.y * FOLDED_TAPS.x; i++)
                points_to_taps(sums + (i / FOLDED_TAPS.x * POINTS_W + i % FOLDED_TAPS.x) * step,
                               PLANE_POINTS * step, VEC * COLUMNS, POINTS_D, FOLDED_TAPS.z);

            const int first = first_channel_of(work.first_vector + v);
#pragma unroll 1
            for (int filter = 0; filter < COLUMNS * VEC; filter += SIDE)
#pragma unroll 1
                for (int lane = 0; lane < MIN(VEC, FOLDED_CHANNELS - first); lane++)
                    write_taps(&work, (const __global float *)(sums + lane * COLUMNS) + filter,
                               first + lane, (work.first_panel + panel) * COLUMNS * VEC + filter,
                               accumulate, result);
        }
}

/* `cuts` has the parts (x), and the slices of filters (y) and of channels (z). With one part, the
 * result is the caller's; else it is the parts. */
THREAD_KERNEL void weight_winograd(GRADIENT_ARGS, RESULT_ARGS, int3 cuts, int block, int patch_size,
                                   index_t vector_step, index_t point_step, WORKSPACE_ARGS)
{
    const int seat = take_seat(counters, badge);
    const geometry shape = GEOMETRY;
    const twins gate = GRADIENT_GATE;
    const tiling tiles = tile_outputs(&shape, AXES(TILE));
    slice work;
    work.vector_step = vector_step;
    work.point_step = point_step;
    work.patch = workspace + seat * workspace_step;
    work.sums = work.patch + patch_size;
    work.slots = work.sums + POINTS * point_step;

    work_queue queue = open_queue(counters, seat, GROUPS * volume_of(cuts));
    for (index_t unit; (unit = claim(&queue)) >= 0;) {
        const int3 cut = take_coordinates(&unit, cuts.yzx).zxy;
        work.group = unit;
        work.first_vector = cut_start(FOLDED_VECTORS, cuts.z, cut.z);
        work.vectors = cut_start(FOLDED_VECTORS, cuts.z, cut.z + 1) - work.first_vector;
        work.first_panel = cut_start(PANELS, cuts.y, cut.y);
        work.panels = cut_start(PANELS, cuts.y, cut.y + 1) - work.first_panel;

        const index_t end = cut_start(tiles.count, cuts.x, cut.x + 1);
        for (index_t first = cut_start(tiles.count, cuts.x, cut.x), blocks = 0; first < end;
             first += block, blocks++) {
            work.tiles = MIN(block, end - first);
            for (int done = 0, count; done < work.tiles; done += count) {
                box run;
                count = take_tiles(&shape, &tiles, first + done, work.tiles - done, &run);
                __global floatv *slots = work.slots + done * SLOTS;
                transform_cells(input + input_offset, &shape, &work, &run, count, slots);
                transform_gradients(gate, &shape, &work, &run, count,
                                    slots + work.vectors * vector_step);
            }
            multiply_points(&work, blocks % SUMMED_BLOCKS == 0);
            if ((blocks + 1) % SUMMED_BLOCKS == 0 || first + block >= end)
                write_slice(&work, accumulate || blocks >= SUMMED_BLOCKS,
                            result + result_offset + cut.x * ALL_WEIGHTS);
        }
    }
}

/* Fused Winograd convolution on a CPU device. A work-item takes a share of the tiles, a block at a
 * time, through the input transform, one small product for each point, and the output transform,
 * so that the intermediates stay in cache. It leaves each tile's threshold for the guard.
 *
 * Defines: MOST_BLOCK, in tiles; BLOCK_TERMS, the channels summed in registers; and those of the
 * included files. */
#include "common/work_queue.cl"
#include "conv3d/winograd_input.cl"
#include "conv3d/winograd_output.cl"
#include "conv3d/winograd_products.cl"

/* A work-item transforms one folded channel of one vector of output channels. */
THREAD_KERNEL void pack_winograd(PACK_ARGS)
{
    const weight_tensor weights = WEIGHT_TENSOR;
    index_t group = get_global_id(0);
    const int3 place = take_coordinates(&group, (int3)(COLUMNS, FOLDED_CHANNELS, PANELS));
    index_t fold = place.y / IN_CHANNELS;
    const int3 shift = take_coordinates(&fold, AXES(FOLDS));

    floatv points[POINTS];
#pragma unroll 1
    for (int i = 0; i < volume_of(FOLDED_TAPS); i++) {
        index_t rest = i;
        const int3 at = take_coordinates(&rest, FOLDED_TAPS);
        const int3 tap = at * AXES(HOP) + shift;
        points[position_of(at, AXES(POINTS))] =
            load_tap(&weights, group, place.z * COLUMNS + place.x, place.y % IN_CHANNELS, tap);
    }
#pragma unroll 1
    for (int z = 0; z < FOLDED_TAPS.z; z++) {
#pragma unroll 1
        for (int y = 0; y < FOLDED_TAPS.y; y++)
            transform_taps(points + z * PLANE_POINTS + y * POINTS_W, 1, POINTS_W, FOLDED_TAPS.x);
#pragma unroll 1
        for (int x = 0; x < POINTS_W; x++)
            transform_taps(points + z * PLANE_POINTS + x, POINTS_W, POINTS_H, FOLDED_TAPS.y);
    }
#pragma unroll 1
    for (int i = 0; i < PLANE_POINTS; i++)
        transform_taps(points + i, PLANE_POINTS, POINTS_D, FOLDED_TAPS.z);

    __global floatv *to = (__global floatv *)(packed + packed_offset) + place.y * COLUMNS + place.x;
#pragma unroll 1
    for (int point = 0; point < POINTS; point++)
        to[packed_panel_start(group, point, place.z)] = points[point];
}

/* Units of work go by group, slice of output channels, then block. A block is a whole number of
 * granules of tiles, so that it breaks few rows. */
INLINE void place_block(block *work, index_t unit, index_t tiles, index_t blocks, int granule,
                        int slices)
{
    const index_t granules = tiles / granule;
    const index_t number = unit % blocks;
    const int slice = unit / blocks % slices;
    work->first_tile = (granules / blocks * number + MIN(granules % blocks, number)) * granule;
    work->tiles = (granules / blocks + (number < granules % blocks)) * granule;
    work->group = unit / blocks / slices;
    work->first_panel = (index_t)PANELS * slice / slices;
    work->end_panel = (index_t)PANELS * (slice + 1) / slices;
}

/* `next` may be null. */
OUTLINE void list_fetches(fetch_list *fetches, const __global element_t *input,
                          const destination *output, const geometry *shape, const tiling *tiles,
                          const block *work, const block *next)
{
    box run;
    for (int first = 0; first < work->tiles;) {
        first += take_run(shape, tiles, work, first, &run);
        list_output(fetches, output, &run, work->group, work->first_panel * COLUMNS,
                    work->end_panel * COLUMNS);
    }
    for (int first = 0; next && first < next->tiles;) {
        first += take_run(shape, tiles, next, first, &run);
        list_input(fetches, input, shape, &run, next->group * IN_CHANNELS, IN_CHANNELS);
    }
}

/* A block that loses more than `bearable_loss` of its outputs goes to the repair whole. */
THREAD_KERNEL void winograd(LATTICE_ARGS, index_t blocks, int granule, int slices, int patch_size,
                            index_t vector_step, WORKSPACE_ARGS, __global int *thresholds,
                            float bearable_loss)
{
    const int seat = take_seat(counters, badge);
    const geometry shape = GEOMETRY;
    const destination to = LATTICE_DESTINATION(SCATTERS_ALIGNED);
    const tiling tiles = tile_outputs(&shape, AXES(TILE));
    input += input_offset;

    __global floatv *fetch_memory = workspace + seat * workspace_step;
    blanks block_blanks[MOST_BLOCK];
    block work, next;
    work.blanks = block_blanks;
    work.patch = fetch_memory + fetch_vectors(fetch_lines);
    work.slots = work.patch + patch_size;
    work.vector_step = vector_step;
    work.writes_once = adds_in_place(to.residual);

    work_queue queue = open_queue(counters, seat, blocks * GROUPS * slices);
    for (index_t unit; (unit = claim(&queue)) >= 0;) {
        place_block(&work, unit, tiles.count, blocks, granule, slices);
        work.thresholds = thresholds + unit / blocks * tiles.count + work.first_tile;
        if (!transform_input(input, &shape, &tiles, &work, bearable_loss)) {
            for (int t = 0; t < work.tiles; t++)
                work.thresholds[t] = TILE_SPOILED;
            continue;
        }

        fetch_list fetches = start_fetch_list(fetch_memory, fetch_lines);
        place_block(&next, unit + 1, tiles.count, blocks, granule, slices);

        list_fetches(&fetches, input, &to, &shape, &tiles, &work,
                     unit + 1 < queue.units ? &next : 0);
        multiply_points(&work, shape.taps, (const __global floatv *)(packed + packed_offset),
                        &fetches);
        transform_output(&to, &shape, &tiles, &work);
    }
}

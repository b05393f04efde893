/* Direct convolution on a CPU device. A work-item takes a share of the boxes of outputs. For each
 * it gathers the input, a few vectors of channels at a time, and runs the register tile over the
 * taps.
 *
 * If it REPAIRS Winograd's output, it computes only what the guard rejects. The two slice the
 * output channels alike.
 *
 * Defines: REPAIRS; and those of the included files. */
#include "common/work_queue.cl"
#include "conv3d/direct_products.cl"
#include "conv3d/repair.cl"

/* Long sums leave time to fetch a tile's lines. Streamed, they would stall the weights' loads. */
#define MAY_STREAM (!SHUFFLES && !(FETCHES_BY_TILE && IN_CHANNELS >= 64))

OUTLINE void list_all(const task *shared_work, int3 tensor_size)
{
    const task work = *shared_work;
    int count = 0;
    for (int z = 0; z < work.outputs.size.z; z++)
        for (int y = 0; y < work.outputs.size.y; y++)
            for (int x = 0; x < work.outputs.size.x; x++)
                list_output_at(&work, count++, (int3)(x, y, z), tensor_size);
}

THREAD_KERNEL void direct(LATTICE_ARGS, int3 box_size, int slices, int patch_step, int sums_step,
                          WORKSPACE_ARGS, const __global int *thresholds, int3 tile_size,
                          int3 shift)
{
    const int seat = take_seat(counters, badge);
    const geometry shape = GEOMETRY;
    const destination to = LATTICE_DESTINATION(MAY_STREAM && (SCATTERS_ALIGNED));
    const tiling boxes = tile_outputs(&shape, box_size);
    verdicts guard = {0, tile_outputs(&shape, tile_size)};
    input += input_offset;

    task work;
    work.patch_step = patch_step;
    work.sums_step = sums_step;
    __global floatv *fetch_memory = workspace + seat * workspace_step;
    work.patch = fetch_memory + fetch_vectors(fetch_lines);
    work.sums = work.patch + STAGED_VECTORS * patch_step;
    work.positions =
        (__global index_t *)(work.sums + CEIL_DIV(PANELS, slices) * COLUMNS * sums_step);
    work.tiles = (__global tile_note *)(work.positions + sums_step);
    work.list = (__global int *)(work.tiles + sums_step);

    int3 listed = 0; /* Boxes of one size have one list. */
    work_queue queue = open_queue(counters, seat, boxes.count * GROUPS * slices);
    for (index_t unit; (unit = claim(&queue)) >= 0;) {
        const int slice = unit / boxes.count % slices;
        work.outputs = box_at(&shape, &boxes, unit % boxes.count);
        work.cells = IN_PLACE ? shape.input : cells_under(work.outputs.size);
        work.group = unit / boxes.count / slices;
        work.first_panel = (index_t)PANELS * slice / slices;
        work.end_panel = (index_t)PANELS * (slice + 1) / slices;
        if (volume_of(work.outputs.size) == 0)
            continue;
        guard.thresholds = thresholds + unit / boxes.count * guard.tiles.count;
        int count = volume_of(work.outputs.size);
        if (REPAIRS && !are_all(TILE_SPOILED, &guard, &work))
            count = are_all(TILE_TRUSTED, &guard, &work)
                        ? 0
                        : list_rejected(input, &shape, &guard, &work, to.size);
        else if (REPAIRS || any(listed != work.outputs.size))
            list_all(&work, to.size);
        listed = work.outputs.size;
        if (count == 0)
            continue;

        fetch_list fetches = start_fetch_list(fetch_memory, fetch_lines);
        const box written = joined_outputs(&work, shift);
        if (!FETCHES_BY_TILE)
            list_output(&fetches, &to, &written, work.group,
                        SHUFFLES ? 0 : work.first_panel * COLUMNS, work.end_panel * COLUMNS);
        if (!FETCHES_BY_TILE && unit + 1 < queue.units) {
            const box next = box_at(&shape, &boxes, (unit + 1) % boxes.count);
            list_input(&fetches, input, &shape, &next,
                       (unit + 1) / boxes.count / slices * IN_CHANNELS, IN_CHANNELS);
        }
        compute_listed(input, &shape, &work, &to, count,
                       (const __global floatv *)(packed + packed_offset), &fetches);
        if (SHUFFLES)
            write_shuffled(&to, &work, shift);
        else if (IS_JOINED)
            write_joined(&to, &work, shift);
        else if (!WRITES_TILES)
            write_listed(&to, &work, count);
    }
}

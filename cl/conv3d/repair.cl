/* The part of direct.cl that finds which of a box's outputs Winograd's guard rejects. */
#include "conv3d/direct_task.cl"
#include "conv3d/window_magnitudes.cl"

typedef struct {
    const __global int *thresholds; /* Each tile's, for the task's group and slice. */
    tiling tiles;
} verdicts;

/* The tile that holds the first output of a row of the box. */
INLINE index_t first_tile_of_row(const verdicts *guard, const box *outputs, int z, int y)
{
    return box_holding(&guard->tiles, outputs->image,
                       outputs->output + (int3)(0, y, z) * AXES(CLASSES));
}

/* Whether all the tiles over the box have this threshold. */
INLINE bool are_all(int threshold, const verdicts *guard, const task *work)
{
    const int3 tile = guard->tiles.size;
    const int3 inset = work->outputs.step % tile;
    const int3 count = CEIL_DIV(inset + work->outputs.size, tile);
    const index_t first = first_tile_of_row(guard, &work->outputs, 0, 0);
    for (int z = 0; z < count.z; z++)
        for (int y = 0; y < count.y; y++)
            for (int x = 0; x < count.x; x++) {
                const index_t offset = position_of((int3)(x, y, z), guard->tiles.per_class);
                if (guard->thresholds[first + offset] != threshold)
                    return false;
            }
    return true;
}

/* Winograd has already given the outputs that see only zeros their bias, unless it spoiled them. */
OUTLINE int list_rejected(const __global element_t *input, const geometry *shape,
                          const verdicts *guard, const task *work, int3 tensor_size)
{
    __global int *magnitudes = work->list + work->sums_step;
    measure_windows(input, shape, &work->outputs, work->group, magnitudes);

    const int3 size = work->outputs.size;
    const int tile_width = guard->tiles.size.x;
    int count = 0;
    for (int z = 0; z < size.z; z++)
        for (int y = 0; y < size.y; y++) {
            index_t tile = first_tile_of_row(guard, &work->outputs, z, y);
            for (int left = -(work->outputs.step.x % tile_width); left < size.x;
                 left += tile_width) {
                const int threshold = guard->thresholds[tile++];
                if (threshold == TILE_TRUSTED)
                    continue;
                for (int x = MAX(left, 0); x < MIN(left + tile_width, size.x); x++) {
                    const int largest = magnitudes[window_start(work, (int3)(x, y, z))];
                    list_output_at(work, count, (int3)(x, y, z), tensor_size);
                    count += (largest != 0 || threshold == TILE_SPOILED) &&
                             is_rejected(largest, threshold);
                }
            }
        }
    return count;
}

/* The part of direct.cl that finds which of a box's outputs Winograd's guard rejects. */
#include "conv3d/direct_output.cl"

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

INLINE bool is_trusted(const verdicts *guard, const task *work)
{
    const int3 tile = guard->tiles.size;
    const int3 inset = work->outputs.step % tile;
    const int3 count = CEIL_DIV(inset + work->outputs.size, tile);
    const index_t first = first_tile_of_row(guard, &work->outputs, 0, 0);
    for (int z = 0; z < count.z; z++)
        for (int y = 0; y < count.y; y++)
            for (int x = 0; x < count.x; x++) {
                const index_t offset = position_of((int3)(x, y, z), guard->tiles.per_class);
                if (guard->thresholds[first + offset] != TILE_TRUSTED)
                    return false;
            }
    return true;
}

/* The largest magnitudes over the channels of VEC cells along the width, from `at` on. */
INLINE intv measure_vector(const __global element_t *input, const geometry *shape, const task *work,
                           int3 at, int count)
{
    const index_t volume = volume_of(shape->input);
    const __global element_t *end = input + shape->batch * volume * ALL_IN_CHANNELS;
    const __global element_t *first =
        input + element_of(work->outputs.image, work->group * IN_CHANNELS,
                           position_of(at, shape->input), ALL_IN_CHANNELS, volume);
    const intv is_real =
        lanes_inside(at.x + lane_numbers() * DILATION_W, shape->input.x) & (lane_numbers() < count);
    intv largest = 0;
    if (!CHANNELS_LAST && first >= input &&
        end - first >= (IN_CHANNELS - 1) * volume + VEC * DILATION_W) {
        for (int c = 0; c < IN_CHANNELS; c++) {
            const intv found =
                magnitude_of(read_every(shape->gate, first + c * volume, DILATION_W));
            largest = MAX(largest, found);
        }
        return largest & is_real;
    }

    /* Cell by cell, with vectors along the channels where those are neighbours. */
    const int width = CHANNELS_LAST ? VEC : 1;
    int lanes[VEC];
    vstorev(is_real, 0, lanes);
#pragma unroll 1
    for (int lane = 0; lane < VEC; lane++) {
        const __global element_t *cell = first + (index_t)lane * DILATION_W * INPUT_PITCH;
        largest = 0;
        for (int c = 0; c < IN_CHANNELS && lanes[lane]; c += width) {
            const intv found =
                magnitude_of(CHANNELS_LAST ? read_before(shape->gate, cell + c, end)
                                           : (floatv)read_element(shape->gate, cell + c * volume));
            largest = (lane_numbers() < IN_CHANNELS - c) & (found > largest) ? found : largest;
        }
        lanes[lane] = largest_lane(largest);
    }
    return vloadv(0, lanes);
}

/* Leaves each cell with the largest magnitude of the window that starts there. */
OUTLINE void measure_windows(const __global element_t *input, const geometry *shape,
                             const task *work, __global int *magnitudes)
{
    const int3 size = work->cells;
    for (int row = 0; row < size.z * size.y; row++)
        for (int x = 0; x < size.x; x += VEC) {
            const int3 at =
                work->outputs.input + (int3)(x, row % size.y, row / size.y) * AXES(DILATION);
            const bool is_real =
                (uint)at.z < (uint)shape->input.z && (uint)at.y < (uint)shape->input.y;
            store_global_floats(
                as_floatv(is_real ? measure_vector(input, shape, work, at, size.x - x) : (intv)0),
                (__global float *)magnitudes + row * size.x + x);
        }

    /* In place, since a window lies after its start. */
    const int3 taps = LIVE_TAPS(shape->taps);
    const int starts = window_start(work, work->outputs.size - 1) + 1;
    for (int cell = 0; cell < starts; cell += VEC) {
        __global float *first = (__global float *)magnitudes + cell;
        intv largest = 0;
#pragma unroll 1
        for (int row = 0; row < taps.z * taps.y; row++)
            for (int x = 0; x < taps.x; x++) {
                const int3 tap = (int3)(x, row % taps.y, row / taps.y);
                const intv found = as_intv(load_global_floats(first + position_of(tap, size)));
                largest = MAX(largest, found);
            }
        store_global_floats(as_floatv(largest), first);
    }
}

/* Lists the rejected outputs whose windows are all zeros, or those whose windows are not. */
OUTLINE int list_matching(const verdicts *guard, const task *work, const __global int *magnitudes,
                          int3 tensor_size, bool zeros)
{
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
                    count += (largest == 0) == zeros && is_rejected(largest, threshold);
                }
            }
        }
    return count;
}

/* Gives the rejected outputs that see only zeros their bias, and lists the other rejected ones. */
OUTLINE int list_rejected(const __global element_t *input, const geometry *shape,
                          const verdicts *guard, const task *work, const destination *output)
{
    if (is_trusted(guard, work))
        return 0;
    __global int *magnitudes = work->list + work->sums_step;
    measure_windows(input, shape, work, magnitudes);

    const int blank = list_matching(guard, work, magnitudes, output->size, true);
    task zeros = *work;
    zeros.sums_step = 0;
    for (int i = 0; i < blank; i++)
        zeros.sums[i] = 0.0f;
    if (blank > 0)
        write_listed(output, &zeros, blank);
    return list_matching(guard, work, magnitudes, output->size, false);
}

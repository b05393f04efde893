/* The guard's close look on a CPU device: the largest magnitude in each window of a box. */
#include "conv3d/gather.cl"

/* The largest magnitudes over the channels of VEC cells along the width, from `at` on. */
INLINE intv measure_vector(const __global element_t *input, const geometry *shape, index_t image,
                           int group, int3 at, int count)
{
    const index_t volume = volume_of(shape->input);
    const __global element_t *end = input + shape->batch * volume * ALL_IN_CHANNELS;
    const __global element_t *first =
        input + element_of(image, group * IN_CHANNELS, position_of(at, shape->input),
                           ALL_IN_CHANNELS, volume);
    const intv is_real =
        lanes_inside(at.x + lane_numbers() * DILATION_W, shape->input.x) & (lane_numbers() < count);
    intv largest = 0;
    const index_t channel_step = CHANNELS_LAST ? 1 : volume;
    if ((!CHANNELS_LAST || ALL_IN_CHANNELS <= 4) && first >= input &&
        end - first >= (IN_CHANNELS - 1) * channel_step + VEC * DILATION_W * INPUT_PITCH) {
        for (int c = 0; c < IN_CHANNELS; c++) {
            const intv found = magnitude_of(
                read_every(shape->gate, first + c * channel_step, DILATION_W * INPUT_PITCH));
            largest = MAX(largest, found);
        }
        return largest & is_real;
    }

    /* Cell by cell, with vectors along the channels where those are neighbours. */
    const int width = CHANNELS_LAST ? VEC : 1;
    int lanes[VEC];
    vstorev(is_real, 0, lanes);
#pragma unroll 1
    for (int lane = 0; lane < MIN(count, VEC); lane++) {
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

/* Gives each of `count` cells the largest of `taps` that lie `step` apart, from itself on. */
INLINE void take_largest(__global float *cells, int count, int taps, int step)
{
    for (int cell = 0; cell < count; cell += VEC) {
        intv largest = 0;
#pragma unroll 1
        for (int tap = 0; tap < taps; tap++) {
            const intv found = as_intv(load_global_floats(cells + cell + tap * step));
            largest = MAX(largest, found);
        }
        store_global_floats(as_floatv(largest), cells + cell);
    }
}

/* Leaves each cell under the box with the largest magnitude of the window that starts there. It
 * needs VEC to spare. */
OUTLINE void measure_windows(const __global element_t *input, const geometry *shape,
                             const box *outputs, int group, __global int *magnitudes)
{
    const int3 size = cells_under(outputs->size);
    __global float *row = (__global float *)magnitudes;
    for (int z = 0; z < size.z; z++)
        for (int y = 0; y < size.y; y++, row += size.x)
            for (int x = 0; x < size.x; x += VEC) {
                const int3 at = outputs->input + (int3)(x, y, z) * AXES(DILATION);
                const bool is_real =
                    (uint)at.z < (uint)shape->input.z && (uint)at.y < (uint)shape->input.y;
                const intv found =
                    is_real ? measure_vector(input, shape, outputs->image, group, at, size.x - x)
                            : (intv)0;
                store_global_floats(as_floatv(found), row + x);
            }

    const int3 taps = LIVE_TAPS(shape->taps);
    const int3 last = (outputs->size - 1) * AXES(HOP);
    __global float *cells = (__global float *)magnitudes;
    take_largest(cells, position_of((int3)(size.xy - 1, last.z), size) + 1, taps.z,
                 size.y * size.x);
    take_largest(cells, position_of((int3)(size.x - 1, last.yz), size) + 1, taps.y, size.x);
    take_largest(cells, position_of(last, size) + 1, taps.x, 1);
}

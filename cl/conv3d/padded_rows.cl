/* Copies rows of input of any dtype to floats, in memory's order, with zeros for the padding. */
#include "common/vector_fusion.cl"
#include "conv3d/lattice.cl"

/* For the rows at the tensor's two ends, where a stray read would leave it. */
OUTLINE void copy_by_element(twins gate, const __global element_t *row, int step, int2 real,
                             int count, __global float *floats)
{
#pragma unroll 1
    for (int i = 0; i < count; i++)
        floats[i] = i >= real.x && i < real.y ? read_element(gate, row + (index_t)i * step) : 0.0f;
}

/* `size` cells that lie `spacing` apart, from coordinates `at` on, of the volume at `origin`. A
 * cell is `pitch` elements, which is 1 unless the cells are neighbours. `steps` are from one row of
 * `floats` to the next, and from one plane. It may write up to VEC - 1 floats past a row. */
INLINE void copy_padded(const __global element_t *input, const geometry *shape, index_t origin,
                        int3 at, int3 size, int3 spacing, int pitch, int2 steps,
                        __global float *floats)
{
    const index_t elements = shape->batch * volume_of(shape->input) * ALL_IN_CHANNELS;
    const int count = size.x * pitch;
    const int2 edges = CEIL_DIV(MAX((int2)(0, shape->input.x) - at.x, 0), spacing.x);
    const int2 real = MIN(edges, size.x) * pitch;
    for (int z = 0; z < size.z; z++)
        for (int y = 0; y < size.y; y++) {
            const int3 start = at + (int3)(0, y, z) * spacing;
            const index_t first = origin + position_of(start, shape->input) * pitch;
            __global float *row = floats + z * steps.y + y * steps.x;
            if ((uint)start.z >= (uint)shape->input.z || (uint)start.y >= (uint)shape->input.y) {
                for (int x = 0; x < count; x += VEC)
                    store_global_floats(0.0f, row + x);
            } else if (first < 0 || first + (index_t)(count + VEC) * spacing.x > elements) {
                copy_by_element(shape->gate, input + first, spacing.x, real, count, row);
            } else {
                uintv places = as_uintv(lane_numbers() - real.x);
#pragma unroll 1
                for (ptrdiff_t x = 0; x < count; x += VEC, places += VEC)
                    store_global_floats(
                        places < (uint)(real.y - real.x)
                            ? read_every(shape->gate, input + first + x * spacing.x, spacing.x)
                            : (floatv)0.0f,
                        row + x);
            }
        }
}

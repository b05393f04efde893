/* Brings an output's gradient, of any layout and dtype, into float vectors along its channels. */
#include "conv3d/weight_operands.cl"

#include "common/vector_fusion.cl"
#include "conv3d/lattice.cl"

INLINE floatv load_gradients(twins gate, const __global element_t *at, int step)
{
    const floatv values = load_every(at, step);
    return ACTIVATION ? undo_lanes(values, load_every(twin_of(gate, at), step)) : values;
}

/* For the rows at the tensor's end, where a stray read would leave it. */
OUTLINE void gather_last_gradients(twins gate, const __global element_t *row, index_t volume,
                                   int lanes, int count, __global floatv *cells)
{
    for (int i = 0; i < count; i++) {
        cells[i] = 0.0f;
#pragma unroll 1
        for (int lane = 0; lane < lanes; lane++)
            ((__global float *)&cells[i])[lane] = load_gradient(
                gate, row + element_of(0, lane, (index_t)i * CLASSES_W, ALL_OUT_CHANNELS, volume));
    }
}

INLINE void gather_gradient_row(twins gate, const __global element_t *row, index_t volume,
                                int lanes, int count, __global floatv *cells)
{
#pragma unroll 4
    for (int i = 0; i < count && CHANNELS_LAST; i++) {
        const __global element_t *at = row + (index_t)i * CLASSES_W * ALL_OUT_CHANNELS;
        cells[i] = load_gradients(gate, at, 1);
    }
#pragma unroll 1
    for (int square = 0; square < SQUARES && !CHANNELS_LAST; square++)
        for (int first = 0; first < count; first += VEC) {
            floatv rows[SIDE];
#pragma unroll
            for (int j = 0; j < SIDE; j++) {
                const __global element_t *at =
                    row + MIN(square * SIDE + j, lanes - 1) * volume + first * CLASSES_W;
                rows[j] = load_gradients(gate, at, CLASSES_W);
            }
            rows_to_cells(rows, square, cells + first);
        }
}

/* `lanes` channels of a box, padded with zeros to `size`. The other lanes may hold anything, and
 * the patch needs VEC to spare. */
OUTLINE void gather_gradients(twins gate, const geometry *shape, const box *outputs, int channel,
                              int lanes, int3 size, __global floatv *patch)
{
    const index_t volume = volume_of(shape->output);
    const __global element_t *end = gradient_at(gate, shape, shape->batch, 0, 0);
    const index_t reach = CHANNELS_LAST
                              ? (index_t)outputs->size.x * CLASSES_W * ALL_OUT_CHANNELS + VEC
                              : (lanes - 1) * volume + (outputs->size.x + VEC) * CLASSES_W;
    for (int z = 0; z < size.z; z++)
        for (int y = 0; y < size.y; y++, patch += size.x) {
            const int count = z < outputs->size.z && y < outputs->size.y ? outputs->size.x : 0;
            const int3 at = outputs->output + (int3)(0, y, z) * AXES(CLASSES);
            const __global element_t *row =
                gradient_at(gate, shape, outputs->image, channel, position_of(at, shape->output));
            if (end - row >= reach)
                gather_gradient_row(gate, row, volume, lanes, count, patch);
            else
                gather_last_gradients(gate, row, volume, lanes, count, patch);
#pragma unroll 1
            for (int x = count; x < size.x; x++)
                patch[x] = 0.0f;
        }
}

/* Max pooling that keeps the size, at stride 1, channels first. Each tap is then a fixed distance
 * from its output, so vectors run straight through a stretch of whole planes, however short their
 * rows are. Masks stand in for the padding. Every stretch has the same ones, so they are listed
 * once.
 *
 * Defines: PADDING, before, for each axis; and those of the included files. */
#include "common/writer.cl"
#include "maxpool/taps.cl"

/* `stretch` is in elements. */
#define STRETCH_ARGS int stretch, __global floatv *workspace, index_t workspace_step

/* All ones in the lanes where a tap is inside. Bytes widen as they are loaded. */
typedef VECTOR_OF(char) lane_mask;

/* For one vector of outputs, and each tap along each axis. */
typedef struct {
    lane_mask W[KERNEL_W], H[KERNEL_H], D[KERNEL_D];
} edges;

#define EDGE_MASKS (KERNEL_W + KERNEL_H + KERNEL_D)

/* The vectors that go together. Large windows would only take longer to compile. */
#define RUN (TAP_ROWS + KERNEL_W <= 12 ? LONGEST_RUN : 1)

/* In cells along the axis, from an output to a tap. */
#define REACH(tap, axis) ((tap) * DILATION_##axis - PADDING_##axis)

/* A constant for the tap under the output. */
#define IS_INSIDE(edge, tap, axis)                                                                 \
    (REACH(tap, axis) == 0 ? (intv) - 1 : convert_intv((edge)->axis[tap]))

/* An axis of `size` cells that lie `unit` apart. The first tap is `reach` cells from the output. */
OUTLINE void list_axis(__global lane_mask *masks, int vectors, int unit, int size, int taps,
                       int reach, int dilation)
{
    const uint period = unit * size, step = VEC % period;
    uintv places = as_uintv(lane_numbers()) % period;
    for (int v = 0; v < vectors; v++, masks += EDGE_MASKS) {
        for (int tap = 0; tap < taps; tap++) {
            const intv is_inside = places + (uint)((reach + tap * dilation) * unit) < period;
            masks[tap] = VECTOR_OF(convert_char)(is_inside);
        }
        const uintv next = places + step, wrapped = next - period;
        places = MIN(next, wrapped);
    }
}

#define LIST_AXIS(axis, unit, size)                                                                \
    if (KERNEL_##axis > 1)                                                                         \
    list_axis(table->axis, vectors, unit, size, KERNEL_##axis, -PADDING_##axis, DILATION_##axis)

INLINE void list_edges(__global edges *table, int vectors, int3 size)
{
    LIST_AXIS(W, 1, size.x);
    LIST_AXIS(H, size.x, size.y);
    LIST_AXIS(D, size.x * size.y, size.z);
}

/* The first element of a seat's share. */
INLINE index_t stretch_start(index_t elements, int stretch, int seat)
{
    const index_t stretches = (elements - 1) / stretch + 1;
    const index_t number = share_start(stretches, seat);
    return number == stretches ? elements : number * stretch;
}

/* Max pooling that keeps the size, at stride 1, on a CPU device, channels first. Each tap is then a
 * fixed distance from its output, so vectors run straight through the tensor, however short its
 * rows are, and masks stand in for the padding.
 *
 * Defines: PADDING, before, for each axis; and those of the included files. */
#include "common/writer.cl"
#include "maxpool/taps.cl"

/* The vectors of columns under a vector of outputs. The next one shares all but one. */
#define HELD (CEIL_DIV((KERNEL_W - 1) * DILATION_W, VEC) + 1)

/* Where each lane is within a row, plane or volume of `period` elements. */
typedef struct {
    uintv places;
    uint period, step;
} cycle;

INLINE cycle start_cycle(index_t element, uint period)
{
    const uint first = (element % (index_t)period + period) % period;
    const cycle result = {(first + as_uintv(lane_numbers())) % period, period, VEC % period};
    return result;
}

INLINE void advance(cycle *lanes)
{
    const uintv next = lanes->places + lanes->step, wrapped = next - lanes->period;
    lanes->places = MIN(next, wrapped);
}

/* Minus infinity in the lanes that were read from another period, `distance` further on. */
INLINE floatv within(floatv values, const cycle *lanes, int distance)
{
    return lanes->places + (uint)distance < lanes->period ? values : (floatv)(-INFINITY);
}

typedef struct {
    const __global element_t *start, *end; /* Of the tensor. */
    const __global element_t *next;        /* The column that is to come. */
    cycle in_plane, in_volume;             /* Of that column. */
    cycle in_row;                          /* Of the output that is to come. */
    floatv columns[HELD];
} walk;

INLINE void take_columns(walk *at, bool is_safe)
{
    floatv values[TAP_ROWS];
#pragma unroll
    for (int i = 0; i < TAP_ROWS; i++) {
        const int down = (i % KERNEL_H * DILATION_H - PADDING_H) * (int)at->in_row.period;
        const int deeper = (i / KERNEL_H * DILATION_D - PADDING_D) * (int)at->in_plane.period;
        const __global element_t *first = at->next + down + deeper;
        values[i] = is_safe ? load_vector(first) : load_between(first, at->start, at->end);
        values[i] = i % KERNEL_H * DILATION_H != PADDING_H ? within(values[i], &at->in_plane, down)
                                                           : values[i];
        values[i] = i / KERNEL_H * DILATION_D != PADDING_D
                        ? within(values[i], &at->in_volume, deeper)
                        : values[i];
        if (i == TAP_ROWS - 1)
            fetch_onwards(first);
    }
#pragma unroll
    for (int i = 0; i < HELD; i++)
        at->columns[i] = i + 1 < HELD ? at->columns[i + 1] : largest_of(values, TAP_ROWS);
    at->next += VEC;
    advance(&at->in_plane);
    advance(&at->in_volume);
}

INLINE void pool_vector(walk *at, bool is_safe, index_t count, writer *out)
{
    floatv values[KERNEL_W];
#pragma unroll
    for (int tap = 0; tap < KERNEL_W; tap++) {
        const int across = tap * DILATION_W - PADDING_W;
        values[tap] = pick_every(at->columns, tap * DILATION_W, 1);
        values[tap] = across != 0 ? within(values[tap], &at->in_row, across) : values[tap];
    }
    advance(&at->in_row);
    take_columns(at, is_safe); /* A step ahead, which shortens the chain of dependent work. */
    put(out, largest_of(values, KERNEL_W), count);
}

THREAD_KERNEL void maxpool_flat(MAXPOOL_ARGS, int streams)
{
    const index_t elements = volume_of(input_size) * batch * channels;
    const index_t first = share_start(elements, get_global_id(0));
    const index_t reach = position_of((AXES(KERNEL) - 1) * AXES(DILATION), input_size) + VEC;
    input += input_offset;
    walk at = {input,
               input + elements,
               input + first - padding.x,
               start_cycle(first - padding.x, input_size.y * input_size.x),
               start_cycle(first - padding.x, volume_of(input_size)),
               start_cycle(first, input_size.x)};
#pragma unroll 1
    for (int i = 0; i < HELD; i++)
        take_columns(&at, false);

    floatv pending[WRITER_VECTORS];
    writer out = {output + output_offset + first, pending, 0, streams};
    for (index_t left = share_start(elements, get_global_id(0) + 1) - first; left > 0;) {
        /* Near the tensor's two ends, a stray read would leave it. */
        const index_t safe = at.next - at.start < reach ? 0 : MIN(at.end - at.next - reach, left);
#pragma unroll 1
        for (index_t i = 0; i < safe / VEC; i++, left -= VEC)
            pool_vector(&at, true, VEC, &out);
        pool_vector(&at, false, left, &out);
        left -= VEC;
    }
    close_writer(&out);
}

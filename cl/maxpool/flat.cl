/* Max pooling on a CPU device, by stretches. It takes the maximum down each column, and then across
 * the columns, which never leave the registers.
 *
 * Defines: those of the included files. */
#include "maxpool/stretches.cl"

/* The vectors of columns that a vector of outputs sees, besides its own. */
#define BEHIND CEIL_DIV(PADDING_W, VEC)
#define AHEAD CEIL_DIV(REACH(KERNEL_W - 1, W), VEC)
#define HELD (BEHIND + 1 + AHEAD)

typedef struct {
    const __global element_t *start, *end; /* Of the tensor. */
    int3 size;
} source;

INLINE floatv pool_down(const source *from, const __global element_t *at,
                        const __global edges *edge, bool is_safe)
{
    floatv values[TAP_ROWS];
#pragma unroll
    for (int i = 0; i < TAP_ROWS; i++) {
        const int y = i % KERNEL_H, z = i / KERNEL_H;
        const __global element_t *tap =
            at + position_of((int3)(0, REACH(y, H), REACH(z, D)), from->size);
        values[i] = is_safe ? load_vector(tap) : load_between(tap, from->start, from->end);
        values[i] = IS_INSIDE(edge, y, H) & IS_INSIDE(edge, z, D) ? values[i] : (floatv)(-INFINITY);
        if (i == TAP_ROWS - 1)
            fetch_onwards(tap);
    }
    return largest_of(values, TAP_ROWS);
}

INLINE floatv pool_across(const floatv columns[HELD], const __global edges *edge)
{
    floatv values[KERNEL_W];
#pragma unroll
    for (int tap = 0; tap < KERNEL_W; tap++)
        values[tap] = IS_INSIDE(edge, tap, W) ? pick_every(columns, BEHIND * VEC + REACH(tap, W), 1)
                                              : (floatv)(-INFINITY);
    return largest_of(values, KERNEL_W);
}

INLINE void pool_stretch(const source *from, const __global element_t *at, int count,
                         const __global edges *edge, bool is_safe, writer *out)
{
    floatv columns[HELD];
#pragma unroll
    for (int i = 1; i < HELD; i++)
        columns[i] = i <= BEHIND ? (floatv)0.0f
                                 : pool_down(from, at + (i - 1 - BEHIND) * VEC,
                                             edge + (i - 1 - BEHIND), is_safe);
#pragma unroll 1
    for (; count > 0; count -= RUN * VEC) {
        floatv maxima[RUN];
#pragma unroll
        for (int v = 0; v < RUN; v++, at += VEC, edge++) {
#pragma unroll
            for (int i = 0; i < HELD; i++)
                columns[i] = i + 1 < HELD
                                 ? columns[i + 1]
                                 : pool_down(from, at + AHEAD * VEC, edge + AHEAD, is_safe);
            maxima[v] = pool_across(columns, edge);
        }
        put_run(out, maxima, RUN, count);
    }
}

THREAD_KERNEL void maxpool_flat(MAXPOOL_ARGS, int streams, STRETCH_ARGS, SEAT_ARGS)
{
    const int seat = take_seat(counters, badge);
    const index_t elements = volume_of(input_size) * batch * channels;
    const index_t reach =
        position_of((AXES(KERNEL) - 1) * AXES(DILATION), input_size) + (RUN + 1) * VEC;
    const source from = {input + input_offset, input + input_offset + elements, input_size};
    __global edges *table = (__global edges *)(workspace + seat * workspace_step);
    list_edges(table, CEIL_DIV(stretch, VEC) + AHEAD + RUN - 1, input_size);

    index_t first = stretch_start(elements, stretch, seat);
    const index_t end = stretch_start(elements, stretch, seat + 1);
    floatv pending[WRITER_VECTORS];
    writer out = {output + output_offset + first, pending, 0, streams};
    for (int count; (count = MIN(stretch, end - first)) > 0; first += count)
        /* Near the tensor's two ends, a stray read would leave it. */
        if (first >= reach && elements - first - count >= reach)
            pool_stretch(&from, from.start + first, count, table, true, &out);
        else
            pool_stretch(&from, from.start + first, count, table, false, &out);
    close_writer(&out);
}

/* Max pooling's gradient on a CPU device, an axis at a time. A thread moves down the rows of
 * outputs with a ring of the input's rows, and makes three sweeps along the width, each of which
 * streams one tensor: it judges the new rows, shares the outputs' gradients among the rows, and
 * writes the rows that no later window reaches.
 *
 * Windows have no dilation and no gaps between them, and do not overlap in depth.
 *
 * Defines: those of the included files. */
#include "maxpool/ring_row.cl"

typedef struct {
    row_shape shape;
    const __global element_t *gradient_end;
    ring_row rows[TAP_ROWS]; /* Under the outputs at hand. */
} ring;

/* For the rows at the tensor's two ends, where a stray read would leave it. */
OUTLINE void judge_with_care(row_shape shape, const __global element_t *row, ring_row to)
{
    judge_row(&shape, row, false, to);
}

/* `row` is null in the padding. */
INLINE void take_row(const ring *work, const __global element_t *row, ring_row to)
{
    const row_shape *shape = &work->shape;
    if (!row)
#pragma unroll 1
        for (ptrdiff_t v = 0; v < shape->vectors; v++)
            to.maxima[v] = -INFINITY;
    else if (row - shape->start >= PADDING_W && shape->end - row >= ROW_REACH(shape))
        judge_row(shape, row, true, to);
    else
        judge_with_care(*shape, row, to);
}

/* Padding is minus infinity, and so the window's `first_real` row has to beat it by decree. */
INLINE void share_vector(const ring *work, ptrdiff_t v, floatv gradients, int first_real)
{
    floatv values[TAP_ROWS];
    intv winners[TAP_ROWS];
#pragma unroll
    for (int i = 0; i < TAP_ROWS; i++) {
        values[i] = work->rows[i].maxima[v];
        winners[i] = MARK(MAX(i, first_real));
    }
    hold_tournament(values, winners, TAP_ROWS);
#pragma unroll
    for (int i = 0; i < TAP_ROWS; i++) {
        __global floatv *sum = work->rows[i].gradients + v;
        *sum =
            add_if_won(IS_NEW_ROW(i) ? 0.0f : *sum, MARK(i), winners[0], gradients, IS_NEW_ROW(i));
    }
}

/* In a row of outputs. A cell's last vector may be a part of one. */
INLINE ptrdiff_t gradient_place(size_t v)
{
    return CHANNELS_LAST && PITCH % VEC != 0 ? v / CELL_VECTORS * PITCH + v % CELL_VECTORS * VEC
                                             : v * VEC;
}

#define HAS_WHOLE_RUNS (!CHANNELS_LAST || CELL_VECTORS % RUN == 0)

INLINE void share_row(const ring *work, const __global element_t *gradients, int first_real)
{
    const ptrdiff_t vectors = work->shape.vectors;
    if (work->gradient_end - gradients >= vectors * VEC) {
#pragma unroll 1
        for (ptrdiff_t first = 0; first < vectors; first += RUN)
#pragma unroll
            for (int v = 0; v < RUN; v++) {
                const __global element_t *at = gradients + gradient_place(first + v);
                if (v % LINE_VECTORS == 0)
                    fetch_onwards(at);
                if (HAS_WHOLE_RUNS || first + v < vectors)
                    share_vector(work, first + v, load_vector(at), first_real);
            }
    } else {
#pragma unroll 1
        for (ptrdiff_t v = 0; v < vectors; v++)
            share_vector(work, v, load_before(gradients + gradient_place(v), work->gradient_end),
                         first_real);
    }
}

/* In place of a row of outputs that does not exist. */
INLINE void share_nothing(const ring *work)
{
#pragma unroll
    for (int i = 0; i < TAP_ROWS; i++)
#pragma unroll 1
        for (ptrdiff_t v = 0; IS_NEW_ROW(i) && v < work->shape.vectors; v++)
            work->rows[i].gradients[v] = 0.0f;
}

INLINE void turn(ring *work)
{
    const ring before = *work;
#pragma unroll
    for (int i = 0; i < TAP_ROWS; i++)
        work->rows[i] = before.rows[i / KERNEL_H * KERNEL_H + (i + STRIDE_H) % KERNEL_H];
}

/* `margin` and `row_step` are in vectors. */
THREAD_KERNEL void maxpool_sweeps(MAXPOOL_ARGS, GRADIENT_ARGS, int streams, index_t vectors,
                                  int margin, index_t row_step, __global floatv *workspace,
                                  index_t workspace_step)
{
    const index_t planes = (index_t)batch * (channels / PITCH);
    input += input_offset;
    gradient += gradient_offset;
    output += output_offset;
    workspace += get_global_id(0) * workspace_step;

    ring work = {{input, input + planes * volume_of(input_size) * PITCH, input_size.x,
                  output_size.x, IS_SHORT ? RUN : vectors},
                 gradient + planes * volume_of(output_size) * PITCH};
#pragma unroll
    for (int i = 0; i < TAP_ROWS; i++) {
        __global floatv *first = workspace + 3 * i * row_step + margin;
        const ring_row row = {first, (__global intv *)(first + row_step), first + 2 * row_step};
        work.rows[i] = row;
#pragma unroll 1
        for (index_t v = -margin; v < row_step - margin; v++) {
            row.winners[v] = -1;
            row.gradients[v] =
                0.0f; /* Even a masked load is slow on a page that was never touched. */
        }
    }

    /* A step is a row of outputs. Those past the last real one finish the input's rows. */
    const int3 steps = (int3)(1, CEIL_DIV(input_size.yz + padding.yz, AXES(STRIDE).yz));
    const index_t end = share_start(planes * volume_of(steps), get_global_id(0) + 1);
    floatv pending[KERNEL_D][WRITER_VECTORS];
    writer outs[KERNEL_D];
#pragma unroll
    for (int i = 0; i < KERNEL_D; i++) {
        const writer out = {output, pending[i], 0, streams};
        outs[i] = out;
    }

    for (index_t step = share_start(planes * volume_of(steps), get_global_id(0)); step < end;) {
        index_t plane = step;
        const int3 at = take_coordinates(&plane, steps);
        const int count = MIN(steps.y - at.y, end - step);
        const int front = at.z * STRIDE_D - padding.z;
        const int first_shared = MAX(at.y - (COVER(H) - 1), 0);
        const index_t start = plane * volume_of(input_size);
        for (int y = first_shared - (COVER(H) - 1); y < at.y + count; y++) {
            const int top = y * STRIDE_H - padding.y;
#pragma unroll
            for (int i = 0; i < TAP_ROWS; i++) {
                const int3 row = (int3)(0, top + i % KERNEL_H, front + i / KERNEL_H);
                if (IS_NEW_ROW(i))
                    take_row(&work,
                             is_inside(row, input_size)
                                 ? input + (start + position_of(row, input_size)) * PITCH
                                 : 0,
                             work.rows[i]);
            }
            const int3 outputs = (int3)(0, y, at.z);
            if (y >= first_shared && is_inside(outputs, output_size))
                share_row(&work,
                          gradient +
                              (plane * volume_of(output_size) + position_of(outputs, output_size)) *
                                  PITCH,
                          MAX(-front, 0) * KERNEL_H + MAX(-top, 0));
            else
                share_nothing(&work);
#pragma unroll
            for (int i = 0; i < TAP_ROWS; i++) {
                const int3 row = (int3)(0, top + i % KERNEL_H, front + i / KERNEL_H);
                if (i % KERNEL_H < STRIDE_H && y >= at.y && is_inside(row, input_size)) {
                    move_writer(&outs[i / KERNEL_H],
                                output + (start + position_of(row, input_size)) * PITCH);
                    write_row(&work.shape, work.rows[i], &outs[i / KERNEL_H]);
                }
            }
            turn(&work);
        }
        step += count;
    }
#pragma unroll
    for (int i = 0; i < KERNEL_D; i++)
        close_writer(&outs[i]);
}

/* Max pooling's gradient on a CPU device, an axis at a time. A thread moves down the rows of
 * outputs, and makes one sweep along each, which reads and writes all three tensors at once.
 *
 * Windows have no dilation and no gaps between them. A sheet is the rows under one depth of
 * outputs. The sheets are stacked with padding between them, so that the sweeps go on from one to
 * the next without starting afresh.
 *
 * Defines: those of the included files. */
#include "maxpool/row_source.cl"
#include "maxpool/sweep_cells.cl"
#include "maxpool/sweep_rows.cl"

/* A row of outputs, or of the padding's below them. */
typedef struct {
    index_t plane; /* Or the image, if channels are last. */
    int y, z;
} stacked_row;

INLINE stacked_row next_sheet(stacked_row at, int3 stack)
{
    const bool is_last = at.z + 1 == stack.z;
    const stacked_row next = {at.plane + is_last, 0, is_last ? 0 : at.z + 1};
    return next;
}

typedef struct {
    row_source inputs, gradients;
    __global element_t *output;
    int3 padding, stack;
    __global floatv *backs, *copies;
    index_t back_step, copy_step;
} stacked_tensors;

/* Points the sweep at its rows. It lowers `count` to the sweeps that can follow by plain steps. */
INLINE void place_sweep(const stacked_tensors *all, stacked_row at, bool writes, sweep *row,
                        int *count)
{
    const int3 size = all->inputs.size;
    const int top = at.y * STRIDE_H - all->padding.y, front = at.z * STRIDE_D - all->padding.z;
#pragma unroll
    for (int i = 0; i < LAST_ROWS; i++) {
        const int y = top + i % STRIDE_H + HANDED_ROWS, past = y - all->stack.y * STRIDE_H;
        const stacked_row sheet = past < 0 ? at : next_sheet(at, all->stack);
        row->inputs[NEW_ROW(i)] = find_row(&all->inputs, sheet.plane, past < 0 ? y : past,
                                           sheet.z * STRIDE_D - all->padding.z + i / STRIDE_H,
                                           STRIDE_H, all->copies + (1 + i) * all->copy_step, count);
        *count = past < 0 ? *count : 1;
    }
#pragma unroll
    for (int i = 0; i < WRITTEN_ROWS; i++) {
        const int y = top + i % STRIDE_H;
        const index_t number = writes ? row_number(at.plane, y, front + i / STRIDE_H, size) : -1;
        row->results[i] = number < 0 ? 0 : all->output + number * size.x * PITCH;
        row->handed_back[i % STRIDE_H] = all->backs + MIN((uint)y, (uint)size.y) * all->back_step;
        *count = number < 0 ? 1 : *count;
    }
    row->gradients = find_row(&all->gradients, at.plane, at.y, at.z, 1, all->copies, count);
    row->first_real = MAX(-front, 0) * KERNEL_H + MAX(-top, 0);
}

OUTLINE void sweep_down(const sweep *first, int count, index_t back_step,
                        writer shared_outs[STRIDE_D])
{
    sweep row = *first;
    writer outs[STRIDE_D];
#pragma unroll
    for (int z = 0; z < STRIDE_D; z++)
        outs[z] = shared_outs[z];
    const ptrdiff_t step = row.width * PITCH * STRIDE_H;
#pragma unroll 1
    for (; count > 0; count--, row.gradients += row.outputs * PITCH) {
        sweep_row(&row, outs);
#pragma unroll
        for (int i = 0; i < LAST_ROWS; i++) {
            row.inputs[NEW_ROW(i)] += step;
            if (i < WRITTEN_ROWS)
                row.results[i] += step;
            if (i < STRIDE_H)
                row.handed_back[i] += back_step * STRIDE_H;
        }
    }
#pragma unroll
    for (int z = 0; z < STRIDE_D; z++)
        shared_outs[z] = outs[z];
}

/* A thread's memory has what is handed down, the spare memory, what is handed back for each row of
 * the input and one more, and then rows with a `margin` on each side: the two tensors' padding, and
 * the copies. Sizes are in vectors. */
THREAD_KERNEL void maxpool_sweeps(MAXPOOL_ARGS, GRADIENT_ARGS, int outgrows_cache, int sheet_rows,
                                  index_t handed_room, index_t spare_room, index_t back_step,
                                  int margin, index_t row_room, __global floatv *workspace,
                                  index_t workspace_step, SEAT_ARGS)
{
    const int seat = take_seat(counters, badge);
    workspace += seat * workspace_step;
    __global floatv *backs = workspace + handed_room + spare_room;
    __global floatv *rows = backs + (input_size.y + 1) * back_step + margin;
    for (__global floatv *at = workspace; at < rows + row_room; at++)
        *at = 0.0f;
    for (index_t v = 0; v < row_room - margin; v++)
        store_vector(-INFINITY, (__global element_t *)(rows + row_room) + v * VEC);

    const index_t planes = (index_t)batch * (channels / PITCH);
    const int3 stack = (int3)(1, sheet_rows, CEIL_DIV(input_size.z + padding.z, STRIDE_D));
    output += output_offset;
    const stacked_tensors all = {
        .inputs = open_source(input + input_offset, rows + row_room, planes, input_size, margin),
        .gradients = open_source(gradient + gradient_offset, rows, planes, output_size, margin),
        .output = output,
        .padding = padding,
        .stack = stack,
        .backs = backs,
        .copies = rows + 2 * row_room,
        .back_step = back_step,
        .copy_step = row_room};
    floatv pending[STRIDE_D][WRITER_VECTORS];
    writer outs[STRIDE_D];
    for (int z = 0; z < STRIDE_D; z++) {
        const writer out = {output, pending[z], 0, outgrows_cache};
        outs[z] = out;
    }
    sweep row = {.width = input_size.x,
                 .outputs = output_size.x,
                 .handed_down = workspace,
                 .spare = workspace + handed_room,
                 .streams = outgrows_cache && can_stream_cells(output)};

    const index_t first = share_start(planes * volume_of(stack), seat);
    const index_t end = share_start(planes * volume_of(stack), seat + 1);
    /* The first row to be written needs the windows over it, and those need all their rows. */
    const index_t earliest = first - (COVER(D) - 1) * sheet_rows - 2 * (COVER(H) - 1);
    const index_t planes_before = CEIL_DIV(MAX(-earliest, 0), volume_of(stack));
    index_t plane = earliest + planes_before * volume_of(stack);
    const int3 start = take_coordinates(&plane, stack);
    stacked_row at = {plane - planes_before, start.y, start.z};
    for (index_t step = earliest; step < end;) {
        int count = MIN(end - step, sheet_rows - at.y);
        place_sweep(&all, at, step >= first, &row, &count);
        sweep_down(&row, count, back_step, outs);
        step += count;
        at.y += count;
        if (at.y == sheet_rows)
            at = next_sheet(at, stack);
    }
    for (int z = 0; z < STRIDE_D * !CHANNELS_LAST; z++)
        close_writer(&outs[z]);
}

/* Max pooling's gradient on a CPU device, an axis at a time. A thread moves down the rows of
 * outputs, and makes one sweep along each, which reads and writes all three tensors at once.
 *
 * Windows have no dilation and no gaps between them, and do not overlap in depth. A sheet is the
 * rows under one depth of outputs. The sheets are stacked with padding between them, so that the
 * sweeps go on from one to the next without starting afresh.
 *
 * Defines: those of the included files. */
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

/* A row's number in its tensor, or -1 if it is padding. */
INLINE index_t row_number(index_t plane, int y, int z, int3 size)
{
    return is_inside((int3)(0, y, z), size) ? (plane * size.z + z) * size.y + y : -1;
}

typedef struct {
    const __global element_t *tensor, *padding;
    int3 size;
    index_t rows;
    int rows_in_reach; /* Of a sweep's stray reads. */
} row_source;

INLINE row_source open_source(const __global element_t *tensor, const __global floatv *padding,
                              index_t planes, int3 size, int margin)
{
    const row_source opened = {tensor, (const __global element_t *)padding, size,
                               planes * size.z * size.y, CEIL_DIV(margin * VEC, size.x * PITCH)};
    return opened;
}

OUTLINE void copy_row(const __global element_t *from, int count, __global element_t *to)
{
    for (int i = 0; i < count; i++)
        to[i] = from[i];
}

/* A row near one of the tensor's ends is read from a `copy`. It lowers `count` to the sweeps that
 * can go on from this row by steps of `stride` rows. */
INLINE const __global element_t *find_row(const row_source *from, index_t plane, int y, int z,
                                          int stride, __global floatv *copy, int *count)
{
    const index_t number = row_number(plane, y, z, from->size);
    const index_t safe_rows = from->rows - from->rows_in_reach - number;
    const __global element_t *row = from->tensor + (ptrdiff_t)number * from->size.x * PITCH;
    if (number >= from->rows_in_reach && safe_rows > 0) {
        *count = MIN(*count, CEIL_DIV(MIN(from->size.y - y, safe_rows), stride));
        return row;
    }
    *count = 1;
    if (number < 0 || number >= from->rows)
        return from->padding;
    copy_row(row, from->size.x * PITCH, (__global element_t *)copy);
    return (__global element_t *)copy;
}

OUTLINE void sweep_down(const sweep *first, int count, writer shared_outs[KERNEL_D])
{
    sweep row = *first;
    writer outs[KERNEL_D];
#pragma unroll
    for (int z = 0; z < KERNEL_D; z++)
        outs[z] = shared_outs[z];
    const ptrdiff_t step = row.width * PITCH * STRIDE_H;
#pragma unroll 1
    for (; count > 0; count--, row.gradients += row.outputs * PITCH) {
        sweep_row(&row, outs);
#pragma unroll
        for (int i = 0; i < LAST_ROWS; i++) {
            row.inputs[NEW_ROW(i)] += step;
            row.results[i] += step;
        }
    }
#pragma unroll
    for (int z = 0; z < KERNEL_D; z++)
        shared_outs[z] = outs[z];
}

/* A thread's memory has what is handed down, the spare memory, and then rows with a `margin` on
 * each side: the two tensors' padding, and the copies. Sizes are in vectors. */
THREAD_KERNEL void maxpool_sweeps(MAXPOOL_ARGS, GRADIENT_ARGS, int outgrows_cache, int sheet_rows,
                                  index_t handed_room, index_t spare_room, int margin,
                                  index_t row_room, __global floatv *workspace,
                                  index_t workspace_step)
{
    workspace += get_global_id(0) * workspace_step;
    __global floatv *rows = workspace + handed_room + spare_room + margin;
    for (index_t v = 0; v < handed_room + spare_room + row_room; v++)
        workspace[v] = 0.0f;
    for (index_t v = 0; v < row_room - margin; v++)
        store_vector(-INFINITY, (__global element_t *)(rows + row_room) + v * VEC);
    __global floatv *copies = rows + 2 * row_room;

    const index_t planes = (index_t)batch * (channels / PITCH);
    const row_source inputs =
        open_source(input + input_offset, rows + row_room, planes, input_size, margin);
    const row_source gradients =
        open_source(gradient + gradient_offset, rows, planes, output_size, margin);
    output += output_offset;
    floatv pending[KERNEL_D][WRITER_VECTORS];
    writer outs[KERNEL_D];
    for (int z = 0; z < KERNEL_D; z++) {
        const writer out = {output, pending[z], 0, outgrows_cache};
        outs[z] = out;
    }
    sweep row = {.width = input_size.x,
                 .outputs = output_size.x,
                 .handed_down = workspace,
                 .spare = workspace + handed_room,
                 .streams = outgrows_cache && can_stream_cells(output)};

    const int3 stack = (int3)(1, sheet_rows, CEIL_DIV(input_size.z + padding.z, STRIDE_D));
    const index_t first = share_start(planes * volume_of(stack), get_global_id(0));
    const index_t end = share_start(planes * volume_of(stack), get_global_id(0) + 1);
    /* The first row to be written needs the windows over it, and those need all their rows. */
    const index_t earliest = first - 2 * (COVER(H) - 1);
    const index_t planes_before = CEIL_DIV(MAX(-earliest, 0), volume_of(stack));
    index_t plane = earliest + planes_before * volume_of(stack);
    const int3 start = take_coordinates(&plane, stack);
    stacked_row at = {plane - planes_before, start.y, start.z};
    for (index_t step = earliest; step < end;) {
        const int top = at.y * STRIDE_H - padding.y, front = at.z * STRIDE_D - padding.z;
        int count = MIN(end - step, sheet_rows - at.y);
#pragma unroll
        for (int i = 0; i < LAST_ROWS; i++) {
            const int y = top + i % STRIDE_H, z = i / STRIDE_H;
            const int past = y + HANDED_ROWS - sheet_rows * STRIDE_H;
            const stacked_row sheet = past < 0 ? at : next_sheet(at, stack);
            row.inputs[NEW_ROW(i)] = find_row(
                &inputs, sheet.plane, past < 0 ? y + HANDED_ROWS : past,
                sheet.z * STRIDE_D - padding.z + z, STRIDE_H, copies + (1 + i) * row_room, &count);
            const index_t number =
                step < first ? -1 : row_number(at.plane, y, front + z, input_size);
            row.results[i] = number < 0 ? 0 : output + number * input_size.x * PITCH;
            count = number < 0 || past >= 0 ? 1 : count;
        }
        row.gradients = find_row(&gradients, at.plane, at.y, at.z, 1, copies, &count);
        row.first_real = MAX(-front, 0) * KERNEL_H + MAX(-top, 0);
        sweep_down(&row, count, outs);
        step += count;
        at.y += count;
        if (at.y == sheet_rows)
            at = next_sheet(at, stack);
    }
    for (int z = 0; z < KERNEL_D * !CHANNELS_LAST; z++)
        close_writer(&outs[z]);
}

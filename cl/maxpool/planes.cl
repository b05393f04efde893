/* Max pooling of small planes on a CPU device, channels first. Their rows are too short for
 * vectors, so a work-item takes VEC planes at a time. It finds the maxima down a block of SIDE
 * columns, and transposes those, which gives each plane a lane for the maxima across.
 *
 * Defines: those of the included files. */
#include "maxpool/lanes.cl"
#include "maxpool/taps.cl"

/* A thread's memory. */
typedef struct {
    __global floatv *columns, *outputs;
    __global uint *tap_rows;    /* For each block: where they start in a plane. */
    __global uint *tap_columns; /* For each output: where they are in `columns`, in bytes. */
    int volume, blocks, output_count;
} plane_work;

OUTLINE void list_taps(plane_work work, int3 input_size, int3 output_size, int3 padding)
{
    const int row_blocks = CEIL_DIV(input_size.x, SIDE);
    for (int row = 0; row < output_size.z * output_size.y; row++) {
        index_t rows[TAP_ROWS], columns[KERNEL_W];
        find_tap_rows(input_size, padding, row / output_size.y, row % output_size.y, 0, input_size,
                      rows);
        for (int i = 0; i < row_blocks * TAP_ROWS; i++)
            *work.tap_rows++ = rows[i % TAP_ROWS] + i / TAP_ROWS * SIDE;
        for (int x = 0; x < output_size.x; x++) {
            find_tap_columns(input_size, padding, x, columns);
            for (int tap = 0; tap < KERNEL_W; tap++)
                *work.tap_columns++ = (row * row_blocks * SIDE + columns[tap]) * sizeof(floatv);
        }
    }
}

/* Unless `end` is null, the planes may hang over it. */
INLINE void pool_down(const plane_work *work, const __global element_t *planes, int block,
                      const __global element_t *end)
{
    const __global element_t *taps[TAP_ROWS];
#pragma unroll
    for (int i = 0; i < TAP_ROWS; i++)
        taps[i] = planes + work->tap_rows[block * TAP_ROWS + i];
    floatv rows[SIDE];
#pragma unroll(TAP_ROWS <= 9 ? SIDE : 1)
    for (ptrdiff_t j = 0; j < SIDE; j++) {
        floatv values[TAP_ROWS];
#pragma unroll
        for (int i = 0; i < TAP_ROWS; i++)
            values[i] = end ? load_last_sides(taps[i] + j * work->volume, work->volume, end)
                            : load_sides(taps[i] + j * work->volume, work->volume);
        rows[j] = largest_of(values, TAP_ROWS);
    }
    transpose_squares(rows);
#pragma unroll
    for (int j = 0; j < SIDE; j++)
        work->columns[(ptrdiff_t)block * SIDE + j] = rows[j];
}

OUTLINE void pool_down_with_care(plane_work work, const __global element_t *planes,
                                 const __global element_t *end)
{
#pragma unroll 1
    for (int block = 0; block < work.blocks; block++)
        pool_down(&work, planes, block, end);
}

/* About a block's share of the next planes. */
#define FETCHED (MIN(STRIDE_D * STRIDE_H, 4) * SIDE * VEC)

OUTLINE void pool_down_and_fetch(const plane_work *shared_work, const __global element_t *planes,
                                 int step)
{
    const plane_work work = *shared_work;
    const __global element_t *next = planes + MAX(VEC * work.volume, FETCH_DISTANCE / 2);
#pragma unroll 1
    for (int block = 0; block < work.blocks; block++, next += step) {
#pragma unroll
        for (int i = 0; i < FETCHED; i += LINE_ELEMENTS)
            fetch_near(next + i);
        pool_down(&work, planes, block, 0);
    }
}

INLINE void pool_across(const plane_work *work)
{
    const __global uint *taps = work->tap_columns;
#pragma unroll 2
    for (ptrdiff_t i = 0; i < work->output_count; i++, taps += KERNEL_W) {
        floatv values[KERNEL_W];
#pragma unroll
        for (int tap = 0; tap < KERNEL_W; tap++)
            values[tap] = CELL_AT(work->columns, taps[tap]);
        work->outputs[i] = largest_of(values, KERNEL_W);
    }
}

INLINE void write_results(const __global float *results, int count, writer *out)
{
#pragma unroll 1
    for (int first = 0; first < count; first += LONGEST_RUN * VEC) {
        floatv values[LONGEST_RUN];
#pragma unroll
        for (int i = 0; i < LONGEST_RUN; i++)
            values[i] = load_global_floats(results + first + i * VEC);
        put_run(out, values, LONGEST_RUN, count - first);
    }
}

/* A thread's memory has two arrays of `cell_room` vectors, and then the taps. */
THREAD_KERNEL void maxpool_planes(MAXPOOL_ARGS, GRADIENT_ARGS, int streams,
                                  __global floatv *workspace, int cell_room, int workspace_step,
                                  SEAT_ARGS)
{
    const int seat = take_seat(counters, badge);
    const index_t planes = (index_t)batch * channels;
    const int blocks = output_size.z * output_size.y * CEIL_DIV(input_size.x, SIDE);
    workspace += seat * workspace_step;
    __global uint *taps = (__global uint *)(workspace + 2 * cell_room);
    const plane_work work = {.columns = workspace,
                             .outputs = workspace + cell_room,
                             .tap_rows = taps,
                             .tap_columns = taps + blocks * TAP_ROWS,
                             .volume = volume_of(input_size),
                             .blocks = blocks,
                             .output_count = volume_of(output_size)};
    list_taps(work, input_size, output_size, padding);

    input += input_offset;
    index_t plane = share_start(planes, seat);
    const index_t end = share_start(planes, seat + 1);
    floatv pending[WRITER_VECTORS];
    writer out = {output + output_offset + plane * work.output_count, pending, 0, streams};
    for (; plane < end; plane += VEC) {
        if ((planes - plane - VEC) * work.volume >= SIDE)
            pool_down_and_fetch(&work, input + plane * work.volume,
                                CEIL_DIV(VEC * work.volume, blocks));
        else
            pool_down_with_care(work, input + plane * work.volume, input + planes * work.volume);
        pool_across(&work);
        /* The columns have served, and make room. */
        join_planes(work.outputs, work.output_count, (__global float *)work.columns);
        write_results((__global float *)work.columns, MIN(end - plane, VEC) * work.output_count,
                      &out);
    }
    close_writer(&out);
}

/* Max pooling's gradient on small planes on a CPU device, channels first. Their rows are too short
 * for vectors, so a work-item transposes VEC planes at a time, and gives each a lane.
 *
 * Defines: those of the included files. */
#include "maxpool/lanes.cl"
#include "maxpool/taps.cl"

/* One output's. A winner needs its cell's number too, and loads spare it the arithmetic. */
typedef struct {
    uint offsets[TAPS]; /* In bytes. */
    int cells[TAPS];
} tap_list;

OUTLINE void list_taps(int3 input_size, int3 output_size, int3 padding, __global tap_list *taps)
{
    for (int i = 0; i < volume_of(output_size); i++) {
        index_t rest = i, rows[TAP_ROWS], columns[KERNEL_W];
        const int3 at = take_coordinates(&rest, output_size);
        find_tap_rows(input_size, padding, at.z, at.y, 0, input_size, rows);
        find_tap_columns(input_size, padding, at.x, columns);
        for (int tap = 0; tap < TAPS; tap++) {
            const int cell = rows[tap / KERNEL_W] + columns[tap % KERNEL_W];
            taps[i].offsets[tap] = cell * sizeof(floatv);
            taps[i].cells[tap] = cell;
        }
    }
}

/* An output's share of the fetching of later planes: about `cells` vectors. */
INLINE void fetch_cells(const __global element_t *next, int cells)
{
#pragma unroll
    for (int line = 0; line < cells * VEC; line += LINE_ELEMENTS)
        fetch_ahead(next + line);
}

#define CELLS_PER_OUTPUT (MIN(STRIDE_D * STRIDE_H * STRIDE_W, 8) * 3 / 2)

/* A busy core drops some requests, so a line is asked for from here on, and by gather_planes. */
INLINE const __global element_t *far_ahead(const __global element_t *planes, int volume)
{
    return planes + MAX(2 * VEC * volume, FETCH_DISTANCE * 3 / 2);
}

INLINE void gather_next(const __global element_t *planes, const __global element_t *end, int volume,
                        __global floatv *cells)
{
    gather_planes(planes, end, volume, volume, planes + MAX(VEC * volume, FETCH_DISTANCE / 4),
                  cells);
}

/* A thread's memory. Its results lie as in the tensor, and are written while the next planes are
 * worked on, so that memory is busy throughout. */
typedef struct {
    __global floatv *cells, *outputs, *gradients, *results;
    __global tap_list *taps;
    int input_count, output_count; /* In a plane. */
    int result_count;              /* Of floats. */
} plane_work;

/* Goes on from vector `first`. The results are sums, which start again from zero. */
INLINE void write_results(const plane_work *work, int first, int vectors, writer *out)
{
    floatv values[LONGEST_RUN];
#pragma unroll
    for (int i = 0; i < LONGEST_RUN; i++)
        if (i < vectors) {
            values[i] = work->results[first + i];
            work->results[first + i] = 0.0f;
        }
    put_run(out, values, vectors, work->result_count - first * VEC);
}

INLINE void write_rest(const plane_work *work, int first, writer *out)
{
#pragma unroll 1
    for (; first * VEC < work->result_count; first++)
        write_results(work, first, 1, out);
}

/* Where the cell that wins each plane's window lies among the results. */
INLINE floatv judge_window(const plane_work *work, const __global tap_list *taps)
{
    contest held = open_contest(CELL_AT(work->cells, taps->offsets[0]), taps->cells[0]);
#pragma unroll
    for (int tap = 1; tap < TAPS; tap++)
        challenge(&held, CELL_AT(work->cells, taps->offsets[tap]), taps->cells[tap]);
    return as_floatv(held.winners + lane_numbers() * work->input_count);
}

/* One element at a time is the least work, if there are few windows for each cell. Neighbours here
 * are of different planes, and so never wait for one another. */
INLINE void place_results(const plane_work *work)
{
    const __global uint *places = (const __global uint *)work->outputs;
    const __global uint *gradients = (const __global uint *)work->gradients;
    __global uint *sums = (__global uint *)work->results;
#pragma unroll 1
    for (int i = 0; i < work->output_count; i++, places += VEC, gradients += VEC)
#pragma unroll
        for (int lane = 0; lane < VEC; lane++)
            sums[places[lane]] =
                COVER(D) * COVER(H) * COVER(W) > 1
                    ? as_uint(as_float(sums[places[lane]]) + as_float(gradients[lane]))
                    : gradients[lane];
}

OUTLINE void undo_planes(const plane_work *shared_work, const __global element_t *next,
                         const __global element_t *next_gradients, writer *shared_out)
{
    const plane_work work = *shared_work;
    writer out = *shared_out;
    const int step = CEIL_DIV(VEC * work.input_count, work.output_count);
    int written = 0;
#pragma unroll 1
    for (int i = 0; i < work.output_count; i++, next += step, next_gradients += VEC) {
        work.outputs[i] = judge_window(&work, work.taps + i);
        fetch_cells(next, CELLS_PER_OUTPUT);
        fetch_cells(next_gradients, 1);
        if ((written + LONGEST_RUN) * VEC <= work.result_count) {
            write_results(&work, written, LONGEST_RUN, &out);
            written += LONGEST_RUN;
        }
    }
    write_rest(&work, written, &out);
    place_results(&work);
    *shared_out = out;
}

/* A thread's memory has four arrays of `cell_room` vectors, and then the taps. */
THREAD_KERNEL void maxpool_planes(MAXPOOL_ARGS, GRADIENT_ARGS, int streams,
                                  __global floatv *workspace, int cell_room, int workspace_step,
                                  SEAT_ARGS)
{
    const int seat = take_seat(counters, badge);
    const index_t planes = (index_t)batch * channels;
    const int inputs = volume_of(input_size), outputs = volume_of(output_size);
    workspace += seat * workspace_step;
    plane_work work = {.cells = workspace,
                       .results = workspace + cell_room,
                       .outputs = workspace + 2 * cell_room,
                       .gradients = workspace + 3 * cell_room,
                       .taps = (__global tap_list *)(workspace + 4 * cell_room),
                       .input_count = inputs,
                       .output_count = outputs};
    list_taps(input_size, output_size, padding, work.taps);
    for (int i = 0; i < inputs; i++)
        work.results[i] = 0.0f;

    input += input_offset;
    gradient += gradient_offset;
    index_t plane = share_start(planes, seat);
    const index_t end = share_start(planes, seat + 1);
    floatv pending[WRITER_VECTORS];
    writer out = {output + output_offset + plane * inputs, pending, 0, streams};
    for (; plane < end; plane += VEC) {
        const __global element_t *first = input + plane * inputs;
        const __global element_t *first_gradient = gradient + plane * outputs;
        gather_next(first, input + planes * inputs, inputs, work.cells);
        gather_next(first_gradient, gradient + planes * outputs, outputs, work.gradients);
        undo_planes(&work, far_ahead(first, inputs), far_ahead(first_gradient, outputs), &out);
        work.result_count = MIN(end - plane, VEC) * inputs;
    }
    write_rest(&work, 0, &out);
    close_writer(&out);
}

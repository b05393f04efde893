/* A weight gradient on a CPU device, with no transform. The register tile has ROWS terms by COLUMNS
 * vectors of filters, and sums over a box of outputs.
 *
 * A work-item takes one part of the boxes, for a slice of the input's channels and of the filters.
 * A box's outputs follow one another in its class.
 *
 * Defines: MOST_OUTPUTS in a box; SUMMED_BLOCKS, the most boxes in a worker's sums, which keeps
 * them accurate; GRADIENTS_IN_PLACE; IS_SWAPPED, if the caller's channels are its filters and the
 * reverse; and those of the included files. */
#include "conv3d/weight_parts.cl"

#include "common/work_queue.cl"
#include "conv3d/fetch.cl"
#include "conv3d/gradient_rows.cl"
#include "conv3d/weight_terms.cl"

#define GRADIENT_STEP (MOST_OUTPUTS + VEC + 1)

/* The outputs between fetches. Where an operand is thin, there are few passes to spread them over,
 * and a core drops the requests of a long burst. */
#define FETCH_INTERVAL (MIN(IN_CHANNELS, OUT_CHANNELS) * TAPS <= 64 ? 8 : 32)

INLINE floatv gradients_of(const __global float *first, index_t output, int column)
{
    if (!GRADIENTS_IN_PLACE)
        return ((const __global floatv *)first)[column * GRADIENT_STEP + output];
    return load_some((const __global element_t *)first + output * OUT_CHANNELS + column * VEC,
                     OUT_CHANNELS - column * VEC, 1);
}

INLINE void multiply_rows(int rows, const __global float *cells, const __global index_t *terms,
                          const __global index_t *windows, int2 outputs,
                          const __global float *gradients, bool is_first, __global floatv *sums,
                          fetch_list *fetches)
{
    const __global float *inputs[ROWS];
#pragma unroll
    for (int r = 0; r < ROWS; r++)
        inputs[r] = cells + terms[r];
    register_tile tile;
    clear_tile(&tile);
#pragma unroll 1
    for (index_t i = outputs.x; i < outputs.y;) {
        fetch_some(fetches);
#pragma unroll 1
        for (const index_t end = MIN(i + FETCH_INTERVAL, outputs.y); i < end; i++) {
            floatv filters[COLUMNS];
#pragma unroll
            for (int c = 0; c < COLUMNS; c++)
                filters[c] = gradients_of(gradients, i, c);
#pragma unroll
            for (int r = 0; r < ROWS; r++)
                if (r < rows)
                    multiply_input(&tile, r, load_bundle(inputs[r] + windows[i]), filters);
        }
    }
    close_tile(&tile);
    flush_tile(&tile, rows, is_first, sums, COLUMNS, 1);
}

INLINE __global floatv *panel_sums(const slice *work, int panel)
{
    return work->sums + (index_t)panel * (work->channels * TAPS + ROWS) * COLUMNS;
}

/* For each tap in depth, a box's outputs from x up to y are those that it meets inside the input.
 */
INLINE void find_live_outputs(const geometry *shape, const box *outputs, int2 live[KERNEL_D])
{
    for (int z = 0; z < KERNEL_D; z++) {
        const int front = outputs->input.z + z * DILATION_D;
        live[z] = steps_inside(front, front, shape->input.z, HOP_D * DILATION_D, outputs->size.z) *
                  (outputs->size.y * outputs->size.x);
    }
}

/* The outputs that some of `rows` terms need. Planar terms do not go by tap. */
INLINE int2 outputs_for(const slice *work, const int2 live[KERNEL_D], int term, int rows)
{
    if (IS_PLANAR || KERNEL_D == 1)
        return (int2)(live[KERNEL_D - 1].x, live[0].y);
    const uint depth_terms = work->channels * KERNEL_H * KERNEL_W;
    return (int2)(live[MIN((term + rows - 1) / depth_terms, KERNEL_D - 1)].x,
                  live[term / depth_terms].y);
}

OUTLINE void multiply_panel(const slice *shared_work, const __global float *cells,
                            const int2 live[KERNEL_D], const __global float *gradients, int panel,
                            bool is_first, fetch_list *shared_fetches)
{
    const slice work = *shared_work;
    fetch_list fetches = *shared_fetches;
    const int terms = work.channels * TAPS;
    for (int term = 0, rows; term < terms; term += rows) {
        __global floatv *sums = panel_sums(&work, panel) + term * COLUMNS;
#pragma unroll
        for (int i = 0; i < ROWS * COLUMNS; i += CEIL_DIV(LINE_BYTES, VEC * 4))
            fetch_near(sums + i);
        rows = next_rows(terms - term);
        const int2 outputs = outputs_for(&work, live, term, rows);
        if (rows < ROWS)
            multiply_rows(ROWS - 1, cells, work.terms + term, work.windows, outputs, gradients,
                          is_first, sums, &fetches);
        else
            multiply_rows(ROWS, cells, work.terms + term, work.windows, outputs, gradients,
                          is_first, sums, &fetches);
    }
    shared_fetches->next = fetches.next;
}

INLINE const __global float *stage_gradients(twins gate, const geometry *shape, const slice *work,
                                             const box *outputs, int panel)
{
    if (GRADIENTS_IN_PLACE)
        return (const __global float *)gradient_at(gate, shape, outputs->image,
                                                   (work->first_panel + panel) * COLUMNS * VEC,
                                                   position_of(outputs->output, shape->output));
    for (int c = 0; c < COLUMNS; c++) {
        const int filter = MIN((work->first_panel + panel) * COLUMNS + c, OUT_VECTORS - 1) * VEC;
        gather_gradients(gate, shape, outputs, work->group * OUT_CHANNELS + filter,
                         MIN(OUT_CHANNELS - filter, VEC), outputs->size,
                         work->gradients + c * GRADIENT_STEP);
    }
    return (const __global float *)work->gradients;
}

OUTLINE void list_operands(fetch_list *list, const __global element_t *input, twins gate,
                           const geometry *shape, const slice *work, const box *outputs)
{
    const int first = work->first_panel * COLUMNS * VEC;
    list_input(list, input, shape, outputs, work->group * IN_CHANNELS + work->first_channel,
               work->channels);
    fetch_list local_list = *list;
#pragma unroll 1
    for (int i = 0; i <= (ACTIVATION != 0); i++)
        list_region(&local_list, i == 0 ? gate.tensor : gate.twin, shape->output, ALL_OUT_CHANNELS,
                    outputs->image, work->group * OUT_CHANNELS + first,
                    MIN(work->panels * COLUMNS * VEC, OUT_CHANNELS - first), outputs->output,
                    outputs->size, AXES(CLASSES));
    list->count = local_list.count;
}

INLINE void put_sums(floatv sums, int count, bool accumulate, __global float *at)
{
    if (count >= VEC) {
        store_global_floats(accumulate ? load_global_floats(at) + sums : sums, at);
        return;
    }
#pragma unroll 1
    for (int i = 0; i < count; i++)
        put_sum(((const float *)&sums)[i], accumulate, at + i);
}

#if !IS_SWAPPED

/* The sums have vectors of filters, and the result has rows of terms. */
OUTLINE void write_slice(const slice *shared_work, bool accumulate, __global float *result)
{
    const slice work = *shared_work;
    const int terms = work.channels * TAPS;
    for (int v = 0; v < work.panels * COLUMNS; v++) {
        const __global floatv *sums = panel_sums(&work, v / COLUMNS) + v % COLUMNS;
        const int filter = (work.first_panel * COLUMNS + v) * VEC;
        for (int first = 0; first < terms; first += VEC) {
            floatv rows[VEC];
#pragma unroll
            for (int i = 0; i < VEC; i++) {
                const uint term = MIN(first + i, terms - 1);
                rows[i] = sums[term_number(&work, term / TAPS, term % TAPS) * COLUMNS];
            }
            transpose_vectors(rows);
#pragma unroll 1
            for (int lane = 0; lane < MIN(OUT_CHANNELS - filter, VEC); lane++) {
                __global float *at =
                    result + weight_index(work.group, filter + lane, work.first_channel, 0) + first;
                fetch_ahead(at + 4 * VEC);
                put_sums(rows[lane], terms - first, accumulate, at);
            }
        }
    }
}

#else

/* With one tap, a swapped result has the sums' own rows. */
OUTLINE void write_slice(const slice *work, bool accumulate, __global float *result)
{
    for (int channel = 0; channel < work->channels; channel++) {
        __global float *row =
            result +
            ((index_t)work->group * IN_CHANNELS + work->first_channel + channel) * OUT_CHANNELS;
#pragma unroll 1
        for (int v = 0; v < work->panels * COLUMNS; v++) {
            const int filter = (work->first_panel * COLUMNS + v) * VEC;
            put_sums(panel_sums(work, v / COLUMNS)[channel * COLUMNS + v % COLUMNS],
                     OUT_CHANNELS - filter, accumulate, row + filter);
        }
    }
}

#endif

/* `cuts` is as in weight_winograd.cl. `rooms` has the vectors for the patch (x), sums (y) and terms
 * (z). */
THREAD_KERNEL void weight_direct(GRADIENT_ARGS, RESULT_ARGS, int3 cuts, int3 box_size, int3 cells,
                                 int patch_step, int3 rooms, WORKSPACE_ARGS)
{
    const int seat = take_seat(counters, badge);
    const geometry shape = GEOMETRY;
    const twins gate = GRADIENT_GATE;
    const tiling boxes = tile_outputs(&shape, box_size);
    input += input_offset;

    slice work;
    work.cells = IN_PLACE ? shape.input : cells;
    work.patch_step = patch_step;
    __global floatv *fetch_memory = workspace + seat * workspace_step;
    work.patch = fetch_memory + fetch_vectors(fetch_lines);
    work.sums = work.patch + rooms.x;
    work.terms = (__global index_t *)(work.sums + rooms.y);
    work.gradients = work.sums + rooms.y + rooms.z;
    work.windows = (__global index_t *)(work.gradients + COLUMNS * GRADIENT_STEP);

    work_queue queue = open_queue(counters, seat, GROUPS * volume_of(cuts));
    for (index_t unit; (unit = claim(&queue)) >= 0;) {
        const int3 cut = take_coordinates(&unit, cuts.yzx).zxy;
        const int vectors = CEIL_DIV(IN_CHANNELS, VEC);
        work.group = unit;
        work.first_channel = cut_start(vectors, cuts.z, cut.z) * VEC;
        work.channels =
            MIN(cut_start(vectors, cuts.z, cut.z + 1) * VEC, IN_CHANNELS) - work.first_channel;
        work.first_panel = cut_start(PANELS, cuts.y, cut.y);
        work.panels = cut_start(PANELS, cuts.y, cut.y + 1) - work.first_panel;
        list_terms(&work);

        const index_t first = cut_start(boxes.count, cuts.x, cut.x);
        const index_t count = cut_start(boxes.count, cuts.x, cut.x + 1) - first;
        box next = box_at(&shape, &boxes, first);
        int3 listed = 0;
        for (index_t i = 0; i < count; i++) {
            const box outputs = next;
            const int size = volume_of(outputs.size);
            if (any(outputs.size != listed))
                list_windows(&work, listed = outputs.size);
            fetch_list fetches = start_fetch_list(fetch_memory, fetch_lines);
            if (i + 1 < count) {
                next = box_at(&shape, &boxes, first + i + 1);
                list_operands(&fetches, input, gate, &shape, &work, &next);
            }
            schedule_fetches(&fetches, (index_t)work.panels * CEIL_DIV(work.channels * TAPS, ROWS) *
                                           MAX(CEIL_DIV(size, FETCH_INTERVAL), 1));

            int2 live[KERNEL_D];
            find_live_outputs(&shape, &outputs, live);
            const __global float *staged = stage_input(input, &shape, &work, &outputs);
            for (int panel = 0; panel < work.panels; panel++)
                multiply_panel(&work, staged, live,
                               stage_gradients(gate, &shape, &work, &outputs, panel), panel,
                               i % SUMMED_BLOCKS == 0, &fetches);
            if ((i + 1) % SUMMED_BLOCKS == 0 || i + 1 == count)
                write_slice(&work, accumulate || i >= SUMMED_BLOCKS,
                            result + result_offset + cut.x * ALL_WEIGHTS);
        }
    }
}

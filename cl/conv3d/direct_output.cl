/* The output stage of direct.cl. */
#include "conv3d/direct_task.cl"
#include "conv3d/scatter.cl"

/* `earlier` has the sums of the blocks before this one. `filters` and `streams` are constants,
 * which spares the stores their branches. */
INLINE void write_tile_rows(const register_tile *tile, const task *work, destination to,
                            bool streams, int panel, int first, int rows, int filters,
                            const __global floatv *earlier)
{
    const int channel = work->group * OUT_CHANNELS + panel * COLUMNS * VEC;
    const index_t ahead =
        FETCHES_BY_TILE * OUTPUTS_AHEAD(ALL_OUT_CHANNELS) * OUTPUT_STEP_W * ALL_OUT_CHANNELS;
    __global element_t *origin = output_at(&to, work->outputs.image, channel, work->outputs.output);
    to.streams = streams;
    lane_terms terms[COLUMNS];
#pragma unroll
    for (int c = 0; c < COLUMNS; c++)
        if (c * VEC < filters)
            terms[c] = load_terms(&to, channel + c * VEC, filters - c * VEC);
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        if (r >= rows)
            continue;
        __global element_t *cell = origin + work->positions[first + r];
#pragma unroll
        for (int c = 0; c < COLUMNS; c++) {
            if (c * VEC >= filters)
                continue;
            const floatv sum = IS_ONE_BLOCK ? tile->sums[r][c]
                                            : tile->sums[r][c] + earlier[c * work->sums_step + r];
            write_outputs(&to, with_terms(sum, terms + c), filters - c * VEC, cell + c * VEC, 1,
                          c % LINE_VECTORS == 0 ? ahead : 0);
        }
    }
}

INLINE void write_tile(const register_tile *tile, const task *work, const destination *to,
                       int panel, int first, int rows, int filters, const __global floatv *earlier)
{
    if (to->streams)
        write_tile_rows(tile, work, *to, true, panel, first, rows, filters, earlier);
    else
        write_tile_rows(tile, work, *to, false, panel, first, rows, filters, earlier);
}

/* Writes the listed outputs, joining neighbours into rows. */
OUTLINE void write_listed(const destination *output, const task *work, int count)
{
    const int first_vector = work->first_panel * COLUMNS;
    const int end_vector = MIN(work->end_panel * COLUMNS, OUT_VECTORS);
    const bool is_whole = count == volume_of(work->outputs.size);
    for (int v = first_vector; v < end_vector; v++) {
        const sink to =
            open_sink(output, work->outputs.image, work->group, v * VEC, OUT_CHANNELS - v * VEC);
        for (int i = 0, length; i < count; i += length) {
            const uint cell = work->list[i];
            const int3 at = output_of(work, cell);
            const int most = MIN(work->outputs.size.x - at.x, count - i);
            length = !is_whole ? 1 : rows_join(output, most) ? most * work->outputs.size.y : most;
            while (length < most && work->list[i + length] == cell + length * HOP_W)
                length++;
            scatter_row(&to, work->outputs.output + at * AXES(CLASSES), length,
                        work->sums + (v - first_vector) * work->sums_step + i);
        }
    }
}

/* The outputs of a box of joined phases. They start `shift` from the first window's block, and so
 * some may be outside the tensor. */
INLINE box joined_outputs(const task *work, int3 shift)
{
    box outputs = work->outputs;
    outputs.output = outputs.output * AXES(JOINED) + shift;
    outputs.size *= AXES(JOINED);
    return outputs;
}

OUTLINE void write_joined(const destination *output, const task *work, int3 shift)
{
    const box outputs = joined_outputs(work, shift);
    const int3 first = max(-outputs.output, (int3)0);
    const int3 end = min(outputs.size, output->size - outputs.output);
    const int first_vector = work->first_panel * COLUMNS;
    for (int v = first_vector; v < MIN(work->end_panel * COLUMNS, OUT_VECTORS); v++) {
        const sink to =
            open_sink(output, outputs.image, work->group, v * VEC, OUT_CHANNELS - v * VEC);
        const __global floatv *sums = work->sums + (v - first_vector) * work->sums_step;
        for (uint z = first.z; z < end.z; z++)
            for (uint y = first.y; y < end.y; y++) {
                const int place =
                    position_of((int3)(0, y / JOINED_H, z / JOINED_D), work->outputs.size);
                const int phase = position_of((int3)(0, y % JOINED_H, z % JOINED_D), AXES(JOINED));
                scatter_row(&to, outputs.output + (int3)(first.x, y, z), end.x - first.x,
                            sums + sum_place(work, place, phase) + first.x);
            }
    }
}

/* A filter's outputs lie a block apart, so they go one at a time. Those of a row of windows follow
 * one another, while its lines are near. */
OUTLINE void write_shuffled(const destination *shared_to, const task *shared_work, int3 shift)
{
    const destination to = *shared_to;
    const task work = *shared_work;
    const box outputs = joined_outputs(&work, shift);
    const int3 windows = work.outputs.size;
    const int first_filter = work.first_panel * COLUMNS * VEC;
    const int filters = MIN(work.end_panel * COLUMNS * VEC, FILTERS) - first_filter;
    const ptrdiff_t step = JOINED_W * (CHANNELS_LAST ? ALL_OUT_CHANNELS : 1);
    for (int row = 0; row < windows.z * windows.y; row++) {
        const int3 corner =
            outputs.output + (int3)(0, row % windows.y, row / windows.y) * AXES(JOINED);
        for (uint filter = 0; filter < filters; filter++) {
            const int4 whose = unshuffle(first_filter + filter);
            const int3 at = corner + whose.xyz;
            if (!is_inside((int3)(0, at.yz), to.size))
                continue;
            const int channel = work.group * OUT_CHANNELS + whose.w;
            const float2 terms = channel_terms(&to, channel);
            const __global floatv *sums =
                work.sums + filter / VEC * work.sums_step + row * windows.x;
            __global element_t *first = output_at(&to, outputs.image, channel, at);
            const int2 inside = steps_inside(at.x, at.x, to.size.x, JOINED_W, windows.x);
#pragma unroll 4
            for (ptrdiff_t x = inside.x; x < inside.y; x++) {
                const float sum = ((const __global float *)(sums + x))[filter % VEC];
                __global element_t *element = first + x * step;
                store_element(fuse_element(sum * terms.x + terms.y, to.residual, element), element);
            }
        }
    }
}

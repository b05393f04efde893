/* The products of direct.cl: the register tile, over the taps of the listed outputs.
 *
 * Defines: SHORTENS_TILES, if some tiles have a row fewer; STEPS_OVER_PADDING, if the input is read
 * in place though its depth is padded. No tile may then read for an output of another depth. */
#include "conv3d/direct_output.cl"
#include "conv3d/direct_weights.cl"
#include "conv3d/fetch.cl"

#define PASS_BYTES (MIN(STAGED_CHANNELS, IN_CHANNELS) * BLOCK_ROWS * KERNEL_W * COLUMNS * VEC * 4)

/* If all the weights stay in the inner cache, a tile goes through every panel before the next one
 * starts. Memory then gets the output in order, and not a part of each cell at a time. */
#define GOES_BY_TILE (WRITES_TILES && IS_ONE_BLOCK && FILTERS * IN_CHANNELS * TAPS * 4 <= 24576)

/* Where there is any, and a row is worth the look. */
#define SKIPS_PADDING (IN_PLACE ? STEPS_OVER_PADDING : TAP_ROWS > 1 && KERNEL_W * IN_CHANNELS >= 8)

#define IS_SIDE_BY_SIDE (IN_PLACE || IS_COMPACT)

/* The channels that follow one another in the cells and in the weights, and go in one loop. */
#define RUN_CHANNELS (IS_SIDE_BY_SIDE && STORED_TAPS == 1 && BUNDLE == 1 ? 64 : VEC)
#define HAS_EVEN_RUNS                                                                              \
    (IN_CHANNELS <= MIN(RUN_CHANNELS, STAGED_CHANNELS) ||                                          \
     (IN_CHANNELS | STAGED_CHANNELS) % RUN_CHANNELS == 0)

/* A short row of taps is unrolled, if the weights are so few that they need no fetching. With no
 * loop left around it, the compiler would move each row's products to its store, one after another.
 */
#define ROW_TERMS (KERNEL_W * MIN(IN_CHANNELS, RUN_CHANNELS))
#define UNROLLS_ROWS                                                                               \
    (ROW_TERMS * COLUMNS <= 48 * BUNDLE && TAP_ROWS > 1 && HAS_EVEN_RUNS &&                        \
     FILTERS * IN_CHANNELS * STORED_TAPS <= 1 << 15)
#define FETCH_ROWS (KERNEL_W * IN_CHANNELS < VEC ? KERNEL_H : 1) /* Of taps, between fetches. */

/* The taps inside the input in depth (xy) and height (zw), for the outputs from `first` to `last`.
 */
INLINE uchar4 live_tap_rows(const geometry *shape, const task *work, int3 first, int3 last)
{
    const int3 taps = LIVE_TAPS(shape->taps);
    first = work->outputs.input + first * AXES(HOP) * AXES(DILATION);
    last = work->outputs.input + last * AXES(HOP) * AXES(DILATION);
    return convert_uchar4(
        (int4)(steps_inside(first.z, last.z, shape->input.z, DILATION_D, taps.z),
               first.z == last.z ? steps_inside(first.y, last.y, shape->input.y, DILATION_H, taps.y)
                                 : (int2)(0, taps.y)));
}

/* Tiles of two heights share each depth's outputs out, so that none is spent on two depths' taps or
 * on overhang. */
INLINE void cut_into_tiles(const geometry *shape, const task *work, int count)
{
    for (int i = count; i < count + ROWS; i++)
        work->list[i] = work->list[count - 1];
    const int plane = work->outputs.size.y * work->outputs.size.x;
    const bool is_wide = STEPS_OVER_PADDING || plane >= (ROWS - 1) * (ROWS - 2);
    const int stretch = SKIPS_PADDING && is_wide ? plane : count;
    uchar4 live = 0;
    int row_end = 0; /* The tiles before this cell have those live taps. */
    for (int i = 0, end = 0, rows; i < count && (SKIPS_PADDING || SHORTENS_TILES); i += rows) {
        end += i >= end ? stretch : 0;
        rows = SHORTENS_TILES ? next_rows(end - i) : ROWS;
        if (STEPS_OVER_PADDING)
            rows = MIN(rows, end - i);
        work->tiles[i].rows = rows;
        if (SKIPS_PADDING && work->list[i + rows - 1] >= row_end) {
            const int3 first = output_of(work, work->list[i]);
            live = live_tap_rows(shape, work, first, output_of(work, work->list[i + rows - 1]));
            row_end = window_start(work, (int3)(work->outputs.size.x - 1, first.yz)) + 1;
        }
        work->tiles[i].live = live;
    }
}

/* The cells and weights of some channels of one phase. */
typedef struct {
    const __global float *cells;
    const __global floatv *weights;
    int first_channel, channels;
    int phase;
    int3 stored, live; /* Taps. */
} stage;

/* A line of each row's channels from `first` on, for a later tile. Wider cells would crowd
 * a few of the cache's sets, and are long enough for the hardware to foresee. */
INLINE void fetch_for_tile(const __global float *const inputs[ROWS], index_t first)
{
#pragma unroll
    for (int r = 0; r < ROWS; r++)
        if (CELL_FLOATS <= 256)
            fetch_near(inputs[r] + first + OUTPUTS_AHEAD(CELL_FLOATS) * STRIDE_W * CELL_FLOATS);
}

/* Adds some rows of taps, over the staged channels, to the tile of `rows` listed outputs. */
INLINE void multiply_block(register_tile *tile, int rows, int filters, const task *work,
                           const stage *from, const __global float *const inputs[ROWS],
                           int first_row, int4 live, weight_stream *weights, fetch_list *fetches)
{
    const int column_step = CELL_STEP.x * CELL_FLOATS;
    tile->filters = filters;

#pragma unroll 1
    for (int channel = 0; channel < from->channels; channel += RUN_CHANNELS) {
        const int lanes = HAS_EVEN_RUNS ? MIN(IN_CHANNELS, RUN_CHANNELS)
                                        : MIN(RUN_CHANNELS, from->channels - channel);
#pragma unroll 1
        for (int z = MAX(live.x, first_row / KERNEL_H); z < live.y; z++) {
            const int skipped = BLOCK_ROWS < TAP_ROWS ? first_row - z * KERNEL_H : 0;
            const int end = BLOCK_ROWS < TAP_ROWS ? MIN(live.w, skipped + BLOCK_ROWS) : live.w;
            if (FETCH_ROWS > 1)
                fetch_some(fetches);
#pragma unroll 1
            for (int y = MAX(live.z, skipped); y < end; y++) {
                const int3 tap = (int3)(0, y, z);
                const index_t row = cell_offset(tap, work->cells) +
                                    channel * (IS_SIDE_BY_SIDE ? 1 : work->patch_step);
                weights->next = from->weights + (channel * volume_of(from->stored) +
                                                 position_of(tap, from->stored) * lanes / BUNDLE) *
                                                    COLUMNS;
                if (FETCH_ROWS == 1 && !FETCHES_BY_TILE)
                    fetch_some(fetches);
                if (UNROLLS_ROWS) {
#pragma unroll
                    for (int i = 0; i < ROW_TERMS * UNROLLS_ROWS; i += BUNDLE)
                        if (i / lanes < from->live.x)
                            multiply_term(tile, rows, inputs,
                                          row + i / lanes * column_step + i % lanes, weights);
                } else if (FETCHES_BY_TILE) {
#pragma unroll 1
                    for (int i = 0; i < lanes; i += LINE_ELEMENTS) {
                        fetch_for_tile(inputs, row + i);
                        multiply_terms(tile, rows, inputs, row + i, MIN(lanes - i, LINE_ELEMENTS),
                                       weights);
                    }
                } else if (column_step == MIN(IN_CHANNELS, RUN_CHANNELS) && HAS_EVEN_RUNS)
                    multiply_terms(tile, rows, inputs, row, from->live.x * lanes, weights);
                else
#pragma unroll 1
                    for (int x = 0; x < from->live.x; x++)
                        multiply_terms(tile, rows, inputs, row + x * column_step, lanes, weights);
            }
        }
    }
    close_tile(tile);
}

/* The listed outputs of one register tile. */
typedef struct {
    int first, rows;
    int outputs; /* Its rows that do not overhang the list. */
    const __global float *inputs[ROWS];
    int4 live;
} tile_windows;

INLINE tile_windows windows_from(const task *work, const stage *from, int first, int count)
{
    tile_windows tile;
    tile.first = first;
    tile.rows = SHORTENS_TILES || STEPS_OVER_PADDING ? work->tiles[first].rows : ROWS;
    tile.outputs = MIN(tile.rows, count - first);
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        const index_t cell = work->list[first + (STEPS_OVER_PADDING ? MIN(r, tile.rows - 1) : r)];
        tile.inputs[r] = from->cells + cell * CELL_FLOATS;
    }
    const int4 all_rows = (int4)(0, from->live.z, 0, from->live.y);
    tile.live = SKIPS_PADDING ? convert_int4(work->tiles[first].live) : all_rows;
    if (PHASES > 1)
        tile.live.yw = min(tile.live.yw, all_rows.yw);
    return tile;
}

/* One block of one panel, which it then adds to the sums or writes. */
INLINE void multiply_tile(const task *work, const destination *to, const stage *from,
                          const tile_windows *at, int block, int panel, weight_stream *weights,
                          fetch_list *fetches)
{
    register_tile tile;
    clear_tile(&tile);
    if (NARROWS_LAST_PANEL && !REPAIRS && panel == PANELS - 1)
        multiply_block(&tile, ROWS, LAST_FILTERS, work, from, at->inputs, block, at->live, weights,
                       fetches);
    else if (SHORTENS_TILES && at->rows < ROWS)
        multiply_block(&tile, ROWS - 1, PANEL_FILTERS, work, from, at->inputs, block, at->live,
                       weights, fetches);
    else
        multiply_block(&tile, ROWS, PANEL_FILTERS, work, from, at->inputs, block, at->live, weights,
                       fetches);

    __global floatv *sums = work->sums + sum_place(work, at->first, from->phase) +
                            (panel - work->first_panel) * COLUMNS * work->sums_step;
    const bool is_last =
        from->first_channel + from->channels == IN_CHANNELS && block + BLOCK_ROWS >= TAP_ROWS;
    const int flushed = STEPS_OVER_PADDING ? at->rows : at->rows < ROWS ? ROWS - 1 : ROWS;
    if (!WRITES_TILES || !(IS_ONE_BLOCK || is_last))
        flush_tile(&tile, flushed, from->first_channel == 0 && block == 0, sums, PHASES_W,
                   work->sums_step);
    else if (LAST_FILTERS < COLUMNS * VEC && panel == PANELS - 1)
        write_tile(&tile, work, to, panel, at->first, at->outputs, LAST_FILTERS, sums);
    else
        write_tile(&tile, work, to, panel, at->first, at->outputs, COLUMNS * VEC, sums);
}

INLINE void multiply_by_panel(const task *work, const destination *to, stage from, int3 taps,
                              int count, const __global floatv *packed, fetch_list *fetches)
{
    for (int panel = work->first_panel; panel < work->end_panel; panel++) {
        const index_t next = panel + 1 < work->end_panel
                                 ? packed_stage_start(work->group, panel + 1, from.first_channel)
                                 : packed_stage_start(work->group, work->first_panel,
                                                      from.first_channel + from.channels);
        weight_stream weights = {0, (const __global char *)(packed + next),
                                 fetch_step(CEIL_DIV(count, ROWS)), PASS_BYTES > 32768};
        from.weights = packed + packed_stage_start(work->group, panel, from.first_channel);
#pragma unroll 1
        for (from.phase = 0; from.phase < PHASES; from.phase++) {
            from.stored = stored_taps(from.phase);
            from.live = PHASES > 1 ? from.stored : taps;
            for (int block = 0; block < TAP_ROWS; block += BLOCK_ROWS)
                for (int i = 0; i < count;) {
                    const tile_windows at = windows_from(work, &from, i, count);
                    multiply_tile(work, to, &from, &at, block, panel, &weights, fetches);
                    i += at.rows;
                }
            from.weights += from.channels * volume_of(from.stored) * COLUMNS;
        }
    }
}

INLINE void multiply_by_tile(const task *work, const destination *to, stage from, int3 taps,
                             int count, const __global floatv *packed, fetch_list *fetches)
{
    weight_stream weights = {0, (const __global char *)packed};
    from.stored = stored_taps(0);
    from.live = taps;
    for (int i = 0; i < count;) {
        const tile_windows at = windows_from(work, &from, i, count);
#pragma unroll 1
        for (int panel = work->first_panel; panel < work->end_panel; panel++) {
            from.weights = packed + packed_stage_start(work->group, panel, 0);
            multiply_tile(work, to, &from, &at, 0, panel, &weights, fetches);
        }
        i += at.rows;
    }
}

OUTLINE void multiply_staged(const geometry *shape, const task *shared_work,
                             const destination *shared_to, const __global float *cells, int count,
                             int first_channel, const __global floatv *packed,
                             fetch_list *shared_fetches)
{
    const task work = *shared_work;
    const destination to = *shared_to;
    fetch_list fetches = *shared_fetches;
    const stage from = {cells, 0, first_channel, MIN(STAGED_CHANNELS, IN_CHANNELS - first_channel)};
    if (GOES_BY_TILE)
        multiply_by_tile(&work, &to, from, LIVE_TAPS(shape->taps), count, packed, &fetches);
    else
        multiply_by_panel(&work, &to, from, LIVE_TAPS(shape->taps), count, packed, &fetches);
    shared_fetches->next = fetches.next;
}

OUTLINE void compute_listed(const __global element_t *input, const geometry *shape,
                            const task *work, const destination *to, int count,
                            const __global floatv *packed, fetch_list *fetches)
{
    const int rows = PHASES > 1 ? WHOLE_D * WHOLE_H * MIN(WHOLE_W, JOINED_W) : TAP_ROWS;
    schedule_fetches(fetches, (index_t)CEIL_DIV(IN_CHANNELS, RUN_CHANNELS) *
                                  CEIL_DIV(rows, FETCH_ROWS) *
                                  (work->end_panel - work->first_panel) * CEIL_DIV(count, ROWS));
    cut_into_tiles(shape, work, count);
    for (int first = 0; first < IN_CHANNELS; first += STAGED_CHANNELS) {
        for (int v = 0;
             !IN_PLACE && v < (IS_COMPACT ? 1 : STAGED_VECTORS) && first + v * VEC < IN_CHANNELS;
             v++)
            gather_vector(input, shape, &work->outputs, work->cells, work->group, first + v * VEC,
                          work->patch + v * work->patch_step);
        multiply_staged(
            shape, work, to,
            IN_PLACE ? first_cell(input, shape, &work->outputs, work->group * IN_CHANNELS + first)
                     : (const __global float *)work->patch,
            count, first, packed, fetches);
    }
}

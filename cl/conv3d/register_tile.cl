/* The inner product of the CPU kernels: ROWS positions by COLUMNS vectors of output channels, all
 * in registers. Every loop over the tile unrolls, so its indices are constants.
 *
 * Few filters would take a load for every multiply-add. Each then has a BUNDLE of neighbouring
 * lanes, for as many neighbouring terms, which one load brings.
 *
 * Defines: ROWS, COLUMNS; FILTERS, if they are not the output channels; BUNDLE, a power of two. */
#include "common/vector.cl"
#include "conv3d/lattice.cl"

#ifndef FILTERS /* Of a group. */
#define FILTERS OUT_CHANNELS
#endif

#ifndef BUNDLE
#define BUNDLE 1
#endif

#define OUT_VECTORS CEIL_DIV(FILTERS, VEC)
#define PANELS CEIL_DIV(OUT_VECTORS, COLUMNS) /* A panel is COLUMNS vectors of filters. */

#define PANEL_FILTERS MIN(FILTERS, COLUMNS *VEC)
#define LAST_FILTERS (FILTERS - (PANELS - 1) * COLUMNS * VEC) /* In the last panel. */

/* Whether a narrower tile for the last panel saves a tenth of the work, and so is worth its code.
 */
#define NARROWS_LAST_PANEL                                                                         \
    (PANELS > 1 && 10 * ((COLUMNS * VEC - LAST_FILTERS) / SIDE * SIDE) >= PANELS * COLUMNS * VEC)

typedef struct {
    floatv sums[ROWS][COLUMNS];
    float_side halves[ROWS]; /* A half column's sums, until close_tile. */
    int filters;             /* Those that are multiplied: a constant. */
} register_tile;

/* Many CPUs multiply half a vector in half the time. */
INLINE bool is_half_column(const register_tile *tile, int column)
{
    const int filters = tile->filters - column * VEC;
    return VEC > SIDE && BUNDLE == 1 && filters > 0 && filters <= SIDE;
}

/* Weights are packed in the order of use, and those of the next pass are fetched during this one.
 */
typedef struct {
    const __global floatv *next;
    const __global char *ahead;
    int ahead_step;            /* Bytes fetched for each term, at most AHEAD_LINES lines. */
    bool outgrows_inner_cache; /* The weights of one pass do. */
} weight_stream;

#define AHEAD_LINES CEIL_DIV(COLUMNS * VEC * 4, 2 * LINE_BYTES)

/* The step at which `passes` passes over some weights fetch as many again. */
INLINE int fetch_step(int passes)
{
    return MIN(CEIL_DIV(COLUMNS * VEC * 4, passes), AHEAD_LINES * LINE_BYTES);
}

/* Tiles of ROWS and of one fewer share the rows that are `left` with little or no overhang. */
INLINE int next_rows(int left)
{
    return left <= CEIL_DIV(left, ROWS) * (ROWS - 1) ? ROWS - 1 : ROWS;
}

INLINE void clear_tile(register_tile *tile)
{
    tile->filters = PANEL_FILTERS;
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
#pragma unroll
        for (int c = 0; c < COLUMNS; c++)
            tile->sums[r][c] = 0.0f;
        tile->halves[r] = 0.0f;
    }
}

/* A bundle of inputs, over and over. */
INLINE floatv load_bundle(const __global float *inputs)
{
#if BUNDLE > 1
    typedef struct __attribute__((packed)) {
        PASTE(float, BUNDLE) values;
    } bundle;
    const PASTE(float, BUNDLE) values = ((const __global bundle *)inputs)->values;
    floatv all;
#pragma unroll
    for (int i = 0; i < VEC / BUNDLE; i++)
        ((PASTE(float, BUNDLE) *)&all)[i] = values;
    return all;
#else
    return *inputs;
#endif
}

/* Adds one bundle of row `r` times a vector of filters for each column. */
INLINE void multiply_input(register_tile *tile, int r, floatv input, const floatv filters[COLUMNS])
{
#pragma unroll
    for (int c = 0; c < COLUMNS; c++)
        if (is_half_column(tile, c))
            tile->halves[r] += first_side(input) * first_side(filters[c]);
        else if (c * VEC < tile->filters)
            tile->sums[r][c] += input * filters[c];
}

/* Follows the last multiply_input. */
INLINE void close_tile(register_tile *tile)
{
#pragma unroll
    for (int lanes = BUNDLE; lanes > 1; lanes /= 2)
#pragma unroll
        for (int r = 0; r < ROWS; r++) {
            tile->sums[r][0].lo = tile->sums[r][0].even + tile->sums[r][0].odd;
            tile->sums[r][0].hi = 0.0f;
        }
#if VEC > SIDE
#pragma unroll
    for (int i = 0; i < ROWS * COLUMNS; i++)
        if (is_half_column(tile, i % COLUMNS))
            tile->sums[i / COLUMNS][i % COLUMNS] =
                (floatv)(tile->halves[i / COLUMNS], (float_side)0.0f);
#endif
}

INLINE void multiply_term(register_tile *tile, int rows, const __global float *const inputs[ROWS],
                          index_t term, weight_stream *weights)
{
    floatv filters[COLUMNS];
#pragma unroll
    for (int c = 0; c < COLUMNS; c++)
        filters[c] = weights->next[c];
#pragma unroll
    for (int r = 0; r < ROWS; r++)
        if (r < rows)
            multiply_input(tile, r, load_bundle(inputs[r] + term), filters);
    weights->next += COLUMNS;
}

/* Adds the products of `terms` consecutive inputs of each of the first `rows` rows. */
INLINE void multiply_terms(register_tile *tile, int rows, const __global float *const inputs[ROWS],
                           index_t first, int terms, weight_stream *weights)
{
#pragma unroll 1
    for (index_t term = first; term < first + terms; term += BUNDLE) {
#pragma unroll
        for (int line = 0; line < AHEAD_LINES; line++)
            fetch_ahead(weights->ahead + line * LINE_BYTES);
#pragma unroll
        for (int line = 0; line < CEIL_DIV(COLUMNS * VEC * 4, LINE_BYTES); line++)
            if (weights->outgrows_inner_cache)
                fetch_near((const __global char *)(weights->next + 6 * COLUMNS) +
                           line * LINE_BYTES);
        multiply_term(tile, rows, inputs, term, weights);
        weights->ahead += weights->ahead_step;
    }
}

/* Long sums stay accurate by going to memory in blocks; `is_first` starts them. */
INLINE void flush_tile(const register_tile *tile, int rows, bool is_first, __global floatv *totals,
                       int row_step, index_t column_step)
{
    if (is_first) {
#pragma unroll
        for (int c = 0; c < COLUMNS; c++)
#pragma unroll
            for (int r = 0; r < ROWS; r++)
                if (r < rows)
                    totals[c * column_step + r * row_step] = tile->sums[r][c];
    } else {
#pragma unroll
        for (int c = 0; c < COLUMNS; c++)
#pragma unroll
            for (int r = 0; r < ROWS; r++)
                if (r < rows)
                    totals[c * column_step + r * row_step] += tile->sums[r][c];
    }
}

/* load_weight, for a vector of a group's filters. */
INLINE floatv load_tap(const weight_tensor *from, int group, int vector, int channel, int3 tap)
{
    if (!is_inside(tap, from->taps))
        return 0.0f;
    element_t lanes[VEC];
#pragma unroll
    for (int lane = 0; lane < VEC; lane++) {
        const int filter = vector * VEC + lane;
        lanes[lane] =
            filter < OUT_CHANNELS ? from->tensor[weight_index(group, filter, channel, tap)] : 0;
    }
    return decode(vloadv(0, lanes));
}

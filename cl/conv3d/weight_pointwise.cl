/* The weight gradient of a 1x1x1 layer on a CPU device, channels first. Each weight is the dot
 * product of two channels, so vectors run along the places and nothing is transposed.
 *
 * For a piece of the places, one tensor's channels are held in the inner cache, and the other's
 * pass by from where they are. The register tile is ROWS of the first by COLUMNS of the second.
 *
 * Defines: HOLDS_INPUT, which is 0 if there is a gate; and those of the included files. */
#include "conv3d/weight_parts.cl"

#include "common/vector_fusion.cl"
#include "common/work_queue.cl"

#define FILTERS (COLUMNS * VEC) /* Every lane of the register tile is used. */
#include "conv3d/register_tile.cl"

#define HELD (HOLDS_INPUT ? IN_CHANNELS : OUT_CHANNELS)
#define PASSING (HOLDS_INPUT ? OUT_CHANNELS : IN_CHANNELS)
#define HELD_BLOCKS CEIL_DIV(HELD, ROWS)
#define PASSING_BLOCKS CEIL_DIV(PASSING, COLUMNS)
#define TILES (HELD_BLOCKS * PASSING_BLOCKS)

/* The next piece's channels, and how many of them each tile fetches. */
#define FETCHED (PASSING + HELD * (ACTIVATION ? 2 : 1))
#define FETCHED_BY_TILE CEIL_DIV(FETCHED, TILES)

/* Some neighbouring places, in the first channel of a group. */
typedef struct {
    const __global element_t *held, *saved, *passing;
    ptrdiff_t volume;
    int places;
} piece;

INLINE piece piece_at(const __global element_t *input, twins gate, index_t volume, int length,
                      int group, index_t number)
{
    const index_t per_image = (volume - 1) / length + 1;
    const index_t plane = number / per_image * GROUPS + group, first = number % per_image * length;
    const __global element_t *inputs = input + plane * IN_CHANNELS * volume + first;
    const __global element_t *gradients = gate.tensor + plane * OUT_CHANNELS * volume + first;
    const piece found = {HOLDS_INPUT ? inputs : gradients, twin_of(gate, gradients),
                         HOLDS_INPUT ? gradients : inputs, volume, MIN(length, volume - first)};
    return found;
}

INLINE floatv load_held(const piece *from, ptrdiff_t at, int count)
{
    const floatv values = load_some(from->held + at, count, 1);
    return ACTIVATION ? undo_lanes(values, load_some(from->saved + at, count, 1)) : values;
}

/* The cells go by block, vector of places, then row. Rows past the last channel repeat it. */
INLINE void hold(const piece *from, __global floatv *cells)
{
    const int whole = from->places / VEC, vectors = CEIL_DIV(from->places, VEC);
#pragma unroll 1
    for (int row = 0; row < HELD_BLOCKS * ROWS; row++) {
        const ptrdiff_t start = MIN(row, HELD - 1) * from->volume;
        __global floatv *to = cells + row / ROWS * vectors * ROWS + row % ROWS;
#pragma unroll 2
        for (ptrdiff_t v = 0; v < whole; v++)
            to[v * ROWS] = load_held(from, start + v * VEC, VEC);
        if (whole < vectors)
            to[whole * ROWS] = load_held(from, start + whole * VEC, from->places % VEC);
    }
}

/* In the order of use. */
INLINE const __global element_t *fetched_channel(const piece *next, int number)
{
    const int passing = MIN(number, FETCHED - 1) - (FETCHED - PASSING);
    return passing >= 0    ? next->passing + passing * next->volume
           : number < HELD ? next->held + number * next->volume
                           : next->saved + (number - HELD) * next->volume;
}

INLINE void multiply_vector(register_tile *tile, const __global element_t *const passing[COLUMNS],
                            ptrdiff_t at, int count, const __global floatv *cells)
{
    floatv values[COLUMNS];
#pragma unroll
    for (int c = 0; c < COLUMNS; c++)
        values[c] = load_some(passing[c] + at, count, 1);
#pragma unroll
    for (int r = 0; r < ROWS; r++)
        multiply_input(tile, r, cells[r], values);
}

/* The sums go by passing channel, then held channel, in whole blocks of both. */
OUTLINE void multiply_piece(piece work, piece next, bool is_first, __global floatv *cells,
                            __global floatv *sums)
{
    hold(&work, cells);
    int fetched = 0;
    for (int first = 0; first < PASSING; first += COLUMNS) {
        const __global element_t *passing[COLUMNS];
#pragma unroll
        for (int c = 0; c < COLUMNS; c++)
            passing[c] = work.passing + MIN(first + c, PASSING - 1) * work.volume;
        const __global floatv *held = cells;
#pragma unroll 1
        for (int block = 0; block < HELD_BLOCKS; block++) {
            const __global element_t *ahead[FETCHED_BY_TILE];
#pragma unroll
            for (int i = 0; i < FETCHED_BY_TILE; i++)
                ahead[i] = fetched_channel(&next, fetched++);
            register_tile tile;
            clear_tile(&tile);
            ptrdiff_t at = 0;
#pragma unroll 1
            for (; at + VEC <= work.places; at += VEC, held += ROWS) {
#pragma unroll
                for (int i = 0; i < FETCHED_BY_TILE; i++)
                    fetch_ahead(ahead[i] + at);
                multiply_vector(&tile, passing, at, VEC, held);
            }
            if (at < work.places) {
                multiply_vector(&tile, passing, at, work.places - at, held);
                held += ROWS;
            }
            flush_tile(&tile, ROWS, is_first, sums + (first * HELD_BLOCKS + block) * ROWS, 1,
                       HELD_BLOCKS * ROWS);
        }
    }
}

INLINE void write_sums(const __global floatv *sums, int group, bool accumulate,
                       __global float *result)
{
    for (int passing = 0; passing < PASSING; passing++)
        for (int held = 0; held < HELD; held++)
            put_sum(sum_lanes(sums[passing * HELD_BLOCKS * ROWS + held]), accumulate,
                    result + (HOLDS_INPUT ? weight_index(group, passing, held, 0)
                                          : weight_index(group, held, passing, 0)));
}

/* A unit of work is one part of a group's pieces, which have up to `length` places. */
THREAD_KERNEL void weight_pointwise(GRADIENT_ARGS, RESULT_ARGS, int parts, int length,
                                    WORKSPACE_ARGS)
{
    const int seat = take_seat(counters, badge);
    const twins gate = GRADIENT_GATE;
    const index_t volume = volume_of(input_size), pieces = batch * ((volume - 1) / length + 1);
    __global floatv *sums = workspace + seat * workspace_step;
    __global floatv *cells = sums + TILES * COLUMNS * ROWS;
    input += input_offset;

    work_queue queue = open_queue(counters, seat, (index_t)GROUPS * parts);
    for (index_t unit; (unit = claim(&queue)) >= 0;) {
        const int group = unit / parts, part = unit % parts;
        const index_t first = cut_start(pieces, parts, part),
                      end = cut_start(pieces, parts, part + 1);
        piece next = piece_at(input, gate, volume, length, group, first);
        for (index_t i = first; i < end; i++) {
            const piece work = next;
            next = piece_at(input, gate, volume, length, group, MIN(i + 1, end - 1));
            multiply_piece(work, next, i == first, cells, sums);
        }
        write_sums(sums, group, accumulate, result + result_offset + part * ALL_WEIGHTS);
    }
}

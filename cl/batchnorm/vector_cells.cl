/* The pass that finds the moments, on a CPU device with channels last. It takes the tensor as a
 * matrix and sums its columns, one in each lane. A row is a place, or several where channels are
 * few; each of those then gives a part of its own. */
#include "batchnorm/vector_write.cl"

#define BLOCK_ROWS 32
#define SWEPT_VECTORS (2048 / VEC) /* Of columns, in one sweep over a thread's rows. */

typedef struct {
    lane_sums block; /* Not yet absorbed. */
    floatv pivot;
    SUMS_OF(floatv);
    lane_sums lost;
} lane_moments;

/* A turn of a few `rows` in each of some `streams`, which lie `pitch` apart. */
typedef struct {
    ptrdiff_t first, pitch;
    int streams, rows, row_length;
    float count; /* If the round ends a block, all the rows so far; else 0. */
} row_round;

/* Adds one or two vectors, which hold `width` columns from `column` on. It fetches as much as it
 * reads, but in memory's order from `next` on. */
INLINE void measure_lanes(const source *from, const row_round *round, int column, int vectors,
                          int width, bool is_safe, ptrdiff_t next, lane_moments *totals)
{
    lane_sums added[PAIR];
#pragma unroll
    for (int v = 0; v < PAIR; v++)
        if (v < vectors)
            added[v] = totals[v].block;
    ptrdiff_t at = round->first + column;
#pragma unroll 1
    for (int row = 0; row < round->rows; row++, at += round->row_length, next += width)
#pragma unroll
        for (int stream = 0; stream < STREAMS; stream++) {
            if (stream >= round->streams)
                continue;
            const ptrdiff_t apart = stream * round->pitch;
#pragma unroll
            for (int v = 0; v < PAIR; v++)
                if (v < vectors)
                    include_lanes(from, at + apart + v * VEC, is_safe, totals[v].pivot, &added[v]);
            fetch_source(from, next + apart, vectors);
        }
#pragma unroll
    for (int v = 0; v < PAIR; v++) {
        const lane_sums nothing = {0.0f};
        if (v < vectors && round->count > 0.0f) {
            ABSORB(floatv, totals[v], totals[v].lost, round->count, added[v]);
            totals[v].block = nothing;
        } else if (v < vectors) {
            totals[v].block = added[v];
        }
    }
}

/* The `columns` from `first` on. */
INLINE void measure_round(const source *from, const row_round *round, int first, int columns,
                          lane_moments *totals)
{
    const ptrdiff_t turn = (ptrdiff_t)round->rows * round->row_length;
    const ptrdiff_t end = round->first + (round->streams - 1) * round->pitch + turn;
    const ptrdiff_t next = round->first + first + TURN + (round->rows > 1 ? turn : 0);
    int c = 0;
    for (; columns - c >= PAIR * VEC; c += PAIR * VEC)
        measure_lanes(from, round, first + c, PAIR, PAIR * VEC, true, next + c * round->rows,
                      totals + c / VEC);
    for (; c < columns; c += VEC)
        measure_lanes(from, round, first + c, 1, MIN(columns - c, VEC), from->count - end >= VEC,
                      next + c * round->rows, totals + c / VEC);
}

INLINE float lane_of(const floatv *vector, int column)
{
    return ((const float *)vector)[column % VEC];
}

/* The columns from `first` on, as many as one sweep takes, over `count` rows from element `start`
 * on. With moving statistics, the input's gradient does not wait for the sums, so it is written
 * while its source is still in cache. */
INLINE void measure_sweep(const source *from, const destination *to, ptrdiff_t start, index_t count,
                          int row_length, int first, __global moments *parts)
{
    const int columns = MIN(row_length - first, SWEPT_VECTORS * VEC);
    const bool writes = !USES_BATCH && to->tensor && first + columns == row_length;
    lane_moments totals[SWEPT_VECTORS];
    for (int c = 0; c < columns; c += VEC) {
        lane_moments empty = {{0.0f}};
        empty.pivot = load_at(from, from->input, start + first + c, false);
        totals[c / VEC] = empty;
    }

    const int turn = MIN(MAX(TURN / row_length, 1), BLOCK_ROWS / STREAMS);
    const index_t stream_rows = rounds_in(count / turn, STREAMS) * turn;
    row_round round = {start, (ptrdiff_t)stream_rows * row_length, STREAMS, turn, row_length};
    for (index_t done = 0, absorbed = 0; done < count;) {
        if (done >= stream_rows * STREAMS) {
            round.first = start + (ptrdiff_t)done * row_length;
            round.streams = 1;
            round.rows = MIN(count - done, BLOCK_ROWS / STREAMS);
        }
        done += round.streams * round.rows;
        if (done - absorbed >= BLOCK_ROWS || done == count)
            absorbed = done;
        round.count = absorbed == done ? done : 0;
        measure_round(from, &round, first, columns, totals);
        const ptrdiff_t end = round.first + (ptrdiff_t)round.rows * row_length;
        for (int stream = 0; stream < round.streams && writes; stream++)
            write_lines(from, to, round.first + stream * round.pitch, end + stream * round.pitch);
        round.first = end;
    }

    for (int c = 0; c < columns; c++) {
        const lane_moments *lanes = &totals[c / VEC];
        const moments total = {lane_of(&lanes->sum, c),       lane_of(&lanes->squares, c),
                               lane_of(&lanes->gradients, c), lane_of(&lanes->products, c),
                               lane_of(&lanes->pivot, c),     count};
        parts[first + c] = total;
    }
}

THREAD_KERNEL void measure(INPUT_ARGS, OUTPUT_ARGS, const __global float *table,
                           __global moments *parts, int row_places, SEAT_ARGS)
{
    const int seat = take_seat(counters, badge);
    const source from = SOURCE;
    const destination to = DESTINATION;
    const int row_length = row_places * channels;
    const index_t rows = batch * volume / row_places, first = share_start(rows, seat);
    for (int column = 0; column < row_length; column += SWEPT_VECTORS * VEC)
        measure_sweep(&from, &to, first * row_length, share_start(rows, seat + 1) - first,
                      row_length, column, parts + (index_t)seat * row_length);
}

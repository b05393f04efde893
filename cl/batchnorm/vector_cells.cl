/* The pass that finds the moments, on a CPU device with channels last. It takes the tensor as a
 * matrix and sums its columns, one in each lane. A row is a place, or several where channels are
 * few; each of those then gives a part of its own. */
#include "batchnorm/vector_write.cl"

#define BLOCK_ROWS 64
#define MOST_TURN_ROWS 8

/* More rows share each visit to the sums, unless the streams are written too. */
#define MEASURED_STREAMS (USES_BATCH ? BEST_STREAMS : STREAMS)

#define SWEPT_VECTORS (2048 / VEC) /* Of columns, in one sweep over a thread's rows. */

/* A vector of columns has these apart, since only the first are needed at every row. */
typedef struct {
    lane_sums sums; /* Not yet absorbed. */
    floatv pivot;
} lane_block;

typedef struct {
    floatv pivot;
    SUMS_OF(floatv);
    lane_sums lost;
} lane_moments;

/* A turn of a few `rows` in each of some `streams`, which lie `pitch` apart. */
typedef struct {
    ptrdiff_t first, pitch;
    int streams, rows, row_length;
} row_round;

/* Adds one or two vectors, which hold `width` columns from `column` on. It fetches as much as it
 * reads, but in memory's order from `next` on. */
INLINE void measure_lanes(const source *from, const row_round *round, int column, int vectors,
                          int width, bool is_safe, ptrdiff_t next, lane_block *blocks)
{
    lane_sums added[PAIR];
#pragma unroll
    for (int v = 0; v < PAIR; v++)
        if (v < vectors)
            added[v] = blocks[v].sums;
    ptrdiff_t at = round->first + column;
#pragma unroll 1
    for (int row = 0; row < round->rows; row++, at += round->row_length, next += width)
#pragma unroll
        for (int stream = 0; stream < MEASURED_STREAMS; stream++) {
            if (stream >= round->streams)
                continue;
            const ptrdiff_t apart = stream * round->pitch;
#pragma unroll
            for (int v = 0; v < PAIR; v++)
                if (v < vectors)
                    include_lanes(from, at + apart + v * VEC, is_safe, blocks[v].pivot, &added[v]);
            fetch_source(from, next + apart, vectors);
        }
#pragma unroll
    for (int v = 0; v < PAIR; v++)
        if (v < vectors)
            blocks[v].sums = added[v];
}

/* Rows that are a turn in themselves leave little time for each pair, so their loop is plain. */
OUTLINE void measure_long_rows(source from, row_round round, int first, int columns,
                               lane_block *blocks)
{
    round.rows = 1;
    round.streams = MEASURED_STREAMS;
#pragma unroll 1
    for (int c = 0; c < columns; c += PAIR * VEC, round.first += PAIR * VEC, blocks += PAIR)
        measure_lanes(&from, &round, first, PAIR, PAIR * VEC, true, round.first + first + TURN,
                      blocks);
}

/* The `columns` from `first` on. */
INLINE void measure_round(const source *from, const row_round *round, int first, int columns,
                          lane_block *blocks)
{
    const ptrdiff_t turn = (ptrdiff_t)round->rows * round->row_length;
    const ptrdiff_t end = round->first + (round->streams - 1) * round->pitch + turn;
    const ptrdiff_t next = round->first + first + TURN + (round->rows > 1 ? turn : 0);
    int c = 0;
    if (round->rows == 1 && round->streams == MEASURED_STREAMS) {
        c = columns - columns % (PAIR * VEC);
        measure_long_rows(*from, *round, first, c, blocks);
    }
    for (; columns - c >= PAIR * VEC; c += PAIR * VEC)
        measure_lanes(from, round, first + c, PAIR, PAIR * VEC, true, next + c * round->rows,
                      blocks + c / VEC);
    for (; c < columns; c += VEC)
        measure_lanes(from, round, first + c, 1, MIN(columns - c, VEC), from->count - end >= VEC,
                      next + c * round->rows, blocks + c / VEC);
}

/* `count` is all the rows so far. */
INLINE void absorb_blocks(int vectors, float count, lane_block *blocks, lane_moments *totals)
{
#pragma unroll 1
    for (int v = 0; v < vectors; v++) {
        lane_moments total = totals[v];
        ABSORB(floatv, total, total.lost, count, blocks[v].sums);
        const lane_block next = {{0.0f}, total.pivot};
        totals[v] = total;
        blocks[v] = next;
    }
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
    lane_block blocks[SWEPT_VECTORS];
    lane_moments totals[SWEPT_VECTORS];
    for (int c = 0; c < columns; c += VEC) {
        const floatv pivot = load_at(from, from->input, start + first + c, false);
        const lane_block block = {{0.0f}, pivot};
        const lane_moments total = {pivot};
        blocks[c / VEC] = block;
        totals[c / VEC] = total;
    }

    const int turn = MIN(MAX(TURN / row_length, 1), MOST_TURN_ROWS);
    const index_t stream_rows = rounds_in(count / turn, MEASURED_STREAMS) * turn;
    row_round round = {start, (ptrdiff_t)stream_rows * row_length, MEASURED_STREAMS, turn,
                       row_length};
    for (index_t done = 0, absorbed = 0; done < count;) {
        if (done >= stream_rows * MEASURED_STREAMS) {
            round.first = start + (ptrdiff_t)done * row_length;
            round.streams = 1;
            round.rows = MIN(count - done, MOST_TURN_ROWS);
        }
        done += round.streams * round.rows;
        measure_round(from, &round, first, columns, blocks);
        if (done - absorbed >= BLOCK_ROWS || done == count) {
            absorb_blocks(CEIL_DIV(columns, VEC), done, blocks, totals);
            absorbed = done;
        }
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

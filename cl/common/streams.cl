/* A core fetches only so far ahead in one stream of reads, and starts anew at each page. It gets up
 * to half as much again from memory if it takes short turns among a few distant streams. */
#include "common/seats.cl"

#define BEST_STREAMS 4
#define TURN (512 / (int)sizeof(element_t))

/* Some of a tensor's rows. */
typedef struct {
    index_t first, count;
} row_span;

/* One of the `streams` in a seat's share. None is longer than an earlier one. */
INLINE row_span span_of(index_t rows, int seat, int stream, int streams)
{
    const index_t pieces = get_global_size(0) * streams, piece = seat * streams + stream;
    const index_t first = cut_start(rows, pieces, piece);
    const row_span span = {first, cut_start(rows, pieces, piece + 1) - first};
    return span;
}

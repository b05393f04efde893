/* The channels of one cell, with channels last.
 *
 * Defines: PITCH, the elements of a cell. */
#include "common/vector.cl"

#define CELL_VECTORS CEIL_DIV(PITCH, VEC)

/* The vectors of channels that go together: others must not come between a line's. */
#define TOGETHER (PITCH % LINE_ELEMENTS == 0 ? LINE_VECTORS : 1)

INLINE bool can_stream_cells(const __global element_t *cells)
{
    return PITCH % LINE_ELEMENTS == 0 && (size_t)cells % LINE_BYTES == 0;
}

/* The cell's channels from `first` on, as far as it has any. */
INLINE void store_together(const floatv values[TOGETHER], ptrdiff_t first, bool streams,
                           __global element_t *cell)
{
    if (streams && PITCH % LINE_ELEMENTS == 0) {
#pragma unroll
        for (int v = 0; v < TOGETHER; v++)
            stream_vector(values[v], cell + first + v * VEC);
        return;
    }
    fetch_further(cell + first);
#pragma unroll
    for (int v = 0; v < TOGETHER; v++)
        store_first(values[v], PITCH % VEC == 0 ? VEC : PITCH - first, cell + first + v * VEC);
}

/* Channels-first planes with a lane for each: stretches of VEC planes at a time are transposed into
 * a thread's memory, and back. */
#include "common/writer.cl"

/* `offset` is in bytes. */
#define CELL_AT(cells, offset) (*(__global floatv *)((__global char *)(cells) + (offset)))

/* SIDE neighbours from each of the planes that go side by side in one row of a transpose. */
INLINE floatv load_sides(const __global element_t *at, index_t pitch)
{
#if VEC == 16
    typedef struct __attribute__((packed)) {
        PASTE(ELEMENT_TYPE, SIDE) elements;
    } unaligned_side;
    return decode((elementv)(((const __global unaligned_side *)at)->elements,
                             ((const __global unaligned_side *)(at + SIDE * pitch))->elements));
#else
    return load_vector(at);
#endif
}

OUTLINE floatv load_last_sides(const __global element_t *at, index_t pitch,
                               const __global element_t *end)
{
#if VEC == 16
    return (floatv)(load_before(at, end).lo, load_before(at + SIDE * pitch, end).lo);
#else
    return load_before(at, end);
#endif
}

/* `count` neighbours from each of VEC planes that lie `pitch` apart. It writes whole blocks of SIDE
 * cells. Meanwhile it fetches as many elements from `next` on. */
OUTLINE void gather_planes(const __global element_t *planes, const __global element_t *end,
                           index_t pitch, int count, const __global element_t *next,
                           __global floatv *cells)
{
    const bool is_safe = end - planes >= (VEC - 1) * pitch + count + SIDE;
    const bool fits_inner_cache = count * sizeof(floatv) <= 6144;
    for (int first = 0; first < count; first += SIDE, next += SIDE * VEC) {
#pragma unroll
        for (int i = 0; i < SIDE * VEC; i += LINE_ELEMENTS)
            if (fits_inner_cache)
                fetch_near(next + i);
            else
                fetch_ahead(next + i);
        floatv rows[SIDE];
#pragma unroll
        for (int j = 0; j < SIDE; j++)
            rows[j] = is_safe ? load_sides(planes + j * pitch + first, pitch)
                              : load_last_sides(planes + j * pitch + first, pitch, end);
        transpose_squares(rows);
#pragma unroll
        for (int j = 0; j < SIDE; j++)
            cells[first + j] = rows[j];
    }
}

/* The reverse, for planes of `count` cells that follow one another. It writes up to a vector more.
 */
OUTLINE void join_planes(const __global floatv *cells, int count, __global float *planes)
{
    /* Backwards, since a plane's last vector overhangs the next plane's start. */
    for (int first = (count - 1) / VEC * VEC; first >= 0; first -= VEC)
#pragma unroll 1
        for (int square = 0; square < SQUARES; square++) {
            floatv rows[SIDE];
            cells_to_rows(cells + first, square, rows);
#pragma unroll
            for (int j = 0; j < SIDE; j++)
                store_global_floats(rows[j], planes + (square * SIDE + j) * count + first);
        }
}

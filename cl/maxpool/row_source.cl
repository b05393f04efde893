/* The rows of a tensor, for a kernel that reads a little past each one's ends, and takes a row of
 * padding like any other.
 *
 * Defines: PITCH, the elements of a cell. */
#include "common/layout.cl"
#include "common/vector.cl"

/* A row's number in its tensor, or -1 if it is padding. */
INLINE index_t row_number(index_t plane, int y, int z, int3 size)
{
    return is_inside((int3)(0, y, z), size) ? (plane * size.z + z) * size.y + y : -1;
}

typedef struct {
    const __global element_t *tensor, *padding;
    int3 size;
    index_t rows;
    int rows_in_reach; /* Of the stray reads. */
} row_source;

/* The stray reads go up to `margin` vectors. */
INLINE row_source open_source(const __global element_t *tensor, const __global floatv *padding,
                              index_t planes, int3 size, int margin)
{
    const row_source opened = {tensor, (const __global element_t *)padding, size,
                               planes * size.z * size.y, CEIL_DIV(margin * VEC, size.x * PITCH)};
    return opened;
}

OUTLINE void copy_row(const __global element_t *from, int count, __global element_t *to)
{
    for (int i = 0; i < count; i++)
        to[i] = from[i];
}

/* A row near one of the tensor's ends is read from a `copy`. It lowers `count` to the rows from
 * this one on, `stride` apart, that can be read where they are. */
INLINE const __global element_t *find_row(const row_source *from, index_t plane, int y, int z,
                                          int stride, __global floatv *copy, int *count)
{
    const index_t number = row_number(plane, y, z, from->size);
    const index_t safe_rows = from->rows - from->rows_in_reach - number;
    const __global element_t *row = from->tensor + (ptrdiff_t)number * from->size.x * PITCH;
    if (number >= from->rows_in_reach && safe_rows > 0) {
        *count = MIN(*count, CEIL_DIV(MIN(from->size.y - y, safe_rows), stride));
        return row;
    }
    *count = 1;
    if (number < 0 || number >= from->rows)
        return from->padding;
    copy_row(row, from->size.x * PITCH, (__global element_t *)copy);
    return (__global element_t *)copy;
}

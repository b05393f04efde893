/* Brings input of any layout and dtype into a patch: float vectors that run along channels, one
 * for each cell, with the padding filled in.
 *
 * Taps can be folded into the channels. Folded channel f * IN_CHANNELS + c is channel c, shifted by
 * DILATION times the coordinates of fold f.
 *
 * Defines: FOLDS, and SPACING (input elements from one cell to the next), for each axis. */
#include "common/vector_fusion.cl"
#include "conv3d/guard.cl"
#include "conv3d/lattice.cl"

#define FOLDS (FOLDS_D * FOLDS_H * FOLDS_W)
#define INPUT_PITCH (CHANNELS_LAST ? ALL_IN_CHANNELS : 1)

#define IS_WHOLE (IN_CHANNELS % VEC == 0) /* All of a vector's lanes are of one fold. */

/* In channels-last input, a vector is made of at most this many stretches of memory. */
#define STRETCHES                                                                                  \
    (FOLDS == 1 || IN_CHANNELS % VEC == 0 ? 1 : MIN(FOLDS, (VEC - 2) / IN_CHANNELS + 2))

/* One vector of folded channels of one image. */
typedef struct {
    indexv origin; /* Each lane's element at coordinates 0. */
    intv z, y, x;  /* Each lane's shift. */
    intv live;
    const __global element_t *tensor;
    twins gate;
    index_t elements;
    int3 size;
    int skipped; /* Channels of the first lane's fold that come before it. */
} source;

/* The folded channels from `first` on, of which `count` exist, counted from a group's start. */
INLINE source open_source(const __global element_t *tensor, const geometry *shape, index_t image,
                          int group, int first, int count)
{
    const index_t volume = volume_of(shape->input);
    const intv folded = first + lane_numbers();
    const intv fold = FOLDS > 1 ? folded / IN_CHANNELS : (intv)0;
    const intv channel = group * IN_CHANNELS + folded - fold * IN_CHANNELS;

    source from;
    from.z = fold / (FOLDS_W * FOLDS_H) * DILATION_D;
    from.y = fold / FOLDS_W % FOLDS_H * DILATION_H;
    from.x = fold % FOLDS_W * DILATION_W;
    const indexv shift =
        (convert_indexv(from.z) * shape->input.y + convert_indexv(from.y)) * shape->input.x +
        convert_indexv(from.x);
    from.origin = image * ALL_IN_CHANNELS * volume + shift * INPUT_PITCH +
                  convert_indexv(channel) * (CHANNELS_LAST ? 1 : volume);
    from.live = lane_numbers() < count;
    from.tensor = tensor;
    from.gate = shape->gate;
    from.elements = shape->batch * volume * ALL_IN_CHANNELS;
    from.size = shape->input;
    from.skipped = first % IN_CHANNELS;
    return from;
}

INLINE intv magnitude_of(floatv values)
{
    return as_intv(values) & MAGNITUDE_BITS;
}

INLINE intv lanes_inside(intv coordinates, int size)
{
    return as_uintv(coordinates) < (uint)size;
}

/* One row of cells. Whole vectors are read and then masked, so reads stray past the row. */
typedef struct {
    indexv start; /* Each lane's first element, or a harmless one if the lane is not live. */
    intv x, live;
    const __global element_t *tensor;
    twins gate;
    int width;
} source_row;

INLINE intv live_at(const source_row *row, int cell)
{
    return row->live & lanes_inside(row->x + cell * SPACING_W, row->width);
}

/* For the rows at the tensor's two ends, where a stray read would leave it. */
OUTLINE void gather_by_element(const source_row *row, int count, __global floatv *cells)
{
    const index_t *start = (const index_t *)&row->start;
    for (int cell = 0; cell < count; cell++) {
        const intv live = live_at(row, cell);
        const index_t along = (index_t)cell * SPACING_W * INPUT_PITCH;
#pragma unroll 1
        for (int lane = 0; lane < VEC; lane++)
            ((__global float *)&cells[cell])[lane] =
                ((const int *)&live)[lane]
                    ? read_element(row->gate, row->tensor + start[lane] + along)
                    : 0.0f;
    }
}

INLINE void gather_channels_last(const source_row *row, int skipped, int count,
                                 __global floatv *cells)
{
    const __global element_t *stretch[STRETCHES];
    int first_lane[STRETCHES];
#pragma unroll
    for (int i = 0; i < STRETCHES; i++) {
        first_lane[i] = i == 0 ? 0 : MIN(i * IN_CHANNELS - skipped, VEC - 1);
        stretch[i] = row->tensor + ((const index_t *)&row->start)[first_lane[i]] - first_lane[i];
    }
    for (int cell = 0; cell < count; cell++) {
        const index_t along = (index_t)cell * SPACING_W * INPUT_PITCH;
        floatv values = read_vector(row->gate, stretch[0] + along);
#pragma unroll
        for (int i = 1; i < STRETCHES; i++)
            values = lane_numbers() >= first_lane[i] ? read_vector(row->gate, stretch[i] + along)
                                                     : values;
        cells[cell] = live_at(row, cell) ? values : (floatv)0.0f;
    }
}

INLINE void gather_channels_first(const source_row *row, int count, __global floatv *cells)
{
    const index_t *start = (const index_t *)&row->start;
    const int *live = (const int *)&row->live, *left = (const int *)&row->x;
#pragma unroll 1
    for (int square = 0; square < SQUARES; square++)
        for (int first = 0; first < count; first += VEC) {
            floatv rows[SIDE];
#pragma unroll
            for (int j = 0; j < SIDE; j++) {
                const int lane = square * SIDE + j;
                const intv x = left[FOLDS_W > 1 && !IS_WHOLE ? lane : 0] +
                               (first + lane_numbers()) * SPACING_W;
                const intv is_real =
                    lanes_inside(x, row->width) & (IS_WHOLE ? live[0] : live[lane]);
                const __global element_t *at = row->tensor + start[lane] + first * SPACING_W;
                fetch_near(at + 2 * VEC * SPACING_W);
                rows[j] = j < FOLDS * ALL_IN_CHANNELS
                              ? as_floatv(as_intv(read_every(row->gate, at, SPACING_W)) & is_real)
                              : (floatv)0.0f;
            }
            rows_to_cells(rows, square, cells + first);
        }
}

/* It may write up to VEC - 1 cells past `count`. */
INLINE void gather_row(const source *from, int3 at, int count, __global floatv *cells)
{
    source_row row;
    row.live = from->live & lanes_inside(at.z + from->z, from->size.z) &
               lanes_inside(at.y + from->y, from->size.y);
    row.start = convert_indexv(row.live) ? from->origin + position_of(at, from->size) * INPUT_PITCH
                                         : (indexv)VEC;
    row.x = at.x + from->x;
    row.tensor = from->tensor;
    row.gate = from->gate;
    row.width = from->size.x;

    const index_t reach = CHANNELS_LAST ? (index_t)(count - 1) * SPACING_W * INPUT_PITCH + VEC
                                        : (index_t)CEIL_DIV(count, VEC) * VEC * SPACING_W;
    if (any_lane(convert_intv((row.start < VEC) | (row.start + reach > from->elements)))) {
        const source_row copy = row; /* Lets `row` stay in registers. */
        gather_by_element(&copy, count, cells);
    } else if (CHANNELS_LAST) {
        gather_channels_last(&row, from->skipped, count, cells);
    } else {
        gather_channels_first(&row, count, cells);
    }
}

/* `size` cells from coordinates `at` on, with rows `pitch` apart. The patch needs VEC to spare. */
OUTLINE void gather_patch(const source *opened, int3 at, int3 size, int pitch,
                          __global floatv *patch)
{
    const source from = *opened;
    for (int z = 0; z < size.z; z++)
        for (int y = 0; y < size.y; y++)
            gather_row(&from, at + (int3)(0, y, z) * AXES(SPACING), size.x,
                       patch + (z * size.y + y) * pitch);
}

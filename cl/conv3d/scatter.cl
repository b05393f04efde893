/* Writes float vectors that run along channels to an output of any layout and dtype. */
#include "conv3d/destination.cl"

/* Whether scatter_row's whole vectors are aligned within the tensor. */
#define SCATTERS_ALIGNED                                                                           \
    (CHANNELS_LAST ? OUT_CHANNELS % VEC == 0                                                       \
                   : OUTPUT_STEP_W == 1 && volume_of(tensor_size) % VEC == 0)

/* One vector of channels of one image. */
typedef struct {
    lane_terms terms;
    destination output;
    index_t image;
    int channel, lanes;
} sink;

/* The channels from `first` on, of which `count` exist, counted from a group's start. */
INLINE sink open_sink(const destination *output, index_t image, int group, int first, int count)
{
    const int channel = group * OUT_CHANNELS + first;
    const sink to = {load_terms(output, channel, count), *output, image, channel,
                     OUT_CHANNELS % VEC == 0 ? VEC : MIN(count, VEC)};
    return to;
}

INLINE void scatter_channels_last(const sink *to, __global element_t *row, int count,
                                  const __global floatv *sums)
{
    for (int i = 0; i < count; i++)
        write_outputs(&to->output, with_terms(sums[i], &to->terms), to->lanes,
                      row + (index_t)i * OUTPUT_STEP_W * ALL_OUT_CHANNELS, 1, 0);
}

/* `count` neighbours in one channel. */
INLINE void write_stretch(const sink *to, const floatv *values, int count, __global element_t *at)
{
#pragma unroll 1
    for (; count >= VEC; count -= VEC, at += VEC * OUTPUT_STEP_W)
        write_outputs(&to->output, *values++, VEC, at, OUTPUT_STEP_W, 0);
    if (count > 0)
        write_outputs(&to->output, *values, count, at, OUTPUT_STEP_W, 0);
}

/* Memory takes a stretch of one channel far faster than a line of each by turns. */
#define STRETCH_VECTORS 16

INLINE void scatter_channels_first(const sink *to, __global element_t *row, int count,
                                   const __global floatv *sums)
{
    const index_t volume = volume_of(to->output.size);
    const int to_boundary = to->output.streams ? elements_to_boundary(row) : 0;
#pragma unroll 1
    for (int square = 0; square * SIDE < to->lanes; square++) {
        const int lanes = OUT_CHANNELS % SIDE == 0 ? SIDE : MIN(to->lanes - square * SIDE, SIDE);
        const float *scale = (const float *)&to->terms.scale + square * SIDE;
        const float *shift = (const float *)&to->terms.shift + square * SIDE;
        for (int first = 0, length; first < count; first += length) {
            length = MIN(first == 0 && to_boundary > 0 ? to_boundary : STRETCH_VECTORS * VEC,
                         count - first);
            floatv stretches[SIDE][STRETCH_VECTORS];
#pragma unroll 1
            for (int i = 0; i * VEC < length; i++) {
                floatv rows[SIDE];
                cells_to_rows(sums + first + i * VEC, square, rows);
#pragma unroll
                for (int j = 0; j < SIDE; j++)
                    stretches[j][i] = (IS_SCALED ? rows[j] * scale[j] : rows[j]) + shift[j];
            }
#pragma unroll 1
            for (int j = 0; j < lanes; j++)
                write_stretch(to, stretches[j], length,
                              row + (square * SIDE + j) * volume + first * OUTPUT_STEP_W);
        }
    }
}

/* Whether rows of outputs as wide as this follow one another in memory, and can go as one. */
INLINE bool rows_join(const destination *output, int width)
{
    return OUTPUT_STEP_W == 1 && OUTPUT_STEP_H == 1 && width == output->size.x;
}

/* `count` outputs of one class along the width. It may read up to VEC - 1 sums past `count`. */
OUTLINE void scatter_row(const sink *opened, int3 at, int count, const __global floatv *sums)
{
    const sink to = *opened;
    __global element_t *row = output_at(&to.output, to.image, to.channel, at);
    if (CHANNELS_LAST)
        scatter_channels_last(&to, row, count, sums);
    else
        scatter_channels_first(&to, row, count, sums);
}

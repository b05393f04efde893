/* The tensors of a convolution, and its steps on single elements.
 *
 * A "place" is an output position, counted through the whole batch. A phase of an input gradient
 * (see weights.cl) has its outputs SPREAD apart in the tensor.
 *
 * Defines: STRIDE, DILATION and SPREAD for each axis; GROUPS; IS_SCALED, for a folded batch norm;
 * and those of the included files. */
#include "common/fusion.cl"
#include "conv3d/weights.cl"

#define ALL_IN_CHANNELS (GROUPS * IN_CHANNELS)
#define ALL_OUT_CHANNELS (GROUPS * OUT_CHANNELS)
#define IS_PHASED (SPREAD_D > 1 || SPREAD_H > 1 || SPREAD_W > 1)

/* The input, and how the window moves over it. */
typedef struct {
    int3 input, output;
    int3 kept;    /* The outputs that exist: in a short phase, one fewer along an axis. */
    int3 padding; /* Before. */
    int3 taps;    /* Those that are live. */
    int batch;
    twins gate;
} geometry;

#define SHAPE_ARGS                                                                                 \
    const __global element_t *twin, index_t twin_offset, int3 input_size, int3 output_size,        \
        int3 missing, int3 padding, int3 live_taps, int batch
#define GEOMETRY                                                                                   \
    {                                                                                              \
        input_size, output_size, IS_PHASED ? output_size - missing : output_size, padding,         \
            LIVE_TAPS(live_taps), batch,                                                           \
        {                                                                                          \
            input + input_offset, twin + twin_offset                                               \
        }                                                                                          \
    }

/* The parameters that most kernels open with. `twin` is the residual, or the saved output. */
#define CONV_ARGS                                                                                  \
    const __global element_t *input, index_t input_offset, const __global float *packed,           \
        index_t packed_offset, const __global element_t *bias, index_t bias_offset,                \
        const __global float *scales, __global element_t *output, index_t output_offset,           \
        int3 tensor_size, SHAPE_ARGS

/* Zero in the padding. Channels are counted over all groups, here and below. */
INLINE float load_input(const __global element_t *input, const geometry *shape, index_t image,
                        int channel, int3 at)
{
    if (!is_inside(at, shape->input))
        return 0.0f;
    const __global element_t *element =
        input + element_of(image, channel, position_of(at, shape->input), ALL_IN_CHANNELS,
                           volume_of(shape->input));
    return read_element(shape->gate, element);
}

typedef struct {
    __global element_t *tensor;     /* At the phase's first output. */
    const __global element_t *bias; /* May be null. */
    const __global float *scales;   /* One for each channel, and then as many shifts. */
    twins residual;
    int3 size;
    bool streams;
} destination;

#define DESTINATION(streams)                                                                       \
    {output + output_offset,                                                                       \
     bias ? bias + bias_offset : 0,                                                                \
     scales,                                                                                       \
     {output + output_offset, twin + twin_offset},                                                 \
     FLIPPED ? tensor_size : output_size,                                                          \
     streams}

INLINE __global element_t *output_at(const destination *to, index_t image, int channel, int3 at)
{
    return to->tensor + element_of(image, channel, position_of(at * AXES(SPREAD), to->size),
                                   ALL_OUT_CHANNELS, volume_of(to->size));
}

/* What makes a channel's sum its output: a factor (x), and then a term (y). */
INLINE float2 channel_terms(const destination *to, int channel)
{
    const float bias = to->bias ? load_element(to->bias + channel) : 0.0f;
    if (!IS_SCALED)
        return (float2)(1.0f, bias);
    const float scale = to->scales[channel];
    return (float2)(scale, bias * scale + to->scales[(index_t)ALL_OUT_CHANNELS + channel]);
}

/* An output that does not exist is ignored. */
INLINE void write_output(const destination *to, const geometry *shape, index_t image, int channel,
                         int3 at, float sum)
{
    if (!is_inside(at, shape->kept))
        return;
    __global element_t *element = output_at(to, image, channel, at);
    const float2 terms = channel_terms(to, channel);
    store_element(fuse_element(sum * terms.x + terms.y, to->residual, element), element);
}

/* Splits an element of a matrix of places, or tiles, by channels into those two (x and y).
 * Neighbours in such a matrix are neighbours in the tensor's own layout. */
INLINE int2 locate(int element, int places, int channels)
{
    return CHANNELS_LAST ? (int2)(element / channels, element % channels)
                         : (int2)(element % places, element / places);
}

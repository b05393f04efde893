/* What batch norm makes of a channel's moments: its column of the table, and either its moving
 * statistics or its parameters' gradients.
 *
 * The table has rows of means, scales, shifts and gains. The output is (x - mean) * scale + shift,
 * and the input's gradient is that plus gain * g. */
#include "batchnorm/moments.cl"

/* Past the last channel a row starts over, for vectors that run on into the next place. */
#define TABLE_PITCH(channels) ((index_t)(channels) + 80)

/* With no table there are no parameters, and only beta's gradient can be asked. */
typedef struct {
    __global float *table;
    const __global float *gamma, *beta;
    __global float *moving_mean, *moving_variance;
    __global float *gamma_gradient, *beta_gradient; /* May be null. */
    float eps;
    float momentum, update; /* The weights of the old and the new value. */
    bool accumulate;
} parameters;

#define PARAMETER_ARGS                                                                             \
    __global float *table, const __global float *gamma, const __global float *beta,                \
        __global float *moving_mean, __global float *moving_variance,                              \
        __global float *gamma_gradient, index_t gamma_offset, __global float *beta_gradient,       \
        index_t beta_offset, float eps, float momentum, float update, int accumulate
#define PARAMETERS                                                                                 \
    {table,                                                                                        \
     gamma,                                                                                        \
     beta,                                                                                         \
     moving_mean,                                                                                  \
     moving_variance,                                                                              \
     gamma_gradient ? gamma_gradient + gamma_offset : 0,                                           \
     beta_gradient ? beta_gradient + beta_offset : 0,                                              \
     eps,                                                                                          \
     momentum,                                                                                     \
     update,                                                                                       \
     accumulate}

/* The tensors. `twin` is the residual, or the saved output. */
#define INPUT_ARGS                                                                                 \
    const __global element_t *input, index_t input_offset, const __global element_t *gradient,     \
        index_t gradient_offset, const __global element_t *twin, index_t twin_offset, int batch,   \
        int channels, index_t volume

/* For floats and vectors. With moving statistics, the input's gradient does not depend on x. */
#define RESULT_OF(x, gradient, mean, scale, shift, gain)                                           \
    (!UNDOES       ? ((x) - (mean)) * (scale) + (shift)                                            \
     : !USES_BATCH ? (gain) * (gradient)                                                           \
                   : ((x) - (mean)) * (scale) + (shift) + (gain) * (gradient))

INLINE void put_gradient(const parameters *layer, __global float *gradient, int channel,
                         float value)
{
    if (gradient)
        gradient[channel] = layer->accumulate ? gradient[channel] + value : value;
}

/* `batch` is all zeros if nothing was measured. */
INLINE void conclude_channel(const parameters *layer, const moments *batch, int channel,
                             int channels)
{
    if (UNDOES)
        put_gradient(layer, layer->beta_gradient, channel, batch->gradients);
    if (!layer->table)
        return;

    const float old_mean = layer->moving_mean[channel];
    const float old_variance = layer->moving_variance[channel];
    const float offset = USES_BATCH ? batch->sum / batch->count : old_mean - batch->pivot;
    const float mean = USES_BATCH ? batch->pivot + offset : old_mean;
    const float spread = batch->squares - offset * batch->sum;
    const float squares = spread < 0.0f ? 0.0f : spread;
    const float deviation = sqrt((USES_BATCH ? squares / batch->count : old_variance) + layer->eps);
    const float gain = layer->gamma[channel] / deviation;
    float scale = gain, shift = layer->beta[channel];
    if (UNDOES) {
        const float gamma_gradient = (batch->products - offset * batch->gradients) / deviation;
        put_gradient(layer, layer->gamma_gradient, channel, gamma_gradient);
        scale = -gain * (gamma_gradient / batch->count) / deviation;
        shift = -gain * (batch->gradients / batch->count);
    } else if (USES_BATCH) {
        const float unbiased = squares / MAX(batch->count - 1.0f, 1.0f);
        layer->moving_mean[channel] = layer->momentum * old_mean + layer->update * mean;
        layer->moving_variance[channel] = layer->momentum * old_variance + layer->update * unbiased;
    }
    const index_t pitch = TABLE_PITCH(channels);
    for (index_t i = channel; i < pitch; i += channels) {
        layer->table[i] = mean;
        layer->table[pitch + i] = scale;
        layer->table[2 * pitch + i] = shift;
        layer->table[3 * pitch + i] = gain;
    }
}

/* A work-item concludes one channel from its parts, which go by part and then channel. */
__kernel void conclude(PARAMETER_ARGS, const __global moments *parts, int part_count, int channels)
{
    const int channel = get_global_id(0);
    if (channel >= channels)
        return;
    const parameters layer = PARAMETERS;
    moments batch = {0.0f};
    if (part_count > 0)
        batch = join_moments(parts + channel, part_count, channels);
    conclude_channel(&layer, &batch, channel, channels);
}

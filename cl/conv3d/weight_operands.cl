/* The tensors of a weight gradient: the input, and the output's gradient. Include it first.
 *
 * Its long sums are cut into parts, each a whole weight tensor of floats, which are then joined in
 * order. That needs no atomics, and gives the same bits on each run. */
#define IS_GATED 0 /* It is the output's gradient that goes through the gate, not the input. */
#include "conv3d/operands.cl"

#define GRADIENT_ARGS                                                                              \
    const __global element_t *input, index_t input_offset, const __global element_t *gradient,     \
        index_t gradient_offset, SHAPE_ARGS
#define GRADIENT_GATE {gradient + gradient_offset, twin + twin_offset}
#define RESULT_ARGS __global float *result, index_t result_offset, int accumulate

#define ALL_WEIGHTS ((index_t)ALL_OUT_CHANNELS * IN_CHANNELS * volume_of(AXES(KERNEL)))

INLINE const __global element_t *gradient_at(twins gate, const geometry *shape, index_t image,
                                             int channel, index_t position)
{
    return gate.tensor +
           element_of(image, channel, position, ALL_OUT_CHANNELS, volume_of(shape->output));
}

INLINE float load_gradient(twins gate, const __global element_t *at)
{
    const float value = load_element(at);
    if (!ACTIVATION)
        return value;
    const float saved = load_element(twin_of(gate, at));
    return UNDO(float, value, saved);
}

INLINE void put_sum(float sum, bool accumulate, __global float *at)
{
    *at = accumulate ? *at + sum : sum;
}

INLINE float sum_parts(const __global float *first, int count, index_t step)
{
    float sum = 0.0f;
    for (int part = 0; part < count; part++)
        sum += first[part * step];
    return sum;
}

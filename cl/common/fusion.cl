/* An operator's residual and activation, and how its gradients undo the activation. The macros
 * serve floats and vectors alike, and NaN stays NaN in both.
 *
 * Defines: ACTIVATION, a mycel_activation, and SLOPE_BITS, the leaky one's float; RESIDUAL; and
 * UNDOES, which is 1 in a gradient's kernels. */
#include "common/element.cl"

#define RELU 1
#define RELU6 2
#define LEAKY_RELU 3

#ifndef IS_GATED
#define IS_GATED (UNDOES && ACTIVATION)
#endif

#define BELOW_ZERO(type, x) (ACTIVATION == LEAKY_RELU ? (x) * as_float(SLOPE_BITS) : (type)0.0f)
#define FROM_SIX(type, test, then, otherwise)                                                      \
    (ACTIVATION == RELU6 ? ((test) >= 6.0f ? (type)(then) : (otherwise)) : (otherwise))

#define ACTIVATE(type, x)                                                                          \
    (ACTIVATION && !UNDOES ? ((x) < 0.0f ? BELOW_ZERO(type, x) : FROM_SIX(type, x, 6.0f, x)) : (x))

#define UNDO(type, gradient, saved)                                                                \
    ((saved) <= 0.0f ? BELOW_ZERO(type, gradient) : FROM_SIX(type, saved, 0.0f, gradient))

/* Two tensors of one shape: an output and its residual, or an output's gradient and the saved
 * output, which make a "gate". */
typedef struct {
    const __global element_t *tensor, *twin;
} twins;

INLINE const __global element_t *twin_of(twins pair, const __global element_t *at)
{
    return pair.twin + (at - pair.tensor);
}

INLINE bool adds_in_place(twins residual)
{
    return RESIDUAL && residual.twin == residual.tensor;
}

/* The loads that go through a gate are named read_. */
INLINE float read_element(twins gate, const __global element_t *at)
{
    const float value = load_element(at);
    if (!IS_GATED)
        return value;
    const float saved = load_element(twin_of(gate, at));
    return UNDO(float, value, saved);
}

/* The last steps of the output that goes `at`. */
INLINE float fuse_element(float value, twins residual, const __global element_t *at)
{
    if (RESIDUAL)
        value += load_element(twin_of(residual, at));
    return ACTIVATE(float, value);
}

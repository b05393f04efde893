#include "runtime/header.h"

#include "runtime/error.h"
#include "runtime/tensor.h"

#include <string.h>

mycel_status myc_check_pass(mycel_pass pass)
{
    if ((unsigned)pass > MYCEL_BACKWARD_WEIGHT)
        return REFUSE("pass is %d; it must be a mycel_pass", (int)pass);
    return MYCEL_OK;
}

mycel_status myc_header_set(problem_header *header, mycel_pass pass, const mycel_fusion *fusion)
{
    TRY(myc_check_pass(pass));
    if ((unsigned)fusion->activation > MYCEL_LEAKY_RELU)
        return REFUSE("activation is %d; it must be a mycel_activation", (int)fusion->activation);
    if (!(fusion->slope >= 0 && fusion->slope <= 1))
        return REFUSE("slope is %g; it must be in [0, 1]", fusion->slope);

    const float slope = fusion->activation == MYCEL_LEAKY_RELU ? (float)fusion->slope : 0;
    int32_t bits = 0;
    memcpy(&bits, &slope, sizeof bits);
    header->pass = pass;
    header->has_residual = fusion->residual && pass == MYCEL_FORWARD;
    /* A slope of 0 would turn infinity into NaN. */
    header->activation =
        fusion->activation == MYCEL_LEAKY_RELU && slope == 0 ? MYCEL_RELU : fusion->activation;
    header->slope_bits = slope == 0 ? 0 : bits;
    return MYCEL_OK;
}

mycel_status myc_check_residual(const mycel_fusion *fusion, const mycel_tensor *residual,
                                const mycel_tensor *output)
{
    if (fusion->residual != (residual != nullptr))
        return REFUSE("residual is %s; it must be given exactly when fusion.residual is true",
                      residual ? "given" : "missing");
    return myc_check_tensor_is("residual", residual, output->dtype, &output->shape);
}

mycel_status myc_check_output_gradient(const mycel_fusion *fusion, const mycel_tensor *expected,
                                       const mycel_tensor **output,
                                       const mycel_tensor *output_gradient,
                                       const mycel_tensor *residual_gradient)
{
    if (fusion->activation == MYCEL_NO_ACTIVATION)
        *output = nullptr;
    else if (!*output)
        return REFUSE("output is NULL; it must be the forward call's, to undo the activation");
    if (residual_gradient && !fusion->residual)
        return REFUSE("the residual's gradient is asked for; fusion.residual must then be true");
    TRY(myc_check_tensor_is("output", *output, expected->dtype, &expected->shape));
    TRY(myc_check_tensor_is("output_gradient", output_gradient, expected->dtype, &expected->shape));
    return myc_check_tensor_is("the residual's gradient", residual_gradient, expected->dtype,
                               &expected->shape);
}

/* Appends " --option word", unless it is the first of `choices`. */
static void describe_choice(const char *option, const char *choices, int64_t index, char *text,
                            size_t capacity)
{
    if (index > 0)
        myc_append(text, capacity, " --%s %s", option, myc_word_at(choices, index).text);
}

void myc_describe_header(const problem_header *header, int axes, char *text, size_t capacity)
{
    float slope = 0;
    memcpy(&slope, &(int32_t){(int32_t)header->slope_bits}, sizeof slope);
    if (header->has_residual)
        myc_append(text, capacity, " --with-residual");
    describe_choice("activation", ACTIVATIONS, header->activation, text, capacity);
    if (header->activation == MYCEL_LEAKY_RELU && slope != (float)DEFAULT_SLOPE)
        myc_append(text, capacity, " --slope %s", myc_real_text(slope).text);
    describe_choice("data-format", LAYOUTS(axes), header->channels_last, text, capacity);
    if (header->dtype != MYCEL_FLOAT32)
        myc_append(text, capacity, " --dtype %s", mycel_dtype_name((mycel_dtype)header->dtype));
    describe_choice("pass", PASSES, header->pass, text, capacity);
}

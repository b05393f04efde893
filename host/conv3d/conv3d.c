/* conv3d in one call. */
#include "conv3d/call.h"
#include "runtime/context.h"
#include "runtime/error.h"
#include "runtime/header.h"

mycel_conv3d_params mycel_conv3d_defaults(void)
{
    return (mycel_conv3d_params){
        .stride = MYCEL_LIST(1),
        .pad_mode = MYCEL_PAD_VALID,
        .padding = MYCEL_LIST(0),
        .dilation = MYCEL_LIST(1),
        .groups = 1,
        .data_format = MYCEL_CHANNELS_FIRST,
        .fusion.slope = DEFAULT_SLOPE,
        .output_padding = MYCEL_LIST(0),
    };
}

const char *mycel_conv3d_algorithm(mycel_pass pass, int index)
{
    return myc_algorithm_name(conv3d_operation(pass), index);
}

mycel_status mycel_conv3d_output_shape(const mycel_conv3d_params *params, const mycel_shape *input,
                                       const mycel_shape *weight, mycel_shape *output)
{
    REQUIRE(input);
    REQUIRE(weight);
    REQUIRE(output);
    conv3d_problem problem;
    mycel_shape shape;
    TRY(myc_conv3d_problem(params, MYCEL_FORWARD, input, weight, &problem, &shape));
    *output = shape;
    return MYCEL_OK;
}

mycel_status mycel_conv3d(mycel_context *context, const mycel_conv3d_params *params,
                          const mycel_tensor *input, const mycel_tensor *weight,
                          const mycel_tensor *bias, const mycel_tensor *output)
{
    return mycel_conv3d_residual(context, params, input, weight, bias, nullptr, output);
}

mycel_status mycel_conv3d_residual(mycel_context *context, const mycel_conv3d_params *params,
                                   const mycel_tensor *input, const mycel_tensor *weight,
                                   const mycel_tensor *bias, const mycel_tensor *residual,
                                   const mycel_tensor *output)
{
    REQUIRE(context);
    const conv3d_call call = {context, params, input, weight, bias};
    return LOCKED(context, myc_conv3d_forward(&call, residual, output));
}

mycel_status mycel_conv3d_backward(mycel_context *context, const mycel_conv3d_params *params,
                                   const mycel_tensor *input, const mycel_tensor *weight,
                                   const mycel_tensor *output, const mycel_tensor *output_gradient,
                                   const mycel_conv3d_gradients *gradients)
{
    REQUIRE(context);
    const conv3d_call call = {context, params, input, weight};
    return LOCKED(context, myc_conv3d_backward(&call, output, output_gradient, gradients));
}

mycel_status mycel_conv3d_prepare(mycel_context *context, const mycel_conv3d_params *params,
                                  mycel_pass pass, const mycel_tensor *input,
                                  const mycel_tensor *weight, mycel_plan_info *info)
{
    REQUIRE(context);
    const conv3d_call call = {context, params, input, weight};
    return LOCKED(context, myc_conv3d_prepare(&call, pass, info));
}

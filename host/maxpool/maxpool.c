/* Max pooling's entry points. */
#include "maxpool/problem.h"
#include "runtime/context.h"
#include "runtime/error.h"

#include "runtime/tensor.h"

mycel_maxpool_params mycel_maxpool_defaults(void)
{
    return (mycel_maxpool_params){
        .kernel_size = MYCEL_LIST(1),
        .stride = MYCEL_LIST(1),
        .pad_mode = MYCEL_PAD_VALID,
        .padding = MYCEL_LIST(0),
        .dilation = MYCEL_LIST(1),
        .data_format = MYCEL_CHANNELS_FIRST,
    };
}

const char *mycel_maxpool_algorithm(mycel_pass pass, int index)
{
    return myc_algorithm_name(maxpool_operation(pass), index);
}

static mycel_status output_shape(const mycel_maxpool_params *params, int axes,
                                 const mycel_shape *input, mycel_shape *output)
{
    REQUIRE(input);
    REQUIRE(output);
    maxpool_problem problem;
    return myc_maxpool_problem(params, axes, MYCEL_FORWARD, input, &problem, output);
}

static mycel_status check_tensors(const maxpool_problem *problem, const maxpool_operands *operands,
                                  const mycel_tensor *expected)
{
    TRY(myc_check_tensor_is("indices", operands->indices, MYCEL_INT64, &expected->shape));
    TRY(myc_check_tensor_is("output_gradient", operands->output_gradient, expected->dtype,
                            &expected->shape));
    if (is_gradient(problem))
        return myc_check_tensor_is("input_gradient", operands->output, expected->dtype,
                                   &operands->input->shape);
    if (problem->return_indices != (operands->indices != nullptr))
        return REFUSE("indices is %s; it must be given exactly when return_indices is true",
                      operands->indices ? "given" : "NULL");
    return myc_check_tensor_is("output", operands->output, expected->dtype, &expected->shape);
}

/* Without an output, it only prepares. */
static mycel_status call(mycel_context *context, const mycel_maxpool_params *params, int axes,
                         mycel_pass pass, const maxpool_operands *operands, mycel_plan_info *info)
{
    const mycel_tensor *input = operands->input;
    REQUIRE(context);
    REQUIRE(input);
    maxpool_problem problem;
    choice choice;
    mycel_tensor expected = {.dtype = input->dtype};
    TRY(myc_maxpool_problem(params, axes, pass, &input->shape, &problem, &expected.shape));
    TRY(myc_check_float_dtype("input", input->dtype));
    TRY(myc_choice_parse(maxpool_operation(pass), params->algorithm, &choice));
    const bool is_forward = pass == MYCEL_FORWARD;
    if (operands->output) {
        TRY(check_tensors(&problem, operands, &expected));
        problem.return_indices = operands->indices != nullptr;
    }

    const operand list[] = {
        {"input", input,
         .is_unread = !operands->output || (!is_forward && operands->indices && !input->buffer)},
        {"output", &expected, .is_unread = true},
        {is_forward ? "output" : "input_gradient", operands->output, .written = true},
        {"indices", operands->indices, .written = is_forward},
        {"output_gradient", .tensor = operands->output_gradient},
    };
    TRY(myc_check_buffers(context, list, COUNT_OF(list)));
    problem.header.dtype = input->dtype;
    problem.header.wide_index =
        myc_window_is_wide(&problem.window) || myc_needs_wide_index(list, COUNT_OF(list));
    return LOCKED(context, myc_call(context, maxpool_operation(pass), &problem, &choice,
                                    operands->output ? operands : nullptr, info));
}

static mycel_status forward(mycel_context *context, const mycel_maxpool_params *params, int axes,
                            maxpool_operands operands)
{
    const mycel_tensor *output = operands.output;
    REQUIRE(output);
    return call(context, params, axes, MYCEL_FORWARD, &operands, nullptr);
}

static mycel_status backward(mycel_context *context, const mycel_maxpool_params *params, int axes,
                             maxpool_operands operands)
{
    const mycel_tensor *output_gradient = operands.output_gradient;
    const mycel_tensor *input_gradient = operands.output;
    REQUIRE(output_gradient);
    REQUIRE(input_gradient);
    return call(context, params, axes, MYCEL_BACKWARD_DATA, &operands, nullptr);
}

mycel_status mycel_maxpool2d_output_shape(const mycel_maxpool_params *params,
                                          const mycel_shape *input, mycel_shape *output)
{
    return output_shape(params, 2, input, output);
}

mycel_status mycel_maxpool2d(mycel_context *context, const mycel_maxpool_params *params,
                             const mycel_tensor *input, const mycel_tensor *output,
                             const mycel_tensor *indices)
{
    return forward(context, params, 2, (maxpool_operands){input, output, indices});
}

mycel_status mycel_maxpool2d_backward(mycel_context *context, const mycel_maxpool_params *params,
                                      const mycel_tensor *input, const mycel_tensor *indices,
                                      const mycel_tensor *output_gradient,
                                      const mycel_tensor *input_gradient)
{
    return backward(context, params, 2,
                    (maxpool_operands){input, input_gradient, indices, output_gradient});
}

mycel_status mycel_maxpool2d_prepare(mycel_context *context, const mycel_maxpool_params *params,
                                     mycel_pass pass, const mycel_tensor *input,
                                     mycel_plan_info *info)
{
    return call(context, params, 2, pass, &(maxpool_operands){.input = input}, info);
}

mycel_status mycel_maxpool3d_output_shape(const mycel_maxpool_params *params,
                                          const mycel_shape *input, mycel_shape *output)
{
    return output_shape(params, 3, input, output);
}

mycel_status mycel_maxpool3d(mycel_context *context, const mycel_maxpool_params *params,
                             const mycel_tensor *input, const mycel_tensor *output,
                             const mycel_tensor *indices)
{
    return forward(context, params, 3, (maxpool_operands){input, output, indices});
}

mycel_status mycel_maxpool3d_backward(mycel_context *context, const mycel_maxpool_params *params,
                                      const mycel_tensor *input, const mycel_tensor *indices,
                                      const mycel_tensor *output_gradient,
                                      const mycel_tensor *input_gradient)
{
    return backward(context, params, 3,
                    (maxpool_operands){input, input_gradient, indices, output_gradient});
}

mycel_status mycel_maxpool3d_prepare(mycel_context *context, const mycel_maxpool_params *params,
                                     mycel_pass pass, const mycel_tensor *input,
                                     mycel_plan_info *info)
{
    return call(context, params, 3, pass, &(maxpool_operands){.input = input}, info);
}

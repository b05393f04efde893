#include "conv3d/problem.h"

#include "conv3d/phases.h"
#include "runtime/error.h"
#include "runtime/header.h"
#include "runtime/tensor.h"

#include <string.h>

static mycel_status read_weight(const mycel_conv3d_params *params, const mycel_shape *weight,
                                conv3d_problem *problem)
{
    TRY(myc_check_rank("weight", weight, 5,
                       params->transposed ? "(Cin, Cout/groups, kd, kh, kw)"
                                          : "(Cout, Cin/groups, kd, kh, kw)"));
    TRY(myc_check_shape("weight", weight, 0));
    if (params->groups < 1)
        return REFUSE("groups is %" PRId64 "; it must be at least 1", params->groups);
    if (weight->dims[0] % params->groups != 0)
        return REFUSE("groups is %" PRId64 "; it must divide the %" PRId64 " %s channels",
                      params->groups, weight->dims[0], params->transposed ? "input" : "output");
    problem->groups = params->groups;
    problem->out_channels = weight->dims[0] / params->groups;
    problem->in_channels = weight->dims[1];
    memcpy(problem->whole.kernel, weight->dims + 2, sizeof problem->whole.kernel);
    return MYCEL_OK;
}

static mycel_status read_transposing(const mycel_conv3d_params *params, const window *window,
                                     int64_t output_padding[3])
{
    TRY(myc_expand_list("output_padding", &params->output_padding, 3, 0, output_padding));
    for (int axis = 0; axis < 3; axis++) {
        if (output_padding[axis] > 0 && (!params->transposed || params->pad_mode == MYCEL_PAD_SAME))
            return REFUSE("output_padding is %" PRId64 "; it must be 0 unless the convolution is "
                          "transposed and pad_mode is not same",
                          output_padding[axis]);
        if (output_padding[axis] >= max64(window->stride[axis], window->dilation[axis]))
            return REFUSE("output_padding is %" PRId64 "; it must be below the stride or dilation",
                          output_padding[axis]);
    }
    if (params->transposed && (params->fusion.residual || params->fusion.activation))
        return REFUSE("fusion is set; a transposed convolution must have none");
    return MYCEL_OK;
}

static mycel_status read_params(const mycel_conv3d_params *params, mycel_pass pass,
                                const mycel_shape *weight, conv3d_problem *problem,
                                int64_t output_padding[3])
{
    REQUIRE(params);
    *problem = (conv3d_problem){.header.channels_last = params->data_format == MYCEL_CHANNELS_LAST,
                                .whole.axes = 3,
                                .is_transposed = params->transposed};
    window *window = &problem->whole;
    TRY(myc_check_data_format(params->data_format));
    TRY(myc_header_set(&problem->header, pass, &params->fusion));
    TRY(myc_expand_list("stride", &params->stride, 3, 1, window->stride));
    TRY(myc_expand_list("dilation", &params->dilation, 3, 1, window->dilation));
    TRY(myc_window_set_padding(window, params->pad_mode, &params->padding, true));
    TRY(read_transposing(params, window, output_padding));
    return read_weight(params, weight, problem);
}

static mycel_status check_channels(const conv3d_problem *problem, int64_t channels)
{
    if (channels % problem->groups != 0)
        return REFUSE("groups is %" PRId64 "; it must divide the %" PRId64 " input channels",
                      problem->groups, channels);
    if (problem->is_transposed && channels / problem->groups != problem->out_channels)
        return REFUSE("weight's first size is %" PRId64 "; it must be the input's %" PRId64
                      " channels",
                      problem->groups * problem->out_channels, channels);
    if (!problem->is_transposed && channels / problem->groups != problem->in_channels)
        return REFUSE("weight's second size is %" PRId64 "; it must be the input's %" PRId64
                      " channels / %" PRId64 " groups = %" PRId64,
                      problem->in_channels, channels, problem->groups, channels / problem->groups);
    return MYCEL_OK;
}

/* The input size that gives the window's output size, before any output padding. */
static int64_t transposed_size(const window *window, int axis)
{
    if (window->pad_mode == MYCEL_PAD_SAME)
        return window->output[axis] * window->stride[axis];
    return (window->output[axis] - 1) * window->stride[axis] - window->before[axis] -
           window->after[axis] + window_span(window, axis);
}

static mycel_status resolve_transposed(window *window, const int64_t output_padding[3])
{
    int64_t sizes[3];
    memcpy(sizes, window->output, sizeof sizes);
    for (int axis = 0; axis < 3; axis++)
        window->input[axis] = transposed_size(window, axis) + output_padding[axis];
    TRY(myc_check_shape("the output's volume",
                        &MYCEL_SHAPE(window->input[0], window->input[1], window->input[2]), 0));
    TRY(myc_window_resolve(window, false));
    /* An output padding past the stride would make room for more windows. */
    memcpy(window->output, sizes, sizeof sizes);
    return MYCEL_OK;
}

int64_t myc_conv3d_output_channels(const mycel_conv3d_params *params, const mycel_shape *weight)
{
    return params->transposed ? params->groups * weight->dims[1] : weight->dims[0];
}

mycel_status myc_conv3d_problem(const mycel_conv3d_params *params, mycel_pass pass,
                                const mycel_shape *input, const mycel_shape *weight,
                                conv3d_problem *problem, mycel_shape *output)
{
    int64_t output_padding[3];
    TRY(read_params(params, pass, weight, problem, output_padding));
    const bool channels_last = problem->header.channels_last;
    TRY(myc_check_rank("input", input, 5, channels_last ? "(N, D, H, W, C)" : "(N, C, D, H, W)"));
    TRY(myc_check_shape("input", input, 1));

    window *whole = &problem->whole;
    int64_t channels = 0;
    myc_split_shape(input, 3, channels_last, &channels,
                    params->transposed ? whole->output : whole->input);
    TRY(check_channels(problem, channels));
    TRY(params->transposed ? resolve_transposed(whole, output_padding)
                           : myc_window_resolve(whole, false));
    problem->batch = input->dims[0];
    problem->header.is_empty = problem->batch == 0;
    *output =
        myc_join_shape(problem->batch, 3, channels_last, myc_conv3d_output_channels(params, weight),
                       params->transposed ? whole->input : whole->output);
    TRY(myc_check_shape("output", output, 1));

    problem->window = *whole;
    problem->header.wide_index = myc_window_is_wide(whole);
    if (pass == (params->transposed ? MYCEL_FORWARD : MYCEL_BACKWARD_DATA))
        myc_flip(problem);
    return MYCEL_OK;
}

mycel_status myc_conv3d_check_weights(const mycel_conv3d_params *params, const mycel_tensor *weight,
                                      const mycel_tensor *bias)
{
    REQUIRE(weight);
    conv3d_problem problem;
    int64_t output_padding[3];
    TRY(read_params(params, MYCEL_FORWARD, &weight->shape, &problem, output_padding));
    TRY(myc_check_float_dtype("weight", weight->dtype));
    return myc_check_tensor_is("bias", bias, weight->dtype,
                               &MYCEL_SHAPE(myc_conv3d_output_channels(params, &weight->shape)));
}

program_spec *myc_conv3d_program(recipe *recipe, const char *file, const conv3d_problem *problem)
{
    program_spec *program = myc_add_program(recipe, file, &problem->header);
    myc_define(program, "GROUPS", problem->groups);
    myc_define(program, "IN_CHANNELS", problem->in_channels);
    myc_define(program, "OUT_CHANNELS", problem->out_channels);
    myc_define(program, "IS_SCALED", problem->is_scaled);
    myc_define_window(program, &problem->window);
    myc_define_phases(program, problem);
    return program;
}

static void describe(const void *opaque, char *text, size_t capacity)
{
    const conv3d_problem *problem = opaque;
    const window *whole = &problem->whole;
    const int64_t ins = problem->is_flipped ? problem->out_channels : problem->in_channels;
    const int64_t outs = problem->is_flipped ? problem->in_channels : problem->out_channels;
    const bool transposed = problem->is_transposed;
    const mycel_shape input = myc_join_shape(problem->batch, 3, problem->header.channels_last,
                                             problem->groups * (transposed ? outs : ins),
                                             transposed ? whole->output : whole->input);
    const mycel_shape weight = myc_join_shape(problem->groups * outs, 3, false, ins, whole->kernel);
    myc_append(text, capacity, "conv3d%s --input %s --weight %s", transposed ? "_transpose" : "",
               myc_shape_text(&input).text, myc_shape_text(&weight).text);
    myc_describe_window(whole, text, capacity);

    int64_t output_padding[3] = {};
    for (int axis = 0; axis < 3 && transposed; axis++)
        output_padding[axis] = whole->input[axis] - transposed_size(whole, axis);
    myc_describe_axes("output-padding", output_padding, 3, 0, text, capacity);
    if (problem->groups != 1)
        myc_append(text, capacity, " --groups %" PRId64, problem->groups);
    myc_append(text, capacity, "%s%s", problem->packs_per_call ? " --one-call" : "",
               problem->is_scaled ? " --fold-batchnorm" : "");
    myc_describe_header(&problem->header, 3, text, capacity);
}

static void add_outputs(window *window, int axis, int64_t count)
{
    window->output[axis] = max64(window->output[axis] + count, 1);
    window->input[axis] = max64(window->input[axis] + count * window->stride[axis], 1);
}

static void make_typical(void *opaque)
{
    constexpr int TYPICAL_OUTPUTS = 32;
    conv3d_problem *problem = opaque;
    problem->batch = 1;
    problem->packs_per_call = problem->header.pass != MYCEL_BACKWARD_WEIGHT;
    for (int axis = 0; axis < 3; axis++) {
        const int64_t count = TYPICAL_OUTPUTS - problem->window.output[axis];
        add_outputs(&problem->window, axis, count);
        add_outputs(&problem->whole, axis, count);
    }
}

static const algorithm *const algorithms[] = {
    &myc_conv3d_winograd,
    &myc_conv3d_direct,
    &myc_conv3d_joined,
    &myc_conv3d_planar,
    &myc_conv3d_pointwise,
    &myc_conv3d_lanewise,
    &myc_conv3d_depthwise,
    &myc_conv3d_thin,
    &myc_conv3d_winograd_gemm,
    &myc_conv3d_implicit_local,
    &myc_conv3d_implicit_cached,
    &myc_conv3d_gemm,
    nullptr,
};

static const algorithm *const weight_algorithms[] = {
    &myc_weight_winograd, &myc_weight_direct, &myc_weight_swapped, &myc_weight_pointwise,
    &myc_weight_lanewise, &myc_weight_split,  &myc_weight_gemm,    nullptr,
};

const operation myc_conv3d_operation = {sizeof(conv3d_problem), algorithms, describe, make_typical};
const operation myc_conv3d_weight_operation = {sizeof(conv3d_problem), weight_algorithms, describe,
                                               make_typical};

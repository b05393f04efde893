/* Batch norm's entry points. */
#include "batchnorm/layer.h"

#include "batchnorm/initializer.h"
#include "batchnorm/moments.h"
#include "runtime/context.h"
#include "runtime/error.h"
#include "runtime/header.h"
#include "runtime/tensor.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

struct mycel_batchnorm_layer {
    mycel_context *context;
    mycel_batchnorm_params params; /* Its pointers are not used after creation. */
    int axes;
    choice choice;
    mycel_tensor parameters[PARAMETER_COUNT];
    cl_mem table;
    atomic_bool training;
};

mycel_batchnorm_params mycel_batchnorm_defaults(int64_t num_features)
{
    return (mycel_batchnorm_params){
        .num_features = num_features,
        .eps = 1e-5,
        .momentum = 0.9,
        .affine = true,
        .gamma_init.number = 1,
        .moving_var_init.number = 1,
        .data_format = MYCEL_CHANNELS_FIRST,
        .fusion.slope = DEFAULT_SLOPE,
    };
}

const char *mycel_batchnorm_algorithm(mycel_pass, int index)
{
    return myc_algorithm_name(&myc_batchnorm_operation, index);
}

static mycel_status set_up(mycel_batchnorm_layer *layer)
{
    static const char *const names[] = {"gamma_init", "beta_init", "moving_mean_init",
                                        "moving_var_init"};
    mycel_batchnorm_params *params = &layer->params;
    const mycel_initializer *initializers[] = {&params->gamma_init, &params->beta_init,
                                               &params->moving_mean_init, &params->moving_var_init};
    TRY(myc_choice_parse(&myc_batchnorm_operation, params->algorithm, &layer->choice));
    for (int i = 0; i < PARAMETER_COUNT; i++) {
        TRY(mycel_tensor_create(layer->context, MYCEL_FLOAT32, MYCEL_SHAPE(params->num_features),
                                nullptr, &layer->parameters[i]));
        TRY(myc_initialize(layer->context, names[i], initializers[i], &params->seed,
                           &layer->parameters[i]));
    }
    return myc_buffer_create(
        layer->context, table_floats(params->num_features) * (int64_t)sizeof(float), &layer->table);
}

static mycel_status create(mycel_context *context, const mycel_batchnorm_params *params, int axes,
                           mycel_batchnorm_layer **layer)
{
    REQUIRE(layer);
    *layer = nullptr;
    REQUIRE(context);
    TRY(myc_batchnorm_check_params(params));
    mycel_batchnorm_layer *created = malloc(sizeof *created);
    if (!created)
        return OUT_OF_MEMORY();
    *created = (mycel_batchnorm_layer){.context = context, .params = *params, .axes = axes};
    const mycel_status status = set_up(created);
    if (status == MYCEL_OK)
        *layer = created;
    else
        mycel_batchnorm_layer_destroy(created);
    return status;
}

mycel_status mycel_batchnorm2d_layer_create(mycel_context *context,
                                            const mycel_batchnorm_params *params,
                                            mycel_batchnorm_layer **layer)
{
    return create(context, params, 2, layer);
}

mycel_status mycel_batchnorm3d_layer_create(mycel_context *context,
                                            const mycel_batchnorm_params *params,
                                            mycel_batchnorm_layer **layer)
{
    return create(context, params, 3, layer);
}

void mycel_batchnorm_layer_destroy(mycel_batchnorm_layer *layer)
{
    if (!layer)
        return;
    for (int i = 0; i < PARAMETER_COUNT; i++)
        mycel_tensor_destroy(&layer->parameters[i]);
    myc_buffer_release(&layer->table);
    free(layer);
}

mycel_status mycel_batchnorm_layer_set_training(mycel_batchnorm_layer *layer, bool training)
{
    REQUIRE(layer);
    layer->training = training;
    return MYCEL_OK;
}

mycel_status mycel_batchnorm_layer_parameter(const mycel_batchnorm_layer *layer,
                                             mycel_batchnorm_parameter parameter,
                                             mycel_tensor *view, bool *trainable)
{
    REQUIRE(layer);
    REQUIRE(view);
    if ((unsigned)parameter >= PARAMETER_COUNT)
        return REFUSE("parameter is %d; it must be a mycel_batchnorm_parameter", (int)parameter);
    *view = layer->parameters[parameter];
    if (trainable)
        *trainable = layer->params.affine && (parameter == MYCEL_GAMMA || parameter == MYCEL_BETA);
    return MYCEL_OK;
}

static mycel_status make_scales(const mycel_batchnorm_layer *layer, float *values,
                                mycel_tensor *scales)
{
    const int64_t channels = layer->params.num_features;
    for (int i = 0; i < PARAMETER_COUNT; i++)
        TRY(mycel_tensor_download(layer->context, &layer->parameters[i], values + i * channels));
    for (float *column = values; column < values + channels; column++) {
        const double variance = column[MYCEL_MOVING_VARIANCE * channels];
        const double scale = column[MYCEL_GAMMA * channels] / sqrt(variance + layer->params.eps);
        column[channels] =
            (float)(column[MYCEL_BETA * channels] - column[MYCEL_MOVING_MEAN * channels] * scale);
        column[0] = (float)scale;
    }
    return mycel_tensor_create(layer->context, MYCEL_FLOAT32, MYCEL_SHAPE(2, channels + 8), values,
                               scales);
}

mycel_status myc_batchnorm_as_scales(const mycel_batchnorm_layer *layer, mycel_context *context,
                                     int64_t channels, mycel_tensor *scales)
{
    const mycel_batchnorm_params *params = &layer->params;
    if (layer->context != context)
        return REFUSE("norm is of another context; it must be of the layer's");
    if (params->num_features != channels)
        return REFUSE("norm has %" PRId64 " features; it must have the output's %" PRId64
                      " channels",
                      params->num_features, channels);
    if (myc_uses_batch_statistics(params, layer->training))
        return REFUSE("norm uses the batch's statistics; it must use its moving ones to be folded");
    if (params->fusion.residual || params->fusion.activation)
        return REFUSE("norm has a fusion; that must be the conv3d layer's for it to be folded");
    float *values = calloc((size_t)table_floats(channels), sizeof *values);
    if (!values)
        return OUT_OF_MEMORY();
    const mycel_status status = make_scales(layer, values, scales);
    free(values);
    return status;
}

static mycel_status problem_of(const mycel_batchnorm_layer *layer, mycel_pass pass,
                               const mycel_tensor *input, batchnorm_problem *problem)
{
    REQUIRE(layer);
    TRY(myc_batchnorm_problem(&layer->params, layer->axes, pass, layer->training, input, problem));
    return myc_check_fits(layer->context, "input", input->dtype, &input->shape);
}

mycel_status mycel_batchnorm_layer_prepare(mycel_batchnorm_layer *layer, mycel_pass pass,
                                           const mycel_tensor *input, mycel_plan_info *info)
{
    batchnorm_problem problem;
    TRY(problem_of(layer, pass, input, &problem));
    return LOCKED(layer->context, myc_call(layer->context, &myc_batchnorm_operation, &problem,
                                           &layer->choice, nullptr, info));
}

static mycel_status call(const mycel_batchnorm_layer *layer, batchnorm_problem *problem,
                         batchnorm_operands operands)
{
    const mycel_batchnorm_gradients *wanted = &operands.gradients;
    const bool is_forward = problem->header.pass == MYCEL_FORWARD;
    const operand list[] = {
        {"input", operands.input, .may_be_output = is_forward},
        {is_forward ? "residual" : "output", operands.twin, .may_be_output = is_forward},
        {is_forward ? "output" : "the input's gradient", operands.output, .written = true,
         .is_output = true},
        {"output_gradient", .tensor = operands.output_gradient},
        {"the residual's gradient", wanted->residual, .written = true},
        {"gamma's gradient", wanted->gamma, .written = true},
        {"beta's gradient", wanted->beta, .written = true},
        {"gamma", .tensor = &layer->parameters[MYCEL_GAMMA]},
        {"beta", .tensor = &layer->parameters[MYCEL_BETA]},
        {"moving_mean", &layer->parameters[MYCEL_MOVING_MEAN], .written = is_forward},
        {"moving_variance", &layer->parameters[MYCEL_MOVING_VARIANCE], .written = is_forward},
    };
    TRY(myc_check_buffers(layer->context, list, COUNT_OF(list)));
    if (problem->header.is_empty && !wanted->accumulate) {
        TRY(myc_tensor_clear(layer->context, wanted->gamma));
        return myc_tensor_clear(layer->context, wanted->beta);
    }

    problem->header.wide_index |= myc_needs_wide_index(list, COUNT_OF(list));
    for (int i = 0; i < PARAMETER_COUNT; i++)
        operands.parameters[i] = layer->parameters[i].buffer;
    operands.table = layer->table;
    operands.eps = layer->params.eps;
    operands.momentum = layer->params.momentum;
    return LOCKED(layer->context, myc_call(layer->context, &myc_batchnorm_operation, problem,
                                           &layer->choice, &operands, nullptr));
}

mycel_status mycel_batchnorm_layer_forward(mycel_batchnorm_layer *layer, const mycel_tensor *input,
                                           const mycel_tensor *output)
{
    return mycel_batchnorm_layer_forward_residual(layer, input, nullptr, output);
}

mycel_status mycel_batchnorm_layer_forward_residual(mycel_batchnorm_layer *layer,
                                                    const mycel_tensor *input,
                                                    const mycel_tensor *residual,
                                                    const mycel_tensor *output)
{
    REQUIRE(output);
    batchnorm_problem problem;
    TRY(problem_of(layer, MYCEL_FORWARD, input, &problem));
    TRY(myc_check_tensor_is("output", output, input->dtype, &input->shape));
    TRY(myc_check_residual(&layer->params.fusion, residual, output));
    return call(layer, &problem, (batchnorm_operands){input, output, residual});
}

mycel_status mycel_batchnorm_layer_backward(mycel_batchnorm_layer *layer, const mycel_tensor *input,
                                            const mycel_tensor *output,
                                            const mycel_tensor *output_gradient,
                                            const mycel_batchnorm_gradients *gradients)
{
    REQUIRE(output_gradient);
    REQUIRE(gradients);
    batchnorm_problem problem;
    TRY(problem_of(layer, gradients->input ? MYCEL_BACKWARD_DATA : MYCEL_BACKWARD_WEIGHT, input,
                   &problem));
    TRY(myc_check_output_gradient(&layer->params.fusion, input, &output, output_gradient,
                                  gradients->residual));
    if (!layer->params.affine && (gradients->gamma || gradients->beta))
        return REFUSE("a gradient of gamma or beta is asked for; affine must then be true");
    const mycel_shape *channels = &layer->parameters[MYCEL_GAMMA].shape;
    TRY(myc_check_tensor_is("the input's gradient", gradients->input, input->dtype, &input->shape));
    TRY(myc_check_tensor_is("gamma's gradient", gradients->gamma, MYCEL_FLOAT32, channels));
    TRY(myc_check_tensor_is("beta's gradient", gradients->beta, MYCEL_FLOAT32, channels));
    return call(layer, &problem,
                (batchnorm_operands){input, gradients->input, output,
                                     .output_gradient = output_gradient, .gradients = *gradients});
}

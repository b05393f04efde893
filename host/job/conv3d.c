#include "conv3d/problem.h"
#include "job/contract.h"
#include "job/operator.h"
#include "runtime/error.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static mycel_status init(job *job)
{
    const job_spec *spec = &job->spec;
    host_array *arrays = job->arrays;
    arrays[ROLE_OUTPUT].dtype = spec->dtype;
    TRY(mycel_conv3d_output_shape(&spec->conv, &spec->input, &spec->weight,
                                  &arrays[ROLE_OUTPUT].shape));
    const int64_t channels = myc_conv3d_output_channels(&spec->conv, &spec->weight);
    arrays[ROLE_WEIGHT] = (host_array){.dtype = spec->dtype, .shape = spec->weight};
    if (spec->has_bias)
        arrays[ROLE_BIAS] = (host_array){.dtype = spec->dtype, .shape = {1, {channels}}};
    if (spec->bias.rank > 0 && (spec->bias.rank > 1 || spec->bias.dims[0] != channels))
        return REFUSE("bias has shape %s; it must be %" PRId64,
                      myc_join(spec->bias.dims, spec->bias.rank, "x").text, channels);
    if (spec->folds_batchnorm && (spec->one_call || spec->pass != MYCEL_FORWARD))
        return REFUSE("--fold-batchnorm is for a layer's forward pass; it takes no --one-call and "
                      "has no gradients");
    if (spec->folds_batchnorm)
        myc_job_add_norm_arrays(job, channels);
    return MYCEL_OK;
}

static mycel_status open(job *job)
{
    const mycel_tensor *input = tensor_for(job, ROLE_INPUT);
    const mycel_tensor *weight = tensor_for(job, ROLE_WEIGHT);
    job_spec *spec = &job->spec;
    spec->conv.algorithm = algorithm_for(job);
    if (spec->one_call)
        return mycel_conv3d_prepare(job->context, &spec->conv, spec->pass, input, weight,
                                    &job->plan);
    TRY(mycel_conv3d_layer_create(job->context, &spec->conv, weight, tensor_for(job, ROLE_BIAS),
                                  &job->conv));
    if (spec->folds_batchnorm) {
        mycel_batchnorm_params params = spec->norm;
        params.fusion = (mycel_fusion){};
        TRY(myc_job_create_norm(job, params));
        TRY(mycel_conv3d_layer_fold_batchnorm(job->conv, job->norm));
    }
    return mycel_conv3d_layer_prepare(job->conv, spec->pass, input, &job->plan);
}

static mycel_status run(job *job)
{
    const mycel_tensor *input = tensor_for(job, ROLE_INPUT);
    const mycel_tensor *weight = tensor_for(job, ROLE_WEIGHT);
    const mycel_tensor *output = tensor_for(job, ROLE_OUTPUT);
    const mycel_tensor *gradient = tensor_for(job, ROLE_GRAD_OUTPUT);
    const mycel_conv3d_gradients wanted = {
        tensor_for(job, ROLE_GRAD_INPUT), tensor_for(job, ROLE_GRAD_RESIDUAL),
        tensor_for(job, ROLE_GRAD_WEIGHT), tensor_for(job, ROLE_GRAD_BIAS), job->accumulates};
    if (job->conv)
        return gradient ? mycel_conv3d_layer_backward(job->conv, input, output, gradient, &wanted)
                        : mycel_conv3d_layer_forward_residual(job->conv, input, residual_for(job),
                                                              output);
    return gradient ? mycel_conv3d_backward(job->context, &job->spec.conv, input, weight, output,
                                            gradient, &wanted)
                    : mycel_conv3d_residual(job->context, &job->spec.conv, input, weight,
                                            tensor_for(job, ROLE_BIAS), residual_for(job), output);
}

reference_conv3d myc_job_conv3d_reference(const job *job, const float *output)
{
    volumes sides[] = {myc_job_volumes(job, ROLE_INPUT), myc_job_volumes(job, output_role(job))};
    sides[1].data = output;
    const bool transposed = job->spec.conv.transposed;
    reference_conv3d conv = {sides[transposed], myc_job_volumes(job, ROLE_WEIGHT),
                             sides[!transposed], job->spec.conv.groups};
    myc_reference_conv3d_walk(&conv, &job->spec.conv);
    return conv;
}

/* Adds the bias and any folded batch norm to an element's sum, and what they allow to its error. */
static void finish_output(const job *job, int64_t channel, double *value, double *allowed)
{
    const host_array *arrays = job->arrays;
    const double bias = job->spec.has_bias ? arrays[ROLE_BIAS].values[channel] : 0;
    *value += bias;
    *allowed += *allowed > 0 ? FLT_EPSILON * fabs(bias) : 0;
    if (!job->spec.folds_batchnorm)
        return;
    const double mean = arrays[ROLE_MOVING_MEAN].values[channel];
    const double beta = arrays[ROLE_BETA].values[channel];
    const double scale = arrays[ROLE_GAMMA].values[channel] /
                         sqrt(arrays[ROLE_MOVING_VAR].values[channel] + job->spec.norm.eps);
    *allowed = fabs(scale) * (*allowed + 2 * FLT_EPSILON * (fabs(mean) + fabs(bias))) +
               2 * FLT_EPSILON * fabs(beta);
    *value = (*value - mean) * scale + beta;
}

/* The output, or the input's gradient. */
static mycel_status verify_sums(const job *job, role role, const reference_conv3d *conv,
                                const check_terms *terms)
{
    const bool is_forward = role == ROLE_OUTPUT;
    const volumes result = myc_job_volumes(job, role);
    const double c = terms->sparse_weights && strstr(job->plan.algorithm, "winograd") ? 3e-3 : 2e-5;
    comparison walk = myc_compare(job, role, terms, conv->weight.step[AXIS_N]);
    while (myc_compare_next(&walk)) {
        exact_sum sum = is_forward != job->spec.conv.transposed
                            ? myc_reference_conv3d(conv, walk.index)
                            : myc_reference_input_gradient(conv, walk.index);
        double allowed = c * sum.weight_sum * sum.largest_input;
        /* A weight that is not finite may spoil its whole channel. */
        if (!isfinite(sum.weight_sum))
            continue;
        if (is_forward)
            finish_output(job, walk.index / result.step[AXIS_C] % result.size[AXIS_C], &sum.value,
                          &allowed);
        TRY(is_forward ? myc_expect_fused(&walk, job, sum.value, allowed)
                       : myc_expect_near(&walk, sum.value, allowed));
    }
    return terms->is_random ? myc_expect_norm(&walk, 5e-6) : MYCEL_OK;
}

/* The contract bounds only the norm. This bound on each element, about 30 times the usual error,
 * catches one that is plain wrong. */
static mycel_status verify_weights(const job *job, const reference_conv3d *conv,
                                   const check_terms *terms)
{
    const volumes *sides[] = {&conv->input, &conv->output};
    const int64_t places =
        conv->output.size[AXIS_N] * conv->output.step[AXIS_N] / conv->output.size[AXIS_C];
    double allowed = 1e-4 * sqrt((double)places);
    for (int side = 0; side < 2 && places > 0; side++) {
        const int64_t count = sides[side]->size[AXIS_N] * sides[side]->step[AXIS_N];
        double squares = 0;
        for (int64_t i = 0; i < count; i++)
            squares += (double)sides[side]->data[i] * sides[side]->data[i];
        allowed *= sqrt(squares / (double)count);
    }
    comparison walk = myc_compare(job, ROLE_GRAD_WEIGHT, terms, places);
    while (myc_compare_next(&walk))
        TRY(myc_expect_near(&walk, myc_reference_weight_gradient(conv, walk.index), allowed));
    return terms->is_random ? myc_expect_norm(&walk, 1e-5) : MYCEL_OK;
}

static mycel_status verify(const job *job, const check_terms *terms)
{
    float *gated = nullptr;
    mycel_status status =
        job->spec.pass == MYCEL_FORWARD ? MYCEL_OK : myc_gated_gradient(job, terms, &gated);
    const reference_conv3d conv = myc_job_conv3d_reference(job, gated);
    if (status == MYCEL_OK)
        status = verify_sums(job, gated ? ROLE_GRAD_INPUT : ROLE_OUTPUT, &conv, terms);
    if (status == MYCEL_OK && job_has(job, ROLE_GRAD_WEIGHT))
        status = verify_weights(job, &conv, terms);
    if (status == MYCEL_OK && job_has(job, ROLE_GRAD_BIAS))
        status = myc_expect_channel_sums(job, ROLE_GRAD_BIAS, terms, gated);
    free(gated);
    return status;
}

static mycel_status problem_of(const job *job, void *opaque)
{
    const job_spec *spec = &job->spec;
    conv3d_problem *problem = opaque;
    mycel_shape output;
    TRY(myc_conv3d_problem(&spec->conv, spec->pass, &spec->input, &spec->weight, problem, &output));
    problem->packs_per_call = spec->one_call && spec->pass != MYCEL_BACKWARD_WEIGHT;
    problem->is_scaled = spec->folds_batchnorm;
    return MYCEL_OK;
}

const job_operator myc_conv3d_job = {init, open, run, verify, problem_of, conv3d_operation};

#include "batchnorm/problem.h"
#include "job/contract.h"
#include "job/operator.h"
#include "runtime/error.h"
#include "runtime/tensor.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

void myc_job_add_norm_arrays(job *job, int64_t channels)
{
    job->spec.norm.num_features = channels;
    for (role role = ROLE_GAMMA; role <= ROLE_MOVING_VAR; role++)
        job->arrays[role].shape = MYCEL_SHAPE(channels);
}

static mycel_status init(job *job)
{
    const job_spec *spec = &job->spec;
    host_array *arrays = job->arrays;
    TRY(myc_check_rank("input", &spec->input, spec->axes + 2, myc_spec_layout_name(spec).text));
    TRY(myc_check_shape("input", &spec->input, 1));
    myc_job_add_norm_arrays(job, myc_job_volumes(job, ROLE_INPUT).size[AXIS_C]);
    arrays[ROLE_OUTPUT] = arrays[ROLE_INPUT];
    arrays[ROLE_NEW_MOVING_MEAN] = arrays[ROLE_NEW_MOVING_VAR] = arrays[ROLE_GAMMA];
    return MYCEL_OK;
}

mycel_status myc_job_create_norm(job *job, mycel_batchnorm_params params)
{
    params.gamma_init.tensor = tensor_for(job, ROLE_GAMMA);
    params.beta_init.tensor = tensor_for(job, ROLE_BETA);
    params.moving_mean_init.tensor = tensor_for(job, ROLE_MOVING_MEAN);
    params.moving_var_init.tensor = tensor_for(job, ROLE_MOVING_VAR);
    return job->spec.axes == 2 ? mycel_batchnorm2d_layer_create(job->context, &params, &job->norm)
                               : mycel_batchnorm3d_layer_create(job->context, &params, &job->norm);
}

static mycel_status open(job *job)
{
    job->spec.norm.algorithm = algorithm_for(job);
    TRY(myc_job_create_norm(job, job->spec.norm));
    TRY(mycel_batchnorm_layer_set_training(job->norm, job->spec.training));
    TRY(mycel_batchnorm_layer_parameter(job->norm, MYCEL_MOVING_MEAN,
                                        &job->tensors[ROLE_NEW_MOVING_MEAN], nullptr));
    TRY(mycel_batchnorm_layer_parameter(job->norm, MYCEL_MOVING_VARIANCE,
                                        &job->tensors[ROLE_NEW_MOVING_VAR], nullptr));
    return mycel_batchnorm_layer_prepare(job->norm, job->spec.pass, tensor_for(job, ROLE_INPUT),
                                         &job->plan);
}

static mycel_status run(job *job)
{
    const mycel_tensor *input = tensor_for(job, ROLE_INPUT);
    const mycel_tensor *output = tensor_for(job, ROLE_OUTPUT);
    if (job->spec.pass == MYCEL_FORWARD)
        return mycel_batchnorm_layer_forward_residual(job->norm, input, residual_for(job), output);
    const mycel_batchnorm_gradients wanted = {
        tensor_for(job, ROLE_GRAD_INPUT), tensor_for(job, ROLE_GRAD_RESIDUAL),
        tensor_for(job, ROLE_GRAD_GAMMA), tensor_for(job, ROLE_GRAD_BETA), job->accumulates};
    return mycel_batchnorm_layer_backward(job->norm, input, output,
                                          tensor_for(job, ROLE_GRAD_OUTPUT), &wanted);
}

bool myc_job_uses_batch_statistics(const job *job)
{
    return job->spec.input.dims[0] > 0 &&
           myc_uses_batch_statistics(&job->spec.norm, job->spec.training);
}

static mycel_status verify_moving(const job *job, role old_role, role new_role,
                                  const exact_statistics *channels)
{
    const bool updates = myc_job_uses_batch_statistics(job) && job->spec.pass == MYCEL_FORWARD;
    const double momentum = updates ? job->spec.norm.momentum : 1;
    for (comparison walk = myc_compare(job, new_role, &(check_terms){}, 1);
         myc_compare_next(&walk);) {
        const exact_statistics *batch = updates ? &channels[walk.index] : &(exact_statistics){};
        const double kept = momentum * job->arrays[old_role].values[walk.index];
        const bool is_mean = old_role == ROLE_MOVING_MEAN;
        const double added = (1 - momentum) * (is_mean ? batch->mean : batch->unbiased_variance);
        const double allowed = is_mean ? 1e-5 * sqrt(batch->variance) : 1e-4 * added;
        const double rounding = 2 * FLT_EPSILON * (fabs(kept) + fabs(added));
        /* The variance's bound is tighter than the dtype's own tolerance. */
        if (fabs(walk.array->values[walk.index] - (kept + added)) > allowed + rounding)
            return myc_expect_near(&walk, kept + added, 0);
        TRY(myc_expect_near(&walk, kept + added, momentum == 1 ? 0 : allowed + rounding));
    }
    return MYCEL_OK;
}

constexpr int ELEMENT_WORK = 64;

static double deviation_of(const job *job, const exact_statistics *channel)
{
    return sqrt(channel->variance + job->spec.norm.eps);
}

/* In deviations. A float32 mean is off by its last place, however small the spread. */
static double mean_error(const job *job, const exact_statistics *channel)
{
    return 1e-5 + FLT_EPSILON * fabs(channel->mean) / deviation_of(job, channel);
}

static mycel_status verify_output(const job *job, const check_terms *terms,
                                  const exact_statistics *channels)
{
    const volumes input = myc_job_volumes(job, ROLE_INPUT);
    comparison walk = myc_compare(job, ROLE_OUTPUT, terms, ELEMENT_WORK);
    while (myc_compare_next(&walk)) {
        const int64_t c = walk.index / input.step[AXIS_C] % input.size[AXIS_C];
        const double gamma = job->arrays[ROLE_GAMMA].values[c];
        const double beta = job->arrays[ROLE_BETA].values[c];
        const double scaled =
            gamma * (input.data[walk.index] - channels[c].mean) / deviation_of(job, &channels[c]);
        const double rounding = 1e-5 * (fabs(scaled) + fabs(beta));
        const bool is_constant = myc_job_uses_batch_statistics(job) && channels[c].variance == 0;
        TRY(myc_expect_fused(&walk, job, scaled + beta,
                             rounding +
                                 (is_constant ? 0 : fabs(gamma) * mean_error(job, &channels[c]))));
    }
    return terms->is_random ? myc_expect_norm(&walk, 1e-5) : MYCEL_OK;
}

typedef struct exact_gradients {
    double gamma, beta;
    double norm; /* Of the output's gradient. */
} exact_gradients;

static mycel_status verify_input_gradient(const job *job, const check_terms *terms,
                                          const exact_statistics *channels,
                                          const exact_gradients *sums, const float *gated)
{
    const volumes input = myc_job_volumes(job, ROLE_INPUT);
    const double count = (double)mycel_shape_count(&job->spec.input) / (double)input.size[AXIS_C];
    comparison walk = myc_compare(job, ROLE_GRAD_INPUT, terms, ELEMENT_WORK);
    while (myc_compare_next(&walk)) {
        const int64_t c = walk.index / input.step[AXIS_C] % input.size[AXIS_C];
        const double gain = job->arrays[ROLE_GAMMA].values[c] / deviation_of(job, &channels[c]);
        const double x =
            (input.data[walk.index] - channels[c].mean) / deviation_of(job, &channels[c]);
        double exact = gated[walk.index];
        double allowed = 1e-5 * fabs(exact);
        if (myc_job_uses_batch_statistics(job)) {
            exact -= (sums[c].beta + x * sums[c].gamma) / count;
            allowed += mean_error(job, &channels[c]) * (1 + fabs(x)) * sums[c].norm / sqrt(count);
        }
        TRY(myc_expect_near(&walk, gain * exact, fabs(gain) * allowed));
    }
    return terms->is_random ? myc_expect_norm(&walk, 1e-5) : MYCEL_OK;
}

static mycel_status verify_gated(const job *job, const check_terms *terms,
                                 const exact_statistics *channels, exact_gradients *sums,
                                 const float *gated)
{
    const volumes input = myc_job_volumes(job, ROLE_INPUT);
    volumes gradient = input;
    gradient.data = gated;
    for (int64_t c = 0; c < input.size[AXIS_C]; c++) {
        double plain[2];
        myc_reference_channel_sums(&gradient, c, plain);
        const double products = myc_reference_products(&input, &gradient, c, channels[c].mean);
        sums[c] =
            (exact_gradients){products / deviation_of(job, &channels[c]), plain[0], sqrt(plain[1])};
    }
    comparison walk = myc_compare(job, ROLE_GRAD_GAMMA, &(check_terms){}, 1);
    while (myc_compare_next(&walk))
        TRY(myc_expect_near(&walk, sums[walk.index].gamma,
                            4 * mean_error(job, &channels[walk.index]) * sums[walk.index].norm));
    TRY(terms->is_random ? myc_expect_norm(&walk, 1e-5) : MYCEL_OK);
    TRY(myc_expect_channel_sums(job, ROLE_GRAD_BETA, terms, gated));
    return verify_input_gradient(job, terms, channels, sums, gated);
}

static mycel_status verify_gradients(const job *job, const check_terms *terms,
                                     const exact_statistics *channels)
{
    float *gated = nullptr;
    exact_gradients *sums = calloc((size_t)job->spec.norm.num_features, sizeof *sums);
    if (!sums)
        return OUT_OF_MEMORY();
    mycel_status status = myc_gated_gradient(job, terms, &gated);
    if (status == MYCEL_OK)
        status = verify_gated(job, terms, channels, sums, gated);
    free(gated);
    free(sums);
    return status;
}

static mycel_status verify(const job *job, const check_terms *terms)
{
    const volumes input = myc_job_volumes(job, ROLE_INPUT);
    exact_statistics *channels = calloc((size_t)input.size[AXIS_C], sizeof *channels);
    if (!channels)
        return OUT_OF_MEMORY();
    if (myc_job_uses_batch_statistics(job))
        myc_reference_statistics(&input, channels);
    else
        for (int64_t c = 0; c < input.size[AXIS_C]; c++)
            channels[c] = (exact_statistics){.mean = job->arrays[ROLE_MOVING_MEAN].values[c],
                                             .variance = job->arrays[ROLE_MOVING_VAR].values[c]};

    mycel_status status = job->spec.pass == MYCEL_FORWARD ? verify_output(job, terms, channels)
                                                          : verify_gradients(job, terms, channels);
    if (status == MYCEL_OK)
        status = verify_moving(job, ROLE_MOVING_MEAN, ROLE_NEW_MOVING_MEAN, channels);
    if (status == MYCEL_OK)
        status = verify_moving(job, ROLE_MOVING_VAR, ROLE_NEW_MOVING_VAR, channels);
    free(channels);
    return status;
}

static mycel_status problem_of(const job *job, void *problem)
{
    const job_spec *spec = &job->spec;
    return myc_batchnorm_problem(&spec->norm, spec->axes, spec->pass, spec->training,
                                 &(mycel_tensor){.dtype = spec->dtype, .shape = spec->input},
                                 problem);
}

static const operation *operation_of(mycel_pass)
{
    return &myc_batchnorm_operation;
}

const job_operator myc_batchnorm_job = {init, open, run, verify, problem_of, operation_of};

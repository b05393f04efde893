#include "job/operator.h"
#include "job/transfer.h"
#include "runtime/error.h"

#include "runtime/tensor.h"

#include <stdlib.h>

static const job_operator *const operators[OP_COUNT] = {
    [OP_CONV3D] = &myc_conv3d_job,
    [OP_MAXPOOL] = &myc_maxpool_job,
    [OP_BATCHNORM] = &myc_batchnorm_job,
};

const char *myc_role_name(role role)
{
    static const char *const names[ROLE_COUNT] = {
        [ROLE_INPUT] = "input",
        [ROLE_WEIGHT] = "weight",
        [ROLE_BIAS] = "bias",
        [ROLE_GAMMA] = "gamma",
        [ROLE_BETA] = "beta",
        [ROLE_MOVING_MEAN] = "moving-mean",
        [ROLE_MOVING_VAR] = "moving-var",
        [ROLE_RESIDUAL] = "residual",
        [ROLE_GRAD_OUTPUT] = "grad-output",
        [ROLE_OUTPUT] = "output",
        [ROLE_INDICES] = "indices",
        [ROLE_NEW_MOVING_MEAN] = "new-moving-mean",
        [ROLE_NEW_MOVING_VAR] = "new-moving-var",
        [ROLE_GRAD_INPUT] = "grad-input",
        [ROLE_GRAD_RESIDUAL] = "grad-residual",
        [ROLE_GRAD_WEIGHT] = "grad-weight",
        [ROLE_GRAD_BIAS] = "grad-bias",
        [ROLE_GRAD_GAMMA] = "grad-gamma",
        [ROLE_GRAD_BETA] = "grad-beta",
    };
    return names[role];
}

const char *myc_job_algorithm(const job_spec *spec, int index)
{
    return myc_algorithm_name(operators[spec->op]->operation(spec->pass), index);
}

bool myc_spec_knows_algorithm(const job_spec *spec)
{
    choice choice;
    return myc_choice_parse(operators[spec->op]->operation(spec->pass), spec->algorithm, &choice) ==
           MYCEL_OK;
}

/* Once the operator has described the forward pass's arrays. */
static void arrange_pass(job *job)
{
    static const role parameters[][2] = {{ROLE_WEIGHT, ROLE_GRAD_WEIGHT},
                                         {ROLE_BIAS, ROLE_GRAD_BIAS},
                                         {ROLE_GAMMA, ROLE_GRAD_GAMMA},
                                         {ROLE_BETA, ROLE_GRAD_BETA}};
    const job_spec *spec = &job->spec;
    host_array *arrays = job->arrays;
    if (spec->fusion.residual && spec->pass != MYCEL_BACKWARD_WEIGHT)
        arrays[spec->pass == MYCEL_FORWARD ? ROLE_RESIDUAL : ROLE_GRAD_RESIDUAL] =
            arrays[ROLE_OUTPUT];
    if (spec->pass == MYCEL_FORWARD)
        return;

    arrays[ROLE_GRAD_OUTPUT] = arrays[ROLE_OUTPUT];
    if (spec->fusion.activation == MYCEL_NO_ACTIVATION)
        arrays[ROLE_OUTPUT] = (host_array){};
    if (spec->pass == MYCEL_BACKWARD_DATA)
        arrays[ROLE_GRAD_INPUT] = arrays[ROLE_INPUT];
    /* Batch norm finds all its gradients in one go. */
    for (int i = 0; i < COUNT_OF(parameters); i++)
        if (spec->pass == MYCEL_BACKWARD_WEIGHT || spec->op == OP_BATCHNORM)
            arrays[parameters[i][1]].shape = arrays[parameters[i][0]].shape;
}

mycel_status myc_job_init(job *job, const job_spec *spec)
{
    *job = (struct job){.spec = *spec};
    job->spec.conv.data_format = job->spec.pool.data_format = job->spec.norm.data_format =
        spec->data_format;
    job->spec.conv.fusion = job->spec.norm.fusion = spec->fusion;
    job->arrays[ROLE_INPUT] = (host_array){.dtype = spec->dtype, .shape = spec->input};
    TRY(operators[spec->op]->init(job));
    arrange_pass(job);
    return MYCEL_OK;
}

mycel_status myc_spec_problem(const job_spec *spec, any_problem *problem)
{
    job job;
    TRY(myc_job_init(&job, spec));
    problem->operation = operators[spec->op]->operation(spec->pass);
    TRY(operators[spec->op]->problem(&job, problem->fields));
    ((problem_header *)problem->fields)->dtype = spec->dtype;
    return MYCEL_OK;
}

mycel_status myc_spec_text(const job_spec *spec, char text[512])
{
    any_problem problem;
    text[0] = '\0';
    TRY(myc_spec_problem(spec, &problem));
    problem.operation->describe(problem.fields, text, 512);
    return MYCEL_OK;
}

mycel_status myc_job_check_fits(const job *job, const mycel_context *context)
{
    for (role role = 0; role < ROLE_COUNT; role++)
        TRY(myc_check_fits(context, myc_role_name(role), job->arrays[role].dtype,
                           &job->arrays[role].shape));
    return MYCEL_OK;
}

mycel_status myc_job_allocate(job *job, role role)
{
    host_array *array = &job->arrays[role];
    const size_t size = array->dtype == MYCEL_INT64 ? sizeof(int64_t) : sizeof(float);
    if (!array->values)
        array->values = calloc((size_t)mycel_shape_count(&array->shape) + 1, size);
    return array->values ? MYCEL_OK : OUT_OF_MEMORY();
}

/* Batch norm's layer holds the new moving statistics. */
static bool is_borrowed(role role)
{
    return role == ROLE_NEW_MOVING_MEAN || role == ROLE_NEW_MOVING_VAR;
}

mycel_status myc_job_open(job *job, mycel_context *context)
{
    job->context = context;
    TRY(myc_job_check_fits(job, context));
    for (role role = 0; role < ROLE_COUNT; role++) {
        const bool is_read = job_reads(job, role);
        if (!job_has(job, role) || is_borrowed(role) || (is_read && !job->arrays[role].values))
            continue;
        TRY(myc_place_tensor(job, role));
        if (is_read)
            TRY(myc_upload_array(job, role));
    }
    if (job->adds_in_place)
        TRY(myc_tensor_copy(context, &job->tensors[ROLE_RESIDUAL], &job->tensors[ROLE_OUTPUT]));
    TRY(operators[job->spec.op]->open(job));
    return job->is_guarded ? myc_poison_scratch(context) : MYCEL_OK;
}

mycel_status myc_job_run(job *job)
{
    return operators[job->spec.op]->run(job);
}

mycel_status myc_job_fetch(job *job)
{
    for (role role = ROLE_OUTPUT; role < ROLE_COUNT; role++) {
        if (!job_writes(job, role))
            continue;
        TRY(myc_job_allocate(job, role));
        TRY(myc_download_array(job, role));
        if (job->is_guarded && !is_borrowed(role))
            TRY(myc_check_guard_zones(job, role));
    }
    return MYCEL_OK;
}

mycel_status myc_job_verify(const job *job, const check_terms *terms)
{
    return operators[job->spec.op]->verify(job, terms);
}

mycel_status myc_job_try(job *job, mycel_context *context, const char *algorithm,
                         const check_terms *terms)
{
    myc_job_unload(job);
    job->spec.algorithm[0] = '\0';
    APPEND(job->spec.algorithm, "%s", algorithm);
    TRY(myc_job_open(job, context));
    TRY(myc_job_run(job));
    TRY(myc_job_fetch(job));
    return myc_job_verify(job, terms);
}

void myc_job_unload(job *job)
{
    mycel_conv3d_layer_destroy(job->conv);
    mycel_batchnorm_layer_destroy(job->norm);
    job->conv = nullptr;
    job->norm = nullptr;
    for (role role = 0; role < ROLE_COUNT; role++) {
        if (!is_borrowed(role))
            mycel_tensor_destroy(&job->tensors[role]);
        job->tensors[role] = (mycel_tensor){};
    }
}

void myc_job_close(job *job)
{
    myc_job_unload(job);
    for (role role = 0; role < ROLE_COUNT; role++) {
        free(job->arrays[role].values);
        job->arrays[role].values = nullptr;
    }
}

double myc_job_flops(const job *job)
{
    if (job->spec.op != OP_CONV3D)
        return 0;
    return 2 *
           (double)mycel_shape_count(
               &job->arrays[job->spec.conv.transposed ? ROLE_INPUT : output_role(job)].shape) *
           (double)mycel_shape_count(&job->spec.weight) / (double)job->spec.weight.dims[0];
}

/* Some gradients take a tensor for its shape alone. */
static bool is_moved(const job *job, role role)
{
    const mycel_pass pass = job->spec.pass;
    if (role == ROLE_INPUT && pass == MYCEL_BACKWARD_DATA)
        return job->spec.op != OP_CONV3D && !job_has(job, ROLE_INDICES);
    return job_has(job, role) && !(role == ROLE_WEIGHT && pass == MYCEL_BACKWARD_WEIGHT);
}

double myc_job_bytes(const job *job)
{
    double bytes = 0;
    for (role role = 0; role < ROLE_COUNT; role++)
        if (is_moved(job, role))
            bytes += (double)mycel_shape_count(&job->arrays[role].shape) *
                     (double)mycel_dtype_size(job->arrays[role].dtype);
    return bytes;
}

volumes myc_job_volumes(const job *job, role role)
{
    const bool channels_last = job->spec.data_format == MYCEL_CHANNELS_LAST && !is_weight(role);
    return myc_volumes(job->arrays[role].values, &job->arrays[role].shape, job->spec.axes,
                       channels_last);
}

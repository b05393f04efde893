#include "job/contract.h"
#include "job/operator.h"
#include "job/transfer.h"
#include "maxpool/problem.h"
#include "runtime/error.h"

/* The 2-D function or its twin. */
#define IN_AXES(job, suffix)                                                                       \
    ((job)->spec.axes == 2 ? mycel_maxpool2d##suffix : mycel_maxpool3d##suffix)

static mycel_status init(job *job)
{
    host_array *output = &job->arrays[ROLE_OUTPUT];
    output->dtype = job->spec.dtype;
    TRY(IN_AXES(job, _output_shape)(&job->spec.pool, &job->spec.input, &output->shape));
    if (job->spec.pool.return_indices)
        job->arrays[ROLE_INDICES] = (host_array){.dtype = MYCEL_INT64, .shape = output->shape};
    return MYCEL_OK;
}

/* A gradient's indices come from a forward pass, unless the job has been given them. */
static mycel_status find_indices(job *job)
{
    mycel_maxpool_params params = job->spec.pool;
    params.algorithm = nullptr;
    TRY(myc_place_tensor(job, ROLE_INDICES));
    mycel_tensor output;
    TRY(mycel_tensor_create(job->context, job->spec.dtype, job->arrays[ROLE_INDICES].shape, nullptr,
                            &output));
    const mycel_status status = IN_AXES(job, )(job->context, &params, tensor_for(job, ROLE_INPUT),
                                               &output, tensor_for(job, ROLE_INDICES));
    mycel_tensor_destroy(&output);
    return status;
}

static mycel_status open(job *job)
{
    if (job_reads(job, ROLE_INDICES) && !job->arrays[ROLE_INDICES].indices)
        TRY(find_indices(job));
    job->spec.pool.algorithm = algorithm_for(job);
    return IN_AXES(job, _prepare)(job->context, &job->spec.pool, job->spec.pass,
                                  tensor_for(job, ROLE_INPUT), &job->plan);
}

static mycel_status run(job *job)
{
    const mycel_tensor *input = tensor_for(job, ROLE_INPUT);
    const mycel_tensor *indices = tensor_for(job, ROLE_INDICES);
    if (job->spec.pass == MYCEL_FORWARD)
        return IN_AXES(job, )(job->context, &job->spec.pool, input, tensor_for(job, ROLE_OUTPUT),
                              indices);
    return IN_AXES(job, _backward)(job->context, &job->spec.pool, input, indices,
                                   tensor_for(job, ROLE_GRAD_OUTPUT),
                                   tensor_for(job, ROLE_GRAD_INPUT));
}

reference_maxpool myc_job_maxpool_reference(const job *job)
{
    reference_maxpool pool = {.input = myc_job_volumes(job, ROLE_INPUT),
                              .output = myc_job_volumes(job, output_role(job))};
    myc_reference_maxpool_walk(&pool, &job->spec.pool, job->spec.axes);
    return pool;
}

static mycel_status verify(const job *job, const check_terms *terms)
{
    constexpr int WORK = 256;
    const reference_maxpool pool = myc_job_maxpool_reference(job);
    const int64_t *indices = job->arrays[ROLE_INDICES].indices;
    for (comparison walk = myc_compare(job, ROLE_OUTPUT, terms, WORK); myc_compare_next(&walk);) {
        const exact_maximum best = myc_reference_maxpool(&pool, walk.index);
        TRY(myc_expect_near(&walk, best.value, 0));
        if (indices && indices[walk.index] != best.position)
            return FAIL(MYCEL_ERROR_DRIVER,
                        "indices[%" PRId64 "] is %" PRId64 "; it must be %" PRId64, walk.index,
                        indices[walk.index], best.position);
    }
    for (comparison walk = myc_compare(job, ROLE_GRAD_INPUT, terms, WORK);
         myc_compare_next(&walk);) {
        const exact_sum sum = myc_reference_maxpool_gradient(&pool, walk.index);
        TRY(myc_expect_near(&walk, sum.value, 1e-6 * sum.weight_sum));
    }
    return MYCEL_OK;
}

static mycel_status problem_of(const job *job, void *problem)
{
    const job_spec *spec = &job->spec;
    mycel_shape output;
    return myc_maxpool_problem(&spec->pool, spec->axes, spec->pass, &spec->input, problem, &output);
}

const job_operator myc_maxpool_job = {init, open, run, verify, problem_of, maxpool_operation};

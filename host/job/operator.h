/* What each operator adds to a job. */
#ifndef MYCEL_JOB_OPERATOR_H
#define MYCEL_JOB_OPERATOR_H

#include "job/job.h"
#include "runtime/selection.h"

typedef struct job_operator {
    mycel_status (*init)(job *job);
    mycel_status (*open)(job *job);
    mycel_status (*run)(job *job);
    mycel_status (*verify)(const job *job, const check_terms *terms);
    /* The library's own form of the problem, in room for any operator's. */
    mycel_status (*problem)(const job *job, void *problem);
    const operation *(*operation)(mycel_pass pass);
} job_operator;

extern const job_operator myc_conv3d_job, myc_maxpool_job, myc_batchnorm_job;

/* NULL if the job has no such tensor. */
static inline const mycel_tensor *tensor_for(const job *job, role role)
{
    return job->tensors[role].shape.rank > 0 ? &job->tensors[role] : nullptr;
}

static inline const mycel_tensor *residual_for(const job *job)
{
    return tensor_for(job, job->adds_in_place ? ROLE_OUTPUT : ROLE_RESIDUAL);
}

/* Makes job->norm from the spec and the job's four parameters. */
mycel_status myc_job_create_norm(job *job, mycel_batchnorm_params params);

/* Gives the job those four. */
void myc_job_add_norm_arrays(job *job, int64_t channels);

static inline const char *algorithm_for(const job *job)
{
    return *job->spec.algorithm ? job->spec.algorithm : nullptr;
}

#endif

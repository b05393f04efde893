/* One problem, with its data on the host and on a device. The command, the benchmark and the tests
 * all run operators this way, and a job runs them through the public API alone.
 *
 * The steps are init, then setting or randomizing the arrays that are read, open, run, fetch and
 * verify. Close follows any of them, after a failure too. */
#ifndef MYCEL_JOB_JOB_H
#define MYCEL_JOB_JOB_H

#include "job/spec.h"
#include "reference/reference.h"

typedef enum role {
    ROLE_INPUT,
    ROLE_WEIGHT,
    ROLE_BIAS,
    ROLE_GAMMA, /* These four are in the order of mycel_batchnorm_parameter. */
    ROLE_BETA,
    ROLE_MOVING_MEAN,
    ROLE_MOVING_VAR,
    ROLE_RESIDUAL,
    ROLE_GRAD_OUTPUT,
    ROLE_OUTPUT, /* The first that can be written. A gradient reads this one and the next. */
    ROLE_INDICES,
    ROLE_NEW_MOVING_MEAN,
    ROLE_NEW_MOVING_VAR,
    ROLE_GRAD_INPUT,
    ROLE_GRAD_RESIDUAL,
    ROLE_GRAD_WEIGHT,
    ROLE_GRAD_BIAS,
    ROLE_GRAD_GAMMA,
    ROLE_GRAD_BETA,
    ROLE_COUNT
} role;

/* The command's option for it: "input", "moving-mean", ... */
const char *myc_role_name(role role);

/* Whether its axes are the same in both layouts. */
static inline bool is_weight(role role)
{
    return role == ROLE_WEIGHT || role == ROLE_GRAD_WEIGHT;
}

typedef struct host_array {
    mycel_dtype dtype; /* On the device. The host holds every floating-point dtype as floats. */
    mycel_shape shape; /* Rank 0 if the job has no such array. */
    union {
        float *values;
        int64_t *indices;
    };
} host_array;

typedef struct job {
    job_spec spec;
    host_array arrays[ROLE_COUNT];

    /* Sets each tensor at an odd offset between guard zones, and fills those, the results and the
     * scratch memory with NaN. Fetching then checks the zones. */
    bool is_guarded;
    bool adds_in_place; /* The residual starts out in the output's tensor. */
    bool accumulates;   /* The parameters' gradients are added to what their tensors hold. */

    mycel_context *context;
    mycel_tensor tensors[ROLE_COUNT];
    mycel_conv3d_layer *conv;
    mycel_batchnorm_layer *norm;
    mycel_plan_info plan;
} job;

static inline bool job_has(const job *job, role role)
{
    return job->arrays[role].shape.rank > 0;
}

static inline bool job_writes(const job *job, role role)
{
    return job_has(job, role) &&
           role >= (job->spec.pass == MYCEL_FORWARD ? ROLE_OUTPUT : ROLE_NEW_MOVING_MEAN);
}

static inline bool job_reads(const job *job, role role)
{
    return job_has(job, role) && !job_writes(job, role);
}

/* Checks the spec, and gives each array its dtype and shape but no values. Before the job is
 * opened, a gradient that is not wanted can be taken away. */
mycel_status myc_job_init(job *job, const job_spec *spec);

/* Refuses a job that the device could not hold, before the host allocates for it. */
mycel_status myc_job_check_fits(const job *job, const mycel_context *context);

/* Gives an array zeroed values, which the job owns, unless it has some. */
mycel_status myc_job_allocate(job *job, role role);

/* Fills each array that is read with seeded random values. */
mycel_status myc_job_randomize(job *job, uint64_t seed);

#define DATA_KINDS "random|relu|half-zeros|nans|outliers"
typedef enum data_kind {
    DATA_RANDOM,
    DATA_RELU,
    DATA_HALF_ZEROS,
    DATA_NANS,
    DATA_OUTLIERS
} data_kind;

/* Turns a randomized input into this kind. */
void myc_job_shape_data(job *job, data_kind kind);

/* Gives that input these values instead. */
mycel_status myc_job_take_data(job *job, const host_array *data);

/* Rounds the arrays to their dtypes, uploads them, and prepares the operator. */
mycel_status myc_job_open(job *job, mycel_context *context);

/* Only enqueues. */
mycel_status myc_job_run(job *job);

/* Downloads the results into their arrays. */
mycel_status myc_job_fetch(job *job);

typedef struct check_terms {
    bool is_random;      /* The bounds for random data hold too. */
    bool sparse_weights; /* The wider bound for Winograd on sparse weights applies. */
    int64_t most_work;   /* Multiply-adds to spend on a sample of the outputs; 0 checks all. */
} check_terms;

/* Holds the results of one run to the accuracy contract. A breach is MYCEL_ERROR_DRIVER. */
mycel_status myc_job_verify(const job *job, const check_terms *terms);

/* Opens the job anew with this algorithm, "" for the library's choice, then runs, fetches and
 * verifies it. */
mycel_status myc_job_try(job *job, mycel_context *context, const char *algorithm,
                         const check_terms *terms);

/* Releases what open made, and keeps the arrays. */
void myc_job_unload(job *job);

void myc_job_close(job *job);

/* The static name of each of the operator's algorithms in turn, and NULL past the last. */
const char *myc_job_algorithm(const job_spec *spec, int index);

/* Whether the spec's algorithm is one of those. */
bool myc_spec_knows_algorithm(const job_spec *spec);

/* The floating-point operations of the direct algorithm; 0 for a memory-bound operator. */
double myc_job_flops(const job *job);

/* The bytes that any algorithm must read and write. */
double myc_job_bytes(const job *job);

/* An array, as the reference sees it. */
volumes myc_job_volumes(const job *job, role role);

/* The output, or its gradient. */
static inline role output_role(const job *job)
{
    return job->spec.pass == MYCEL_FORWARD ? ROLE_OUTPUT : ROLE_GRAD_OUTPUT;
}

bool myc_job_uses_batch_statistics(const job *job);
/* `output` stands in for the values of the output's role. */
reference_conv3d myc_job_conv3d_reference(const job *job, const float *output);
reference_maxpool myc_job_maxpool_reference(const job *job);

#endif

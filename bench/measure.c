#include "measure.h"

#include "ceilings.h"
#include "job/timing.h"
#include "peer.h"
#include "runtime/error.h"

#include <math.h>

constexpr int CHECK_WORK = 20 * 1000 * 1000;

typedef struct trial {
    job job;
    job plain; /* The same problem on random float32 with no fusion, if the job is anything else. */
    check_terms terms;
    copier copier;
    peer *peer;
} trial;

static void set_real(json_t *result, const char *key, double value)
{
    (void)json_object_set_new(result, key, json_real(value));
}

static void set_text(json_t *result, const char *key, const char *value)
{
    (void)json_object_set_new(result, key, json_string(value));
}

static void report_plan(const job *job, json_t *result)
{
    char problem[sizeof job->plan.problem + 32] = "";
    APPEND(problem, "%s", job->plan.problem);
    if (job->spec.has_bias)
        APPEND(problem, " --bias %" PRId64, job->arrays[ROLE_BIAS].shape.dims[0]);
    set_text(result, "problem", problem);
    set_text(result, "data_format", myc_spec_layout_name(&job->spec).text);
    set_text(result, "algorithm", job->plan.algorithm);
    set_text(result, "settings", job->plan.settings);
    (void)json_object_set_new(result, "scratch_bytes",
                              json_integer((json_int_t)job->plan.scratch_bytes));
    (void)json_object_set_new(result, "packed_weight_bytes",
                              json_integer((json_int_t)job->plan.packed_weight_bytes));
}

static mycel_status time_first_call(job *job, mycel_context *context, double *time)
{
    myc_job_unload(job);
    const double start = myc_now_ms();
    TRY(myc_job_open(job, context));
    TRY(myc_run_job_and_wait(job));
    *time = myc_now_ms() - start;
    return MYCEL_OK;
}

/* Drivers compile at several points up to the first launch, so compiling is whatever a second
 * start, with its uploads and packing, no longer takes. */
static mycel_status run_first(trial *trial, mycel_context *context, json_t *result)
{
    job *job = &trial->job;
    double times[2];
    TRY(time_first_call(job, context, &times[0]));
    TRY(time_first_call(job, context, &times[1]));
    report_plan(job, result);
    set_real(result, "compile_ms", times[0] > times[1] ? times[0] - times[1] : 0);
    TRY(myc_job_fetch(job));
    return myc_job_verify(job, &trial->terms);
}

/* Checking the peer shows that it was given the same problem. */
static mycel_status report_peer(trial *trial, const contender *ours, const contender *theirs,
                                json_t *result)
{
    peer_fetch(trial->peer, &trial->job);
    if (trial->terms.is_random && trial->job.spec.op != OP_BATCHNORM &&
        myc_job_verify(&trial->job, &(check_terms){.most_work = CHECK_WORK / 10}) != MYCEL_OK)
        return FAIL(MYCEL_ERROR_DRIVER, "%s disagrees: %s", peer_name(), mycel_last_error());
    set_real(result, "peer_ms", theirs->median_ms);
    set_real(result, "speedup", theirs->median_ms / ours->median_ms);
    set_text(result, "peer_route", peer_route(trial->peer));
    return MYCEL_OK;
}

static mycel_status open_plain(trial *trial)
{
    job_spec spec = trial->job.spec;
    spec.dtype = MYCEL_FLOAT32;
    spec.fusion = mycel_conv3d_defaults().fusion;
    spec.folds_batchnorm = false;
    TRY(myc_job_init(&trial->plain, &spec));
    TRY(myc_job_randomize(&trial->plain, 0));
    return myc_job_open(&trial->plain, trial->job.context);
}

/* No less than the input, since a smaller copy could stay in a cache that the operator outgrows. */
static double copied_bytes(const job *job)
{
    const double input =
        (double)mycel_shape_count(&job->spec.input) * (double)mycel_dtype_size(job->spec.dtype);
    return fmax(myc_job_bytes(job) / 2, input);
}

static mycel_status time_all(trial *trial, const measure_options *options, json_t *result)
{
    job *job = &trial->job;
    const double flops = myc_job_flops(job);
    const double bytes = myc_job_bytes(job);
    contender all[4] = {{.run = myc_run_job_and_wait, .state = job}};
    int count = 1;
    if (flops == 0) {
        TRY(copier_open(&trial->copier, job->context, copied_bytes(job)));
        all[count++] = (contender){.run = copier_run, .state = &trial->copier};
    }
    contender *plain = nullptr;
    const job_spec *spec = &job->spec;
    if (!trial->terms.is_random || spec->dtype != MYCEL_FLOAT32 || spec->fusion.residual ||
        spec->fusion.activation || spec->folds_batchnorm) {
        TRY(open_plain(trial));
        plain = &all[count++];
        *plain = (contender){.run = myc_run_job_and_wait, .state = &trial->plain};
    }
    if (HAS_PEER && options->with_peer)
        TRY(peer_open(job, &trial->peer));
    if (HAS_PEER && trial->peer)
        all[count++] = (contender){.run = peer_run, .state = trial->peer};
    TRY(myc_race(all, count, options->rounds));

    set_real(result, "median_ms", all[0].median_ms);
    set_real(result, "spread", all[0].spread);
    set_real(result, "gbps", bytes / all[0].median_ms / 1e6);
    if (plain)
        set_real(result, "plain_ms", plain->median_ms);
    if (flops > 0)
        set_real(result, "effective_gflops", flops / all[0].median_ms / 1e6);
    else
        set_real(result, "copy_ms", all[1].median_ms * bytes / 2 / copied_bytes(job));
    return HAS_PEER && trial->peer ? report_peer(trial, &all[0], &all[count - 1], result)
                                   : MYCEL_OK;
}

static mycel_status run_trial(trial *trial, mycel_context *context, const job_spec *spec,
                              const measure_options *options, json_t *result)
{
    TRY(myc_job_for_timing(&trial->job, spec, context));
    myc_job_shape_data(&trial->job, options->data);
    if (options->file)
        TRY(myc_job_take_data(&trial->job, &options->values));
    TRY(run_first(trial, context, result));
    return time_all(trial, options, result);
}

mycel_status measure(mycel_context *context, const job_spec *spec, const measure_options *options,
                     json_t *result)
{
    trial trial = {.terms = {.is_random = options->data == DATA_RANDOM && !options->file,
                             .most_work = CHECK_WORK}};
    const mycel_status status = run_trial(&trial, context, spec, options, result);
    if (HAS_PEER)
        peer_close(trial.peer);
    copier_close(&trial.copier);
    myc_job_close(&trial.plain);
    myc_job_close(&trial.job);
    return status;
}

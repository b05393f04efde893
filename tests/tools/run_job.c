/* Runs problems through algorithms, for a simulator to watch.
 *
 * Usage: run_job gpu|cpu|spare check|count ALGORITHM PROBLEM...
 * "cpu" makes the device pass for one, and "spare" is a GPU on which CLBlast has failed. ALGORITHM
 * may be "all". "check" verifies each result, on random data and on data that sets Winograd's guard
 * to work. "count" runs once. */
#include "job/job.h"
#include "runtime/context.h"
#include "runtime/error.h"

#include <stdio.h>
#include <string.h>

static mycel_status check(job *job, mycel_context *context, const char *algorithm)
{
    TRY(myc_job_randomize(job, 0));
    job->is_guarded = true;
    if (strstr(algorithm, "winograd")) {
        myc_job_shape_data(job, DATA_HALF_ZEROS);
        myc_job_shape_data(job, DATA_OUTLIERS);
    }
    return myc_job_try(job, context, algorithm, &(check_terms){});
}

static mycel_status count(job *job, mycel_context *context, const char *algorithm)
{
    APPEND(job->spec.algorithm, "%s", algorithm);
    TRY(myc_job_randomize(job, 0));
    TRY(myc_job_open(job, context));
    return myc_job_run(job);
}

static mycel_status run_problem(mycel_context *context, bool checks, const char *wanted,
                                const char *problem)
{
    job_spec spec;
    TRY(myc_spec_parse(problem, &spec));
    const char *name = nullptr;
    int runs = 0;
    for (int i = 0; (name = myc_job_algorithm(&spec, i)); i++) {
        if (strcmp(wanted, "all") != 0 && strcmp(wanted, name) != 0)
            continue;
        job job;
        TRY(myc_job_init(&job, &spec));
        const mycel_status status = (checks ? check : count)(&job, context, name);
        myc_job_close(&job);
        runs += status == MYCEL_OK;
        if (status == MYCEL_OK)
            printf("ran %s: %s\n", name, problem);
        else if (status != MYCEL_ERROR_UNSUPPORTED)
            return FAIL(status, "%s --algorithm %s: %s", problem, name, mycel_last_error());
    }
    return runs > 0 ? MYCEL_OK : REFUSE("%s: no algorithm named %s ran it", problem, wanted);
}

static mycel_status distrust_clblast(mycel_context *context)
{
    probe_verdict *verdicts = (probe_verdict *)context->gemm.verdicts;
    for (size_t i = 0; i < sizeof context->gemm.verdicts / sizeof *verdicts; i++)
        verdicts[i] = PROBE_FAILED;
    return myc_clblast_tuning(context, &context->gemm.tuning);
}

int main(int argc, char **argv)
{
    if (argc < 5)
        return 2;
    (void)setvbuf(stdout, nullptr, _IOLBF, 0);
    mycel_context *context = nullptr;
    mycel_status status = mycel_context_create(
        &(mycel_context_options){.cache_dir = "", .tuning_file = ""}, &context);
    if (status == MYCEL_OK) {
        context->facts.is_cpu = strcmp(argv[1], "cpu") == 0;
        context->facts.compute_units = 2;
        status = strcmp(argv[1], "spare") == 0 ? distrust_clblast(context) : MYCEL_OK;
    }
    for (int i = 4; i < argc && status == MYCEL_OK; i++)
        status = run_problem(context, strcmp(argv[2], "check") == 0, argv[3], argv[i]);
    if (status != MYCEL_OK)
        (void)fprintf(stderr, "%s\n", mycel_last_error());
    mycel_context_destroy(context);
    return status != MYCEL_OK;
}

/* Checks that eight threads give the same bits as one, on one context and on eight. It is a program
 * of its own because Criterion cannot start under TSan.
 *
 * Usage: run_threads shared|separate */
#include "job/job.h"
#include "runtime/context.h"
#include "runtime/error.h"

#include <stdio.h>
#include <string.h>

constexpr int THREADS = 8;

/* CLBlast comes first, so that all threads meet its first use at once. */
static const char *const problems[] = {
    "conv3d --input 1x21x5x6x7 --weight 45x21x3x3x3 --bias 45 --algorithm gemm",
    "conv3d --input 1x21x7x9x11 --weight 45x21x3x3x3 --bias 45 --algorithm winograd:4,4,4",
    "batchnorm2d --input 4x3x33x35 --training",
};

typedef struct worker {
    pthread_t thread;
    mycel_context *context;
    mycel_conv3d_layer *shared_layer; /* May be NULL. */
    job jobs[COUNT_OF(problems)];
    char error[512];
} worker;

static mycel_status open_context(mycel_context **context)
{
    return mycel_context_create(&(mycel_context_options){.cache_dir = "", .tuning_file = ""},
                                context);
}

static mycel_status make_job(const char *problem, job *job)
{
    job_spec spec;
    TRY(myc_spec_parse(problem, &spec));
    TRY(myc_job_init(job, &spec));
    return myc_job_randomize(job, 1);
}

static mycel_status run_jobs(worker *worker)
{
    if (!worker->context)
        TRY(open_context(&worker->context));
    for (job *job = worker->jobs; job < worker->jobs + COUNT_OF(problems); job++) {
        TRY(myc_job_open(job, worker->context));
        for (int round = 0; round < 5; round++)
            TRY(myc_job_run(job));
        if (worker->shared_layer && job == &worker->jobs[1])
            TRY(mycel_conv3d_layer_forward(worker->shared_layer, &job->tensors[ROLE_INPUT],
                                           &job->tensors[ROLE_OUTPUT]));
        TRY(myc_job_fetch(job));
        myc_job_unload(job);
    }
    return MYCEL_OK;
}

static void *work(void *opaque)
{
    worker *worker = opaque;
    if (run_jobs(worker) != MYCEL_OK)
        APPEND(worker->error, "%s", mycel_last_error());
    return nullptr;
}

static mycel_status compare(const worker *found, const worker *alone)
{
    if (*found->error)
        return FAIL(MYCEL_ERROR_DRIVER, "%s", found->error);
    for (int i = 0; i < COUNT_OF(problems); i++) {
        const host_array *expected = &alone->jobs[i].arrays[ROLE_OUTPUT];
        const void *bits = found->jobs[i].arrays[ROLE_OUTPUT].values;
        if (memcmp(bits, expected->values,
                   (size_t)mycel_shape_count(&expected->shape) * sizeof(float)) != 0)
            return FAIL(MYCEL_ERROR_DRIVER, "a thread's bits differ in %s", problems[i]);
    }
    return MYCEL_OK;
}

static mycel_status race(bool shares)
{
    static worker workers[THREADS + 1];
    static job owner;
    mycel_context *shared = nullptr;
    if (shares) {
        TRY(open_context(&shared));
        TRY(make_job(problems[1], &owner));
        TRY(myc_job_open(&owner, shared));
    }
    for (worker *w = workers; w <= workers + THREADS; w++) {
        w->context = shared;
        w->shared_layer = owner.conv;
        for (int i = 0; i < COUNT_OF(problems); i++)
            TRY(make_job(problems[i], &w->jobs[i]));
    }
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&workers[i].thread, nullptr, work, &workers[i]) != 0)
            return FAIL(MYCEL_ERROR_DRIVER, "a thread did not start");
    for (int i = 0; i < THREADS; i++)
        (void)pthread_join(workers[i].thread, nullptr);

    worker *alone = &workers[THREADS];
    TRY(run_jobs(alone));
    TRY(myc_job_verify(alone->jobs, &(check_terms){.is_random = true}));
    for (int i = 0; i < THREADS; i++)
        TRY(compare(&workers[i], alone));

    myc_job_close(&owner);
    for (int i = 0; i <= (shares ? 0 : THREADS); i++)
        mycel_context_destroy(workers[i].context);
    return MYCEL_OK;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    if (race(strcmp(argv[1], "shared") == 0) != MYCEL_OK) {
        (void)fprintf(stderr, "%s\n", mycel_last_error());
        return 1;
    }
    printf("%d threads on %s contexts give the same bits as one.\n", THREADS, argv[1]);
    return 0;
}

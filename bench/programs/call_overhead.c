/* The host time of a repeated call on tiny tensors, less what the driver takes to enqueue. The
 * linker routes the library's enqueues through here. */
#include "job/timing.h"
#include "runtime/error.h"
#include "runtime/sizes.h"

#include <stdio.h>

constexpr int CALLS = 20000;

static const char *const problems[] = {
    "conv3d --input 1x4x4x4x4 --weight 4x4x3x3x3",
    "conv3d --input 1x4x4x4x4 --weight 4x4x3x3x3 --one-call",
    "maxpool2d --input 1x4x8x8 --kernel-size 2 --stride 2",
    "batchnorm2d --input 2x4x4x4",
    "batchnorm2d --input 2x4x4x4 --training",
};

static double enqueue_ms;

typedef cl_int enqueue_fn(cl_command_queue, cl_kernel, cl_uint, const size_t *, const size_t *,
                          const size_t *, cl_uint, const cl_event *, cl_event *);
enqueue_fn real_enqueue __asm__("__real_clEnqueueNDRangeKernel");
enqueue_fn timed_enqueue __asm__("__wrap_clEnqueueNDRangeKernel");

cl_int timed_enqueue(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t *offset,
                     const size_t *global, const size_t *local, cl_uint waits,
                     const cl_event *events, cl_event *event)
{
    const double start = myc_now_ms();
    const cl_int code =
        real_enqueue(queue, kernel, axes, offset, global, local, waits, events, event);
    enqueue_ms += myc_now_ms() - start;
    return code;
}

static mycel_status time_calls(mycel_context *context, const char *problem, job *job)
{
    job_spec spec;
    TRY(myc_spec_parse(problem, &spec));
    TRY(myc_job_for_timing(job, &spec, context));
    TRY(myc_job_try(job, context, "", &(check_terms){}));
    double call_ms = 0;
    enqueue_ms = 0;
    for (int i = 0; i < CALLS; i++) {
        const double start = myc_now_ms();
        TRY(myc_job_run(job));
        call_ms += myc_now_ms() - start;
        TRY(mycel_context_finish(context));
    }
    printf("%5.1f us over %5.1f us of enqueues: %s\n", (call_ms - enqueue_ms) * 1e3 / CALLS,
           enqueue_ms * 1e3 / CALLS, problem);
    return MYCEL_OK;
}

int main(void)
{
    mycel_context *context = nullptr;
    mycel_status status = mycel_context_create(nullptr, &context);
    for (int i = 0; i < COUNT_OF(problems) && status == MYCEL_OK; i++) {
        job job = {};
        status = time_calls(context, problems[i], &job);
        myc_job_close(&job);
    }
    if (status != MYCEL_OK)
        (void)fprintf(stderr, "%s\n", mycel_last_error());
    mycel_context_destroy(context);
    return status != MYCEL_OK;
}

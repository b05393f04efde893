/* Memory stays flat in a process that lives long. */
#include "faults/hooks.h"
#include "support/harness.h"

#include <malloc.h>

/* The driver's allocations too. */
static double heap_kib(void)
{
    const struct mallinfo2 heap = mallinfo2();
    return (double)(heap.uordblks + heap.hblkhd) / 1024;
}

Test(memory, a_thousand_life_cycles)
{
    job job = make_plain_job("conv3d --input 1x21x3x4x5 --weight 45x21x3x3x3 --bias 45");
    const mycel_batchnorm_params norm_params = mycel_batchnorm_defaults(1000);
    cr_assert(run_with(&job, "direct", &any_data));
    myc_job_unload(&job);
    const fault_counts before = faults;
    double start = 0;
    for (int cycle = 0; cycle < 1000; cycle++) {
        mycel_context *context = nullptr;
        mycel_batchnorm_layer *norm = nullptr;
        OK(mycel_context_create(&(mycel_context_options){.cache_dir = ""}, &context));
        OK(mycel_batchnorm2d_layer_create(context, &norm_params, &norm));
        /* A new context builds its programs again, which is too slow for each time round. */
        OK(myc_job_try(&job, cycle % 100 ? device() : context, "direct",
                       &(check_terms){.most_work = 1}));
        myc_job_unload(&job);
        mycel_batchnorm_layer_destroy(norm);
        mycel_context_destroy(context);
        start = cycle == 200 ? heap_kib() : start;
    }
    cr_expect(faults.allocations == before.allocations && faults.objects == before.objects);
    cr_expect_lt(heap_kib() - start, 256);
    myc_job_close(&job);
}

Test(memory, ten_thousand_shapes)
{
    mycel_conv3d_params params = mycel_conv3d_defaults();
    params.algorithm = "direct";
    const mycel_tensor weight = zeros(MYCEL_FLOAT32, MYCEL_SHAPE(2, 2, 1, 1, 1));
    mycel_tensor input = zeros(MYCEL_FLOAT32, MYCEL_SHAPE(1, 2, 1, 100, 100));
    mycel_tensor output = zeros(MYCEL_FLOAT32, input.shape);
    fault_counts settled = faults;
    double start = 0;
    for (int i = 9999; i >= 0; i--) {
        input.shape = output.shape = MYCEL_SHAPE(1, 2, 1, 1 + i / 100, 1 + i % 100);
        OK(mycel_conv3d(device(), &params, &input, &weight, nullptr, &output));
        OK(mycel_context_finish(device()));
        settled = i == 9000 ? faults : settled;
        start = i == 9000 ? heap_kib() : start;
    }
    cr_expect(faults.allocations <= settled.allocations && faults.objects <= settled.objects);
    cr_expect_lt(heap_kib() - start, 256);
}

Test(memory, clblast_lets_go_of_the_last_context)
{
    cl_context shared = device()->cl;
    cl_uint references[2] = {};
    job job = make_plain_job("conv3d --input 1x21x3x4x5 --weight 45x21x3x3x3");
    for (int cycle = 0; cycle < 2; cycle++) {
        mycel_context *context = nullptr;
        OK(mycel_context_create(&(mycel_context_options){.queue = device()->queue, .cache_dir = ""},
                                &context));
        OK(myc_job_try(&job, context, cycle ? "gemm" : "direct", &any_data));
        myc_job_unload(&job);
        mycel_context_destroy(context);
        cr_assert_eq(clGetContextInfo(shared, CL_CONTEXT_REFERENCE_COUNT, sizeof(cl_uint),
                                      &references[cycle], nullptr),
                     CL_SUCCESS);
    }
    /* Each of its programs would hold one. The driver may not have freed its last event yet. */
    cr_expect_leq(references[1], references[0] + 1);
    myc_job_close(&job);
}

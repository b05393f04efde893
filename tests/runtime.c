/* Devices, queues, logs, threads and the host's conversions. */
#include "support/shell.h"

#include <locale.h>
#include <stdlib.h>

#define SMALL_CONV "conv3d --input 1x21x5x6x7 --weight 45x21x3x3x3 --bias 45"

static mycel_status run_on(mycel_context *context, const char *problem)
{
    job job = make_plain_job(problem);
    mycel_status status = myc_job_open(&job, context);
    if (status == MYCEL_OK)
        status = myc_job_run(&job);
    if (status == MYCEL_OK)
        status = myc_job_fetch(&job);
    if (status == MYCEL_OK)
        status = myc_job_verify(&job, &random_data);
    myc_job_close(&job);
    return status;
}

Test(runtime, devices_by_index_and_by_name)
{
    mycel_device_info first;
    int count = 0;
    OK(mycel_device_list(&first, 1, &count));
    cr_assert_geq(count, 1);
    char part[16] = "";
    APPEND(part, "%.8s", first.name + 1);
    part[0] ^= 0x20; /* The other letter case. */
    const char *names[] = {"0", part, first.platform};
    mycel_context *context = nullptr;
    for (int i = 0; i < COUNT_OF(names); i++) {
        OK(mycel_context_create(&(mycel_context_options){.device = names[i]}, &context));
        cr_expect_eq(mycel_context_device(context)->id, first.id);
        mycel_context_destroy(context);
    }
    FAILS(mycel_context_create(&(mycel_context_options){.device = "63"}, &context),
          MYCEL_ERROR_NO_DEVICE, first.name);
    cr_assert_eq(setenv("MYCEL_DEVICE", "abacus", 1), 0);
    FAILS(mycel_context_create(nullptr, &context), MYCEL_ERROR_NO_DEVICE, "device is \"abacus\"");
    cr_expect_null(context);
    OK(mycel_context_create(&(mycel_context_options){.device = "0"}, &context));
    mycel_context_destroy(context);
    REFUSED(mycel_context_create(&(mycel_context_options){.scratch_limit = 1000}, &context),
            "at least 1 MiB");
}

Test(runtime, the_callers_own_queue)
{
    cl_device_id id = device()->device.id;
    cl_context cl = clCreateContext(nullptr, 1, &id, nullptr, nullptr, nullptr);
    cl_command_queue unordered =
        clCreateCommandQueue(cl, id, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, nullptr);
    cl_command_queue queue = clCreateCommandQueue(cl, id, 0, nullptr);
    mycel_context *context = nullptr;
    REFUSED(mycel_context_create(&(mycel_context_options){.queue = unordered}, &context),
            "in-order");
    REFUSED(mycel_context_create(&(mycel_context_options){.queue = queue, .device = "0"}, &context),
            "must be NULL");
    OK(mycel_context_create(&(mycel_context_options){.queue = queue, .cache_dir = ""}, &context));
    cr_expect_eq(mycel_context_queue(context), queue);
    cr_assert(!clReleaseCommandQueue(unordered) && !clReleaseCommandQueue(queue) &&
              !clReleaseContext(cl));
    OK(run_on(context, SMALL_CONV " --algorithm gemm"));
    mycel_context_destroy(context);
}

Test(runtime, the_log_says_why_algorithms_decline)
{
    char *log = log_text;
    mycel_context *context = nullptr;
    OK(mycel_context_create(&(mycel_context_options){.cache_dir = "", .log = keep_line}, &context));
    OK(run_on(context, SMALL_CONV));
    cr_expect(strstr(log, "conv3d --input 1x21x5x6x7 --weight 45x21x3x3x3\n"), "%s", log);
    cr_expect(strstr(log, "lanewise declines: the layout is not channels-last"), "%s", log);
    cr_expect(strstr(log, " runs\n"), "%s", log);

    /* A repeated call plans and allocates nothing. */
    cl_mem scratch = context->scratch;
    log[0] = '\0';
    OK(run_on(context, SMALL_CONV));
    cr_expect_str_empty(log);
    cr_expect_eq(context->scratch, scratch);
    mycel_context_destroy(context);
}

Test(runtime, a_problems_text_gives_the_same_problem)
{
    static const char *const problems[] = {
        "conv3d --input 0x5x6x7x8 --weight 4x4x1x2x3 --stride 1,2,3 --pad-mode pad --padding "
        "1,2,3,4,5,6 --dilation 2 --groups 2 --data-format NDHWC --dtype bfloat16",
        "maxpool2d --input 0x3x9x9 --kernel-size 3,2 --stride 2 --pad-mode pad --padding 1,0 "
        "--dilation 1,2 --ceil-mode --return-indices --dtype float16",
        "batchnorm2d --input 0x4x5x3 --training --data-format NHWC",
        "batchnorm3d --input 0x4x5x3x2 --with-residual --activation leaky-relu --slope 0.25",
        "conv3d --input 0x4x6x7x8 --weight 6x4x1x2x3 --stride 2 --activation relu --pass "
        "backward-data",
        "conv3d_transpose --input 0x4x6x7x8 --weight 4x3x1x2x3 --stride 2 --dilation 3 "
        "--output-padding 2,0,1 --groups 2",
        "conv3d_transpose --input 0x4x6x7x8 --weight 4x3x1x2x3 --stride 2 --pad-mode same --pass "
        "backward-weight",
    };
    for (int i = 0; i < COUNT_OF(problems); i++) {
        job job = make_plain_job(problems[i]);
        OK(myc_job_open(&job, device()));
        cr_expect_str_eq(job.plan.problem, problems[i]);
        myc_job_close(&job);
    }
}

Test(runtime, half_precision_rounds_to_even_and_round_trips)
{
    static const struct {
        float value;
        uint16_t bits[2];
    } cases[] = {
        {1, {0x3c00, 0x3f80}},          {-0.0F, {0x8000, 0x8000}},
        {0x1.002p0F, {0x3c00, 0x3f80}}, {0x1.006p0F, {0x3c02, 0x3f80}},
        {0x1.01p0F, {0x3c04, 0x3f80}},  {0x1.03p0F, {0x3c0c, 0x3f82}},
        {65519, {0x7bff, 0x4780}},      {65520, {0x7c00, 0x4780}},
        {0x1p-24F, {0x0001, 0x3380}},   {0x1p-25F, {0x0000, 0x3300}},
        {0x1.8p-24F, {0x0002, 0x33c0}}, {-INFINITY, {0xfc00, 0xff80}},
    };
    for (mycel_dtype dtype = MYCEL_FLOAT16; dtype <= MYCEL_BFLOAT16; dtype++) {
        uint16_t bits = 0;
        for (int i = 0; i < COUNT_OF(cases); i++) {
            OK(mycel_encode_floats(dtype, &cases[i].value, 1, &bits));
            cr_expect_eq(bits, cases[i].bits[dtype - 1], "%a is %#x", cases[i].value, bits);
        }
        for (uint32_t pattern = 0; pattern <= UINT16_MAX; pattern++) {
            float value = 0;
            float again = 0;
            (void)mycel_decode_floats(dtype, &(uint16_t){(uint16_t)pattern}, 1, &value);
            (void)mycel_encode_floats(dtype, &value, 1, &bits);
            (void)mycel_decode_floats(dtype, &bits, 1, &again);
            if (isnan(value) ? !isnan(again) : bits != pattern)
                cr_assert_fail("%#x comes back as %#x", pattern, bits);
        }
    }
}

Test(runtime, numbers_have_a_point_in_any_locale, .init = enter_scratch_folder,
     .fini = remove_scratch_folder)
{
    /* localedef complains of all that is left out, but writes the locale. */
    SUCCEEDS(
        "printf 'LC_NUMERIC\\ndecimal_point \"<U002C>\"\\nthousands_sep \"\"\\ngrouping -1\\nEND "
        "LC_NUMERIC\\n' > source; localedef -c -i source ./comma; test -e comma/LC_NUMERIC");
    cr_assert(setenv("LOCPATH", ".", 1) == 0 && setlocale(LC_NUMERIC, "comma"));
    cr_assert_str_eq(localeconv()->decimal_point, ",");

    const char *problem = "batchnorm2d --input 1x1x1x6 --activation leaky-relu --slope 0.25";
    job_spec spec;
    char text[512];
    OK(myc_spec_parse(problem, &spec));
    OK(myc_spec_text(&spec, text));
    cr_expect(spec.fusion.slope == 0.25 && strcmp(text, problem) == 0, "%s", text);
    REFUSED(myc_spec_set(&spec, "slope", "0,25"), "it must be a number");
}

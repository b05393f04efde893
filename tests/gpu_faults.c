/* What guards a GPU: bounded launches, and CLBlast's known faults. */
#include "support/harness.h"

#include <clblast_c.h>
#include <stdlib.h>

static void expect_right_products(void)
{
    device()->log = keep_line;
    cr_assert_eq(
        CLBlastOverrideParameters(device()->device.id, "GemmRoutine", CLBlastPrecisionSingle, 1,
                                  (const char *[]){"XGEMM_MIN_INDIRECT_SIZE"}, (size_t[]){1}),
        CLBlastSuccess);
    /* Whole tiles, which CLBlast does not copy, and a second block of weights at an offset. */
    job job = make_plain_job("conv3d --input 1x256x6x10x18 --weight 64x256x3x3x3");
    cr_expect(run_with(&job, "winograd_gemm:2,2,2", &(check_terms){true, .most_work = 1 << 24}));
    cr_expect(run_with(&job, "gemm", &(check_terms){true, .most_work = 1 << 24}));
    myc_job_close(&job);
}

static const int64_t sound_tuning[] = {16, 4, 32, 1, 1, 8, 4, 2, 0, 0, 1, 1, 0, 0, 0, 1};

Test(gpu_faults, a_sound_tuning_is_used)
{
    OK(myc_clblast_override(device(), sound_tuning));
    expect_right_products();
    cr_expect_null(strstr(log_text, "gives way"), "%s", log_text);
    cr_expect_eq(device()->gemm.verdicts[ROUTE_BATCHED][true][false][true], PROBE_PASSED);
}

Test(gpu_faults, gemmk_1_is_never_batched)
{
    OK(myc_clblast_override(device(),
                            (const int64_t[]){16, 16, 1, 2, 2, 2, 2, 1, 0, 0, 2, 2, 0, 0, 1, 4}));
    expect_right_products();
    cr_expect(strstr(log_text, "batched GEMM on large matrices has a known fault"), "%s", log_text);
    cr_expect_null(device()->gemm.spare);
}

Test(gpu_faults, gemmk_1_with_unequal_tiles_does_not_crash)
{
    OK(myc_clblast_override(device(),
                            (const int64_t[]){32, 16, 1, 2, 2, 2, 2, 1, 0, 0, 2, 2, 0, 0, 1, 4}));
    expect_right_products();
    const clblast_tuning *found = &device()->gemm.tuning;
    cr_expect(found->rotates && found->tile_m == 32 && found->tile_n == 16);
    cr_expect_eq(device()->gemm.spare != nullptr, myc_clblast_crashes_under(found));
}

/* Three work-items cannot share eight columns, so CLBlast leaves two out. */
Test(gpu_faults, an_applications_tuning_that_gives_wrong_numbers_fails_its_probe)
{
    OK(myc_clblast_override(device(), sound_tuning));
    expect_right_products();
    cr_assert_eq(CLBlastOverrideParameters(
                     device()->device.id, "Xgemm", CLBlastPrecisionSingle, XGEMM_PARAMETERS,
                     myc_xgemm_names,
                     (const size_t[]){16, 8, 32, 1, 3, 8, 1, 2, 0, 0, 1, 3, 0, 0, 0, 1}),
                 CLBlastSuccess);
    expect_right_products();
    cr_expect(strstr(log_text, "plain GEMM on large matrices fails its probe"), "%s", log_text);
    cr_expect_not_null(device()->gemm.spare);
}

Test(gpu_faults, launches_in_slices_give_the_same_results)
{
    const char *problems[] = {"conv3d --input 2x21x6x7x9 --weight 45x21x3x3x3 --bias 45",
                              "conv3d --input 1x54x5x6x9 --weight 54x1x3x3x3 --groups 54 --bias 54",
                              "maxpool2d --input 2x5x20x22 --kernel-size 2 --stride 2",
                              "batchnorm2d --input 2x16x33x35 --training"};
    device()->facts.is_cpu = false;
    device()->facts.launch_work = 1 << 15;
    for (int i = 0; i < COUNT_OF(problems); i++) {
        job job = make_plain_job(problems[i]);
        expect_contract(&job, &random_data);
    }
}

/* As where register use lowers a kernel's limit below the device's. */
Test(gpu_faults, a_kernel_that_does_not_fit_is_planned_again)
{
    cr_assert_eq(setenv("POCL_MAX_WORK_GROUP_SIZE", "32", 1), 0);
    device()->facts.max_work_group = 256;
    device()->log = keep_line;
    job job = make_plain_job("conv3d --input 2x21x6x7x9 --weight 45x21x3x3x3 --bias 45");
    cr_expect(run_with(&job, "gemm", &random_data));
    cr_expect(strstr(log_text, "gemm gives way: kernel unfold needs 64 work-items"), "%s",
              log_text);
    myc_job_close(&job);
}

/* Facts that no kernel was written for. */
Test(gpu_faults, a_kernel_that_does_not_build_gives_way)
{
    device()->facts.vector_width = 5;
    device()->log = keep_line;
    job job = make_plain_job("maxpool2d --input 2x5x20x22 --kernel-size 2 --stride 2");
    cr_expect(run_with(&job, "", &any_data));
    cr_expect_str_eq(job.plan.algorithm, "simple");
    cr_expect(strstr(log_text, "vector gives way: building maxpool/rows.cl"), "%s", log_text);
    FAILS(myc_job_try(&job, device(), "vector", &any_data), MYCEL_ERROR_DRIVER,
          "common/vector.cl:");
    myc_job_close(&job);
}

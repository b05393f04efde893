/* Which algorithm runs where, on devices that are not here. */
#include "support/devices.h"
#include "support/harness.h"

#include "conv3d/lattice.h"
#include "suites.h"

static const candidate *choose(const char *problem, const device_facts *facts)
{
    job_spec spec;
    OK(myc_spec_parse(problem, &spec));
    const candidate *first = first_choice(&spec, facts);
    cr_assert(first, "%s", mycel_last_error());
    return first;
}

TEST_EACH(selection, a_gpus_defaults, invented_gpus)
{
    static const char *const expected[][2] = {
        {"conv3d --input 1x64x16x56x56 --weight 64x64x3x3x3 --pad-mode same", "winograd_gemm"},
        {"conv3d --input 1x32x16x56x56 --weight 32x32x1x3x3 --dilation 2", "winograd_gemm"},
        {"conv3d --input 1x31x16x56x56 --weight 64x31x3x3x3", "gemm"},
        {"conv3d --input 1x64x16x56x56 --weight 64x64x3x3x3 --stride 2", "gemm"},
        {"conv3d --input 1x64x16x56x56 --weight 64x64x3x1x1", "gemm"},
        {"conv3d --input 1x64x16x56x56 --weight 64x64x1x1x1", "gemm"},
        {"conv3d --input 1x64x16x56x56 --weight 64x1x3x3x3 --groups 64", "depthwise"},
        {"conv3d --input 1x16x224x224x3 --weight 64x3x7x7x7 --stride 2 --data-format NDHWC",
         "thin"},
        {"conv3d --input 1x1x117x117x117 --weight 1x1x16x16x16", "gemm"},
        {"maxpool2d --input 8x64x112x112 --kernel-size 3", "simple"},
        {"batchnorm2d --input 8x64x112x112 --training", "simple"},
    };
    const device_facts facts = facts_of(&invented_gpus[*row]);
    cr_assert_str_eq(facts.family->name, invented_gpus[*row].family);
    for (int i = 0; i < COUNT_OF(expected); i++) {
        const candidate *first = choose(expected[i][0], &facts);
        cr_expect_null(first->refusal);
        cr_expect_str_eq(first->algorithm->name, expected[i][1], "%s", expected[i][0]);
    }
    const candidate *first = choose("conv3d --input 1x64x16x56x56 --weight 64x64x3x3x3", &facts);
    cr_expect_str_eq(first[2].algorithm->name, *row < 2 ? "implicit_cached" : "implicit_local");
}

/* The work-groups of implicit GEMM's launch. */
static int64_t work_groups(const job_spec *spec, const int64_t *settings)
{
    job job;
    OK(myc_job_init(&job, spec));
    const int64_t filters = spec->weight.dims[0] / spec->conv.groups;
    return ceil_div(count_of(&job, ROLE_OUTPUT) / spec->weight.dims[0], settings[0] * settings[2]) *
           spec->conv.groups * ceil_div(filters, settings[1] * settings[3]);
}

static void check_row(const suite_row *row, const char *algorithm, const device_facts *facts)
{
    job_spec spec;
    OK(myc_spec_parse(row->problem, &spec));
    APPEND(spec.algorithm, "%s", algorithm);
    spec.input.dims[0] = 1;
    const candidate *first = first_choice(&spec, facts);
    cr_assert(first && !first->refusal, "%s %s", row->name, algorithm);
    cr_expect_leq(myc_scratch_total(&first->recipe), facts->scratch_limit);
    for (const kernel_spec *kernel = first->recipe.kernels;
         kernel < first->recipe.kernels + MAX_KERNELS; kernel++) {
        cr_expect_leq(kernel->group_size, facts->max_work_group);
        cr_expect_leq(kernel->group_size * kernel->item_work, facts->launch_work);
    }
    if (strstr(algorithm, "implicit"))
        cr_expect_geq(work_groups(&spec, first->recipe.settings), 64, "%s %s", row->name,
                      algorithm);
}

TEST_EACH(selection, every_suite_layer_fits_and_fills_a_gpu, invented_gpus)
{
    const char *algorithms[] = {"", "gemm", "implicit_local", "implicit_cached"};
    const device_facts facts = facts_of(&invented_gpus[*row]);
    const suite *layers = nullptr;
    OK(find_suites("layers", &layers, &(int){}));
    for (int i = 0; i < layers->count; i++)
        for (int a = 0; a < COUNT_OF(algorithms); a++)
            check_row(&layers->rows[i], algorithms[a], &facts);
}

Test(selection, batch_norm_fills_a_large_gpu_with_three_channels)
{
    const device_facts facts = facts_of(&invented_gpus[4]);
    const candidate *first = choose("batchnorm2d --input 1x3x1080x1920 --training", &facts);
    cr_expect_geq(3 * first->recipe.settings[0], facts.compute_units * 2048);
}

Test(selection, a_device_without_64_bit_integers_says_so)
{
    const device_facts facts = facts_of(&invented_gpus[0]);
    const candidate *first =
        choose("conv3d --input 1x1x3x3x3 --weight 1x1x3x3x3 --pad-mode same --dilation 2000000000",
               &facts);
    cr_expect(strstr(first->refusal, "no 64-bit integers"));
}

Test(selection, a_cpus_defaults)
{
    static const char *const expected[][2] = {
        {"conv3d --input 1x64x16x56x56 --weight 64x64x3x3x3 --pad-mode same", "winograd"},
        {"conv3d --input 1x16x56x56x64 --weight 64x64x1x1x1 --data-format NDHWC", "direct"},
        {"conv3d --input 1x256x4x56x56 --weight 64x256x1x1x1", "pointwise"},
        {"conv3d --input 1x8x32x56x56 --weight 32x8x1x1x1 --pass backward-weight", "pointwise"},
        {"conv3d --input 1x64x16x56x56 --weight 64x1x3x3x3 --groups 64", "planar"},
        {"conv3d --input 1x16x56x56x64 --weight 64x1x3x3x3 --groups 64 --data-format NDHWC",
         "lanewise"},
        {"conv3d --input 1x8x40x40x40 --weight 8x8x33x3x3", "gemm"},
        {"conv3d --input 1x64x32x32x32 --weight 128x64x2x2x2 --stride 2 --pass backward-data",
         "joined"},
        {"maxpool2d --input 8x64x7x7 --kernel-size 3", "planes"},
        {"maxpool2d --input 8x64x7x7 --kernel-size 3 --pad-mode same", "flat"},
        {"maxpool2d --input 8x64x112x112 --kernel-size 3 --stride 2 --pass backward-data",
         "sweeps"},
        {"maxpool2d --input 8x64x14x14 --kernel-size 3 --stride 2 --pass backward-data", "planes"},
        {"maxpool2d --input 8x64x14x14 --kernel-size 3 --pad-mode same --pass backward-data",
         "flat"},
        {"maxpool3d --input 1x16x16x28x28 --kernel-size 3 --pad-mode same --pass backward-data",
         "flat"},
        {"maxpool2d --input 8x64x112x112 --kernel-size 3", "vector"},
    };
    for (int i = 0; i < COUNT_OF(expected); i++)
        cr_expect_str_eq(choose(expected[i][0], &device()->facts)->algorithm->name, expected[i][1]);
}

Test(selection, one_run_takes_a_typical_sizes_tile_unless_compiling_costs_less)
{
    static candidate ranked[MAX_ALGORITHMS];
    const char *sizes[] = {"1x32x32x32x32", "3x32x9x17x21", "1x32x1x5x3", "64x32x1x1000x1000"};
    device_facts facts = device()->facts;
    facts.compute_units = 2;
    choice choices[COUNT_OF(sizes)];
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        char text[128] = "";
        APPEND(text, "conv3d --input %s --weight 32x32x3x3x3 --pad-mode same", sizes[i]);
        job_spec spec;
        any_problem problem;
        OK(myc_spec_parse(text, &spec));
        OK(myc_spec_problem(&spec, &problem));
        OK(myc_choose_for_one_run(problem.operation, problem.fields, &facts, ranked, &choices[i]));
    }
    cr_expect_eq(choices[0].algorithm, &myc_conv3d_winograd);
    cr_expect_gt(choices[0].settings[DEPTH], 1);
    for (int i = 1; i <= 2; i++)
        cr_expect_arr_eq(&choices[i], &choices[0], sizeof *choices);
    cr_expect_null(choices[3].algorithm);
}

Test(selection, winograd_and_its_repair_slice_alike)
{
    for (int64_t width = 4; width <= 16; width *= 2)
        for (int64_t filters = 1; filters < 2000; filters++) {
            const device_facts facts = {.vector_width = width,
                                        .vector_registers = width == 16 ? 32 : 16};
            cr_assert_eq(myc_register_tile(filters, &facts, 8).panels,
                         myc_register_tile(filters, &facts, MOST_TILE_ROWS).panels);
        }
}

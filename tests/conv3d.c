/* conv3d against the reference, on random data. */
#include "support/harness.h"

#include <clblast_c.h>

/* Each compiles a set of kernels, so each is here for a reason and then serves many sizes. */
static const conv3d_kind kinds[] = {
    {"64x64x3x3x3", "", "4,4,4", 64, 3},
    {"45x21x3x3x3", "--bias 45", "4,4,4", 21, 3},
    {"45x21x3x3x3", "--bias 45", "4,4,4", 21, 3, MYCEL_FLOAT16},
    {"32x32x3x3x3", "--bias 32 --one-call", "4,4,4", 32, 3, MYCEL_BFLOAT16},
    {"100x70x1x3x3", "", "1,4,4", 70, 3},
    {"16x40x3x1x1", "--one-call", "4,1,1", 40, 3},
    {"12x5x5x5x5", "", "2,2,2", 5, 5},
    {"20x3x3x7x7", "--stride 1,2,2 --bias 20", "4,3,3", 3, 7},
    {"8x1x4x3x2", "", "3,4,4", 1, 4},
    {"24x18x3x3x3", "--stride 2", "4,4,4", 18, 3, MYCEL_FLOAT16},
    {"17x16x3x3x3", "--dilation 2,3,2", "4,4,4", 16, 7},
    {"6x4x2x3x3", "--stride 3,2,4 --dilation 2,3,2 --groups 2 --bias 6", "1,4,1", 8, 7},
    {"54x24x1x1x1", "--bias 54", nullptr, 24, 1},
    {"20x90x1x1x1", "", nullptr, 90, 1, MYCEL_BFLOAT16},
    {"8x600x1x1x1", "--stride 2,1,3", nullptr, 600, 1},
    {"54x1x3x3x3", "--groups 54 --bias 54", "4,4,4", 54, 3},
    {"32x1x3x3x3", "--groups 32 --stride 1,2,2", "4,4,4", 32, 3, MYCEL_BFLOAT16},
    {"64x20x3x3x3", "--groups 2", "4,4,4", 40, 3},
    {"28x4x3x3x3", "--groups 7 --one-call", "4,4,4", 28, 3},
    {"32x48x3x3x3", "--stride 2", "4,4,4", 48, 3},
    {"3x20x2x3x3", "--bias 3", nullptr, 20, 3},
};

TEST_EACH(conv3d, random_sizes, kinds)
{
    uint64_t seed = (uint64_t)*row;
    FOR_LAYOUT_IN_TURN (format, *row)
        for (int i = 0; i < 5; i++) {
            job job = draw_conv3d(&kinds[*row], "", format, &seed);
            expect_contract_on_tile(&job, kinds[*row].tile, &random_data);
        }
}

/* Every count of points, and blocks and slices that split unevenly. */
static const struct {
    const char *problem, *algorithm;
} settings[] = {
    {"conv3d --input 2x24x7x9x11 --weight 130x24x3x3x3 --pad-mode same",
     "winograd:2,3,1,7,2,2,3,4"},
    {"conv3d --input 1x8x9x13x15 --weight 20x8x2x2x2", "winograd:2,3,5,5"},
    {"conv3d --input 1x9x12x150x5 --weight 8x5x4x4x3 --data-format NDHWC", "winograd:2,1,3,200"},
    {"conv3d --input 1x9x15x15x24 --weight 32x24x3x3x3 --stride 2 --data-format NDHWC",
     "winograd:1,4,5,13"},
    {"conv3d --input 1x5x15x20x16 --weight 32x16x3x5x4 --stride 1,2,3 --data-format NDHWC",
     "winograd:1,3,2,9"},
    {"conv3d --input 2x24x7x9x11 --weight 130x24x3x3x3 --pad-mode same", "direct:3,2,5,2"},
    /* Register tiles of both heights, and input that is read in place. */
    {"conv3d --input 1x70x3x9x13 --weight 54x70x3x3x3 --pad-mode same --stride 1,2,2",
     "direct:3,5,7"},
    {"conv3d --input 2x5x9x14x140 --weight 40x70x2x2x3 --groups 2 --stride 2,1,1 --dilation 1,3,2 "
     "--data-format NDHWC",
     "direct:2,2,4"},
    /* Bundles of terms, and padding in depth that is stepped over, with tiles of either height. */
    {"conv3d --input 2x7x5x7x26 --weight 7x26x3x1x1 --bias 7 --pad-mode same --data-format NDHWC",
     "direct:3,1,17"},
    {"conv3d --input 2x6x6x9x176 --weight 1x176x5x2x1 --stride 2,1,1 --pad-mode pad --padding "
     "4,3,0,0,0,0 --data-format NDHWC",
     "direct:4,2,4"},
    {"conv3d --input 2x20x5x1x70 --weight 12x20x3x1x1 --pad-mode same", "planar:1,1,2"},
    /* Several blocks of channels, blocks of filters of both heights, and a partial last strip. */
    {"conv3d --input 2x602x3x5x11 --weight 58x301x1x1x1 --groups 2 --bias 58", "pointwise:4"},
    {"conv3d --input 3x2x5x7x9 --weight 29x2x1x1x1 --pass backward-data", "pointwise:3"},
    /* Joined phases that start before the tensor, end after it, or have no taps. */
    {"conv3d --input 2x20x6x8x21 --weight 90x20x3x3x3 --stride 2 --pad-mode same --pass "
     "backward-data",
     "joined:2,3,4"},
    {"conv3d_transpose --input 1x3x4x5x32 --weight 32x70x2x1x3 --stride 2,2,3 --bias 70 "
     "--data-format NDHWC",
     "joined:2,3,4,2"},
    /* Patches, with more phases than could go one after another, and a border that none covers. */
    {"conv3d --input 2x5x27x37x9 --weight 140x9x2x8x8 --stride 2,8,8 --data-format NDHWC --pass "
     "backward-data",
     "joined:1,2,3,3"},
    {"conv3d_transpose --input 2x20x3x4x5 --weight 20x5x4x4x4 --stride 2,2,4 --pad-mode pad "
     "--padding 1 --bias 5",
     "joined:2,3,4,2"},
    {"conv3d --input 2x24x7x9x11 --weight 130x24x3x3x3 --pad-mode same", "planar:2,4,1"},
    {"conv3d --input 2x24x7x9x11 --weight 130x24x3x3x3 --pad-mode same", "gemm:100,50,70"},
};

TEST_EACH(conv3d, pinned_settings, settings)
{
    job job = make_plain_job(settings[*row].problem);
    cr_assert(run_with(&job, settings[*row].algorithm, &random_data), "%s", mycel_last_error());
    const char *pinned = strchr(settings[*row].algorithm, ':') + 1;
    cr_expect(strncmp(job.plan.settings, pinned, strlen(pinned)) == 0, "%s", job.plan.settings);
    myc_job_close(&job);
}

static void check_both_layouts(const char *problem)
{
    FOR_EACH_LAYOUT (format) {
        job job = make_job(problem, format, MYCEL_FLOAT32);
        expect_contract(&job, &random_data);
    }
}

TEST_EACH(conv3d, other_cpus, vector_widths)
{
    pretend_to_be_cpu(vector_widths[*row]);
    check_both_layouts("conv3d --input 2x6x6x9x21 --weight 6x2x3x3x3 --groups 3 --pad-mode same");
    const char *pointwise[] = {
        "conv3d --input 2x37x3x5x7 --weight 13x37x1x1x1",
        "conv3d --input 2x37x3x5x7 --weight 13x37x1x1x1 --pass backward-weight"};
    for (int i = 0; i < COUNT_OF(pointwise); i++) {
        job job = make_plain_job(pointwise[i]);
        cr_expect(run_with(&job, "pointwise", &random_data), "%s", mycel_last_error());
        myc_job_close(&job);
    }
}

Test(conv3d, output_past_the_caches_at_any_alignment)
{
    device()->facts.cache_bytes = 0;
    device()->facts.core_cache_bytes = 1 << 16;
    const char *problems[] = {
        "conv3d --input 1x64x8x12x16 --weight 64x64x3x3x3 --pad-mode same",
        "conv3d --input 1x64x8x12x14 --weight 64x64x3x3x3 --pad-mode same",
        "conv3d --input 1x1x8x12x16 --weight 48x1x3x3x3 --pad-mode same",
        "conv3d --input 1x3x8x12x16 --weight 32x3x3x3x3 --pad-mode same",
        "conv3d --input 1x32x8x12x32 --weight 32x1x1x3x3 --pad-mode same --groups 32"};
    for (int i = 0; i < 2 * COUNT_OF(problems); i++)
        FOR_EACH_LAYOUT (format) {
            job job = make_job(problems[i / 2], format, MYCEL_FLOAT32);
            job.is_guarded = i % 2;
            expect_contract(&job, &random_data);
        }
}

Test(conv3d, smallest_scratch_limit)
{
    device()->facts.scratch_limit = MIB;
    FOR_EACH_LAYOUT (format) {
        job job = make_job("conv3d --input 1x64x6x12x12 --weight 64x64x3x3x3 --one-call", format,
                           MYCEL_FLOAT32);
        expect_contract(&job, &random_data);
        cr_expect_leq(device()->scratch_bytes, MIB);
    }
}

Test(conv3d, steps_past_32_bits)
{
    check_both_layouts("conv3d --input 1x2x3x4x5 --weight 2x2x3x1x3 --pad-mode same --dilation "
                       "2147483647,1,2000000000 --stride 1,2147483647,1");
}

/* Input that is read in place would be 2^31 cells from a box's first. */
Test(conv3d, padding_in_depth_past_32_bits)
{
    job job = make_plain_job("conv3d --input 1x1x1024x1024x1 --weight 2x1x1x1x1 --stride 1024,1,1 "
                             "--pad-mode pad --padding 2048,0,0,0,0,0 --data-format NDHWC");
    cr_expect(run_with(&job, "direct:3,1,64", &random_data), "%s", mycel_last_error());
    myc_job_close(&job);
}

static const size_t indirect_sizes[] = {1, 1 << 20};

TEST_EACH(conv3d, both_of_clblasts_paths, indirect_sizes)
{
    cr_assert_eq(CLBlastOverrideParameters(
                     device()->device.id, "GemmRoutine", CLBlastPrecisionSingle, 1,
                     (const char *[]){"XGEMM_MIN_INDIRECT_SIZE"}, &indirect_sizes[*row]),
                 CLBlastSuccess);
    const char *problems[] = {"conv3d --input 2x21x4x6x9 --weight 45x21x3x3x3 --bias 45",
                              "conv3d --input 1x64x6x10x10 --weight 64x64x3x3x3",
                              "conv3d --input 3x24x3x5x7 --weight 54x24x1x1x1"};
    for (int i = 0; i < COUNT_OF(problems); i++)
        FOR_EACH_LAYOUT (format) {
            job job = make_job(problems[i], format, MYCEL_FLOAT32);
            cr_expect(run_with(&job, "gemm", &random_data));
            myc_job_close(&job);
        }
}

Test(conv3d, same_bits_on_every_run)
{
    job job = make_plain_job("conv3d --input 1x64x8x16x16 --weight 64x64x3x3x3 --pad-mode same");
    static float first[64 * 8 * 16 * 16];
    AFTER_EACH_ALGORITHM (&job, &((check_terms){.most_work = 1})) {
        memcpy(first, job.arrays[ROLE_OUTPUT].values, sizeof first);
        OK(myc_job_run(&job));
        OK(myc_job_fetch(&job));
        cr_expect_arr_eq(first, job.arrays[ROLE_OUTPUT].values, sizeof first);
    }
    myc_job_close(&job);
}

Test(conv3d, empty_batch)
{
    check_both_layouts("conv3d --input 0x3x4x4x4 --weight 2x3x3x3x3");
    check_both_layouts("conv3d --input 0x3x4x4x4 --weight 2x3x3x3x3 --one-call");
}

Test(conv3d, layer_copies_its_weights_and_takes_new_ones)
{
    job job = make_plain_job("conv3d --input 1x21x5x6x7 --weight 45x21x3x3x3 --bias 45");
    AFTER_EACH_ALGORITHM (&job, &random_data) {
        const mycel_tensor *weight = &job.tensors[ROLE_WEIGHT];
        float *values = job.arrays[ROLE_WEIGHT].values;
        const int programs = device()->programs.count;
        values[0] += 1;
        OK(mycel_tensor_upload(device(), weight, values));
        OK(myc_job_run(&job));
        OK(myc_job_fetch(&job));
        FAILS(myc_job_verify(&job, &any_data), MYCEL_ERROR_DRIVER, "output[");

        OK(mycel_conv3d_layer_set_weights(job.conv, weight, &job.tensors[ROLE_BIAS]));
        OK(myc_job_run(&job));
        OK(myc_job_fetch(&job));
        OK(myc_job_verify(&job, &any_data));
        cr_expect_eq(device()->programs.count, programs);
        cr_expect_eq(mycel_conv3d_layer_bytes(job.conv),
                     (size_t)45 * (21 * 27 + 1) * sizeof(float) + job.plan.packed_weight_bytes);
    }
    myc_job_close(&job);
}

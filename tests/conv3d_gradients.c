/* conv3d's gradients, and the transposed convolution. */
#include "support/harness.h"

static const conv3d_kind kinds[] = {
    {"32x32x3x3x3", "--bias 32", "4,4,4", 32, 3},
    {"45x21x3x3x3", "--one-call --activation relu6 --with-residual --bias 45", "2,4,3", 21, 3},
    {"24x18x3x3x3", "--stride 2 --activation leaky-relu", "4,2,3", 18, 3, MYCEL_FLOAT16},
    {"16x16x3x3x3", "--stride 1,2,2 --one-call", "1,4,4", 16, 3},
    {"20x3x3x7x7", "--stride 1,2,2", "1,3,3", 3, 7},
    {"6x4x2x3x3", "--stride 3,2,4 --dilation 2,3,2 --groups 2 --bias 6", nullptr, 8, 7,
     MYCEL_BFLOAT16},
    {"19x1x3x3x3", "--groups 19 --dilation 1,2,2 --activation relu", nullptr, 19, 5},
    {"14x2x1x3x5", "--groups 7 --stride 1,2,2 --activation relu", nullptr, 14, 5},
    {"40x70x1x1x1", "--stride 2,1,1", nullptr, 70, 1},
    {"54x12x1x1x1", "--groups 2", nullptr, 24, 1},
    {"12x5x2x3x4", "--stride 3,2,2 --output-padding 2,1,0 --bias 5", "1,2,2", 12, 4},
    {"9x1x1x5x3", "--groups 9 --stride 1,2,2", nullptr, 9, 5},
    /* Few channels, whose phases all have the same taps. */
    {"10x3x4x2x4", "--stride 2,2,4 --output-padding 1,0,2 --groups 2 --bias 6", nullptr, 10, 4},
    {"20x5x2x4x6", "--stride 2,2,3 --activation relu", nullptr, 5, 6, MYCEL_FLOAT16},
    {"10x7x1x1x1", "--groups 2 --activation leaky-relu", nullptr, 14, 1, MYCEL_BFLOAT16},
};

static void check_random_sizes(const conv3d_kind *kind, mycel_data_format format, uint64_t seed)
{
    static const char *const passes[] = {"--pass backward-data", "--pass backward-weight", ""};
    const bool is_transposed = strstr(kind->options, "output-padding");
    for (int i = 0; i < 5 * (2 + is_transposed); i++) {
        job job = draw_conv3d(kind, passes[i / 5], format, &seed);
        expect_contract_on_tile(&job, kind->tile, &random_data);
    }

    /* A bad value reaches only its windows, also in a phase with fewer taps than the longest. */
    for (data_kind data = DATA_HALF_ZEROS; data <= DATA_OUTLIERS; data++) {
        job job = draw_conv3d(kind, "--pass backward-data", format, &seed);
        myc_job_shape_data(&job, data);
        expect_contract_on_tile(&job, kind->tile, &any_data);
    }
}

TEST_EACH(conv3d_gradients, random_sizes, kinds)
{
    FOR_LAYOUT_IN_TURN (format, *row)
        check_random_sizes(&kinds[*row], format, (uint64_t)*row);
}

static const struct {
    const char *problem, *algorithm;
} settings[] = {
    /* Many blocks to a part, and slices that split unevenly. */
    {"conv3d --input 2x32x9x21x45 --weight 32x32x3x3x3", "winograd:4,4,4,2,3,2,3"},
    {"conv3d --input 2x32x9x21x45 --weight 32x32x3x3x3", "direct:1,1,1,7,1,2,5"},
    /* Both operands read in place, and then taps for rows. */
    {"conv3d --input 2x9x21x45x40 --weight 32x40x2x2x2 --stride 2 --data-format NDHWC",
     "direct:1,1,1,9,2,1,2"},
    {"conv3d --input 2x3x9x21x45 --weight 32x3x3x5x5 --stride 1,2,2 --pad-mode same",
     "direct:1,1,1,50"},
    {"conv3d --input 2x9x21x45x54 --weight 32x54x1x1x1 --data-format NDHWC",
     "swapped:1,1,1,9,2,2,2"},
    {"conv3d --input 2x13x9x21x45 --weight 32x13x1x1x1", "pointwise:9,3"},
    {"conv3d --input 2x32x5x9x21 --weight 32x32x3x3x3", "gemm:50,20,300,3"},
    {"conv3d --input 2x19x9x21x70 --weight 19x1x3x3x3 --groups 19", "split:1,2"},
    {"conv3d --input 2x19x9x21x70 --weight 19x1x3x3x3 --groups 19", "lanewise:2,3,1"},
    {"conv3d --input 2x19x9x21x70 --weight 19x1x3x3x3 --groups 19", "lanewise:2,3,5"},
};

TEST_EACH(conv3d_gradients, same_bits_each_run_and_twice_them_accumulated, settings)
{
    char problem[256] = "";
    APPEND(problem, "%s --pass backward-weight --bias %d", settings[*row].problem,
           strstr(settings[*row].problem, "groups") ? 19 : 32);
    job job = make_plain_job(problem);
    cr_assert(run_with(&job, settings[*row].algorithm, &(check_terms){true, .most_work = 1 << 24}));
    static float first[2][32 * 32 * 27];
    for (int i = 0; i < 2; i++)
        memcpy(first[i], job.arrays[ROLE_GRAD_WEIGHT + i].values,
               (size_t)count_of(&job, ROLE_GRAD_WEIGHT + (role)i) * sizeof(float));

    for (int times = 1; times <= 2; times++) {
        job.accumulates = times == 2;
        OK(myc_job_run(&job));
        OK(myc_job_fetch(&job));
        for (role role = ROLE_GRAD_WEIGHT; role <= ROLE_GRAD_BIAS; role++)
            for (int64_t i = 0; i < count_of(&job, role); i++) {
                const float expected = (float)times * first[role - ROLE_GRAD_WEIGHT][i];
                cr_assert_leq(fabsf(job.arrays[role].values[i] - expected), times == 1 ? 0 : 1e-3F);
            }
    }
    myc_job_close(&job);
}

/* A channel's last vector hangs over the next one's first places. */
Test(conv3d_gradients, a_nan_reaches_only_its_own_channels_weights)
{
    job job = make_plain_job("conv3d --input 1x5x1x3x7 --weight 2x5x1x1x1 --pass backward-weight");
    cr_assert(run_with(&job, "pointwise", &random_data), "%s", mycel_last_error());
    job.arrays[ROLE_INPUT].values[21] = NAN;
    myc_job_unload(&job);
    OK(myc_job_open(&job, device()));
    OK(myc_job_run(&job));
    OK(myc_job_fetch(&job));
    cr_assert_str_eq(job.plan.algorithm, "pointwise");
    for (int i = 0; i < 10; i++)
        cr_expect_eq(isnan(job.arrays[ROLE_GRAD_WEIGHT].values[i]) != 0, i % 5 == 1);
    myc_job_close(&job);
}

Test(conv3d_gradients, an_empty_batch_gives_zeros)
{
    job job = make_plain_job(
        "conv3d --input 0x3x4x4x4 --weight 2x3x3x3x3 --bias 2 --pass backward-weight");
    cr_assert(run_with(&job, "", &any_data));
    cr_expect_arr_eq(job.arrays[ROLE_GRAD_WEIGHT].values, (float[162]){}, 162 * sizeof(float));
    cr_expect_arr_eq(job.arrays[ROLE_GRAD_BIAS].values, (float[2]){}, 2 * sizeof(float));
    myc_job_close(&job);
}

Test(conv3d_gradients, smallest_scratch_limit)
{
    device()->facts.scratch_limit = MIB;
    job job =
        make_plain_job("conv3d --input 1x32x6x12x12 --weight 32x32x3x3x3 --pass backward-weight");
    expect_contract(&job, &random_data);
    cr_expect_leq(device()->scratch_bytes, MIB);
}

Test(conv3d_gradients, steps_past_32_bits)
{
    const char *passes[] = {"data", "weight"};
    for (int i = 0; i < 2; i++) {
        char problem[256] = "";
        APPEND(problem,
               "conv3d --input 1x2x3x4x5 --weight 2x2x3x1x3 --pad-mode same --dilation "
               "2147483647,1,2000000000 --stride 1,2147483647,3 --pass backward-%s",
               passes[i]);
        job job = make_plain_job(problem);
        expect_contract(&job, &any_data);
    }
}

static double dot(const job *a, role in_a, const job *b, role in_b)
{
    double sum = 0;
    for (int64_t i = 0; i < count_of(a, in_a); i++)
        sum += (double)a->arrays[in_a].values[i] * b->arrays[in_b].values[i];
    return sum;
}

static const char *const large[] = {
    "conv3d --input 2x32x32x64x64 --weight 32x32x3x3x3 --pad-mode same",
    "conv3d --input 1x17x55x57x48 --weight 96x48x3x3x3 --stride 2 --data-format NDHWC",
};

/* <conv(x, w), g> = <x, dx> = <w, dw>, over every element. */
TEST_EACH(conv3d_gradients, adjoint_identity, large)
{
    static const check_terms sampled = {.is_random = true, .most_work = 1};
    job jobs[3];
    for (mycel_pass pass = MYCEL_FORWARD; pass <= MYCEL_BACKWARD_WEIGHT; pass++) {
        char problem[256] = "";
        APPEND(problem, "%s --pass %s", large[*row], pass_names[pass]);
        jobs[pass] = make_plain_job(problem);
        /* With g = y the products are all positive, so that the sum has no cancellation to hide in.
         */
        if (pass != MYCEL_FORWARD)
            memcpy(jobs[pass].arrays[ROLE_GRAD_OUTPUT].values, jobs->arrays[ROLE_OUTPUT].values,
                   (size_t)count_of(jobs, ROLE_OUTPUT) * sizeof(float));
        cr_assert(run_with(&jobs[pass], "", &sampled));
    }
    const double forward = dot(jobs, ROLE_OUTPUT, jobs, ROLE_OUTPUT);
    cr_expect_leq(fabs(dot(jobs, ROLE_INPUT, &jobs[1], ROLE_GRAD_INPUT) / forward - 1), 2e-6);
    cr_expect_leq(fabs(dot(jobs, ROLE_WEIGHT, &jobs[2], ROLE_GRAD_WEIGHT) / forward - 1), 2e-6);
    for (int i = 0; i < 3; i++)
        myc_job_close(&jobs[i]);
}

TEST_EACH(conv3d_gradients, other_cpus, vector_widths)
{
    pretend_to_be_cpu(vector_widths[*row]);
    FOR_LAYOUT_IN_TURN (format, *row) {
        job job = make_job("conv3d --input 2x6x6x9x21 --weight 6x2x3x3x3 --groups 3 --pad-mode "
                           "same --pass backward-weight",
                           format, MYCEL_FLOAT32);
        expect_contract(&job, &random_data);
    }
}

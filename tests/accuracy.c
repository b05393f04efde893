/* conv3d's accuracy contract on the inputs that strain it. */
#include "support/harness.h"

#include "runtime/random.h"

/* The tile is the largest, which mixes the most. The kernels are those of tests/conv3d.c. */
static const struct layer {
    const char *problem, *tile;
    mycel_dtype dtype;
} layers[] = {
    {"conv3d --input 1x64x7x9x10 --weight 64x64x3x3x3 --pad-mode same --bias 64", "4,4,4"},
    {"conv3d --input 1x3x6x21x25 --weight 20x3x3x7x7 --stride 1,2,2 --pad-mode same --bias 20",
     "4,3,3"},
    {"conv3d --input 2x21x6x7x9 --weight 45x21x3x3x3 --bias 45", "4,4,4", MYCEL_FLOAT16},
    {"conv3d --input 1x18x9x11x12 --weight 24x18x3x3x3 --stride 2", "4,4,4", MYCEL_FLOAT16},
    {"conv3d --input 1x48x9x11x12 --weight 32x48x3x3x3 --stride 2", "4,4,4"},
    {"conv3d --input 1x16x11x15x12 --weight 17x16x3x3x3 --dilation 2,3,2 --pad-mode same", "4,4,4"},
    {"conv3d --input 1x28x5x6x9 --weight 28x4x3x3x3 --groups 7 --pad-mode same", "4,4,4"},
    {"conv3d --input 1x20x4x7x9 --weight 3x20x2x3x3 --bias 3"},
};

TEST_EACH(accuracy, a_bad_value_reaches_only_its_windows, layers)
{
    const struct layer *layer = &layers[*row];
    const float bad_values[] = {NAN, INFINITY, -INFINITY,
                                layer->dtype == MYCEL_FLOAT16 ? 6e4F : 1e8F};
    uint64_t seed = 1;
    FOR_LAYOUT_IN_TURN (format, *row)
        for (int i = 0; i < COUNT_OF(bad_values); i++) {
            job job = make_job(layer->problem, format, layer->dtype);
            for (int spots = 0; spots <= i; spots++)
                job.arrays[ROLE_INPUT].values[draw(&seed, 0, count_of(&job, ROLE_INPUT) - 1)] =
                    bad_values[i];
            expect_contract_on_tile(&job, layer->tile, &any_data);
        }
}

/* Scales each position: by zero in a corner, or by up to ten orders of magnitude. */
static void scale_positions(job *job, bool masks)
{
    const volumes input = myc_job_volumes(job, ROLE_INPUT);
    const double most = job->spec.dtype == MYCEL_FLOAT16 ? 3 : 10;
    for (int64_t i = 0; i < count_of(job, ROLE_INPUT); i++) {
        int64_t at[5];
        myc_coordinates(&input, i, at);
        uint64_t seed =
            (uint64_t)((at[AXIS_D] / 2 * 1000 + at[AXIS_H] / 3) * 1000 + at[AXIS_W] / 3);
        const bool is_masked = at[AXIS_D] + at[AXIS_H] + at[AXIS_W] < input.size[AXIS_H] + 5;
        job->arrays[ROLE_INPUT].values[i] *=
            masks ? (float)!is_masked : (float)pow(10, most * pow(random_uniform(&seed), 6));
    }
}

TEST_EACH(accuracy, zeros_give_the_bias_and_quiet_windows_stay_accurate, layers)
{
    FOR_LAYOUT_IN_TURN (format, *row)
        for (int masks = 0; masks < 2; masks++) {
            job job = make_job(layers[*row].problem, format, layers[*row].dtype);
            scale_positions(&job, masks);
            expect_contract_on_tile(&job, layers[*row].tile, &any_data);
        }
}

Test(accuracy, input_that_is_all_nan)
{
    job job = make_plain_job(layers[0].problem);
    fill(&job, ROLE_INPUT, NAN);
    expect_contract_on_tile(&job, layers[0].tile, &any_data);
}

Test(accuracy, nans_that_come_in_or_arise_stay_nan_in_bfloat16)
{
    FOR_EACH_LAYOUT (format) {
        job job =
            make_job("conv3d --input 1x90x2x3x9 --weight 20x90x1x1x1", format, MYCEL_BFLOAT16);
        float *values = job.arrays[ROLE_INPUT].values;
        for (int64_t i = 0; i < count_of(&job, ROLE_INPUT); i += 41)
            values[i] = i % 10 ? INFINITY : NAN;
        expect_contract(&job, &any_data);
    }
}

Test(accuracy, transforms_that_overflow_where_sums_do_not)
{
    for (role role = ROLE_INPUT; role <= ROLE_WEIGHT; role++) {
        job job = make_plain_job(layers[0].problem);
        for (int64_t i = 0; i < count_of(&job, role); i++)
            job.arrays[role].values[i] *= 3e37F;
        expect_contract_on_tile(&job, layers[0].tile, &random_data);
    }
}

Test(accuracy, a_bad_weight_spoils_only_its_channel)
{
    for (int row = 0; row < COUNT_OF(layers); row += 5)
        FOR_LAYOUT_IN_TURN (format, row) {
            job job = make_job(layers[row].problem, format, MYCEL_FLOAT32);
            job.arrays[ROLE_WEIGHT].values[200] = NAN;
            job.arrays[ROLE_WEIGHT].values[2000] = INFINITY;
            expect_contract_on_tile(&job, layers[row].tile, &any_data);
        }
}

Test(accuracy, single_taps)
{
    job job = make_plain_job(layers[0].problem);
    for (int64_t i = 0; i < count_of(&job, ROLE_WEIGHT); i++)
        job.arrays[ROLE_WEIGHT].values[i] = (float)(i % 27 == i / 27 / 64 % 27);
    expect_contract_on_tile(&job, layers[0].tile, &(check_terms){.sparse_weights = true});
}

/* Equal terms round the same way every time, which is a long sum's worst case. */
Test(accuracy, deep_sums)
{
    FOR_EACH_LAYOUT (format)
        for (int is_random = 0; is_random < 2; is_random++) {
            job job = make_job("conv3d --input 1x2048x6x6x6 --weight 16x2048x3x3x3", format,
                               MYCEL_FLOAT32);
            if (!is_random) {
                fill(&job, ROLE_INPUT, 0.7F);
                fill(&job, ROLE_WEIGHT, 0.3F);
            }
            expect_contract_on_tile(&job, "4,4,4", is_random ? &random_data : &any_data);
        }
}

/* Residuals, activations and folded batch norms in the forward pass. */
#include "support/harness.h"

static const conv3d_kind kinds[] = {
    {"45x21x3x3x3", "--bias 45 --with-residual --activation relu --fold-batchnorm", "4,4,4", 21, 3},
    {"32x16x3x3x3", "--with-residual --activation leaky-relu --slope 0.01", "4,4,4", 16, 3},
    {"19x1x1x3x3", "--groups 19 --dilation 2 --with-residual --activation relu6", nullptr, 19, 5,
     MYCEL_FLOAT16},
    {"19x1x1x3x3", "--groups 19 --with-residual --fold-batchnorm", nullptr, 19, 3, MYCEL_BFLOAT16},
    {"11x21x1x1x1", "--bias 11 --with-residual --activation relu --fold-batchnorm", nullptr, 21, 1},
};

/* Winograd's repair must neither add a residual twice nor lose it, when that is the output. */
TEST_EACH(fusion, conv3d_apart_and_in_place, kinds)
{
    uint64_t seed = (uint64_t)*row;
    FOR_LAYOUT_IN_TURN (format, *row)
        for (int i = 0; i < 2 * (DATA_OUTLIERS + 1); i++) {
            job job = draw_conv3d(&kinds[*row], "", format, &seed);
            job.adds_in_place = i % 2;
            myc_job_shape_data(&job, (data_kind)(i / 2));
            expect_contract_on_tile(&job, kinds[*row].tile, &any_data);
        }
}

/* Rounding such a NaN like a number would carry into its sign, and leave a zero. */
Test(fusion, a_folded_nan_with_every_bit_set_stays_nan_in_bfloat16)
{
    job job = draw_conv3d(&kinds[3], "", MYCEL_CHANNELS_LAST, &(uint64_t){3});
    const uint32_t bits = 0x7fffffff;
    memcpy(job.arrays[ROLE_BETA].values, &bits, sizeof bits);
    expect_contract(&job, &any_data);
}

Test(fusion, in_place_with_transforms_that_overflow)
{
    job job = draw_conv3d(&kinds[1], "", MYCEL_CHANNELS_LAST, &(uint64_t){3});
    job.adds_in_place = true;
    for (int64_t i = 0; i < count_of(&job, ROLE_INPUT); i++)
        job.arrays[ROLE_INPUT].values[i] *= 3e37F;
    expect_contract_on_tile(&job, kinds[1].tile, &any_data);
}

static const struct {
    const char *options;
    float outputs[6];
} activations[] = {
    {"relu", {0, 0, 3, 7, INFINITY, NAN}},
    {"relu6", {0, 0, 3, 6, 6, NAN}},
    {"leaky-relu --slope 0.25", {-INFINITY, -0.5F, 3, 7, INFINITY, NAN}},
};

TEST_EACH(fusion, known_answers, activations)
{
    char problem[128] = "";
    APPEND(problem, "batchnorm2d --input 1x1x1x6 --with-residual --activation %s",
           activations[*row].options);
    job job = make_plain_job(problem);
    fill(&job, ROLE_GAMMA, 0);
    fill(&job, ROLE_BETA, 1);
    set_values(&job, ROLE_RESIDUAL, (const float[]){-INFINITY, -3, 2, 6, INFINITY, NAN});
    AFTER_EACH_ALGORITHM (&job, &any_data) {
        for (int i = 0; i < 5; i++)
            cr_expect_eq(value_at(&job, ROLE_OUTPUT, i), activations[*row].outputs[i]);
        cr_expect(isnan(value_at(&job, ROLE_OUTPUT, 5)));
    }
    myc_job_close(&job);
}

Test(fusion, batchnorm_apart_and_in_place)
{
    for (int i = 0; i < 2; i++)
        FOR_EACH_LAYOUT (format) {
            job job = make_job(
                "batchnorm3d --input 3x21x5x17x19 --training --with-residual --activation relu",
                format, MYCEL_FLOAT32);
            job.adds_in_place = i;
            expect_contract(&job, &random_data);
        }
}

Test(fusion, folding_is_refused_or_undone)
{
    job job = make_plain_job("conv3d --input 1x21x3x3x3 --weight 45x21x3x3x3 --fold-batchnorm");
    cr_assert(run_with(&job, "gemm", &random_data));
    REFUSED(mycel_conv3d_layer_prepare(job.conv, MYCEL_BACKWARD_DATA, &job.tensors[ROLE_INPUT],
                                       nullptr),
            "it must have none for gradients");
    OK(mycel_batchnorm_layer_set_training(job.norm, true));
    REFUSED(mycel_conv3d_layer_fold_batchnorm(job.conv, job.norm),
            "norm uses the batch's statistics");

    mycel_batchnorm_layer *other = nullptr;
    const mycel_batchnorm_params params = mycel_batchnorm_defaults(44);
    OK(mycel_batchnorm3d_layer_create(device(), &params, &other));
    REFUSED(mycel_conv3d_layer_fold_batchnorm(job.conv, other), "norm has 44 features");
    mycel_batchnorm_layer_destroy(other);

    OK(mycel_conv3d_layer_fold_batchnorm(job.conv, nullptr));
    job.spec.folds_batchnorm = false;
    OK(myc_job_run(&job));
    OK(myc_job_fetch(&job));
    OK(myc_job_verify(&job, &random_data));
    myc_job_close(&job);
}

#include "support/harness.h"

static const char *const shapes[] = {"1x1x1x1",    "1x5x1x1",     "4x3x7x7",   "37x70x7x7",
                                     "2x16x33x35", "1x3x150x131", "300x2x1x3", "2x2100x2x3"};
static const mycel_dtype dtypes[] = {MYCEL_FLOAT32, MYCEL_FLOAT16, MYCEL_BFLOAT16};

static job make_norm(const char *shape, const char *options, mycel_data_format format,
                     mycel_dtype dtype)
{
    char problem[256] = "";
    APPEND(problem, "batchnorm2d --input %s %s", shape, options);
    return make_job(problem, format, dtype);
}

TEST_EACH(batchnorm, random_data_in_both_modes, dtypes)
{
    pretend_to_be_cpu(16 >> *row);
    device()->facts.cache_bytes = device()->facts.core_cache_bytes = 1 << 12;
    device()->facts.prefers_wide_index = *row != 1;
    for (int i = 0; i < 2 * COUNT_OF(shapes); i++)
        FOR_EACH_LAYOUT (format) {
            job job = make_norm(shapes[i / 2], i % 2 ? "--training --momentum 0.3 --eps 1e-3" : "",
                                format, dtypes[*row]);
            expect_contract(&job, &random_data);
        }
}

TEST_EACH(batchnorm, gradients_in_both_modes, dtypes)
{
    static const char *const fusions[] = {"", "--activation relu --with-residual",
                                          "--activation leaky-relu"};
    pretend_to_be_cpu(vector_widths[(*row + 1) % 3]);
    device()->facts.cache_bytes = device()->facts.core_cache_bytes = 1 << 12;
    for (int i = 4; i < 2 * COUNT_OF(shapes); i++)
        FOR_EACH_LAYOUT (format) {
            char options[128] = "";
            APPEND(options, "--pass backward-%s %s %s", i % 3 ? "data" : "weight",
                   i % 2 ? "--training" : "", fusions[*row]);
            job job = make_norm(shapes[i / 2], options, format, dtypes[*row]);
            expect_contract(&job, &random_data);
        }
}

/* Groups that overlap, planes read as streams, and places joined into rows, on uneven shares. */
Test(batchnorm, every_way_through_a_large_tensor)
{
    static const char *const sizes[] = {"11x200x7x7", "3x12x33x35", "2x6x97x99", "4x3x92x91",
                                        "2x24x45x46"};
    static const char *const passes[] = {"--training", "--training --pass backward-data",
                                         "--pass backward-data"};
    device()->facts.cache_bytes = 32 * MIB;
    device()->facts.compute_units = 3;
    for (int i = 0; i < COUNT_OF(sizes) * COUNT_OF(passes); i++)
        FOR_EACH_LAYOUT (format) {
            job job = make_norm(sizes[i / COUNT_OF(passes)], passes[i % COUNT_OF(passes)], format,
                                MYCEL_FLOAT32);
            expect_contract(&job, &random_data);
        }
}

Test(batchnorm, evaluation_gradients_use_the_moving_statistics)
{
    job job = make_plain_job("batchnorm2d --input 1x1x2x2 --pass backward-data");
    set_values(&job, ROLE_INPUT, (const float[]){1, 2, 3, 4});
    fill(&job, ROLE_MOVING_MEAN, 1);
    fill(&job, ROLE_MOVING_VAR, 4);
    fill(&job, ROLE_GAMMA, 2);
    fill(&job, ROLE_GRAD_OUTPUT, 1);
    AFTER_EACH_ALGORITHM (&job, &any_data) {
        job.accumulates = true;
        OK(myc_job_run(&job));
        OK(myc_job_fetch(&job));
        job.accumulates = false;
        cr_expect_float_eq(value_at(&job, ROLE_GRAD_INPUT, 3), 0.99999875F, 1e-7);
        cr_expect_float_eq(value_at(&job, ROLE_GRAD_GAMMA, 0), 2 * 2.999996F, 1e-6);
        cr_expect_eq(value_at(&job, ROLE_GRAD_BETA, 0), 2 * 4);
    }
    myc_job_close(&job);
}

Test(batchnorm, an_infinite_gradient_stays_infinite)
{
    FOR_EACH_LAYOUT (format) {
        job job = make_norm("4x6x33x35", "--pass backward-weight", format, MYCEL_FLOAT32);
        job.arrays[ROLE_GRAD_GAMMA] = (host_array){};
        job.arrays[ROLE_GRAD_OUTPUT].values[0] = INFINITY;
        AFTER_EACH_ALGORITHM (&job, &any_data)
            cr_expect_eq(value_at(&job, ROLE_GRAD_BETA, 0), INFINITY);
        myc_job_close(&job);
    }
}

Test(batchnorm, gradients_far_from_zero)
{
    FOR_EACH_LAYOUT (format) {
        job job = make_norm("4x6x33x35", "--training --pass backward-data", format, MYCEL_FLOAT32);
        for (int64_t i = 0; i < count_of(&job, ROLE_INPUT); i++)
            job.arrays[ROLE_INPUT].values[i] += 1e4F;
        expect_contract(&job, &any_data);
    }
}

/* Each channel strains the variance in its own way. */
static float strained(int64_t channel, int64_t place, int64_t places, float random)
{
    switch (channel % 5) {
    case 0:
        return 1e4F + random;
    case 1:
        return place == 0 ? 1e6F : random;
    case 2:
        return 1234.567F;
    case 3:
        return random + (place < places / 50 ? -3e3F : 1e4F);
    default:
        return 1e4F + random + (place == 0 ? 100.0F : 0);
    }
}

Test(batchnorm, variance_far_from_zero_and_with_outliers)
{
    const char *sizes[] = {"3x5x2x2", "40x20x7x7", "2x5x300x310", "1x16x64x64"};
    for (int i = 0; i < COUNT_OF(sizes); i++)
        FOR_EACH_LAYOUT (format) {
            job job = make_norm(sizes[i], "--training --momentum 0", format, MYCEL_FLOAT32);
            const volumes input = myc_job_volumes(&job, ROLE_INPUT);
            const int64_t plane = input.size[AXIS_H] * input.size[AXIS_W];
            float *values = job.arrays[ROLE_INPUT].values;
            for (int64_t index = 0; index < count_of(&job, ROLE_INPUT); index++) {
                int64_t at[5];
                myc_coordinates(&input, index, at);
                values[index] = strained(
                    at[AXIS_C], at[AXIS_N] * plane + at[AXIS_H] * input.size[AXIS_W] + at[AXIS_W],
                    input.size[AXIS_N] * plane, values[index]);
            }
            AFTER_EACH_ALGORITHM (&job, &any_data)
                cr_expect_eq(value_at(&job, ROLE_OUTPUT, 2 * plane), value_at(&job, ROLE_BETA, 2));
            myc_job_close(&job);
        }
}

static void set_new_layers_parameters(job *job)
{
    fill(job, ROLE_GAMMA, 1);
    fill(job, ROLE_BETA, 0);
    fill(job, ROLE_MOVING_MEAN, 0);
    fill(job, ROLE_MOVING_VAR, 1);
}

Test(batchnorm, mindspores_moving_statistics)
{
    static const float input[] = {1.6243454F,  -0.6117564F, -0.5281718F, -1.0729686F, 0.86540765F,
                                  -2.3015387F, 1.7448118F,  -0.7612069F, 0.3190391F,  -0.24937038F};
    FOR_EACH_LAYOUT (format) {
        job job = make_norm("5x2x1x1", "--training --momentum 0.1", format, MYCEL_FLOAT32);
        set_values(&job, ROLE_INPUT, input);
        set_new_layers_parameters(&job);
        AFTER_EACH_ALGORITHM (&job, &any_data) {
            cr_expect_float_eq(value_at(&job, ROLE_NEW_MOVING_MEAN, 0), 0.7246, 5e-5);
            cr_expect_float_eq(value_at(&job, ROLE_NEW_MOVING_MEAN, 1), -0.8994, 5e-5);
            cr_expect_float_eq(value_at(&job, ROLE_NEW_MOVING_VAR, 0), 0.9036, 5e-5);
            cr_expect_float_eq(value_at(&job, ROLE_NEW_MOVING_VAR, 1), 0.6559, 5e-5);
        }
        myc_job_close(&job);
    }
}

Test(batchnorm, variance_is_not_from_the_mean_of_squares)
{
    FOR_EACH_LAYOUT (format) {
        job job = make_norm("4x1x1x1", "--training", format, MYCEL_FLOAT32);
        set_values(&job, ROLE_INPUT, (const float[]){9999, 10001, 9999, 10001});
        set_new_layers_parameters(&job);
        AFTER_EACH_ALGORITHM (&job, &any_data)
            for (int i = 0; i < 4; i++)
                cr_expect_float_eq(value_at(&job, ROLE_OUTPUT, i), i % 2 ? 0.999995 : -0.999995,
                                   5e-7);
        myc_job_close(&job);
    }
}

Test(batchnorm, use_batch_statistics_overrides_the_mode)
{
    const char *options[] = {"--use-batch-statistics none",
                             "--use-batch-statistics false",
                             "--use-batch-statistics false --training",
                             "--use-batch-statistics true",
                             "--use-batch-statistics true --training",
                             "--training"};
    for (int i = 0; i < COUNT_OF(options); i++) {
        job job = make_norm("4x3x7x7", options[i], MYCEL_CHANNELS_FIRST, MYCEL_FLOAT32);
        cr_assert(run_with(&job, "", &random_data));
        cr_expect_eq(value_at(&job, ROLE_NEW_MOVING_MEAN, 0) != value_at(&job, ROLE_MOVING_MEAN, 0),
                     i >= 3);
        myc_job_close(&job);
    }
}

Test(batchnorm, an_empty_batch_keeps_the_moving_statistics)
{
    job job = make_plain_job("batchnorm2d --input 0x3x4x4 --training");
    expect_contract(&job, &any_data);
}

Test(batchnorm, in_place)
{
    for (int i = 2; i < 6; i++)
        FOR_EACH_LAYOUT (format) {
            job job = make_norm(shapes[i], "--training --momentum 1", format, MYCEL_FLOAT32);
            AFTER_EACH_ALGORITHM (&job, &random_data) {
                const mycel_tensor *input = &job.tensors[ROLE_INPUT];
                OK(mycel_batchnorm_layer_forward(job.norm, input, input));
                OK(mycel_tensor_download(device(), input, job.arrays[ROLE_OUTPUT].values));
                OK(myc_job_verify(&job, &random_data));
            }
            myc_job_close(&job);
        }
}

constexpr int FEATURES = 4000;

static void read_parameter(const mycel_batchnorm_params *params, mycel_batchnorm_parameter which,
                           float values[FEATURES], bool *trainable)
{
    mycel_batchnorm_layer *layer = nullptr;
    mycel_tensor view;
    OK(mycel_batchnorm2d_layer_create(device(), params, &layer));
    OK(mycel_batchnorm_layer_parameter(layer, which, &view, trainable));
    OK(mycel_tensor_download(device(), &view, values));
    mycel_batchnorm_layer_destroy(layer);
}

Test(batchnorm, a_new_layer_evaluates_and_its_parameters_can_be_set)
{
    const mycel_batchnorm_params params = mycel_batchnorm_defaults(2);
    mycel_batchnorm_layer *layer = nullptr;
    mycel_tensor x;
    mycel_tensor beta;
    mycel_tensor y = zeros(MYCEL_FLOAT32, MYCEL_SHAPE(1, 2, 1, 1));
    float values[2];
    OK(mycel_tensor_create(device(), MYCEL_FLOAT32, y.shape, (const float[]){1, 1}, &x));
    OK(mycel_batchnorm2d_layer_create(device(), &params, &layer));
    OK(mycel_batchnorm_layer_parameter(layer, MYCEL_BETA, &beta, nullptr));
    for (int shift = 0; shift < 2; shift++) {
        OK(mycel_batchnorm_layer_forward(layer, &x, &y));
        OK(mycel_tensor_download(device(), &y, values));
        cr_expect_float_eq(values[0], 0.999995, 2e-7);
        cr_expect_float_eq(values[1], 0.999995 + shift, 2e-7);
        OK(mycel_tensor_upload(device(), &beta, (const float[]){0, 1}));
    }
    mycel_batchnorm_layer_destroy(layer);
    mycel_tensor_destroy(&x);
    mycel_tensor_destroy(&y);
}

Test(batchnorm, initializers)
{
    static const struct {
        mycel_initializer initializer;
        double mean, sigma, reach;
    } cases[] = {
        {{.number = 2.5}, 2.5, 0, 0},
        {{.name = "Zeros", .number = 7}, 0, 0, 0},
        {{.name = "ONES"}, 1, 0, 0},
        {{.name = "normal"}, 0, 0.01, 0.06},
        {{.name = "TruncatedNormal"}, 0, 0.01, 0.06},
        {{.name = "uniform"}, 0, 0.0404, 0.07},
    };
    static float values[FEATURES];
    static float again[FEATURES];
    for (int i = 0; i < COUNT_OF(cases); i++) {
        mycel_batchnorm_params params = mycel_batchnorm_defaults(FEATURES);
        params.moving_mean_init = cases[i].initializer;
        read_parameter(&params, MYCEL_MOVING_MEAN, values, nullptr);
        double squares = 0;
        for (int c = 0; c < FEATURES; c++) {
            cr_assert_leq(fabs(values[c] - cases[i].mean), cases[i].reach);
            squares += pow(values[c] - cases[i].mean, 2);
        }
        cr_expect_float_eq(sqrt(squares / FEATURES), cases[i].sigma, 0.05 * cases[i].sigma);

        read_parameter(&params, MYCEL_MOVING_MEAN, again, nullptr);
        cr_expect_arr_eq(values, again, sizeof values);
        params.seed = 1;
        read_parameter(&params, MYCEL_MOVING_MEAN, again, nullptr);
        cr_expect_eq(values[0] == again[0], cases[i].sigma == 0);
    }
}

Test(batchnorm, only_an_affine_layers_gamma_and_beta_are_trainable)
{
    static float values[FEATURES];
    mycel_batchnorm_params params = mycel_batchnorm_defaults(FEATURES);
    for (int frozen = 0; frozen < 2; frozen++, params.affine = false)
        for (mycel_batchnorm_parameter which = MYCEL_GAMMA; which <= MYCEL_MOVING_VARIANCE;
             which++) {
            bool trainable = false;
            read_parameter(&params, which, values, &trainable);
            cr_expect_eq(trainable, !frozen && which <= MYCEL_BETA);
            cr_expect_eq(values[7], which == MYCEL_GAMMA || which == MYCEL_MOVING_VARIANCE);
        }
}

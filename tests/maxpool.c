#include "support/harness.h"

static const struct kind {
    const char *options;
    int64_t span;
    mycel_dtype dtype;
} kinds[] = {
    {"--kernel-size 2 --stride 2", 2},
    {"--kernel-size 3 --stride 2 --pad-mode same", 1},
    {"--kernel-size 3 --pad-mode same", 1, MYCEL_FLOAT16},
    {"--kernel-size 2,5 --stride 3,4 --pad-mode same", 1, MYCEL_BFLOAT16},
    {"--kernel-size 9", 9},
    {"--kernel-size 3 --stride 2 --pad-mode pad --padding 1 --dilation 2,3 --ceil-mode", 7},
    {"--kernel-size 3,2 --stride 2,1 --pad-mode pad --padding 1 --return-indices", 2},
    {"--kernel-size 3 --pad-mode pad --dilation 2 --ceil-mode --return-indices", 5, MYCEL_FLOAT16},
};

/* Ties, NaNs and infinities, among values that are mostly negative. */
static void roughen(job *job, uint64_t *seed)
{
    const float odd_values[] = {NAN, -INFINITY, -INFINITY, INFINITY};
    float *values = job->arrays[ROLE_INPUT].values;
    for (int64_t i = 0; i < count_of(job, ROLE_INPUT); i++)
        values[i] =
            draw(seed, 0, 30) == 0 ? odd_values[draw(seed, 0, 3)] : roundf(2 * values[i]) - 4;
}

TEST_EACH(maxpool, random_sizes, kinds)
{
    const struct kind *kind = &kinds[*row];
    uint64_t seed = (uint64_t)*row;
    device()->facts.cache_bytes = device()->facts.core_cache_bytes = 1 << 12;
    device()->facts.prefers_wide_index = *row % 2;
    for (int i = 0; i < 24; i++) {
        int64_t dims[4];
        const int64_t most[] = {3, 40, kind->span + 20, kind->span + (i % 3 ? 70 : 8)};
        for (int axis = 0; axis < 4; axis++)
            dims[axis] = draw(&seed, axis < 2 ? 1 : kind->span, most[axis]);
        char problem[256] = "";
        APPEND(problem, "maxpool2d --input %s %s", myc_join(dims, 4, "x").text, kind->options);
        const bool channels_last = i % 2 && !strstr(problem, "mode pad");
        job job = make_job(problem, (mycel_data_format)channels_last, kind->dtype);
        if (i % 4 < 2)
            roughen(&job, &seed);
        expect_contract(&job, &any_data);
    }
}

static const struct kind volume_kinds[] = {
    {"--kernel-size 2 --stride 2", 2},
    {"--kernel-size 3,2,3 --stride 2,3,1 --pad-mode same --return-indices", 1, MYCEL_BFLOAT16},
    {"--kernel-size 2,3,2 --stride 1,2,5 --pad-mode pad --padding 1 --dilation 2,1,3 --ceil-mode",
     4},
    {"--kernel-size 2,3,4 --stride 2,2,3 --pad-mode same", 1},
    {"--kernel-size 3,2,3 --pad-mode same", 1},
    {"--kernel-size 3 --stride 2 --pad-mode same", 1},
    {"--kernel-size 1,3,3 --pad-mode pad --padding 0,1,1", 1, MYCEL_FLOAT16},
};

TEST_EACH(maxpool, volumes_and_their_gradients, volume_kinds)
{
    const struct kind *kind = &volume_kinds[*row];
    uint64_t seed = (uint64_t)*row;
    device()->facts.cache_bytes = device()->facts.core_cache_bytes = 1 << 14;
    for (int i = 0; i < 24; i++) {
        int64_t dims[5];
        const int64_t most[] = {2, 20, kind->span + 6, kind->span + 16, kind->span + 30};
        for (int axis = 0; axis < 5; axis++)
            dims[axis] = draw(&seed, axis < 2 ? 1 : kind->span, most[axis]);
        char problem[256] = "";
        APPEND(problem, "maxpool3d --input %s %s%s", myc_join(dims, 5, "x").text, kind->options,
               i % 3 ? " --pass backward-data" : "");
        job job = make_job(problem, (mycel_data_format)(i % 2), kind->dtype);
        if (i % 4 < 2)
            roughen(&job, &seed);
        expect_contract(&job, &any_data);
    }
}

static const struct kind gradient_kinds[] = {
    {"--kernel-size 3 --pad-mode same", 1},
    {"--kernel-size 3 --stride 2 --pad-mode same", 1, MYCEL_FLOAT16},
    {"--kernel-size 2,4 --stride 2,3", 4},
};

/* Rows of one vector, of a few, and of several runs, and cells of more than one run. */
TEST_EACH(maxpool, gradients_of_short_and_long_rows, gradient_kinds)
{
    static const char *const shapes[] = {"9x37x7x7", "2x5x9x28", "1x3x6x203", "1x80x5x11"};
    const struct kind *kind = &gradient_kinds[*row];
    uint64_t seed = (uint64_t)*row;
    device()->facts.cache_bytes = device()->facts.core_cache_bytes = 1 << 12;
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        char problem[256] = "";
        APPEND(problem, "maxpool2d --input %s %s --pass backward-data", shapes[i], kind->options);
        job job = make_job(problem, (mycel_data_format)(i == 3), kind->dtype);
        roughen(&job, &seed);
        expect_contract(&job, &any_data);
    }
}

/* Two rows to a vector, one, and too many to list, on threads whose streams start in mid-plane. */
TEST_EACH(maxpool, streams_of_short_and_long_rows, vector_widths)
{
    static const char *const shapes[] = {"41x37x7x3", "9x37x15x13", "1x2x11001x5", "3x5x23x203"};
    pretend_to_be_cpu(vector_widths[*row]);
    device()->facts.compute_units = 3;
    uint64_t seed = (uint64_t)*row;
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        char problem[256] = "";
        APPEND(problem, "maxpool2d --input %s --kernel-size 3 --stride 2 --pad-mode same",
               shapes[i]);
        job job = make_job(problem, MYCEL_CHANNELS_FIRST, MYCEL_FLOAT32);
        roughen(&job, &seed);
        expect_contract(&job, &any_data);
    }
}

/* Whole lines are streamed only from an aligned tensor, and the widest cells keep no columns. */
Test(maxpool, aligned_and_very_wide_cells)
{
    static const char *const shapes[] = {"3x32x5x9", "1x8208x3x4"};
    device()->facts.cache_bytes = device()->facts.core_cache_bytes = 1 << 12;
    uint64_t seed = 0;
    for (int i = 0; i < 2 * COUNT_OF(shapes); i++) {
        char problem[256] = "";
        APPEND(problem, "maxpool2d --input %s --kernel-size 3 --pad-mode same --pass %s",
               shapes[i / 2], pass_names[i % 2]);
        job job = make_job(problem, MYCEL_CHANNELS_LAST, MYCEL_FLOAT32);
        job.is_guarded = false;
        roughen(&job, &seed);
        expect_contract(&job, &any_data);
    }
}

/* A window can then reach past the next plane's first row, and a thread can start in any plane. */
Test(maxpool, gradients_of_planes_lower_than_their_window)
{
    uint64_t seed = 0;
    FOR_EACH_LAYOUT (format)
        for (int height = 1; height <= 4; height++) {
            char problem[256] = "";
            APPEND(problem,
                   "maxpool2d --input 300x3x%dx40 --kernel-size 7,2 --stride 2,1 --pad-mode same "
                   "--pass backward-data",
                   height);
            job job = make_job(problem, format, MYCEL_FLOAT32);
            roughen(&job, &seed);
            cr_expect(run_with(&job, "sweeps", &any_data), "%s", mycel_last_error());
            myc_job_close(&job);
        }
}

/* A thread's share then starts deep in a volume, under windows that other threads have begun. */
Test(maxpool, gradients_of_one_volume_on_many_threads)
{
    device()->facts.compute_units = 7;
    uint64_t seed = 0;
    FOR_EACH_LAYOUT (format) {
        job job = make_job("maxpool3d --input 1x5x23x29x37 --kernel-size 3,2,3 --pad-mode same "
                           "--pass backward-data",
                           format, MYCEL_FLOAT32);
        roughen(&job, &seed);
        cr_expect(run_with(&job, "sweeps", &any_data), "%s", mycel_last_error());
        myc_job_close(&job);
    }
}

TEST_EACH(maxpool, other_cpus, vector_widths)
{
    pretend_to_be_cpu(vector_widths[*row]);
    FOR_EACH_LAYOUT (format)
        for (mycel_pass pass = MYCEL_FORWARD; pass <= MYCEL_BACKWARD_DATA; pass++) {
            char problem[256] = "";
            APPEND(problem,
                   "maxpool3d --input 1x21x3x5x38 --kernel-size 2,3,3 --stride 2 --pad-mode same "
                   "--pass %s",
                   pass_names[pass]);
            job job = make_job(problem, format, MYCEL_FLOAT32);
            expect_contract(&job, &any_data);
        }
}

Test(maxpool, an_index_outside_its_window_counts_for_nothing)
{
    job job = make_plain_job("maxpool2d --input 1x1x2x10 --kernel-size 2 --stride 2 --pad-mode pad "
                             "--return-indices --pass backward-data");
    OK(myc_job_allocate(&job, ROLE_INDICES));
    memcpy(job.arrays[ROLE_INDICES].indices, (int64_t[]){11, 0, -1, (1LL << 32) + 6, 1LL << 62},
           40);
    fill(&job, ROLE_GRAD_OUTPUT, 1);
    const char *algorithms[] = {"", "bands", "simple"};
    for (int i = 0; i < COUNT_OF(algorithms); i++) {
        FAILS(myc_job_try(&job, device(), algorithms[i], &any_data), MYCEL_ERROR_DRIVER,
              "grad-input[");
        cr_expect_arr_eq(job.arrays[ROLE_GRAD_INPUT].values, (float[20]){[11] = 1},
                         20 * sizeof(float));
    }
    myc_job_close(&job);
}

Test(maxpool, no_batch_axis_and_an_empty_batch)
{
    const char *problems[] = {
        "maxpool2d --input 5x20x22 --kernel-size 2 --stride 2",
        "maxpool2d --input 20x22x16 --kernel-size 2 --stride 2 --data-format NHWC",
        "maxpool2d --input 0x5x4x4 --kernel-size 2"};
    const mycel_shape shapes[] = {{3, {5, 10, 11}}, {3, {10, 11, 16}}, {4, {0, 5, 3, 3}}};
    for (int i = 0; i < COUNT_OF(problems); i++) {
        job job = make_plain_job(problems[i]);
        cr_expect_eq(job.arrays[ROLE_OUTPUT].shape.rank, shapes[i].rank);
        cr_expect_arr_eq(job.arrays[ROLE_OUTPUT].shape.dims, shapes[i].dims,
                         (size_t)shapes[i].rank * 8);
        expect_contract(&job, &any_data);
    }
}

static const struct known {
    const char *problem;
    float input[36], output[9];
} knowns[] = {
    /* MindSpore's own test. */
    {"maxpool2d --input 1x1x6x6 --kernel-size 3 --stride 2 --pad-mode same",
     {0,  1,  2,  3,  -4, -5, 6,  7,  8,  9,  -10, -11, 12, 13, 14, -15, -16, -17,
      18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28,  29,  30, 31, 32, 33,  34,  35},
     {14, 14, -4, 26, 28, 29, 32, 34, 35}},
    /* ceil_mode drops a window that starts outside. */
    {"maxpool2d --input 1x1x5x5 --kernel-size 2 --stride 2 --pad-mode pad --padding 1 --ceil-mode",
     {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24},
     {0, 2, 4, 10, 12, 14, 20, 22, 24}},
    /* The defaults are a window and a stride of 1. */
    {"maxpool2d --input 1x1x3x3", {1, 2, 3, 4, 5, 6, 7, 8, 9}, {1, 2, 3, 4, 5, 6, 7, 8, 9}},
};

TEST_EACH(maxpool, known_answers, knowns)
{
    const struct known *known = &knowns[*row];
    FOR_EACH_DTYPE (dtype)
        FOR_EACH_LAYOUT (format) {
            if (format == MYCEL_CHANNELS_LAST && strstr(known->problem, "mode pad"))
                continue;
            job job = make_job(known->problem, format, dtype);
            cr_assert_eq(count_of(&job, ROLE_OUTPUT), 9);
            set_values(&job, ROLE_INPUT, known->input);
            AFTER_EACH_ALGORITHM (&job, &any_data)
                cr_expect_arr_eq(job.arrays[ROLE_OUTPUT].values, known->output,
                                 sizeof known->output);
            myc_job_close(&job);
        }
}

Test(maxpool, windows_of_minus_infinity)
{
    static const int64_t first_cells[] = {0, 2, 8, 10};
    FOR_EACH_DTYPE (dtype)
        for (int variant = 0; variant < 3; variant++) {
            job job = make_job(variant < 2 ? "maxpool2d --input 1x1x4x4 --kernel-size 2 --stride 2"
                                           : "maxpool2d --input 1x1x4x4 --kernel-size 2 --stride 2 "
                                             "--pad-mode pad --return-indices",
                               (mycel_data_format)(variant % 2), dtype);
            fill(&job, ROLE_INPUT, -INFINITY);
            AFTER_EACH_ALGORITHM (&job, &any_data)
                for (int i = 0; i < 4; i++) {
                    cr_expect_eq(value_at(&job, ROLE_OUTPUT, i), -INFINITY);
                    cr_expect(variant < 2 || job.arrays[ROLE_INDICES].indices[i] == first_cells[i]);
                }
            myc_job_close(&job);
        }
}

Test(maxpool, padding_never_wins_a_gradient)
{
    FOR_EACH_LAYOUT (format) {
        job job = make_job("maxpool3d --input 1x3x3x5x19 --kernel-size 2,3,3 --stride 2,1,2 "
                           "--pad-mode pad --padding 1 --pass backward-data",
                           format, MYCEL_FLOAT32);
        fill(&job, ROLE_INPUT, -INFINITY);
        expect_contract(&job, &any_data);
    }
    job job = make_plain_job("maxpool2d --input 1x3x5x19 --kernel-size 3 --pad-mode same "
                             "--pass backward-data");
    OK(myc_job_randomize(&job, 0));
    fill(&job, ROLE_INPUT, -INFINITY);
    expect_contract(&job, &any_data);
}

Test(maxpool, nan_in_the_vector_body_and_the_tail)
{
    float values[17 * 4];
    for (int i = 0; i < COUNT_OF(values); i++)
        values[i] = (const float[]){1, NAN, 3, 2}[i % 4];
    FOR_EACH_DTYPE (dtype)
        FOR_EACH_LAYOUT (format)
            for (int channels = 1; channels <= 17; channels++) {
                char problem[64] = "";
                APPEND(problem, "maxpool2d --input 1x%dx2x2 --kernel-size 2 --stride 2", channels);
                job job = make_job(problem, format, dtype);
                set_values(&job, ROLE_INPUT, values);
                AFTER_EACH_ALGORITHM (&job, &any_data)
                    for (int c = 0; c < channels; c++)
                        cr_expect(isnan(value_at(&job, ROLE_OUTPUT, c)));
                myc_job_close(&job);
            }
}

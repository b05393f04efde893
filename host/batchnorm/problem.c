#include "batchnorm/problem.h"

#include "runtime/error.h"
#include "runtime/header.h"
#include "runtime/tensor.h"

mycel_status myc_batchnorm_check_params(const mycel_batchnorm_params *params)
{
    REQUIRE(params);
    if (params->num_features < 1)
        return REFUSE("num_features is %" PRId64 "; it must be at least 1", params->num_features);
    TRY(myc_check_shape("num_features", &MYCEL_SHAPE(params->num_features), 0));
    if (!(params->eps > 0 && params->eps <= 1))
        return REFUSE("eps is %g; it must be in (0, 1]", params->eps);
    if (!(params->momentum >= 0 && params->momentum <= 1))
        return REFUSE("momentum is %g; it must be in [0, 1]", params->momentum);
    if ((unsigned)params->use_batch_statistics > MYCEL_BATCH_STATISTICS_NEVER)
        return REFUSE("use_batch_statistics is %d; it must be a mycel_batch_statistics",
                      (int)params->use_batch_statistics);
    TRY(myc_header_set(&(problem_header){}, MYCEL_FORWARD, &params->fusion));
    return myc_check_data_format(params->data_format);
}

bool myc_uses_batch_statistics(const mycel_batchnorm_params *params, bool training)
{
    return params->use_batch_statistics == MYCEL_BATCH_STATISTICS_IN_TRAINING
               ? training
               : params->use_batch_statistics == MYCEL_BATCH_STATISTICS_ALWAYS;
}

mycel_status myc_batchnorm_problem(const mycel_batchnorm_params *params, int axes, mycel_pass pass,
                                   bool training, const mycel_tensor *input,
                                   batchnorm_problem *problem)
{
    static const char *const axis_names[2][2] = {{"(N, C, H, W)", "(N, H, W, C)"},
                                                 {"(N, C, D, H, W)", "(N, D, H, W, C)"}};
    REQUIRE(input);
    const bool channels_last = params->data_format == MYCEL_CHANNELS_LAST;
    TRY(myc_check_rank("input", &input->shape, axes + 2, axis_names[axes - 2][channels_last]));
    TRY(myc_check_shape("input", &input->shape, 1));
    TRY(myc_check_float_dtype("input", input->dtype));

    *problem = (batchnorm_problem){
        .header = {input->dtype, channels_last, myc_needs_wide_index(&(operand){"input", input}, 1),
                   input->shape.dims[0] == 0},
        .axes = axes,
        .batch = input->shape.dims[0],
        .uses_batch_statistics = myc_uses_batch_statistics(params, training),
    };
    TRY(myc_header_set(&problem->header, pass, &params->fusion));
    myc_split_shape(&input->shape, axes, channels_last, &problem->channels, problem->size);
    if (problem->channels != params->num_features)
        return REFUSE("input has %" PRId64 " channels; it must have num_features, %" PRId64,
                      problem->channels, params->num_features);
    return MYCEL_OK;
}

static void describe(const void *opaque, char *text, size_t capacity)
{
    const batchnorm_problem *problem = opaque;
    const int axes = (int)problem->axes;
    const mycel_shape input = myc_join_shape(problem->batch, axes, problem->header.channels_last,
                                             problem->channels, problem->size);
    myc_append(text, capacity, "batchnorm%dd --input %s%s", axes, myc_shape_text(&input).text,
               problem->uses_batch_statistics ? " --training" : "");
    myc_describe_header(&problem->header, axes, text, capacity);
}

static const algorithm *const algorithms[] = {&myc_batchnorm_vector, &myc_batchnorm_simple,
                                              nullptr};

const operation myc_batchnorm_operation = {sizeof(batchnorm_problem), algorithms, describe};

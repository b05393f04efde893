/* Every refusal names the argument, its value and the rule. */
#include "support/harness.h"

#define CONV "conv3d --input 1x4x5x5x5 --weight 6x4x3x3x3 "
#define TRANSPOSED "conv3d_transpose --input 1x4x5x5x5 --weight 4x6x3x3x3 "
#define POOL "maxpool2d --input 1x4x5x5 "
#define NORM "batchnorm2d --input 1x4x5x5 "

static const struct {
    const char *problem, *words;
    mycel_status status; /* MYCEL_ERROR_ARGUMENT if it is 0. */
} bad_problems[] = {
    {"conv3d --input 4x5x5x5 --weight 6x4x3x3x3", "input has rank 4; it must have rank 5"},
    {CONV "--bias 6x3", "bias has shape 6x3; it must be 6"},
    {"conv3d --input 1x4x5x5x5 --weight 6x4x3x3", "weight has rank 4; it must have rank 5"},
    {"conv3d --input 1x4x0x5x5 --weight 6x4x3x3x3", "input has shape 1x4x0x5x5; axis 2"},
    {"conv3d --input -1x4x5x5x5 --weight 6x4x3x3x3", "axis 0 must have size 0 or more"},
    {"conv3d --input 1x4x5x5x5 --weight 6x3x3x3x3", "weight's second size is 3"},
    {"conv3d --input 1x4x5x5x5 --weight 6x1x3x3x3 --groups 3", "divide the 4 input channels"},
    {CONV "--groups 4", "groups is 4; it must divide the 6 output channels"},
    {CONV "--groups 0", "groups is 0; it must be at least 1"},
    {CONV "--stride 1,0,1", "stride is 1,0,1; each value must be at least 1"},
    {CONV "--stride 1,1", "stride has 2 values; it must have 1 or 3"},
    {CONV "--dilation 0", "dilation is 0; each value must be at least 1"},
    {CONV "--dilation 1,1,1,1", "dilation has 4 values"},
    {CONV "--dilation 1,3,1", "spans 7 in height; it must not be larger than the padded input, 5"},
    {CONV "--pad-mode pad --padding -1", "padding is -1; each value must be at least 0"},
    {CONV "--pad-mode pad --padding 0,0,0,0,-2,0", "padding is 0,0,0,0,-2,0"},
    {CONV "--pad-mode pad --padding 1,1", "padding has 2 values; it must have 1, 3 or 6"},
    {CONV "--padding 1", "padding is 1; it must be 0 unless pad_mode is pad"},
    {CONV "--pad-mode same --padding 0,0,1", "padding is 0,0,1; it must be 0 unless"},
    {CONV "--pad-mode full", "\"full\"; it must be one of valid|same|pad"},
    {CONV "--data-format NHWC", "it must be one of NCDHW|NDHWC"},
    {CONV "--algorithm fft", "algorithm is \"fft\"; it must be one of: "},
    {CONV "--algorithm direct:1,x", "its settings must be"},
    {CONV "--algorithm lanewise", "the layout is not channels-last", MYCEL_ERROR_UNSUPPORTED},
    {CONV "--algorithm winograd:5", "no tile of at most six points", MYCEL_ERROR_UNSUPPORTED},
    {CONV "--stride 2147483648", "the limit of a value is 2^31-1", MYCEL_ERROR_LIMIT},
    {CONV "--pad-mode pad --padding 2147483647", "output has shape", MYCEL_ERROR_LIMIT},
    {CONV "--pad-mode pad --padding 100000", "limit for one buffer", MYCEL_ERROR_LIMIT},
    {"conv3d --input 2147483647x2147483647x2147483647x5x5 --weight 6x4x3x3x3", "the limit is 2^59",
     MYCEL_ERROR_LIMIT},

    {CONV "--output-padding 1", "output_padding is 1; it must be 0 unless"},
    {CONV "--activation leaky-relu --slope -1", "slope is -1; it must be in [0, 1]"},
    {CONV "--pass backward-weight --algorithm planar",
     "it must be one of: winograd, direct, swapped, pointwise", MYCEL_ERROR_UNSUPPORTED},
    {TRANSPOSED "--stride 2 --output-padding 2", "output_padding is 2; it must be below"},
    {TRANSPOSED "--activation relu", "a transposed convolution must have none"},
    {TRANSPOSED "--pad-mode pad --padding 4", "the output's volume has shape -1x-1x-1"},
    {TRANSPOSED "--stride 2147483647", "the limit of a size is 2^31-1", MYCEL_ERROR_LIMIT},
    {"conv3d_transpose --input 1x4x5x5x5 --weight 6x4x3x3x3", "weight's first size is 6"},
    {POOL "--pass backward-weight", "pooling has no weights"},
    {"maxpool3d --input 1x4x4x4 --kernel-size 1,1,5 --dilation 1073741824 --pad-mode same",
     "needs a padding of 2147483648", MYCEL_ERROR_LIMIT},
    {"maxpool3d --input 5x5x5", "input has rank 3; it must have rank 5, or 4"},
    {"batchnorm3d --input 1x4x5x5", "input has rank 4; it must have rank 5"},

    {"maxpool2d --input 5x5", "input has rank 2; it must have rank 4, or 3"},
    {"maxpool2d --input 1x1x1x5x5", "input has rank 5"},
    {POOL "--kernel-size 0", "kernel_size is 0; each value must be at least 1"},
    {POOL "--kernel-size 2,2,2", "kernel_size has 3 values; it must have 1 or 2"},
    {POOL "--kernel-size 6", "spans 6 in height"},
    {POOL "--stride 1,0", "stride is 1,0"},
    {POOL "--pad-mode pad --dilation 0", "dilation is 0"},
    {POOL "--pad-mode pad --padding -1", "padding is -1"},
    {POOL "--pad-mode pad --padding 0,0,0,0", "padding has 4 values; it must have 1 or 2"},
    {POOL "--kernel-size 3 --pad-mode pad --padding 2", "padding is 2; it must be at most half"},
    {POOL "--kernel-size 3 --padding 1", "padding is 1; it must be 0 unless pad_mode is pad"},
    {POOL "--dilation 2", "dilation is 2; it must be 1 unless pad_mode is pad"},
    {POOL "--pad-mode same --ceil-mode", "ceil_mode is true; it must be false unless"},
    {POOL "--return-indices", "return_indices is true; it must be false unless"},
    {POOL "--pad-mode pad --data-format NHWC", "data_format is NHWC; it must be NCHW"},
    {POOL "--kernel-size 2 --pad-mode pad --padding 1 --dilation 6", "each window must hold one"},

    {"batchnorm2d --input 4x5x5", "input has rank 3; it must have rank 4"},
    {NORM "--eps 0", "eps is 0; it must be in (0, 1]"},
    {NORM "--eps 1.5", "eps is 1.5"},
    {NORM "--eps nan", "eps is nan"},
    {NORM "--momentum -0.1", "momentum is -0.1; it must be in [0, 1]"},
    {NORM "--momentum 1.1", "momentum is 1.1"},
    {NORM "--stride 2", "batchnorm2d has no option --stride"},
};

static mycel_status try_problem(const char *problem)
{
    job_spec spec;
    job job = {};
    mycel_status status = myc_spec_parse(problem, &spec);
    if (status == MYCEL_OK)
        status = myc_job_init(&job, &spec);
    if (status == MYCEL_OK)
        status = myc_job_randomize(&job, 0);
    if (status == MYCEL_OK)
        status = myc_job_open(&job, device());
    myc_job_close(&job);
    return status;
}

Test(errors, problems)
{
    for (int i = 0; i < COUNT_OF(bad_problems); i++)
        FAILS(try_problem(bad_problems[i].problem),
              bad_problems[i].status ? bad_problems[i].status : MYCEL_ERROR_ARGUMENT,
              bad_problems[i].words);
}

/* A valid call, for each test to break in one way. */
static mycel_conv3d_params params;
static mycel_tensor x, w, b, y;

static void make_operands(void)
{
    params = mycel_conv3d_defaults();
    x = zeros(MYCEL_FLOAT32, MYCEL_SHAPE(1, 2, 4, 4, 4));
    w = zeros(MYCEL_FLOAT32, MYCEL_SHAPE(2, 2, 1, 1, 1));
    b = zeros(MYCEL_FLOAT32, MYCEL_SHAPE(2));
    y = zeros(MYCEL_FLOAT32, x.shape);
    OK(mycel_tensor_upload(device(), &b, (const float[]){1, 1}));
}

/* Any run would have written the bias. */
static void expect_nothing_written(void)
{
    float values[128];
    OK(mycel_tensor_download(device(), &y, values));
    for (int i = 0; i < COUNT_OF(values); i++)
        cr_assert_eq(values[i], 0);
}

#define WITH(tensor, ...) changed(&(mycel_tensor){}, tensor, (mycel_tensor){__VA_ARGS__})

/* A copy of `tensor`, with the fields of `change` that are not zero. */
static const mycel_tensor *changed(mycel_tensor *copy, mycel_tensor tensor, mycel_tensor change)
{
    *copy = (mycel_tensor){change.buffer ? change.buffer : tensor.buffer, change.offset,
                           change.dtype, change.shape.rank ? change.shape : tensor.shape};
    return copy;
}

Test(errors, conv3d_tensors, .init = make_operands)
{
    mycel_context *context = device();
    REFUSED(mycel_conv3d(context, &params, WITH(x, .dtype = MYCEL_FLOAT16), &w, &b, &y),
            "input has dtype float16; it must be float32");
    REFUSED(mycel_conv3d(context, &params, &x, WITH(w, .dtype = MYCEL_INT64), &b, &y),
            "weight has dtype int64");
    REFUSED(mycel_conv3d(context, &params, &x, &w, WITH(b, .dtype = MYCEL_BFLOAT16), &y),
            "bias has dtype bfloat16");
    REFUSED(mycel_conv3d(context, &params, &x, &w, WITH(b, .shape = {1, {1}}), &y),
            "bias has shape 1; it must be 2");
    REFUSED(mycel_conv3d(context, &params, &x, &w, &b, WITH(y, .dtype = 9)),
            "output has dtype (unknown)");
    REFUSED(mycel_conv3d(context, &params, &x, &w, &b, WITH(y, .shape = {5, {1, 2, 4, 4, 3}})),
            "output has shape 1x2x4x4x3; it must be 1x2x4x4x4");
    REFUSED(mycel_conv3d(context, &params, WITH(x, .offset = 2), &w, &b, &y),
            "input has offset 2; it must be a multiple");
    REFUSED(mycel_conv3d(context, &params, &x, &w, &b, WITH(y, .offset = 4)),
            "output takes 512 bytes from offset 4");
    REFUSED(mycel_conv3d(context, &params, WITH(x, .offset = SIZE_MAX - 3), &w, &b, &y),
            "within its buffer");
    REFUSED(mycel_conv3d(context, &params, &y, &w, &b, &y), "output overlaps input");
    REFUSED(mycel_conv3d(context, &params, &x, &w, WITH(b, .buffer = y.buffer, .offset = 504), &y),
            "output overlaps bias");
    REFUSED(mycel_conv3d(context, &params, &(mycel_tensor){.shape = x.shape}, &w, &b, &y),
            "input has no buffer");
    params.pad_mode = 7;
    REFUSED(mycel_conv3d(context, &params, &x, &w, &b, &y), "pad_mode is 7");
    params.data_format = 2;
    REFUSED(mycel_conv3d(context, &params, &x, &w, &b, &y), "data_format is 2");
    expect_nothing_written();
}

Test(errors, residuals_and_gradients, .init = make_operands)
{
    mycel_context *context = device();
    const mycel_tensor g = zeros(MYCEL_FLOAT32, x.shape);
    REFUSED(mycel_conv3d_residual(context, &params, &x, &w, &b, &g, &y), "residual is given");
#define BACKWARD(output, ...)                                                                      \
    mycel_conv3d_backward(context, &params, &x, &w, output, &g,                                    \
                          &(mycel_conv3d_gradients){__VA_ARGS__})
    REFUSED(BACKWARD(nullptr, .input = &y, .residual = &x), "fusion.residual must then be true");
    REFUSED(BACKWARD(nullptr, .input = &g), "the input's gradient overlaps output_gradient");
    REFUSED(BACKWARD(nullptr, .input = &y, .weight = &w), "the weight's gradient overlaps weight");
    REFUSED(BACKWARD(nullptr, .input = &y, .bias = &w), "the bias's gradient has shape 2x2x1x1x1");
    REFUSED(BACKWARD(nullptr, .weight = WITH(w, .dtype = MYCEL_FLOAT16)), "it must be float32");
    params.fusion = (mycel_fusion){true, MYCEL_RELU};
    REFUSED(BACKWARD(nullptr, .input = &y), "output is NULL; it must be the forward call's");
    REFUSED(mycel_conv3d(context, &params, &x, &w, &b, &y), "residual is missing");
    REFUSED(mycel_conv3d_residual(context, &params, &x, &w, &b, &b, &y), "residual has shape 2;");
    REFUSED(mycel_conv3d_prepare(context, &params, (mycel_pass)3, &x, &w, nullptr), "pass is 3");
    params.fusion.activation = (mycel_activation)4;
    REFUSED(mycel_conv3d_residual(context, &params, &x, &w, &b, &g, &y), "activation is 4");
    expect_nothing_written();

    /* The input's gradient could run, and is not written either. */
    params = mycel_conv3d_defaults();
    const mycel_tensor dw = zeros(MYCEL_FLOAT32, w.shape);
    OK(mycel_tensor_upload(context, &w, (const float[]){1, 1, 1, 1}));
    OK(mycel_tensor_upload(context, &g, (const float[128]){1}));
    params.algorithm = "direct:1,2,1";
    FAILS(BACKWARD(nullptr, .input = &y, .weight = &dw), MYCEL_ERROR_UNSUPPORTED,
          "direct declines");
    expect_nothing_written();
}

Test(errors, foreign_buffers, .init = make_operands)
{
    mycel_context *other = nullptr;
    mycel_tensor foreign;
    OK(mycel_context_create(nullptr, &other));
    OK(mycel_tensor_create(other, MYCEL_FLOAT32, x.shape, nullptr, &foreign));
    REFUSED(mycel_conv3d(device(), &params, &foreign, &w, &b, &y),
            "input has a buffer of another cl_context");

    cl_mem part = clCreateSubBuffer(y.buffer, CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION,
                                    &(cl_buffer_region){0, 64}, nullptr);
    cl_mem read_only = clCreateBuffer(device()->cl, CL_MEM_READ_ONLY, 512, nullptr, nullptr);
    REFUSED(mycel_conv3d(device(), &params, &x, WITH(w, .buffer = part), &b, &y),
            "output overlaps weight");
    REFUSED(mycel_conv3d(device(), &params, &x, &w, &b, WITH(y, .buffer = read_only)),
            "output has a read-only buffer");
    expect_nothing_written();
}

Test(errors, null_pointers, .init = make_operands)
{
    mycel_context *context = device();
    mycel_conv3d_layer *layer = nullptr;
    const mycel_maxpool_params pool = mycel_maxpool_defaults();
    REFUSED(mycel_conv3d(nullptr, &params, &x, &w, &b, &y), "context is NULL");
    REFUSED(mycel_conv3d(context, nullptr, &x, &w, &b, &y), "params is NULL");
    REFUSED(mycel_conv3d(context, &params, nullptr, &w, &b, &y), "input is NULL");
    REFUSED(mycel_conv3d(context, &params, &x, nullptr, &b, &y), "weight is NULL");
    REFUSED(mycel_conv3d(context, &params, &x, &w, &b, nullptr), "output is NULL");
    REFUSED(mycel_conv3d_output_shape(&params, &x.shape, &w.shape, nullptr), "output is NULL");
    REFUSED(mycel_conv3d_layer_create(context, &params, nullptr, nullptr, &layer),
            "weight is NULL");
    REFUSED(mycel_conv3d_layer_create(context, &params, &w, nullptr, nullptr), "layer is NULL");
    REFUSED(mycel_conv3d_layer_forward(nullptr, &x, &y), "layer is NULL");
    REFUSED(mycel_maxpool2d(context, nullptr, &x, &y, nullptr), "params is NULL");
    REFUSED(mycel_maxpool2d(context, &pool, nullptr, &y, nullptr), "input is NULL");
    REFUSED(mycel_batchnorm_layer_forward(nullptr, &x, &y), "layer is NULL");
    REFUSED(mycel_tensor_upload(context, &x, nullptr), "data is NULL");
    REFUSED(mycel_tensor_download(context, nullptr, &layer), "tensor is NULL");
    REFUSED(mycel_context_create(nullptr, nullptr), "context is NULL");
    REFUSED(mycel_context_finish(nullptr), "context is NULL");
    REFUSED(mycel_device_list(nullptr, 1, &(int){}), "devices is NULL");
    expect_nothing_written();
}

Test(errors, maxpool_tensors, .init = make_operands)
{
    mycel_maxpool_params pool = mycel_maxpool_defaults();
    x.shape = y.shape = MYCEL_SHAPE(1, 2, 4, 4);
    OK(mycel_tensor_upload(device(), &x, (const float[32]){1, 2, 3}));
    const mycel_tensor indices = zeros(MYCEL_INT64, x.shape);
    REFUSED(mycel_maxpool2d(device(), &pool, &x, &x, nullptr), "output overlaps input");
    REFUSED(mycel_maxpool2d(device(), &pool, &indices, &y, nullptr), "input has dtype int64");
    REFUSED(mycel_maxpool2d(device(), &pool, &x, &y, &indices), "indices is given");
    pool.pad_mode = MYCEL_PAD_PAD;
    pool.return_indices = true;
    REFUSED(mycel_maxpool2d(device(), &pool, &x, &y, nullptr), "indices is NULL");
    REFUSED(mycel_maxpool2d(device(), &pool, &x, &y, &y),
            "indices has dtype float32; it must be int64");
    y.shape = MYCEL_SHAPE(128);
    expect_nothing_written();
}

Test(errors, batchnorm_layers, .init = make_operands)
{
    mycel_batchnorm_layer *layer = nullptr;
    mycel_batchnorm_params norm = mycel_batchnorm_defaults(0);
    REFUSED(mycel_batchnorm2d_layer_create(device(), &norm, &layer),
            "num_features is 0; it must be at least 1");
    norm = mycel_batchnorm_defaults(3);
    norm.beta_init.name = "xavier_uniform";
    REFUSED(mycel_batchnorm2d_layer_create(device(), &norm, &layer),
            "beta_init is \"xavier_uniform\"");
    norm.beta_init.tensor = &b;
    REFUSED(mycel_batchnorm2d_layer_create(device(), &norm, &layer),
            "beta_init has shape 2; it must be 3");
    cr_expect_null(layer);

    norm = mycel_batchnorm_defaults(3);
    norm.beta_init.number = 1;
    OK(mycel_batchnorm2d_layer_create(device(), &norm, &layer));
    OK(mycel_batchnorm_layer_set_training(layer, true));
    REFUSED(mycel_batchnorm_layer_forward(layer, &x, &y), "input has rank 5; it must have rank 4");
    x.shape = y.shape = MYCEL_SHAPE(1, 2, 4, 4);
    REFUSED(mycel_batchnorm_layer_forward(layer, &x, &y),
            "input has 2 channels; it must have num_features, 3");
    x.shape = MYCEL_SHAPE(1, 3, 4, 4);
    REFUSED(mycel_batchnorm_layer_forward(layer, &x, &y),
            "output has shape 1x2x4x4; it must be 1x3x4x4");
    REFUSED(mycel_batchnorm_layer_forward(layer, &x, WITH(x, .offset = 4)),
            "output overlaps input in part");
    REFUSED(mycel_batchnorm_layer_parameter(layer, 4, &y, nullptr), "parameter is 4");

    mycel_tensor variance;
    float values[3];
    OK(mycel_batchnorm_layer_parameter(layer, MYCEL_MOVING_VARIANCE, &variance, nullptr));
    OK(mycel_tensor_download(device(), &variance, values));
    cr_expect_arr_eq(values, ((float[]){1, 1, 1}), sizeof values);
    y.shape = MYCEL_SHAPE(128);
    expect_nothing_written();
    mycel_batchnorm_layer_destroy(layer);
}

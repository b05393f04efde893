/* Each operator on more than 2^31 elements, in bfloat16. The host never holds them: the input is
 * ones, with a mark in its last element. It takes 13 GiB of memory. */
#include "support/harness.h"

static const mycel_shape shape = {5, {1, 4, 600, 960, 960}};
static const float mark = 5;

static mycel_tensor filled(mycel_shape of, float value)
{
    mycel_tensor tensor;
    uint16_t pattern = 0;
    OK(mycel_encode_floats(MYCEL_BFLOAT16, &value, 1, &pattern));
    OK(mycel_tensor_create(device(), MYCEL_BFLOAT16, of, nullptr, &tensor));
    cr_assert_eq(clEnqueueFillBuffer(device()->queue, tensor.buffer, &pattern, 2, 0,
                                     2 * (size_t)mycel_shape_count(&of), 0, nullptr, nullptr),
                 CL_SUCCESS);
    return tensor;
}

/* A negative index counts from the end. */
static mycel_tensor element_of(const mycel_tensor *tensor, int64_t index)
{
    index += index < 0 ? mycel_shape_count(&tensor->shape) : 0;
    return (mycel_tensor){tensor->buffer, 2 * (size_t)index, MYCEL_BFLOAT16, {1, {1}}};
}

static mycel_tensor marked(void)
{
    const mycel_tensor tensor = filled(shape, 1);
    const mycel_tensor last = element_of(&tensor, -1);
    uint16_t bits = 0;
    cr_assert_gt(mycel_shape_count(&shape), INT32_MAX);
    OK(mycel_encode_floats(MYCEL_BFLOAT16, &mark, 1, &bits));
    OK(mycel_tensor_upload(device(), &last, &bits));
    return tensor;
}

static void expect_element(const mycel_tensor *tensor, int64_t index, float expected)
{
    const mycel_tensor element = element_of(tensor, index);
    uint16_t bits = 0;
    float found = 0;
    OK(mycel_tensor_download(device(), &element, &bits));
    OK(mycel_decode_floats(MYCEL_BFLOAT16, &bits, 1, &found));
    cr_expect_float_eq(found, expected, 0x1p-7 * fabsf(expected), "element %ld is %g", (long)index,
                       found);
}

static void expect_elements(const mycel_tensor *tensor, float usual, float last)
{
    for (int64_t index = 0; index < INT32_MAX + (1LL << 24); index += 1 << 23)
        expect_element(tensor, index, usual);
    expect_element(tensor, -1, last);
}

Test(past_32_bits, conv3d)
{
    const mycel_conv3d_params params = mycel_conv3d_defaults();
    const mycel_tensor x = marked();
    const mycel_tensor w = filled(MYCEL_SHAPE(4, 4, 1, 1, 1), 1);
    const mycel_tensor y = filled(shape, NAN);
    OK(mycel_conv3d(device(), &params, &x, &w, nullptr, &y));
    expect_elements(&y, 4, 3 + mark);

    const mycel_tensor dx = filled(shape, NAN);
    const mycel_tensor dw = zeros(MYCEL_FLOAT32, w.shape);
    float sums[16];
    OK(mycel_conv3d_backward(device(), &params, &x, &w, nullptr, &y,
                             &(mycel_conv3d_gradients){.input = &dx, .weight = &dw}));
    expect_elements(&dx, 16, 4 * (3 + mark));
    OK(mycel_tensor_download(device(), &dw, sums));
    cr_expect_float_eq(sums[15] / (float)mycel_shape_count(&shape), 1, 1e-3);
}

Test(past_32_bits, maxpool)
{
    mycel_maxpool_params params = mycel_maxpool_defaults();
    params.kernel_size = MYCEL_LIST(1, 2, 2);
    params.pad_mode = MYCEL_PAD_SAME;
    const mycel_tensor x = marked();
    const mycel_tensor y = filled(shape, NAN);
    OK(mycel_maxpool3d(device(), &params, &x, &y, nullptr));
    expect_elements(&y, 1, mark);
    expect_element(&y, -2 - shape.dims[4], mark);

    const mycel_tensor dx = filled(shape, NAN);
    OK(mycel_maxpool3d_backward(device(), &params, &x, nullptr, &y, &dx));
    expect_elements(&dx, 1, 4 * mark);
}

Test(past_32_bits, batchnorm)
{
    mycel_batchnorm_params params = mycel_batchnorm_defaults(4);
    params.eps = 1;
    params.beta_init.number = 2;
    params.use_batch_statistics = MYCEL_BATCH_STATISTICS_ALWAYS;
    mycel_batchnorm_layer *layer = nullptr;
    OK(mycel_batchnorm3d_layer_create(device(), &params, &layer));
    const mycel_tensor x = marked();
    const mycel_tensor y = filled(shape, NAN);
    OK(mycel_batchnorm_layer_forward(layer, &x, &y));
    expect_elements(&y, 2, 1 + mark);

    const mycel_tensor dx = filled(shape, NAN);
    OK(mycel_batchnorm_layer_backward(layer, &x, nullptr, &y,
                                      &(mycel_batchnorm_gradients){.input = &dx}));
    expect_element(&dx, -1, mark - 1);
    mycel_batchnorm_layer_destroy(layer);
}

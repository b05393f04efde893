#include "maxpool/problem.h"

#include "runtime/error.h"
#include "runtime/header.h"
#include "runtime/tensor.h"

#include <string.h>

static mycel_status check_mindspore_combinations(const mycel_maxpool_params *params,
                                                 const window *window)
{
    if (params->pad_mode == MYCEL_PAD_PAD && params->data_format == MYCEL_CHANNELS_LAST)
        return REFUSE("data_format is NHWC; it must be NCHW when pad_mode is pad");
    if (params->pad_mode == MYCEL_PAD_PAD)
        return MYCEL_OK;
    if (volume_of(window->dilation) != 1)
        return REFUSE("dilation is %s; it must be 1 unless pad_mode is pad",
                      myc_join(params->dilation.values, params->dilation.count, ",").text);
    if (params->return_indices || params->ceil_mode)
        return REFUSE("%s is true; it must be false unless pad_mode is pad",
                      params->return_indices ? "return_indices" : "ceil_mode");
    return MYCEL_OK;
}

static mycel_status read_params(const mycel_maxpool_params *params, window *window)
{
    const int axes = (int)window->axes;
    TRY(myc_check_data_format(params->data_format));
    TRY(myc_expand_list("kernel_size", &params->kernel_size, axes, 1, window->kernel));
    TRY(myc_expand_list("stride", &params->stride, axes, 1, window->stride));
    TRY(myc_expand_list("dilation", &params->dilation, axes, 1, window->dilation));
    TRY(myc_window_set_padding(window, params->pad_mode, &params->padding, false));
    for (int axis = 0; axis < 3; axis++)
        if (window->before[axis] > window->kernel[axis] / 2)
            return REFUSE("padding is %" PRId64 "; it must be at most half of kernel_size %" PRId64,
                          window->before[axis], window->kernel[axis]);
    return axes == 2 ? check_mindspore_combinations(params, window) : MYCEL_OK;
}

/* A window that starts in the padding misses the input if its dilation steps over it. */
static mycel_status check_windows_see_input(const window *window, int axis)
{
    const int64_t size = window->input[axis];
    const int64_t dilation = window->dilation[axis];
    for (int64_t output = 0; dilation > size && output < window->output[axis]; output++) {
        const int64_t start = output * window->stride[axis] - window->before[axis];
        if (start >= 0)
            break;
        if (start + round_up(-start, dilation) >= size)
            return REFUSE("dilation is %" PRId64 ", so a window steps over all %" PRId64
                          " cells of the input; each window must hold one",
                          dilation, size);
    }
    return MYCEL_OK;
}

mycel_status myc_maxpool_problem(const mycel_maxpool_params *params, int axes, mycel_pass pass,
                                 const mycel_shape *input, maxpool_problem *problem,
                                 mycel_shape *output)
{
    REQUIRE(params);
    const bool channels_last = params->data_format == MYCEL_CHANNELS_LAST;
    *problem = (maxpool_problem){.header.channels_last = channels_last,
                                 .window.axes = axes,
                                 .ceil_mode = params->ceil_mode,
                                 .return_indices = params->return_indices};
    TRY(myc_header_set(&problem->header, pass, &(mycel_fusion){}));
    if (pass == MYCEL_BACKWARD_WEIGHT)
        return REFUSE("pass is backward-weight; it must not be, since pooling has no weights");
    TRY(read_params(params, &problem->window));

    const bool has_batch = input->rank == axes + 2;
    if (!has_batch && input->rank != axes + 1)
        return REFUSE("input has rank %d; it must have rank %d, or %d without a batch", input->rank,
                      axes + 2, axes + 1);
    TRY(myc_check_shape("input", input, has_batch));
    problem->batch = has_batch ? input->dims[0] : 1;
    problem->header.is_empty = problem->batch == 0;
    myc_split_shape(input, axes, channels_last, &problem->channels, problem->window.input);
    TRY(myc_window_resolve(&problem->window, params->ceil_mode));
    for (int axis = 0; axis < 3; axis++) {
        if (problem->window.before[axis] > INT32_MAX)
            return FAIL(MYCEL_ERROR_LIMIT,
                        "pad_mode same needs a padding of %" PRId64 "; the limit is 2^31-1",
                        problem->window.before[axis]);
        TRY(check_windows_see_input(&problem->window, axis));
    }

    mycel_shape shape = myc_join_shape(problem->batch, axes, channels_last, problem->channels,
                                       problem->window.output);
    if (!has_batch)
        memmove(shape.dims, shape.dims + 1, (size_t)--shape.rank * sizeof *shape.dims);
    TRY(myc_check_shape("output", &shape, has_batch));
    *output = shape;
    return MYCEL_OK;
}

static void describe(const void *opaque, char *text, size_t capacity)
{
    const maxpool_problem *problem = opaque;
    const window *window = &problem->window;
    const int axes = (int)window->axes;
    const mycel_shape input = myc_join_shape(problem->batch, axes, problem->header.channels_last,
                                             problem->channels, window->input);
    myc_append(text, capacity, "maxpool%dd --input %s", axes, myc_shape_text(&input).text);
    myc_describe_axes("kernel-size", window->kernel, axes, 1, text, capacity);
    myc_describe_window(window, text, capacity);
    myc_append(text, capacity, "%s%s", problem->ceil_mode ? " --ceil-mode" : "",
               problem->return_indices ? " --return-indices" : "");
    myc_describe_header(&problem->header, axes, text, capacity);
}

static const algorithm *const algorithms[] = {&myc_maxpool_flat, &myc_maxpool_planes,
                                              &myc_maxpool_vector, &myc_maxpool_simple, nullptr};

const operation myc_maxpool_operation = {sizeof(maxpool_problem), algorithms, describe};

static const algorithm *const gradient_algorithms[] = {
    &myc_maxpool_flat,  &myc_maxpool_planes_gradient, &myc_maxpool_sweeps,
    &myc_maxpool_bands, &myc_maxpool_simple,          nullptr};

const operation myc_maxpool_gradient_operation = {sizeof(maxpool_problem), gradient_algorithms,
                                                  describe};

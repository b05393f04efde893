#include "reference/reference.h"

#include <math.h>

volumes myc_volumes(const float *data, const mycel_shape *shape, int axes, bool channels_last)
{
    static const int orders[2][5] = {{AXIS_N, AXIS_C, AXIS_D, AXIS_H, AXIS_W},
                                     {AXIS_N, AXIS_D, AXIS_H, AXIS_W, AXIS_C}};
    volumes tensor = {.data = data};
    int64_t step = 1;
    int unread = shape->rank;
    for (int i = 4; i >= 0; i--) {
        const int axis = orders[channels_last][i];
        const bool is_absent = unread == 0 || (axis == AXIS_D && axes == 2);
        tensor.size[axis] = is_absent ? 1 : shape->dims[--unread];
        tensor.step[axis] = step;
        step *= tensor.size[axis];
    }
    return tensor;
}

void myc_coordinates(const volumes *tensor, int64_t index, int64_t at[5])
{
    for (int axis = 0; axis < 5; axis++)
        at[axis] = index / tensor->step[axis] % tensor->size[axis];
}

/* A list's value for an axis, where depth is axis 0 even if the operator has none. */
static int64_t value_for(const mycel_list *list, int axis, int axes, int64_t absent)
{
    if (axis < 3 - axes)
        return absent;
    return list->values[list->count == 1 ? 0 : (axis - (3 - axes)) * list->count / axes];
}

static void pad_as_same(axis_walk *walk, int64_t input, int64_t output)
{
    const int64_t reach = (output - 1) * walk->stride + (walk->kernel - 1) * walk->dilation + 1;
    walk->before = reach > input ? (reach - input) / 2 : 0;
}

void myc_reference_conv3d_walk(reference_conv3d *conv, const mycel_conv3d_params *params)
{
    for (int axis = 0; axis < 3; axis++) {
        conv->walk[axis] = (axis_walk){
            conv->weight.size[AXIS_D + axis], value_for(&params->stride, axis, 3, 1),
            value_for(&params->dilation, axis, 3, 1), value_for(&params->padding, axis, 3, 0)};
        if (params->pad_mode == MYCEL_PAD_SAME)
            pad_as_same(&conv->walk[axis], conv->input.size[AXIS_D + axis],
                        conv->output.size[AXIS_D + axis]);
    }
}

void myc_reference_maxpool_walk(reference_maxpool *pool, const mycel_maxpool_params *params,
                                int axes)
{
    for (int axis = 0; axis < 3; axis++) {
        pool->walk[axis] = (axis_walk){value_for(&params->kernel_size, axis, axes, 1),
                                       value_for(&params->stride, axis, axes, 1),
                                       value_for(&params->dilation, axis, axes, 1),
                                       value_for(&params->padding, axis, axes, 0)};
        if (params->pad_mode == MYCEL_PAD_SAME)
            pad_as_same(&pool->walk[axis], pool->input.size[AXIS_D + axis],
                        pool->output.size[AXIS_D + axis]);
    }
}

static int64_t taps_of(const axis_walk walk[3])
{
    return walk[0].kernel * walk[1].kernel * walk[2].kernel;
}

/* The position, (d * H + h) * W + w, that a tap of an output reads; or -1 in the padding. */
static int64_t position_read(const axis_walk walk[3], const volumes *input, const int64_t output[5],
                             int64_t tap)
{
    int64_t position = 0;
    int64_t scale = 1;
    for (int axis = 2; axis >= 0; axis--) {
        const int64_t size = input->size[AXIS_D + axis];
        const int64_t at = output[AXIS_D + axis] * walk[axis].stride +
                           tap % walk[axis].kernel * walk[axis].dilation - walk[axis].before;
        if (at < 0 || at >= size)
            return -1;
        position += at * scale;
        scale *= size;
        tap /= walk[axis].kernel;
    }
    return position;
}

/* The reverse: the position of the output whose tap reads an input; -1 if that output would be
 * outside the tensor, and -2 if the stride steps over it. */
static int64_t position_fed(const axis_walk walk[3], const volumes *output, const int64_t input[5],
                            int64_t tap)
{
    int64_t position = 0;
    int64_t scale = 1;
    bool is_outside = false;
    for (int axis = 2; axis >= 0; axis--) {
        const int64_t size = output->size[AXIS_D + axis];
        const int64_t start = input[AXIS_D + axis] + walk[axis].before -
                              tap % walk[axis].kernel * walk[axis].dilation;
        if (start % walk[axis].stride != 0)
            return -2;
        is_outside |= start < 0 || start / walk[axis].stride >= size;
        position += is_outside ? 0 : start / walk[axis].stride * scale;
        scale *= size;
        tap /= walk[axis].kernel;
    }
    return is_outside ? -1 : position;
}

static int64_t positions_of(const volumes *tensor)
{
    return tensor->size[AXIS_D] * tensor->size[AXIS_H] * tensor->size[AXIS_W];
}

static float value_at(const volumes *tensor, int64_t image, int64_t channel, int64_t position)
{
    return tensor->data[image * tensor->step[AXIS_N] + channel * tensor->step[AXIS_C] +
                        position * tensor->step[AXIS_W]];
}

static void add_term(exact_sum *sum, double weight, double input)
{
    sum->value += weight * input;
    sum->weight_sum += fabs(weight);
    sum->largest_input = fabs(input) > sum->largest_input ? fabs(input) : sum->largest_input;
}

exact_sum myc_reference_conv3d(const reference_conv3d *conv, int64_t index)
{
    int64_t at[5];
    myc_coordinates(&conv->output, index, at);
    const int64_t channels = conv->weight.size[AXIS_C];
    const int64_t first = at[AXIS_C] / (conv->output.size[AXIS_C] / conv->groups) * channels;
    exact_sum sum = {};
    for (int64_t tap = 0; tap < taps_of(conv->walk); tap++) {
        const int64_t position = position_read(conv->walk, &conv->input, at, tap);
        for (int64_t c = 0; c < channels; c++)
            add_term(&sum, value_at(&conv->weight, at[AXIS_C], c, tap),
                     position < 0 ? 0 : value_at(&conv->input, at[AXIS_N], first + c, position));
    }
    return sum;
}

exact_sum myc_reference_input_gradient(const reference_conv3d *conv, int64_t index)
{
    int64_t at[5];
    myc_coordinates(&conv->input, index, at);
    const int64_t channels = conv->weight.size[AXIS_C];
    const int64_t filters = conv->output.size[AXIS_C] / conv->groups;
    const int64_t first = at[AXIS_C] / channels * filters;
    exact_sum sum = {};
    for (int64_t tap = 0; tap < taps_of(conv->walk); tap++) {
        const int64_t position = position_fed(conv->walk, &conv->output, at, tap);
        for (int64_t f = first; f < first + filters && position >= -1; f++)
            add_term(&sum, value_at(&conv->weight, f, at[AXIS_C] % channels, tap),
                     position < 0 ? 0 : value_at(&conv->output, at[AXIS_N], f, position));
    }
    return sum;
}

double myc_reference_weight_gradient(const reference_conv3d *conv, int64_t index)
{
    const int64_t taps = taps_of(conv->walk);
    const int64_t channels = conv->weight.size[AXIS_C];
    const int64_t filter = index / taps / channels;
    const int64_t channel =
        filter / (conv->output.size[AXIS_C] / conv->groups) * channels + index / taps % channels;
    const int64_t *size = conv->output.size;
    const axis_walk *across = &conv->walk[2];
    const int64_t left = index % across->kernel * across->dilation - across->before;
    /* With the width's walk left out, a row is found by its first cell. */
    const axis_walk rows[] = {conv->walk[0], conv->walk[1], {across->kernel, 0, 0, 0}};
    double sum = 0;
    for (int64_t row = 0; row < size[AXIS_N] * size[AXIS_D] * size[AXIS_H]; row++) {
        const int64_t image = row / size[AXIS_H] / size[AXIS_D];
        const int64_t output = row % (size[AXIS_D] * size[AXIS_H]) * size[AXIS_W];
        const int64_t at[] = {image, 0, row / size[AXIS_H] % size[AXIS_D], row % size[AXIS_H], 0};
        const int64_t start = position_read(rows, &conv->input, at, index % taps);
        for (int64_t x = 0, cell = left; x < size[AXIS_W] && start >= 0;
             x++, cell += across->stride)
            if (cell >= 0 && cell < conv->input.size[AXIS_W])
                sum += (double)value_at(&conv->input, image, channel, start + cell) *
                       value_at(&conv->output, image, filter, output + x);
    }
    return sum;
}

void myc_reference_channel_sums(const volumes *tensor, int64_t channel, double sums[2])
{
    sums[0] = 0;
    for (int64_t n = 0; n < tensor->size[AXIS_N]; n++)
        for (int64_t p = 0; p < positions_of(tensor); p++)
            sums[0] += value_at(tensor, n, channel, p);
    sums[1] = myc_reference_products(tensor, tensor, channel, 0);
}

double myc_reference_activate(const mycel_fusion *fusion, double x)
{
    if (fusion->activation != MYCEL_NO_ACTIVATION && x < 0)
        return myc_reference_undo(fusion, x, x);
    return fusion->activation == MYCEL_RELU6 && x > 6 ? 6 : x;
}

double myc_reference_undo(const mycel_fusion *fusion, double gradient, double output)
{
    if (fusion->activation != MYCEL_NO_ACTIVATION && output <= 0)
        return fusion->activation == MYCEL_LEAKY_RELU && fusion->slope > 0
                   ? fusion->slope * gradient
                   : 0;
    return fusion->activation == MYCEL_RELU6 && output >= 6 ? 0 : gradient;
}

exact_maximum myc_reference_maxpool(const reference_maxpool *pool, int64_t output_index)
{
    int64_t at[5];
    myc_coordinates(&pool->output, output_index, at);
    exact_maximum best = {0, -1};
    for (int64_t tap = 0; tap < taps_of(pool->walk); tap++) {
        const int64_t position = position_read(pool->walk, &pool->input, at, tap);
        if (position < 0)
            continue;
        const float x = value_at(&pool->input, at[AXIS_N], at[AXIS_C], position);
        if (best.position < 0 || x > best.value || isnan(x))
            best = (exact_maximum){x, position};
    }
    return best;
}

exact_sum myc_reference_maxpool_gradient(const reference_maxpool *pool, int64_t input_index)
{
    const volumes *input = &pool->input;
    const volumes *output = &pool->output;
    int64_t at[5];
    myc_coordinates(input, input_index, at);
    const int64_t own =
        (at[AXIS_D] * input->size[AXIS_H] + at[AXIS_H]) * input->size[AXIS_W] + at[AXIS_W];
    exact_sum sum = {};
    for (int64_t tap = 0; tap < taps_of(pool->walk); tap++) {
        const int64_t position = position_fed(pool->walk, output, at, tap);
        const int64_t index = at[AXIS_N] * output->step[AXIS_N] +
                              at[AXIS_C] * output->step[AXIS_C] + position * output->step[AXIS_W];
        if (position >= 0 && myc_reference_maxpool(pool, index).position == own)
            add_term(&sum, output->data[index], 1);
    }
    return sum;
}

void myc_reference_statistics(const volumes *input, exact_statistics *channels)
{
    const int64_t volume = positions_of(input);
    const double count = (double)(input->size[AXIS_N] * volume);
    for (int64_t c = 0; c < input->size[AXIS_C]; c++) {
        double sum = 0;
        for (int64_t n = 0; n < input->size[AXIS_N]; n++)
            for (int64_t p = 0; p < volume; p++)
                sum += value_at(input, n, c, p);
        const double mean = sum / count;
        double squares = 0;
        for (int64_t n = 0; n < input->size[AXIS_N]; n++)
            for (int64_t p = 0; p < volume; p++)
                squares += (value_at(input, n, c, p) - mean) * (value_at(input, n, c, p) - mean);
        channels[c] =
            (exact_statistics){mean, squares / count, count > 1 ? squares / (count - 1) : 0};
    }
}

double myc_reference_products(const volumes *input, const volumes *gradient, int64_t channel,
                              double mean)
{
    double sum = 0;
    for (int64_t n = 0; n < input->size[AXIS_N]; n++)
        for (int64_t p = 0; p < positions_of(input); p++)
            sum += (value_at(input, n, channel, p) - mean) * value_at(gradient, n, channel, p);
    return sum;
}

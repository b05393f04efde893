/* Gives a flipped problem's output its bias, or zeros, for the outputs that are in no phase. */
#include "conv3d/problem.h"
#include "runtime/text.h"

static int64_t share_of(const device_facts *device)
{
    return device->is_cpu ? 1 << 14 : 1;
}

static const char *plan(const void *opaque, const device_facts *device, recipe *recipe)
{
    const conv3d_problem *problem = opaque;
    const problem_header plain = {problem->header.dtype, problem->header.channels_last};
    myc_set_kernel(recipe, 0, myc_add_program(recipe, "conv3d/fill.cl", &plain), "fill",
                   device->is_cpu ? 1 : plain_group_size(device));
    return nullptr;
}

static void run(launcher *launcher, const void *opaque, const recipe *recipe, const void *tensors)
{
    const conv3d_problem *problem = opaque;
    const conv3d_operands *operands = tensors;
    const int64_t count = mycel_shape_count(&operands->output->shape);
    LAUNCH(launcher, 0, ceil_div(count, share_of(&recipe->device)), tensor_arg(operands->output),
           tensor_arg(operands->bias), index_arg(count),
           int_arg(problem->groups * problem->out_channels),
           index_arg(volume_of(problem->whole.input)), int_arg(share_of(&recipe->device)));
}

static void describe(const void *problem, char *text, size_t capacity)
{
    myc_append(text, capacity, "the gaps of ");
    myc_conv3d_operation.describe(problem, text, capacity);
}

static const algorithm fill = {"fill", plan, nullptr, run};
static const algorithm *const algorithms[] = {&fill, nullptr};

const operation myc_conv3d_fill_operation = {sizeof(conv3d_problem), algorithms, describe};

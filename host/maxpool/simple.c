/* Max pooling and its gradient, with one work-item for each element of the result. It takes every
 * problem on every device. */
#include "maxpool/problem.h"

static const char *plan(const void *opaque, const device_facts *device, recipe *recipe)
{
    const maxpool_problem *problem = opaque;
    program_spec *program = myc_add_program(recipe, "maxpool/simple.cl", &problem->header);
    myc_define_window(program, &problem->window);
    myc_set_kernel(recipe, 0, program, "maxpool_simple", plain_group_size(device));
    const window *window = &problem->window;
    int64_t cells = min64(volume_of(window->kernel), volume_of(window->input));
    for (int axis = 0; axis < 3 && is_gradient(problem); axis++)
        cells =
            capped_product(cells, min64(ceil_div(window_span(window, axis), window->stride[axis]),
                                        window->output[axis]));
    recipe->kernels[0].item_work = capped_product(LOAD_WORK, cells);
    recipe->cost = device->is_cpu ? FOREIGN_COST : 0;
    return nullptr;
}

static void run(launcher *launcher, const void *opaque, const recipe *, const void *tensors)
{
    const maxpool_problem *problem = opaque;
    const maxpool_operands *operands = tensors;
    if (!is_gradient(problem))
        LAUNCH(launcher, 0, maxpool_outputs(problem), MAXPOOL_ARGS(problem, operands),
               tensor_arg(operands->indices));
    else
        LAUNCH(launcher, 0, maxpool_inputs(problem), MAXPOOL_ARGS(problem, operands),
               GRADIENT_ARGS(operands));
}

const algorithm myc_maxpool_simple = {"simple", plan, nullptr, run};

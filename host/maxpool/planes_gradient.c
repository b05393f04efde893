/* Max pooling's gradient for CPU devices, with vectors across small channels-first planes. */
#include "maxpool/problem.h"

constexpr int MOST_PLANE = 1024;

/* In vectors. */
static int64_t cell_room(const window *window, const device_facts *device)
{
    return max64(volume_of(window->input), volume_of(window->output)) + device->vector_width;
}

/* A thread's: its arrays, and then its lists of taps. */
static int64_t workspace_of(const window *window, const device_facts *device)
{
    const int64_t taps = 2 * volume_of(window->kernel) * volume_of(window->output);
    return 4 * cell_room(window, device) + ceil_div(taps, device->vector_width) + WORKSPACE_GAP;
}

/* Longer rows do better without transposing. */
static int64_t widest_row(const window *window, const device_facts *device)
{
    const bool overlaps = window->kernel[WIDTH] > window->stride[WIDTH];
    return overlaps ? 30 : min64(2 * device->vector_width - 1, 30);
}

static const char *plan(const void *opaque, const device_facts *device, recipe *recipe)
{
    const maxpool_problem *problem = opaque;
    const window *window = &problem->window;
    const char *refusal = myc_maxpool_cpu_refusal(problem, device);
    if (refusal)
        return refusal;
    if (problem->return_indices)
        return "it takes no indices";
    if (problem->header.channels_last ||
        max64(volume_of(window->input), volume_of(window->output)) > MOST_PLANE)
        return "the layout is not channels-first, or a plane has more than 1024 cells";

    program_spec *program = myc_maxpool_cpu_program(recipe, "maxpool/planes_gradient.cl", problem);
    recipe->scratch_bytes[0] = threads_for(maxpool_inputs(problem), device) *
                               workspace_of(window, device) * vector_bytes(device);
    myc_set_kernel(recipe, 0, program, "maxpool_planes", 1);
    recipe->cost = window->input[WIDTH] > widest_row(window, device) ? SECOND_BEST : PREFERRED;
    return nullptr;
}

static void run(launcher *launcher, const void *opaque, const recipe *recipe, const void *tensors)
{
    const maxpool_problem *problem = opaque;
    const maxpool_operands *operands = tensors;
    const device_facts *device = &recipe->device;
    LAUNCH(launcher, 0, threads_for(maxpool_inputs(problem), device),
           MAXPOOL_ARGS(problem, operands), GRADIENT_ARGS(operands), streams_arg(problem, device),
           scratch_arg(launcher, 0), int_arg(cell_room(&problem->window, device)),
           int_arg(workspace_of(&problem->window, device)), seats_arg(launcher));
}

const algorithm myc_maxpool_planes_gradient = {"planes", plan, nullptr, run};

/* What the CPU algorithms share. */
#include "maxpool/problem.h"

constexpr int MOST_TAPS = 64;
constexpr int MOST_STEP = 16;

const char *myc_maxpool_cpu_refusal(const maxpool_problem *problem, const device_facts *device)
{
    const window *window = &problem->window;
    if (!device->is_cpu)
        return "the device is not a CPU";
    if (problem->return_indices && !is_gradient(problem))
        return "it finds no indices";
    if (volume_of(window->kernel) > MOST_TAPS)
        return "the window has more than 64 cells";
    if (myc_window_is_wide(window) || window->stride[WIDTH] > MOST_STEP)
        return "the stride is above 16, or a padded size above 2^30";
    return nullptr;
}

program_spec *myc_maxpool_cpu_program(recipe *recipe, const char *file,
                                      const maxpool_problem *problem)
{
    program_spec *program = myc_add_program(recipe, file, &problem->header);
    myc_define_window(program, &problem->window);
    myc_define(program, "VEC", recipe->device.vector_width);
    return program;
}

bool myc_maxpool_runs_along_rows(const maxpool_problem *problem, const device_facts *device)
{
    const window *window = &problem->window;
    if (!problem->header.channels_last || problem->channels == 1)
        return true;
    const int64_t row = window->input[WIDTH] + window_span(window, WIDTH);
    return window->stride[WIDTH] == 1 && problem->channels < device->vector_width &&
           window_span(window, WIDTH) * problem->channels <= MOST_SPAN &&
           row * problem->channels < 1 << 30;
}

void myc_maxpool_run_threads(launcher *launcher, const void *opaque, const recipe *recipe,
                             const void *tensors)
{
    const maxpool_problem *problem = opaque;
    const maxpool_operands *operands = tensors;
    LAUNCH(launcher, 0, threads_for(maxpool_inputs(problem), &recipe->device),
           MAXPOOL_ARGS(problem, operands), streams_arg(problem, &recipe->device),
           seats_arg(launcher));
}

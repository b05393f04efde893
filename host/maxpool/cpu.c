/* What the CPU algorithms share. */
#include "maxpool/problem.h"

enum {
    MOST_TAPS = 64,
    MOST_STEP = 16
};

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
    return NULL;
}

program_spec *myc_maxpool_cpu_program(recipe *recipe, const char *file,
                                      const maxpool_problem *problem)
{
    program_spec *program = myc_add_program(recipe, file, &problem->header);
    myc_define_window(program, &problem->window);
    myc_define(program, "VEC", recipe->device.vector_width);
    return program;
}

/* Max pooling for CPU devices, with vectors along whichever axis is last in memory. */
#include "maxpool/problem.h"

#include <string.h>

static const char *plan(const void *opaque, const device_facts *device, recipe *recipe)
{
    const maxpool_problem *problem = opaque;
    const window *window = &problem->window;
    const char *refusal = myc_maxpool_cpu_refusal(problem, device);
    if (refusal)
        return refusal;
    const bool along_rows = myc_maxpool_runs_along_rows(problem, device);
    if (along_rows && window_span(window, WIDTH) > MOST_SPAN)
        return "the window spans more than 128 columns";

    program_spec *program = myc_maxpool_cpu_program(
        recipe, along_rows ? "maxpool/rows.cl" : "maxpool/cells.cl", problem);
    myc_define(program, "PITCH", cell_pitch(problem));
    myc_set_kernel(recipe, 0, program, along_rows ? "maxpool_rows" : "maxpool_cells", 1);
    memset(recipe->settings, 0, sizeof recipe->settings);
    return nullptr;
}

const algorithm myc_maxpool_vector = {"vector", plan, nullptr, myc_maxpool_run_threads};

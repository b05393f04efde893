/* Max pooling for CPU devices, with vectors along whichever axis is last in memory. */
#include "maxpool/problem.h"

#include <string.h>

/* Whether vectors run across the cells of a row, and not just within one. */
static bool runs_along_rows(const maxpool_problem *problem, const device_facts *device)
{
    const window *window = &problem->window;
    if (!problem->header.channels_last || problem->channels == 1)
        return true;
    const int64_t row = window->input[WIDTH] + window_span(window, WIDTH);
    return window->stride[WIDTH] == 1 && problem->channels < device->vector_width &&
           window_span(window, WIDTH) * problem->channels <= MOST_SPAN &&
           row * problem->channels < 1 << 30;
}

/* As in cl/maxpool/rows.cl. */
static int64_t short_row(const window *window, int64_t pitch, const device_facts *device)
{
    const int64_t vectors =
        ceil_div((window->before[WIDTH] + window->input[WIDTH]) * pitch, device->vector_width);
    return vectors <= LONGEST_RUN * min64(window->stride[WIDTH], 2) ? vectors : 0;
}

static const char *plan(const void *opaque, const device_facts *device, recipe *recipe)
{
    const maxpool_problem *problem = opaque;
    const window *window = &problem->window;
    const char *refusal = myc_maxpool_cpu_refusal(problem, device);
    if (refusal)
        return refusal;
    const bool along_rows = runs_along_rows(problem, device);
    if (along_rows && window_span(window, WIDTH) > MOST_SPAN)
        return "the window spans more than 128 columns";

    program_spec *program = myc_maxpool_cpu_program(
        recipe, along_rows ? "maxpool/rows.cl" : "maxpool/cells.cl", problem);
    const int64_t pitch = cell_pitch(problem);
    myc_define(program, "PITCH", pitch);
    myc_define(program, "SHORT_ROW", along_rows ? short_row(window, pitch, device) : 0);
    myc_set_kernel(recipe, 0, program, along_rows ? "maxpool_rows" : "maxpool_cells", 1);
    memset(recipe->settings, 0, sizeof recipe->settings);
    return NULL;
}

static void run(launcher *launcher, const void *opaque, const recipe *recipe, const void *tensors)
{
    const maxpool_problem *problem = opaque;
    const maxpool_operands *operands = tensors;
    LAUNCH(launcher, 0, threads_for(maxpool_inputs(problem), &recipe->device),
           MAXPOOL_ARGS(problem, operands), streams_arg(problem, &recipe->device),
           seats_arg(launcher));
}

const algorithm myc_maxpool_vector = {"vector", plan, NULL, run};

/* Max pooling with explicit vectors, for CPU devices: across small planes, or along whichever axis
 * is last in memory. */
#include "maxpool/problem.h"

#include <string.h>

enum {
    MOST_TAPS = 64,
    MOST_STEP = 16,
    MOST_PLANE = 1024,
    MOST_SPAN = 128
};

const char *myc_maxpool_cpu_refusal(const maxpool_problem *problem, const device_facts *device)
{
    const window *window = &problem->window;
    if (!device->is_cpu)
        return "the device is not a CPU";
    if (problem->return_indices && problem->header.pass == MYCEL_FORWARD)
        return "it finds no indices";
    if (volume_of(window->kernel) > MOST_TAPS)
        return "the window has more than 64 cells";
    if (myc_window_is_wide(window) || window->stride[WIDTH] > MOST_STEP)
        return "the stride is above 16, or a padded size above 2^30";
    return NULL;
}

/* In vectors. */
static int64_t cell_room(const window *window, const device_facts *device)
{
    return max64(volume_of(window->input), volume_of(window->output)) + device->vector_width;
}

/* A thread's, with a gap that keeps one core's prefetching out of the lines that another writes. */
static int64_t planes_workspace(const window *window, const device_facts *device)
{
    const int64_t taps = volume_of(window->output) * volume_of(window->kernel);
    return 2 * cell_room(window, device) + ceil_div(taps, device->vector_width) + 128;
}

program_spec *myc_maxpool_cpu_program(recipe *recipe, const char *file,
                                      const maxpool_problem *problem)
{
    program_spec *program = myc_add_program(recipe, file, &problem->header);
    myc_define_window(program, &problem->window);
    myc_define(program, "VEC", recipe->device.vector_width);
    return program;
}

static const char *plan_planes(const void *opaque, const device_facts *device, recipe *recipe)
{
    const maxpool_problem *problem = opaque;
    const window *window = &problem->window;
    const char *refusal = myc_maxpool_cpu_refusal(problem, device);
    if (refusal)
        return refusal;
    if (problem->header.channels_last ||
        max64(volume_of(window->input), volume_of(window->output)) > MOST_PLANE)
        return "the layout is not channels-first, or a plane has more than 1024 cells";

    program_spec *program = myc_maxpool_cpu_program(recipe, "maxpool/planes.cl", problem);
    recipe->scratch_bytes[0] = threads_for(maxpool_inputs(problem), device) *
                               planes_workspace(window, device) * vector_bytes(device);
    myc_set_kernel(recipe, 0, program, "maxpool_planes", 1);
    /* Longer rows do better without transposing. */
    recipe->cost = window->input[WIDTH] > 16;
    return NULL;
}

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

static const char *plan_vector(const void *opaque, const device_facts *device, recipe *recipe)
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
    if (along_rows)
        myc_define(program, "PITCH", problem->header.channels_last ? problem->channels : 1);
    myc_set_kernel(recipe, 0, program, along_rows ? "maxpool_rows" : "maxpool_cells", 1);
    memset(recipe->settings, 0, sizeof recipe->settings);
    return NULL;
}

static const char *plan_flat(const void *opaque, const device_facts *device, recipe *recipe)
{
    const maxpool_problem *problem = opaque;
    const window *window = &problem->window;
    const char *refusal = myc_maxpool_cpu_refusal(problem, device);
    if (refusal)
        return refusal;
    if (problem->header.channels_last || volume_of(window->stride) > 1 ||
        memcmp(window->input, window->output, sizeof window->input) != 0)
        return "the layout is not channels-first, or the output is not the input's size at stride "
               "1";
    int64_t reach[3];
    for (int axis = 0; axis < 3; axis++)
        reach[axis] = window->input[axis] + window_span(window, axis);
    if (window_span(window, WIDTH) > MOST_SPAN || volume_of(reach) > 1 << 30)
        return "the window spans more than 128 columns, or a padded plane has more than 2^30 cells";

    program_spec *program = myc_maxpool_cpu_program(recipe, "maxpool/flat.cl", problem);
    myc_define_axes(program, "PADDING", window->before);
    myc_set_kernel(recipe, 0, program, "maxpool_flat", 1);
    recipe->cost = window->input[WIDTH] > 64; /* Longer rows need fewer masks. */
    return NULL;
}

#define THREAD_ARGS(problem, operands, device)                                                     \
    MAXPOOL_ARGS(problem, operands),                                                               \
        int_arg(myc_outgrows_cache(maxpool_outputs(problem), &(problem)->header, device))

static void run_planes(launcher *launcher, const void *opaque, const recipe *recipe,
                       const void *tensors)
{
    const maxpool_problem *problem = opaque;
    const maxpool_operands *operands = tensors;
    LAUNCH(launcher, 0, threads_for(maxpool_inputs(problem), &recipe->device),
           THREAD_ARGS(problem, operands, &recipe->device), scratch_arg(launcher, 0),
           int_arg(cell_room(&problem->window, &recipe->device)),
           int_arg(planes_workspace(&problem->window, &recipe->device)));
}

static void run_vector(launcher *launcher, const void *opaque, const recipe *recipe,
                       const void *tensors)
{
    const maxpool_problem *problem = opaque;
    const maxpool_operands *operands = tensors;
    LAUNCH(launcher, 0, threads_for(maxpool_inputs(problem), &recipe->device),
           THREAD_ARGS(problem, operands, &recipe->device));
}

const algorithm myc_maxpool_planes = {"planes", plan_planes, NULL, run_planes};
const algorithm myc_maxpool_vector = {"vector", plan_vector, NULL, run_vector};
const algorithm myc_maxpool_flat = {"flat", plan_flat, NULL, run_vector};

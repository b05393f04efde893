/* Max pooling for CPU devices, of planes whose rows are a few vectors long. */
#include "maxpool/problem.h"

constexpr int LEAST_STRETCH = 64;
constexpr int LIST_LENGTH = 16384;  /* A thread's stack is small. */
constexpr int MOST_PLANE = 1 << 23; /* The list's entries are 32 bits. */

static const char *plan(const void *opaque, const device_facts *device, recipe *recipe)
{
    const maxpool_problem *problem = opaque;
    const window *window = &problem->window;
    const char *refusal = myc_maxpool_cpu_refusal(problem, device);
    if (refusal)
        return refusal;
    const int64_t pitch = cell_pitch(problem), width = device->vector_width;
    const int64_t vectors = ceil_div((window->before[WIDTH] + window->input[WIDTH]) * pitch, width);
    if (!myc_maxpool_runs_along_rows(problem, device) || window_span(window, WIDTH) > MOST_SPAN ||
        vectors > LONGEST_RUN * min64(window->stride[WIDTH], 2))
        return "the rows are long, or the layout is not channels-first";
    const int64_t rows = round_up(LEAST_STRETCH, window->output[DEPTH] * window->output[HEIGHT]);
    if (rows >= LIST_LENGTH / (window->kernel[DEPTH] * window->kernel[HEIGHT]) ||
        volume_of(window->input) * pitch > MOST_PLANE)
        return "a plane has too many rows";

    program_spec *program = myc_maxpool_cpu_program(recipe, "maxpool/planes.cl", problem);
    myc_define(program, "PITCH", pitch);
    myc_define(program, "ROW_VECTORS", vectors);
    const int64_t lanes = ceil_div(vectors * width, window->stride[WIDTH]);
    myc_define(program, "ROW_LANES", 2 * lanes <= width ? width / 2 : round_up(lanes, width));
    myc_define(program, "LEAST_STRETCH", LEAST_STRETCH);
    myc_define(program, "LIST_LENGTH", LIST_LENGTH);
    myc_set_kernel(recipe, 0, program, "maxpool_planes", 1);
    return nullptr;
}

const algorithm myc_maxpool_planes = {"planes", plan, nullptr, myc_maxpool_run_threads};

/* Max pooling's gradient for CPU devices, an axis at a time. */
#include "maxpool/problem.h"

/* A worker's memory, in vectors. */
typedef struct layout {
    int64_t run, vectors, margin, row_step, workspace;
    int64_t workers;
} layout;

static layout layout_of(const maxpool_problem *problem, const device_facts *device)
{
    const window *window = &problem->window;
    const int64_t width = device->vector_width;
    const int64_t cover = cover_of(window, WIDTH);
    const int64_t windows =
        ceil_div(window->input[WIDTH] + window->before[WIDTH], window->stride[WIDTH]);
    layout l = {.workers = threads_for(maxpool_inputs(problem), device)};
    if (problem->header.channels_last) {
        const int64_t cell = ceil_div(problem->channels, width);
        l.run = even_part(cell, LONGEST_RUN);
        l.vectors = window->output[WIDTH] * cell;
        l.margin = (cover - 1) * cell;
        l.row_step = (l.margin + windows * cell + l.run) | 1;
    } else {
        const int64_t needed = ceil_div(windows, width);
        const bool is_short = needed <= LONGEST_RUN && window->stride[WIDTH] <= 2;
        l.run = is_short ? needed : max64(LONGEST_RUN / window->stride[WIDTH], 1);
        l.vectors = round_up(needed, l.run);
        l.margin = ceil_div(cover, width);
        l.row_step = (2 * l.margin + l.vectors) | 1;
    }
    l.workspace = capped_product(3 * window->kernel[DEPTH] * window->kernel[HEIGHT], l.row_step);
    l.workspace += WORKSPACE_GAP;
    return l;
}

static const char *plan(const void *opaque, const device_facts *device, recipe *recipe)
{
    const maxpool_problem *problem = opaque;
    const window *window = &problem->window;
    const char *refusal = myc_maxpool_cpu_refusal(problem, device);
    if (refusal)
        return refusal;
    if (problem->return_indices || volume_of(window->dilation) > 1)
        return "it takes no indices and no dilation";
    if (window->kernel[DEPTH] != window->stride[DEPTH] ||
        window->kernel[HEIGHT] < window->stride[HEIGHT] ||
        window->kernel[WIDTH] < window->stride[WIDTH])
        return "the windows overlap in depth, or have gaps between them";

    const layout l = layout_of(problem, device);
    recipe->scratch_bytes[0] = capped_product(l.workspace, l.workers * vector_bytes(device));
    program_spec *program = myc_maxpool_cpu_program(recipe, "maxpool/sweeps.cl", problem);
    myc_define(program, "PADDING_W", window->before[WIDTH]);
    myc_define(program, "PITCH", cell_pitch(problem));
    myc_define(program, "RUN", l.run);
    myc_define(program, "IS_SHORT", !problem->header.channels_last && l.vectors == l.run);
    myc_set_kernel(recipe, 0, program, "maxpool_sweeps", 1);
    /* Bands do better on rows too short to sweep, and on cells that have one window each. */
    const bool is_second = problem->header.channels_last
                               ? cover_of(window, HEIGHT) * cover_of(window, WIDTH) == 1
                               : window->input[WIDTH] < 24;
    recipe->cost = is_second ? SECOND_BEST : PREFERRED;
    return NULL;
}

static void run(launcher *launcher, const void *opaque, const recipe *recipe, const void *tensors)
{
    const maxpool_problem *problem = opaque;
    const maxpool_operands *operands = tensors;
    const layout l = layout_of(problem, &recipe->device);
    LAUNCH(launcher, 0, l.workers, MAXPOOL_ARGS(problem, operands), GRADIENT_ARGS(operands),
           streams_arg(problem, &recipe->device), index_arg(l.vectors), int_arg(l.margin),
           index_arg(l.row_step), scratch_arg(launcher, 0), index_arg(l.workspace));
}

const algorithm myc_maxpool_sweeps = {"sweeps", plan, NULL, run};

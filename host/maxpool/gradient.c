/* Max pooling's gradient for CPU devices. Settings: a band's depth and height. */
#include "maxpool/problem.h"

#include <math.h>
#include <string.h>

/* A worker's memory is in vectors. */
typedef struct layout {
    int64_t band[3];
    int64_t row_length, verdict_room, cell_room, output_room, workspace;
    int64_t units, workers;
    double overlap; /* How often each cell is visited. */
} layout;

static layout layout_of(const maxpool_problem *problem, const device_facts *device,
                        const int64_t settings[2])
{
    const window *window = &problem->window;
    const bool channels_last = problem->header.channels_last;
    const int64_t width = device->vector_width;
    layout l = {{settings[DEPTH], settings[HEIGHT], window->input[WIDTH]}, .overlap = 1};
    int64_t cells[3];
    int64_t outputs[3];
    l.units = channels_last ? problem->batch : ceil_div(problem->batch * problem->channels, width);
    for (int axis = 0; axis < 3; axis++) {
        const int64_t span = window_span(window, axis);
        const int64_t stride = window->stride[axis];
        cells[axis] = min64(l.band[axis] + 2 * (span - 1), window->input[axis]);
        outputs[axis] = min64((l.band[axis] + span - 1) / stride + 1, window->output[axis]);
        l.units *= ceil_div(window->input[axis], l.band[axis]);
        const bool is_aligned =
            span <= stride && l.band[axis] % stride == 0 && !window->before[axis];
        if (!is_aligned && l.band[axis] < window->input[axis])
            l.overlap *= (double)(l.band[axis] + span - 1) / (double)l.band[axis];
    }
    const int64_t reached =
        ceil_div(window->input[WIDTH] + window->before[WIDTH], window->stride[WIDTH]);
    l.row_length = cover_of(window, WIDTH) - 1 + max64(reached, window->output[WIDTH]);
    l.verdict_room = 2 * (1 + outputs[DEPTH] * outputs[HEIGHT]) * l.row_length *
                     (channels_last ? ceil_div(problem->channels, width) : 1);
    l.cell_room = channels_last ? 0 : volume_of(cells) + width;
    l.output_room = channels_last ? 0 : volume_of(outputs) + width;
    l.workspace = l.verdict_room + 2 * (l.cell_room + l.output_room);
    l.workspace += WORKSPACE_GAP;
    l.workers = min64(threads_for(maxpool_inputs(problem), device), l.units);
    return l;
}

static void consider(const maxpool_problem *problem, const int64_t settings[2], recipe *best)
{
    const device_facts *device = &best->device;
    const layout l = layout_of(problem, device, settings);
    const int64_t bytes = capped_product(l.workspace, vector_bytes(device));
    const double crowding = log2(1 + (double)bytes / (double)device->core_cache_bytes);
    const double cost = (l.overlap * (1 + 0.4 * crowding) + 4000 / (double)bytes) *
                        (double)ceil_div(l.units, l.workers) / (double)l.units;
    if (bytes > myc_scratch_budget(device) / l.workers || cost >= best->cost)
        return;
    memcpy(best->settings, settings, 2 * sizeof *settings);
    best->scratch_bytes[0] = bytes * l.workers;
    best->cost = cost;
}

static const char *plan(const void *opaque, const device_facts *device, recipe *recipe)
{
    const maxpool_problem *problem = opaque;
    const window *window = &problem->window;
    const char *refusal = myc_maxpool_cpu_refusal(problem, device);
    if (refusal)
        return refusal;
    const int64_t cover[] = {cover_of(window, DEPTH), cover_of(window, HEIGHT),
                             cover_of(window, WIDTH)};
    if (volume_of(window->input) > INT32_MAX || volume_of(cover) > 128)
        return "a plane has 2^31 cells or more, or more than 128 windows span one cell";

    const int64_t *sizes = window->input;
    const int64_t *strides = window->stride;
    const int64_t pins[] = {recipe->settings[DEPTH], recipe->settings[HEIGHT]};
    recipe->cost = INFINITY;
    FOR_EACH_PART (depth, sizes[DEPTH], sizes[DEPTH], pins[DEPTH])
        FOR_EACH_PART (height, sizes[HEIGHT], sizes[HEIGHT], pins[HEIGHT])
            consider(problem,
                     (const int64_t[]){min64(round_up(depth, strides[DEPTH]), sizes[DEPTH]),
                                       min64(round_up(height, strides[HEIGHT]), sizes[HEIGHT])},
                     recipe);
    if (isinf(recipe->cost))
        return "no band fits the scratch limit";

    program_spec *program = myc_maxpool_cpu_program(recipe, "maxpool/gradient.cl", problem);
    myc_define(program, "HAS_INDICES", problem->return_indices);
    myc_set_kernel(recipe, 0, program, "maxpool_gradient", 1);
    recipe->cost = SECOND_BEST; /* The search's cost compared only bands. */
    return nullptr;
}

static void run(launcher *launcher, const void *opaque, const recipe *recipe, const void *tensors)
{
    const maxpool_problem *problem = opaque;
    const maxpool_operands *operands = tensors;
    const layout l = layout_of(problem, &recipe->device, recipe->settings);
    LAUNCH(launcher, 0, l.workers, MAXPOOL_ARGS(problem, operands), GRADIENT_ARGS(operands),
           streams_arg(problem, &recipe->device), axes_arg(l.band), int_arg(l.row_length),
           index_arg(l.verdict_room), index_arg(l.cell_room), index_arg(l.output_room),
           scratch_arg(launcher, 0), index_arg(l.workspace), seats_arg(launcher));
}

const algorithm myc_maxpool_bands = {"bands", plan, nullptr, run};

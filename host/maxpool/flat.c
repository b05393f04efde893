/* Max pooling that keeps the size, and its gradient, for CPU devices: vectors run straight through
 * stretches of whole channels-first planes. */
#include "maxpool/problem.h"

#include <string.h>

constexpr int WANTED_STRETCH = 768; /* The gradient's arrays then stay in the inner cache. */
constexpr int MOST_JOINED = 4096;

/* A worker's memory is in vectors. */
typedef struct layout {
    int64_t stretch, stretches, workers;
    int64_t edge_room, margin, array_step, workspace;
} layout;

static layout layout_of(const maxpool_problem *problem, const device_facts *device)
{
    const window *window = &problem->window;
    const int64_t *kernel = window->kernel;
    const int64_t width = device->vector_width;
    const int64_t volume = volume_of(window->input);
    const int64_t aligned = volume * width / gcd64(volume, width);
    const int64_t wanted = round_up(WANTED_STRETCH, aligned <= MOST_JOINED ? aligned : volume);
    layout l = {.stretch = min64(wanted, maxpool_inputs(problem))};
    l.stretches = ceil_div(maxpool_inputs(problem), l.stretch);
    l.workers = min64(threads_for(maxpool_inputs(problem), device), l.stretches);
    l.edge_room = ceil_div((ceil_div(l.stretch + window_span(window, WIDTH), width) + LONGEST_RUN) *
                               (kernel[DEPTH] + kernel[HEIGHT] + kernel[WIDTH]),
                           (int64_t)sizeof(float));
    if (is_gradient(problem)) {
        const int64_t rows = (kernel[DEPTH] - 1) * window->input[HEIGHT] + kernel[HEIGHT] - 1;
        l.margin = ceil_div(rows * window->input[WIDTH] + kernel[WIDTH], width);
        l.array_step = (ceil_div(l.stretch, width) + 2 * l.margin + LONGEST_RUN) | 1;
    }
    l.workspace = l.edge_room + (kernel[DEPTH] > 1 ? 5 : 4) * l.array_step + WORKSPACE_GAP;
    return l;
}

static const char *refusal_of(const maxpool_problem *problem, const device_facts *device)
{
    const window *window = &problem->window;
    const char *refusal = myc_maxpool_cpu_refusal(problem, device);
    if (refusal)
        return refusal;
    if (problem->header.channels_last || volume_of(window->stride) > 1 ||
        memcmp(window->input, window->output, sizeof window->input) != 0)
        return "the layout is not channels-first, or the output is not the input's size at stride "
               "1";
    if (is_gradient(problem) && (problem->return_indices || volume_of(window->dilation) > 1))
        return "it takes no indices and no dilation";
    int64_t reach[3];
    for (int axis = 0; axis < 3; axis++)
        reach[axis] = window->input[axis] + window_span(window, axis);
    if (window_span(window, WIDTH) > MOST_SPAN || volume_of(reach) > 1 << 30)
        return "the window spans more than 128 columns, or a padded plane has more than 2^30 cells";
    return nullptr;
}

static const char *plan(const void *opaque, const device_facts *device, recipe *recipe)
{
    const maxpool_problem *problem = opaque;
    const char *refusal = refusal_of(problem, device);
    if (refusal)
        return refusal;

    program_spec *program = myc_maxpool_cpu_program(
        recipe, is_gradient(problem) ? "maxpool/flat_gradient.cl" : "maxpool/flat.cl", problem);
    myc_define_axes(program, "PADDING", problem->window.before);
    myc_set_kernel(recipe, 0, program, "maxpool_flat", 1);
    const layout l = layout_of(problem, device);
    recipe->scratch_bytes[0] = l.workers * l.workspace * vector_bytes(device);
    /* Long rows do without masks, which pay only in the gradient: if they serve many stretches from
     * the cache, or spare it sweeping each row at several depths. */
    const int64_t threads = threads_for(maxpool_inputs(problem), device);
    const bool is_cached = l.stretches >= 16 * threads &&
                           l.workspace * vector_bytes(device) <= device->core_cache_bytes / 2;
    const bool is_deep = problem->window.kernel[DEPTH] > 1 && l.stretches >= threads;
    const bool masks_pay = is_gradient(problem) &&
                           problem->window.input[WIDTH] < 10 * device->vector_width &&
                           (is_cached || is_deep);
    recipe->cost = masks_pay || problem->window.input[WIDTH] < 24 ? PREFERRED : SECOND_BEST;
    return nullptr;
}

static void run(launcher *launcher, const void *opaque, const recipe *recipe, const void *tensors)
{
    const maxpool_problem *problem = opaque;
    const maxpool_operands *operands = tensors;
    const layout l = layout_of(problem, &recipe->device);
    const kernel_arg streams = streams_arg(problem, &recipe->device);
    if (is_gradient(problem))
        LAUNCH(launcher, 0, l.workers, MAXPOOL_ARGS(problem, operands), GRADIENT_ARGS(operands),
               streams, int_arg(l.stretch), scratch_arg(launcher, 0), index_arg(l.workspace),
               int_arg(l.edge_room), int_arg(l.margin), int_arg(l.array_step), seats_arg(launcher));
    else
        LAUNCH(launcher, 0, l.workers, MAXPOOL_ARGS(problem, operands), streams, int_arg(l.stretch),
               scratch_arg(launcher, 0), index_arg(l.workspace), seats_arg(launcher));
}

const algorithm myc_maxpool_flat = {"flat", plan, nullptr, run};

/* Max pooling's gradient for CPU devices, an axis at a time. */
#include "maxpool/problem.h"

/* A worker's memory, in vectors. */
typedef struct layout {
    int64_t handed_room, spare_room, back_step, margin, row_room, workspace;
    int64_t workers;
} layout;

/* The vectors of channels-first windows that go together: enough for whole lines. */
static int64_t run_of(const window *window)
{
    return window->stride[WIDTH] == 1 ? 2 : 1;
}

static int64_t name_bits(const window *window)
{
    int64_t bits = 0;
    while (1 << bits < window->kernel[WIDTH])
        bits++;
    return bits;
}

/* The rows of outputs, and enough more that no window sees the rows of two sheets. */
static int64_t sheet_rows(const window *window)
{
    const int64_t stride = window->stride[HEIGHT];
    const int64_t reach = (window->output[HEIGHT] - 1) * stride + window->kernel[HEIGHT];
    return ceil_div(
        max64(window->input[HEIGHT] + window->before[HEIGHT], reach - window->before[HEIGHT]),
        stride);
}

static layout layout_of(const maxpool_problem *problem, const device_facts *device)
{
    const window *window = &problem->window;
    const int64_t *kernel = window->kernel;
    const int64_t *stride = window->stride;
    const int64_t width = device->vector_width;
    const int64_t last_rows = kernel[DEPTH] * stride[HEIGHT];
    layout l = {.workers = threads_for(maxpool_inputs(problem), device)};
    int64_t windows = 0;
    int64_t columns = 0;
    if (problem->header.channels_last) {
        const int64_t cell = ceil_div(problem->channels, width);
        windows = window->output[WIDTH] * cell;
        columns = window->input[WIDTH] * cell;
        l.spare_room = cell * last_rows * (kernel[WIDTH] - stride[WIDTH]);
        l.margin = problem->channels % width != 0;
    } else {
        const int64_t run = run_of(window);
        windows = 1 + round_up(ceil_div(window->input[WIDTH], stride[WIDTH] * width), run);
        columns = windows * stride[WIDTH];
        l.spare_room = stride[HEIGHT] > 1 ? columns * stride[DEPTH] * stride[HEIGHT] : 0;
        l.margin = (run + 1) * stride[WIDTH] + ceil_div(kernel[WIDTH], width) + 1;
    }
    const int64_t handed_rows = kernel[HEIGHT] - stride[HEIGHT];
    l.handed_room = handed_rows > 0 ? windows * kernel[DEPTH] * (2 * handed_rows + 1) : 0;
    l.back_step = columns * (kernel[DEPTH] - stride[DEPTH]);
    const int64_t longest = max64(window->input[WIDTH], window->output[WIDTH]);
    l.row_room = ceil_div(longest * cell_pitch(problem), width) + 2 * l.margin;
    l.workspace = l.handed_room + l.spare_room + (window->input[HEIGHT] + 1) * l.back_step +
                  (3 + last_rows) * l.row_room + WORKSPACE_GAP;
    return l;
}

static const char *refusal_of(const maxpool_problem *problem, const device_facts *device)
{
    const window *window = &problem->window;
    const char *refusal = myc_maxpool_cpu_refusal(problem, device);
    if (refusal)
        return refusal;
    if (problem->return_indices || volume_of(window->dilation) > 1)
        return "it takes no indices and no dilation";
    for (int axis = 0; axis < 3; axis++)
        if (window->kernel[axis] < window->stride[axis])
            return "the windows have gaps between them";
    if (window->kernel[HEIGHT] * name_bits(window) > 31)
        return "the names of a window's winners need more than 31 bits";
    if (!problem->header.channels_last && cover_of(window, WIDTH) > device->vector_width)
        return "more windows span a column than a vector has lanes";
    const int64_t row = window->input[WIDTH] * cell_pitch(problem);
    const int64_t planes = problem->batch * (problem->header.channels_last ? 1 : problem->channels);
    const int64_t sheets = capped_product(planes, window->input[DEPTH] + window->before[DEPTH]);
    if (row > 1 << 24 || capped_product(sheets, sheet_rows(window)) > 1 << 29)
        return "a row has more than 2^24 elements, or there are more than 2^29 rows";
    return nullptr;
}

static const char *plan(const void *opaque, const device_facts *device, recipe *recipe)
{
    const maxpool_problem *problem = opaque;
    const window *window = &problem->window;
    const char *refusal = refusal_of(problem, device);
    if (refusal)
        return refusal;

    const layout l = layout_of(problem, device);
    recipe->scratch_bytes[0] = capped_product(l.workspace, l.workers * vector_bytes(device));
    program_spec *program = myc_maxpool_cpu_program(recipe, "maxpool/sweeps.cl", problem);
    myc_define(program, "PADDING_W", window->before[WIDTH]);
    myc_define(program, "PITCH", cell_pitch(problem));
    myc_define(program, "RUN", run_of(window));
    myc_define(program, "NAME_BITS", name_bits(window));
    myc_set_kernel(recipe, 0, program, "maxpool_sweeps", 1);
    /* Bands do better on rows too short to sweep. */
    const bool is_short = !problem->header.channels_last && window->input[WIDTH] < 12;
    recipe->cost = is_short ? THIRD_BEST : PREFERRED;
    return nullptr;
}

static void run(launcher *launcher, const void *opaque, const recipe *recipe, const void *tensors)
{
    const maxpool_problem *problem = opaque;
    const maxpool_operands *operands = tensors;
    const layout l = layout_of(problem, &recipe->device);
    LAUNCH(launcher, 0, l.workers, MAXPOOL_ARGS(problem, operands), GRADIENT_ARGS(operands),
           streams_arg(problem, &recipe->device), int_arg(sheet_rows(&problem->window)),
           index_arg(l.handed_room), index_arg(l.spare_room), index_arg(l.back_step),
           int_arg(l.margin), index_arg(l.row_room), scratch_arg(launcher, 0),
           index_arg(l.workspace), seats_arg(launcher));
}

const algorithm myc_maxpool_sweeps = {"sweeps", plan, nullptr, run};

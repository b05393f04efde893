/* Depthwise and narrow-group convolution for CPU devices, channels last.
 * Settings: a box's depth and height. */
#include "conv3d/lattice.h"

enum {
    PACK,
    RUN
};
constexpr int MOST_TERMS = 1024;
constexpr int MOST_WIDTH = 128;
constexpr int MOST_DEPTH = 16;

/* Whether two rows of outputs can share their input's loads: the registers must hold both rows'
 * sums and taps. */
static bool can_stack(const lattice *lattice, const device_facts *device, int64_t run)
{
    const conv3d_problem *problem = &lattice->problem;
    const int64_t row = run + problem->in_channels * problem->window.kernel[WIDTH];
    return lattice->hop[HEIGHT] < problem->window.kernel[HEIGHT] &&
           2 * row + 2 <= device->vector_registers;
}

/* Eight sums hide a multiply-add's latency. They do better in two rows than in one. */
static int64_t run_of(const lattice *lattice, const device_facts *device)
{
    const int64_t room = device->vector_registers - lattice->problem.window.kernel[WIDTH] - 1;
    const int64_t longest = clamp64(min64(room, 16 / lattice->hop[WIDTH]), 4, 8);
    return device->vector_registers <= 16 && can_stack(lattice, device, 4) ? 4 : longest;
}

static int64_t stack_of(const lattice *lattice, const device_facts *device)
{
    return can_stack(lattice, device, run_of(lattice, device)) ? 2 : 1;
}

static void box_of(const lattice *lattice, const recipe *recipe, int64_t box[3])
{
    box[DEPTH] = recipe->settings[DEPTH];
    box[HEIGHT] = recipe->settings[HEIGHT];
    box[WIDTH] =
        round_up(even_part(lattice->outputs[WIDTH], MOST_WIDTH), run_of(lattice, &recipe->device));
}

/* A band of rows whose windows stay in the core's cache while it moves through the depth. */
static void choose_box(const lattice *lattice, const device_facts *device, recipe *recipe)
{
    const conv3d_problem *problem = &lattice->problem;
    const int64_t row[] = {1, 1, min64(lattice->outputs[WIDTH], MOST_WIDTH)};
    const int64_t row_bytes = myc_lattice_cells(lattice, row) * lattice->hop[HEIGHT] /
                              problem->window.kernel[HEIGHT] * problem->groups *
                              problem->in_channels * (int64_t)sizeof(float);
    int64_t *settings = recipe->settings;
    if (!settings[DEPTH])
        settings[DEPTH] = even_part(lattice->outputs[DEPTH], MOST_DEPTH);
    if (!settings[HEIGHT])
        settings[HEIGHT] =
            round_up(clamp64(device->core_cache_bytes / 3 / row_bytes, 1,
                             ceil_div(lattice->outputs[HEIGHT], 8 * device->compute_units)),
                     stack_of(lattice, device));
    for (int axis = DEPTH; axis <= HEIGHT; axis++)
        settings[axis] = min64(settings[axis], lattice->outputs[axis]);
}

static const char *plan(const void *opaque, const device_facts *device, recipe *recipe)
{
    const lattice lattice = myc_lattice_of(opaque);
    const conv3d_problem *problem = &lattice.problem;
    const char *refusal = myc_lattice_refusal(&lattice, device);
    if (refusal)
        return refusal;
    if (!problem->header.channels_last)
        return "the layout is not channels-last";
    if (2 * max64(problem->in_channels, problem->out_channels) > device->vector_width)
        return "two groups do not fit one vector";
    const int64_t terms = conv3d_terms(problem);
    if (terms > MOST_TERMS || lattice.hop[WIDTH] > 8)
        return "an output has more than 1024 terms, or the stride is above 8";

    const int64_t run = run_of(&lattice, device);
    program_spec *program = myc_lattice_program(recipe, "conv3d/lanewise.cl", &lattice);
    myc_define(program, "RUN", run);
    myc_define(program, "STACK", stack_of(&lattice, device));
    myc_set_kernel(recipe, PACK, program, "pack_lanewise", 1);
    myc_set_kernel(recipe, RUN, program, "lanewise", 1);
    recipe->packed_bytes = lane_blocks(problem, device) * terms * vector_bytes(device);
    recipe->packs_into_scratch = problem->packs_per_call;
    choose_box(&lattice, device, recipe);

    const double lanes_used =
        (double)lattice.outputs[WIDTH] / (double)round_up(lattice.outputs[WIDTH], run);
    const double cycles = (double)(conv3d_places(problem) * lane_blocks(problem, device)) *
                          ((double)terms * 0.85 / lanes_used + 8) / (double)device->compute_units;
    recipe->cost = myc_call_cycles(&lattice, cycles, device);
    return nullptr;
}

static void pack(launcher *launcher, const void *problem, const recipe *recipe, const void *opaque)
{
    const conv3d_operands *operands = opaque;
    LAUNCH(launcher, PACK, lane_blocks(problem, &recipe->device), PACK_ARGS(launcher, operands));
}

static void run(launcher *launcher, const void *problem, const recipe *recipe, const void *opaque)
{
    const conv3d_operands *operands = opaque;
    const lattice lattice = myc_lattice_of(problem);
    int64_t box[3];
    box_of(&lattice, recipe, box);
    LAUNCH(launcher, RUN, min64(recipe->device.compute_units, myc_lattice_boxes(&lattice, box)),
           LATTICE_ARGS(&lattice, operands, myc_packed_span(launcher), &recipe->device),
           axes_arg(box), seats_arg(launcher));
}

const algorithm myc_conv3d_lanewise = {"lanewise", plan, pack, run};

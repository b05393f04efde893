/* The weight gradient of depthwise and narrow-group layers, for CPU devices.
 * Settings: a box's depth and height, and the parts that the boxes are cut into. */
#include "conv3d/lattice.h"
#include "conv3d/weight_parts.h"

constexpr int PARTS = 2;
constexpr int MOST_WIDTH = 64;
constexpr int MOST_DEPTH = 4;
constexpr int MOST_OUTPUTS = 2048; /* In a box: longer float32 sums break the accuracy contract. */
constexpr int MOST_TERMS = 1024;

static void box_of(const lattice *lattice, const int64_t *settings, int64_t box[3])
{
    box[DEPTH] = settings[DEPTH];
    box[HEIGHT] = settings[HEIGHT];
    box[WIDTH] = even_part(lattice->outputs[WIDTH], MOST_WIDTH);
}

static int64_t workspace_of(const lattice *lattice, const device_facts *device,
                            const int64_t box[3])
{
    const conv3d_problem *problem = &lattice->problem;
    return lane_blocks(problem, device) * conv3d_terms(problem) + volume_of(box) +
           myc_lattice_cells(lattice, box) + 2 * device->vector_width;
}

static int64_t workers_of(const recipe *recipe)
{
    return min64(recipe->device.compute_units, recipe->settings[PARTS]);
}

static const char *plan(const void *opaque, const device_facts *device, recipe *recipe)
{
    const lattice lattice = myc_lattice_of(opaque);
    const conv3d_problem *problem = &lattice.problem;
    const char *refusal = myc_lattice_refusal(&lattice, device);
    if (refusal)
        return refusal;
    if (2 * max64(problem->in_channels, problem->out_channels) > device->vector_width)
        return "two groups do not fit one vector";
    if (conv3d_terms(problem) > MOST_TERMS || volume_of(lattice.hop) > 64)
        return "an output has more than 1024 terms, or the strides multiply to more than 64";

    int64_t *settings = recipe->settings;
    const int64_t most[] = {MOST_DEPTH, 8 / min64(lattice.hop[HEIGHT], 2)};
    for (int axis = DEPTH; axis <= HEIGHT; axis++)
        settings[axis] = settings[axis] ? min64(settings[axis], lattice.outputs[axis])
                                        : even_part(lattice.outputs[axis], most[axis]);
    int64_t box[3];
    box_of(&lattice, settings, box);
    if (volume_of(box) > MOST_OUTPUTS)
        return "a box has more than 2048 outputs";
    const int64_t boxes = myc_lattice_boxes(&lattice, box);
    const int64_t room = myc_scratch_budget(device) / 2 / parts_bytes(problem, 1);
    settings[PARTS] =
        clamp64(settings[PARTS] ? settings[PARTS] : max64(device->compute_units, boxes / 1024), 1,
                min64(boxes, room));

    const program_spec *program =
        myc_lattice_program(recipe, "conv3d/weight_lanewise.cl", &lattice);
    myc_set_kernel(recipe, SUM_PART, program, "weight_lanewise", 1);
    if (settings[PARTS] > 1)
        add_join(recipe, program, problem, settings[PARTS]);
    recipe->scratch_bytes[PART_WORKSPACE] =
        workers_of(recipe) * workspace_of(&lattice, device, box) * vector_bytes(device);
    const double gathered = (double)myc_lattice_cells(&lattice, box) / (double)volume_of(box) + 1;
    recipe->cost = (double)(conv3d_places(problem) * lane_blocks(problem, device)) *
                   ((double)conv3d_terms(problem) * 0.8 + 7 * gathered) /
                   (double)workers_of(recipe);
    return nullptr;
}

static void run(launcher *launcher, const void *problem, const recipe *recipe, const void *opaque)
{
    const conv3d_operands *operands = opaque;
    const lattice lattice = myc_lattice_of(problem);
    const int64_t parts = recipe->settings[PARTS];
    int64_t box[3];
    box_of(&lattice, recipe->settings, box);
    LAUNCH(
        launcher, SUM_PART, workers_of(recipe), GRADIENT_ARGS(&lattice.problem, operands),
        RESULT_ARGS(launcher, operands, parts), int_arg(parts), axes_arg(box),
        WORKSPACE_ARGS(launcher, PART_WORKSPACE, workspace_of(&lattice, &recipe->device, box), 0));
    if (parts > 1)
        launch_join(launcher, problem, recipe, operands, parts, operands->accumulate);
}

const algorithm myc_weight_lanewise = {"lanewise", plan, nullptr, run};

/* The weight gradient of a 1x1x1 layer at stride 1 with few channels, for CPU devices, channels
 * first. Settings: the vectors of places in a piece, and the parts that the pieces are cut into. */
#include "conv3d/lattice.h"
#include "conv3d/weight_parts.h"

#include <math.h>

enum {
    VECTORS,
    PARTS
};
constexpr int MOST_COLUMNS = 3;
constexpr int HELD_BYTES = 20480; /* They should stay in the inner cache. */
constexpr int FEWEST_VECTORS = 8;
constexpr int MOST_VECTORS = 64;
constexpr int MOST_PIECES = 1024; /* In a part: longer float32 sums break the accuracy contract. */
constexpr int MOST_CHANNELS = 512;

/* The smaller tensor is the one copied, unless the gradient must be, to go through a gate. */
static bool holds_input(const conv3d_problem *problem)
{
    return problem->in_channels < problem->out_channels && !problem->header.activation;
}

/* Channels, in whole register tiles. */
typedef struct sides {
    int64_t rows, columns, held, passing;
} sides;

static sides sides_of(const conv3d_problem *problem, const device_facts *device)
{
    const int64_t held = holds_input(problem) ? problem->in_channels : problem->out_channels;
    const int64_t passing = problem->in_channels + problem->out_channels - held;
    const int64_t rows = even_part(held, device->vector_registers / (MOST_COLUMNS + 1));
    const int64_t columns = even_part(passing, MOST_COLUMNS);
    return (sides){rows, columns, round_up(held, rows), round_up(passing, columns)};
}

static int64_t workspace_of(const sides *s, const recipe *recipe)
{
    return s->held * (s->passing + recipe->settings[VECTORS]) + WORKSPACE_GAP;
}

static int64_t workers_of(const conv3d_problem *problem, const recipe *recipe)
{
    return min64(recipe->device.compute_units, problem->groups * recipe->settings[PARTS]);
}

static double cycles_of(const conv3d_problem *problem, const sides *s, const recipe *recipe,
                        int64_t pieces)
{
    const device_facts *device = &recipe->device;
    const double vectors = (double)recipe->settings[VECTORS], line = (double)vector_bytes(device);
    const double sums = (double)(s->held * s->passing), channels = (double)(s->held + s->passing);
    const double footprint = (sums + 2 * channels * vectors) * line;
    const double piece = 100 + vectors * (sums * fma_cycles(device) + 2 * (double)s->held) +
                         sums * 2 + footprint * myc_byte_cycles(1.5 * footprint, device);
    const int64_t parts = recipe->settings[PARTS];
    return (piece * (double)ceil_div(pieces, parts) + 6 * sums) *
               (double)ceil_div(problem->groups * parts, workers_of(problem, recipe)) +
           (parts > 1 ? LAUNCH_CYCLES : 0);
}

static const char *plan(const void *opaque, const device_facts *device, recipe *recipe)
{
    const lattice lattice = myc_lattice_of(opaque);
    const conv3d_problem *problem = &lattice.problem;
    const char *refusal = myc_lattice_refusal(&lattice, device);
    if (refusal)
        return refusal;
    if (problem->header.channels_last || !conv3d_is_pointwise(problem))
        return "the layout is not channels-first, or the layer is not pointwise";
    if (problem->in_channels + problem->out_channels > MOST_CHANNELS)
        return "a group has more than 512 channels and filters";

    const sides s = sides_of(problem, device);
    int64_t *settings = recipe->settings;
    const int64_t vectors = ceil_div(volume_of(problem->window.input), device->vector_width);
    const int64_t most =
        clamp64(HELD_BYTES / s.held / vector_bytes(device), FEWEST_VECTORS, MOST_VECTORS);
    settings[VECTORS] =
        settings[VECTORS] ? min64(settings[VECTORS], MOST_VECTORS) : even_part(vectors, most);
    const int64_t pieces = problem->batch * ceil_div(vectors, settings[VECTORS]);
    const int64_t fewest = ceil_div(pieces, MOST_PIECES);
    const int64_t parts =
        settings[PARTS] ? settings[PARTS] : round_up(fewest, device->compute_units);
    settings[PARTS] = clamp64(parts, fewest, pieces);

    program_spec *program = myc_lattice_program(recipe, "conv3d/weight_pointwise.cl", &lattice);
    myc_define(program, "ROWS", s.rows);
    myc_define(program, "COLUMNS", s.columns);
    myc_define(program, "HOLDS_INPUT", holds_input(problem));
    myc_set_kernel(recipe, SUM_PART, program, "weight_pointwise", 1);
    if (settings[PARTS] > 1)
        add_join(recipe, program, problem, settings[PARTS]);
    recipe->scratch_bytes[PART_WORKSPACE] =
        workers_of(problem, recipe) * workspace_of(&s, recipe) * vector_bytes(device);
    recipe->cost = cycles_of(problem, &s, recipe, pieces);
    return nullptr;
}

static void run(launcher *launcher, const void *opaque, const recipe *recipe, const void *tensors)
{
    const conv3d_problem *problem = opaque;
    const conv3d_operands *operands = tensors;
    const sides s = sides_of(problem, &recipe->device);
    const int64_t parts = recipe->settings[PARTS];
    LAUNCH(launcher, SUM_PART, workers_of(problem, recipe), GRADIENT_ARGS(problem, operands),
           RESULT_ARGS(launcher, operands, parts), int_arg(parts),
           int_arg(recipe->settings[VECTORS] * recipe->device.vector_width),
           WORKSPACE_ARGS(launcher, PART_WORKSPACE, workspace_of(&s, recipe), 0));
    if (parts > 1)
        launch_join(launcher, problem, recipe, operands, parts, operands->accumulate);
}

const algorithm myc_weight_pointwise = {"pointwise", plan, nullptr, run};

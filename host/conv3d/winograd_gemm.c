/* Winograd convolution for GPUs, whose products go through CLBlast and so gain its tunings.
 * Settings: a tile's depth, height and width, and the tiles in a slab. */
#include "conv3d/gpu.h"
#include "conv3d/phases.h"
#include "conv3d/winograd_tile.h"

constexpr int SLAB = 3;
enum {
    TRANSFORM_WEIGHTS,
    TRANSFORM_INPUT,
    TRANSFORM_OUTPUT,
    MEASURE_CELLS,
    JUDGE_OUTPUTS,
    FINISH
};
enum {
    POINTS,
    PRODUCTS,
    SUMS,
    MAGNITUDES,
    VERDICTS,
    TEMPORARY
};

constexpr int BLOCK_CHANNELS = 128; /* Longer sums break the accuracy contract. */
constexpr int MOST_SLAB = 4096;
/* Below this, large tiles' weights cost more than their arithmetic saves. */
constexpr int FEW_TILES = 64;
constexpr int BLOCK_ALIGNMENT = 1024; /* In floats: each block of weights can be a sub-buffer. */

static int64_t points_of(const lattice *lattice, const int64_t tile[3], int64_t points[3])
{
    for (int axis = 0; axis < 3; axis++)
        points[axis] = tile[axis] + lattice->problem.window.kernel[axis] - 1;
    return volume_of(points);
}

static int64_t block_floats(const conv3d_problem *problem, int64_t points)
{
    return round_up(points * min64(problem->in_channels, BLOCK_CHANNELS) * problem->out_channels,
                    BLOCK_ALIGNMENT);
}

static const char *choose_tile(const lattice *lattice, int64_t tile[3])
{
    const int64_t *kernel = lattice->problem.window.kernel;
    const bool has_few = myc_lattice_boxes(lattice, (const int64_t[]){4, 4, 4}) < FEW_TILES;
    for (int axis = 0; axis < 3; axis++) {
        if (lattice->hop[axis] != 1 || myc_spread(&lattice->problem, axis) != 1 ||
            kernel[axis] >= MOST_POINTS)
            return "the window has a stride, or is longer than 5";
        const int64_t most = kernel[axis] == 1 ? 1 : MOST_POINTS + 1 - kernel[axis];
        if (!tile[axis])
            tile[axis] = min64(most, has_few || lattice->outputs[axis] <= 2 ? 2 : 4);
        if (tile[axis] > most || (tile[axis] == 1 && most > 1))
            return "a tile's side must be 1 for one tap, and else from 2 to 7 less the taps";
    }
    return volume_of(tile) == 1 ? "the window is 1x1x1" : nullptr;
}

static void size_scratch(recipe *recipe, const conv3d_problem *problem, int64_t points)
{
    const int64_t tiles = recipe->settings[SLAB];
    const int64_t outputs = volume_of(recipe->settings);
    const int64_t channels = min64(problem->in_channels, BLOCK_CHANNELS);
    const int64_t word = sizeof(float);
    recipe->scratch_bytes[POINTS] = points * tiles * channels * word;
    recipe->scratch_bytes[PRODUCTS] = points * tiles * problem->out_channels * word;
    recipe->scratch_bytes[SUMS] = outputs * tiles * problem->out_channels * word;
    recipe->scratch_bytes[MAGNITUDES] = points * tiles * word;
    recipe->scratch_bytes[VERDICTS] = outputs * tiles * word;
    recipe->scratch_bytes[TEMPORARY] =
        myc_gemm_temporary_bytes(tiles, problem->out_channels, channels);
}

static void choose_slab(recipe *recipe, const lattice *lattice, int64_t points)
{
    const int64_t tiles = myc_lattice_boxes(lattice, recipe->settings);
    /* The kernels index a slab with int. */
    const int64_t limit = min64(recipe->device.scratch_limit, 1024 * MIB);
    const int64_t tile_work =
        min64(lattice->problem.in_channels, BLOCK_CHANNELS) * lattice->problem.out_channels;
    int64_t most = recipe->settings[SLAB] ? min64(recipe->settings[SLAB], MOST_SLAB) : MOST_SLAB;
    while (most > 1 && most * tile_work > recipe->device.launch_work)
        most /= 2;
    do {
        recipe->settings[SLAB] = min64(tiles, most);
        size_scratch(recipe, &lattice->problem, points);
        most /= 2;
    } while (myc_scratch_total(recipe) > limit && most > 0);
}

static bool is_default(const conv3d_problem *problem, const device_facts *device)
{
    const window *window = &problem->window;
    return window->kernel[HEIGHT] == 3 && window->kernel[WIDTH] == 3 &&
           min64(problem->in_channels, problem->out_channels) >= device->family->winograd_channels;
}

static const char *plan(const void *opaque, const device_facts *device, recipe *recipe)
{
    static const char *const kernels[] = {"transform_weights", "transform_input",
                                          "transform_output",  "measure_cells",
                                          "judge_outputs",     "finish_tiles"};
    const lattice lattice = myc_lattice_of(opaque);
    const conv3d_problem *problem = &lattice.problem;
    const char *refusal = myc_gpu_refusal(problem);
    if (!refusal)
        refusal = choose_tile(&lattice, recipe->settings);
    if (refusal)
        return refusal;
    if (problem->out_channels > 1 << 16 || volume_of(problem->window.dilation) > 1 << 20)
        return "a group has more than 65536 filters, or the dilation is too large";

    int64_t points[3];
    const int64_t count = points_of(&lattice, recipe->settings, points);
    recipe->packed_bytes = problem->groups * ceil_div(problem->in_channels, BLOCK_CHANNELS) *
                           block_floats(problem, count) * (int64_t)sizeof(float);
    recipe->packs_into_scratch = problem->packs_per_call;
    choose_slab(recipe, &lattice, count);

    program_spec *program = myc_lattice_program(recipe, "conv3d/winograd_gemm.cl", &lattice);
    myc_define_axes(program, "TILE", recipe->settings);
    myc_define_axes(program, "POINTS", points);
    myc_define(program, "BLOCK_CHANNELS", BLOCK_CHANNELS);
    myc_define(program, "BLOCK_FLOATS", block_floats(problem, count));
    for (int slot = 0; slot < COUNT_OF(kernels); slot++) {
        myc_set_kernel(recipe, slot, program, kernels[slot], plain_group_size(device));
        recipe->kernels[slot].item_work = LOAD_WORK * count;
    }
    recipe->kernels[MEASURE_CELLS].item_work = LOAD_WORK * problem->in_channels;
    recipe->kernels[FINISH].item_work = 2 * conv3d_terms(problem);
    recipe->cost = cost_of_rank(is_default(problem, device) ? RANK_WINOGRAD : RANK_LAST, device);
    return nullptr;
}

static void pack(launcher *launcher, const void *opaque, const recipe *recipe, const void *tensors)
{
    const conv3d_problem *problem = opaque;
    const conv3d_operands *operands = tensors;
    const int64_t depth = recipe->settings[DEPTH] + problem->window.kernel[DEPTH] - 1;
    LAUNCH(launcher, TRANSFORM_WEIGHTS,
           problem->groups * problem->out_channels * problem->in_channels * depth,
           PACK_ARGS(launcher, operands));
}

typedef struct slab {
    int64_t group, first_tile, tiles;
} slab;

#define SLAB_ARGS(launcher, problem, operands, slab)                                               \
    CONV_ARGS(problem, operands, myc_packed_span(launcher)), int_arg((slab)->group),               \
        index_arg((slab)->first_tile), int_arg((slab)->tiles)

static void run_slab(launcher *launcher, const lattice *lattice, const int64_t tile[3],
                     const conv3d_operands *operands, const slab *slab)
{
    const conv3d_problem *problem = &lattice->problem;
    const int64_t filters = problem->out_channels;
    int64_t points[3];
    const int64_t count = points_of(lattice, tile, points);
    int64_t block = slab->group * ceil_div(problem->in_channels, BLOCK_CHANNELS);
    for (int64_t first = 0; first < problem->in_channels; first += BLOCK_CHANNELS, block++) {
        const int64_t channels = min64(BLOCK_CHANNELS, problem->in_channels - first);
        LAUNCH(launcher, TRANSFORM_INPUT, slab->tiles * channels * points[DEPTH],
               SLAB_ARGS(launcher, problem, operands, slab), int_arg(first), int_arg(channels),
               scratch_arg(launcher, POINTS));
        myc_multiply_places(launcher, problem,
                            &(place_product){
                                .places = slab->tiles,
                                .filters = filters,
                                .terms = channels,
                                .batch = count,
                                .inputs = myc_scratch_span(launcher, POINTS),
                                .weights = span_after(myc_packed_span(launcher),
                                                      block * block_floats(problem, count)),
                                .product = PRODUCTS,
                                .temporary = TEMPORARY,
                                .accumulate = first > 0,
                            });
    }
    LAUNCH(launcher, TRANSFORM_OUTPUT, slab->tiles * filters * tile[DEPTH],
           scratch_arg(launcher, PRODUCTS), int_arg(slab->tiles), scratch_arg(launcher, SUMS));

    LAUNCH(launcher, MEASURE_CELLS, slab->tiles * count,
           SLAB_ARGS(launcher, problem, operands, slab), scratch_arg(launcher, MAGNITUDES));
    LAUNCH(launcher, JUDGE_OUTPUTS, slab->tiles * volume_of(tile),
           scratch_arg(launcher, MAGNITUDES), int_arg(slab->tiles),
           scratch_arg(launcher, VERDICTS));
    LAUNCH(launcher, FINISH, slab->tiles * filters * volume_of(tile),
           SLAB_ARGS(launcher, problem, operands, slab), WEIGHT_ARGS(operands),
           scratch_arg(launcher, SUMS), scratch_arg(launcher, VERDICTS));
}

static void run(launcher *launcher, const void *problem, const recipe *recipe, const void *operands)
{
    const lattice lattice = myc_lattice_of(problem);
    const int64_t tiles = myc_lattice_boxes(&lattice, recipe->settings);
    for (slab slab = {}; slab.group < lattice.problem.groups; slab.group++)
        for (slab.first_tile = 0; slab.first_tile < tiles; slab.first_tile += slab.tiles) {
            slab.tiles = min64(recipe->settings[SLAB], tiles - slab.first_tile);
            run_slab(launcher, &lattice, recipe->settings, operands, &slab);
        }
}

const algorithm myc_conv3d_winograd_gemm = {"winograd_gemm", plan, pack, run};

/* The weight gradient of depthwise layers and thin inputs, for GPUs.
 * Settings: the filters of one work-item, and the parts that the outputs are split into. */
#include "conv3d/gpu.h"
#include "conv3d/weight_parts.h"

enum {
    ITEM_FILTERS,
    PARTS
};
constexpr int RUN = 4;
/* Of one work-item: longer float32 sums break the accuracy contract. */
constexpr int MOST_RUNS = 256;
constexpr int MOST_PARTS = 2048;
constexpr int MOST_SIDE = 8;
constexpr int ITEMS_PER_UNIT = 4096;

static int64_t item_taps(const conv3d_problem *problem)
{
    return even_part(problem->window.kernel[WIDTH], MOST_SIDE);
}

static int64_t items_per_part(const conv3d_problem *problem, const int64_t *settings)
{
    const int64_t width = problem->window.kernel[WIDTH];
    return problem->groups * ceil_div(problem->out_channels, settings[ITEM_FILTERS]) *
           (conv3d_terms(problem) / width) * ceil_div(width, item_taps(problem));
}

static int64_t runs_of(const conv3d_problem *problem)
{
    const int64_t width = problem->window.output[WIDTH];
    return conv3d_places(problem) / width * ceil_div(width, RUN);
}

static const char *plan(const void *opaque, const device_facts *device, recipe *recipe)
{
    const conv3d_problem *problem = opaque;
    const char *refusal = myc_gpu_refusal(problem);
    if (refusal)
        return refusal;
    int64_t *settings = recipe->settings;
    if (settings[ITEM_FILTERS] > MOST_SIDE)
        return "a work-item can have at most 8 filters";
    if (!settings[ITEM_FILTERS])
        settings[ITEM_FILTERS] = even_part(problem->out_channels, item_taps(problem) > 4 ? 4 : 8);
    if (!settings[PARTS])
        settings[PARTS] =
            ceil_div(device->compute_units * ITEMS_PER_UNIT, items_per_part(problem, settings));
    const int64_t room = min64(myc_scratch_budget(device), INT32_MAX / 2) / parts_bytes(problem, 1);
    settings[PARTS] = clamp64(settings[PARTS], 1, min64(min64(runs_of(problem), MOST_PARTS), room));

    program_spec *program = myc_conv3d_program(recipe, "conv3d/weight_split.cl", problem);
    myc_define(program, "RUN", RUN);
    myc_define(program, "ITEM_TAPS", item_taps(problem));
    myc_define(program, "ITEM_FILTERS", settings[ITEM_FILTERS]);
    myc_set_kernel(recipe, SUM_PART, program, "split", plain_group_size(device));
    recipe->kernels[SUM_PART].item_work =
        min64(MOST_RUNS, ceil_div(runs_of(problem), settings[PARTS])) * RUN * LOAD_WORK *
        (item_taps(problem) + settings[ITEM_FILTERS]);
    add_join(recipe, program, problem, settings[PARTS]);
    const bool is_thin = problem->in_channels <= device->family->thin_channels;
    recipe->cost = cost_of_rank(is_thin ? RANK_OWN_SHAPE : RANK_NEXT_BEST, device);
    return nullptr;
}

static void run(launcher *launcher, const void *opaque, const recipe *recipe, const void *tensors)
{
    const conv3d_problem *problem = opaque;
    const conv3d_operands *operands = tensors;
    const int64_t parts = recipe->settings[PARTS];
    const int64_t runs = runs_of(problem);
    for (int64_t first = 0; first < runs; first += parts * MOST_RUNS) {
        LAUNCH(launcher, SUM_PART, parts * items_per_part(problem, recipe->settings),
               GRADIENT_ARGS(problem, operands), index_arg(first),
               index_arg(min64(first + parts * MOST_RUNS, runs)), int_arg(parts),
               scratch_arg(launcher, PART_SUMS));
        launch_join(launcher, problem, recipe, operands, parts, operands->accumulate || first > 0);
    }
}

const algorithm myc_weight_split = {"split", plan, nullptr, run};

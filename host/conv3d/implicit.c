/* Implicit GEMM for GPUs, through local memory or without it.
 * Settings, all powers of two: the places and the filters of one work-item, then the work-items
 * along places and along filters in a work-group. */
#include "conv3d/gpu.h"

enum {
    ITEM_PLACES,
    ITEM_FILTERS,
    PLACE_ITEMS,
    FILTER_ITEMS,
    SETTING_COUNT
};
enum {
    MULTIPLY = FIRST_FREE_KERNEL
};
constexpr int LEAST_STEP_TERMS = 16;
constexpr int BLOCK_TERMS = 512;
constexpr int MOST_SUMS = 64;

static int64_t tile_places(const int64_t *settings)
{
    return settings[ITEM_PLACES] * settings[PLACE_ITEMS];
}

static int64_t tile_filters(const int64_t *settings)
{
    return settings[ITEM_FILTERS] * settings[FILTER_ITEMS];
}

static int64_t group_size(const int64_t *settings)
{
    return settings[PLACE_ITEMS] * settings[FILTER_ITEMS];
}

static int64_t work_groups(const conv3d_problem *problem, const int64_t *settings)
{
    return ceil_div(conv3d_places(problem), tile_places(settings)) * problem->groups *
           ceil_div(problem->out_channels, tile_filters(settings));
}

static void choose_tile(const conv3d_problem *problem, const device_facts *device, bool uses_local,
                        int64_t tile[SETTING_COUNT])
{
    tile[ITEM_PLACES] = 4;
    tile[ITEM_FILTERS] = uses_local ? 4 : 8;
    tile[PLACE_ITEMS] = tile[FILTER_ITEMS] = 16;
    const int64_t most = min64(device->max_work_group, device->family->implicit_group);
    while (tile[FILTER_ITEMS] > 1 && tile_filters(tile) >= 2 * problem->out_channels)
        tile[FILTER_ITEMS] /= 2;
    /* Shrink the longer side until a group fits the device, and the groups fill it. */
    while (group_size(tile) > most ||
           (group_size(tile) > 16 && work_groups(problem, tile) < LEAST_WORK_GROUPS)) {
        const bool is_long = tile_places(tile) > tile_filters(tile) && tile[PLACE_ITEMS] > 1;
        tile[is_long || tile[FILTER_ITEMS] == 1 ? PLACE_ITEMS : FILTER_ITEMS] /= 2;
    }
    /* Few work-items share the staging of a narrow tile, and each staged input takes registers. */
    if (uses_local)
        tile[ITEM_PLACES] = min64(tile[ITEM_PLACES], tile[FILTER_ITEMS]);
}

static const char *plan_with(const conv3d_problem *problem, const device_facts *device,
                             recipe *recipe, bool uses_local)
{
    const char *refusal = myc_gpu_refusal(problem);
    if (refusal)
        return refusal;
    int64_t *settings = recipe->settings;
    int64_t chosen[SETTING_COUNT];
    choose_tile(problem, device, uses_local, chosen);
    for (int i = 0; i < SETTING_COUNT; i++) {
        settings[i] = settings[i] ? settings[i] : chosen[i];
        if (settings[i] > 64 || (settings[i] & (settings[i] - 1)) != 0)
            return "a setting is not a power of two up to 64";
    }
    if (group_size(settings) > device->max_work_group ||
        settings[ITEM_PLACES] * settings[ITEM_FILTERS] > MOST_SUMS)
        return "the tile needs more work-items or registers than the device has";

    /* Every work-item stages the same number of inputs, and of weights. */
    const int64_t shorter_side = min64(tile_places(settings), tile_filters(settings));
    const int64_t step = max64(LEAST_STEP_TERMS, group_size(settings) / shorter_side);
    const int64_t local_floats = step * (tile_places(settings) + 1 + tile_filters(settings));
    if (uses_local && (local_floats * (int64_t)sizeof(float) > device->local_memory_bytes ||
                       group_size(settings) % step != 0))
        return "the tile does not fit local memory, or its work-items cannot stage it evenly";

    program_spec *program =
        myc_add_term_program(recipe, "conv3d/implicit.cl", problem, step, tile_filters(settings));
    myc_define(program, "USES_LOCAL", uses_local);
    myc_define(program, "ITEM_PLACES", settings[ITEM_PLACES]);
    myc_define(program, "ITEM_FILTERS", settings[ITEM_FILTERS]);
    myc_define(program, "PLACE_ITEMS", settings[PLACE_ITEMS]);
    myc_define(program, "FILTER_ITEMS", settings[FILTER_ITEMS]);
    myc_define(program, "STEP_TERMS", step);
    myc_define(program, "BLOCK_TERMS", BLOCK_TERMS);
    myc_set_kernel(recipe, MULTIPLY, program, "implicit", group_size(settings));
    recipe->kernels[MULTIPLY].item_work =
        settings[ITEM_PLACES] * settings[ITEM_FILTERS] * conv3d_terms(problem);
    const bool suits_device = uses_local == device->prefers_local_memory;
    recipe->cost = cost_of_rank(suits_device ? RANK_NEXT_BEST : RANK_LAST, device);
    return nullptr;
}

static const char *plan_local(const void *problem, const device_facts *device, recipe *recipe)
{
    return plan_with(problem, device, recipe, true);
}

static const char *plan_cached(const void *problem, const device_facts *device, recipe *recipe)
{
    return plan_with(problem, device, recipe, false);
}

static void run(launcher *launcher, const void *opaque, const recipe *recipe, const void *tensors)
{
    const conv3d_problem *problem = opaque;
    const conv3d_operands *operands = tensors;
    LAUNCH(launcher, MULTIPLY,
           work_groups(problem, recipe->settings) * group_size(recipe->settings),
           CONV_ARGS(problem, operands, myc_packed_span(launcher)));
}

const algorithm myc_conv3d_implicit_local = {"implicit_local", plan_local, myc_pack_terms, run};
const algorithm myc_conv3d_implicit_cached = {"implicit_cached", plan_cached, myc_pack_terms, run};

/* Direct convolution for GPUs, for depthwise layers and for thin inputs.
 * Settings: the outputs along the width, and the filters, of one work-item. */
#include "conv3d/gpu.h"

enum {
    RUN,
    ITEM_FILTERS
};
enum {
    SLIDE = FIRST_FREE_KERNEL
};
constexpr int MOST_TERMS = 1100;
constexpr int MOST_SPAN = 32;
constexpr int MOST_SUMS = 64;
constexpr int MOST_THIN_CHANNELS = 8;

static int64_t span_of(const window *window, int64_t run)
{
    return (run - 1) * window->stride[WIDTH] + window_span(window, WIDTH);
}

static int64_t items_of(const conv3d_problem *problem, const int64_t *settings)
{
    const int64_t width = problem->window.output[WIDTH];
    return conv3d_places(problem) / width * ceil_div(width, settings[RUN]) * problem->groups *
           ceil_div(problem->out_channels, settings[ITEM_FILTERS]);
}

static const char *plan_with(const conv3d_problem *problem, const device_facts *device,
                             recipe *recipe, gpu_rank rank)
{
    const int64_t terms = conv3d_terms(problem);
    const char *refusal = myc_gpu_refusal(problem);
    if (refusal)
        return refusal;
    if (terms > MOST_TERMS)
        return "an output has more than 1100 terms, too many for one float32 sum";

    int64_t *settings = recipe->settings;
    if (!settings[RUN])
        settings[RUN] = span_of(&problem->window, 4) <= MOST_SPAN / 2 ? 4 : 1;
    if (!settings[ITEM_FILTERS])
        settings[ITEM_FILTERS] = even_part(problem->out_channels, 8);
    if (span_of(&problem->window, settings[RUN]) > MOST_SPAN ||
        settings[RUN] * settings[ITEM_FILTERS] > MOST_SUMS)
        return "a row of the windows, or the sums, would not fit the registers";

    program_spec *program =
        myc_add_term_program(recipe, "conv3d/sliding.cl", problem, 1, settings[ITEM_FILTERS]);
    myc_define(program, "RUN", settings[RUN]);
    myc_define(program, "ITEM_FILTERS", settings[ITEM_FILTERS]);
    myc_set_kernel(recipe, SLIDE, program, "sliding", plain_group_size(device));
    recipe->kernels[SLIDE].item_work = 4 * settings[RUN] * settings[ITEM_FILTERS] * terms;
    recipe->cost = cost_of_rank(rank, device);
    return nullptr;
}

static bool is_depthwise(const conv3d_problem *problem)
{
    return problem->in_channels == 1 && problem->groups > 1;
}

static const char *plan_depthwise(const void *problem, const device_facts *device, recipe *recipe)
{
    if (!is_depthwise(problem))
        return "the layer is not depthwise";
    return plan_with(problem, device, recipe, RANK_OWN_SHAPE);
}

static const char *plan_thin(const void *opaque, const device_facts *device, recipe *recipe)
{
    const conv3d_problem *problem = opaque;
    if (is_depthwise(problem) || problem->in_channels > MOST_THIN_CHANNELS)
        return "the layer is depthwise, or a group has more than 8 input channels";
    return plan_with(problem, device, recipe,
                     problem->in_channels <= device->family->thin_channels ? RANK_OWN_SHAPE
                                                                           : RANK_LAST);
}

static void run(launcher *launcher, const void *opaque, const recipe *recipe, const void *tensors)
{
    const conv3d_problem *problem = opaque;
    const conv3d_operands *operands = tensors;
    LAUNCH(launcher, SLIDE, items_of(problem, recipe->settings),
           CONV_ARGS(problem, operands, myc_packed_span(launcher)));
}

const algorithm myc_conv3d_depthwise = {"depthwise", plan_depthwise, myc_pack_terms, run};
const algorithm myc_conv3d_thin = {"thin", plan_thin, myc_pack_terms, run};

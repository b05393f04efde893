/* Batch norm with many small work-items. It takes every problem on every device.
 * Setting: the parts that each channel's statistics are measured in. */
#include "batchnorm/moments.h"

constexpr int ITEMS_PER_UNIT = 4096;
constexpr int LEAST_PART = 16;
constexpr int MOST_PART = 1 << 14;
constexpr int JOINED_AT_ONCE = 32;

static const char *plan(const void *opaque, const device_facts *device, recipe *recipe)
{
    const batchnorm_problem *problem = opaque;
    const int64_t group = plain_group_size(device);
    const program_spec *program = add_norm_program(recipe, "batchnorm/simple.cl", problem);
    myc_set_kernel(recipe, CONCLUDE, program, "conclude", group);
    myc_set_kernel(recipe, WRITE, program, "write_elements", group);
    recipe->cost = device->is_cpu ? FOREIGN_COST : 0;
    if (!may_measure(problem))
        return nullptr;

    myc_set_kernel(recipe, MEASURE, program, "measure", group);
    myc_set_kernel(recipe, JOIN, program, "join", group);
    const int64_t places = batchnorm_places(problem);
    const int64_t enough = max64(
        ceil_div(device->compute_units * ITEMS_PER_UNIT, problem->channels), places / MOST_PART);
    const int64_t wanted =
        recipe->settings[0] ? recipe->settings[0] : min64(enough, places / LEAST_PART);
    recipe->settings[0] =
        clamp64(wanted, 1, min64(places, myc_scratch_budget(device) / moments_bytes(problem)));
    recipe->kernels[MEASURE].item_work = LOAD_WORK * ceil_div(places, recipe->settings[0]);
    recipe->scratch_bytes[PARTS] = recipe->settings[0] * moments_bytes(problem);
    return nullptr;
}

static void run(launcher *launcher, const void *opaque, const recipe *recipe, const void *tensors)
{
    const batchnorm_problem *problem = opaque;
    const batchnorm_operands *operands = tensors;
    int64_t parts = must_measure(problem, operands) ? recipe->settings[0] : 0;
    if (parts > 0)
        LAUNCH(launcher, MEASURE, parts * problem->channels, INPUT_ARGS(problem, operands),
               scratch_arg(launcher, PARTS), int_arg(parts));
    while (parts > JOINED_AT_ONCE) {
        const int64_t kept = ceil_div(parts, JOINED_AT_ONCE);
        LAUNCH(launcher, JOIN, kept * problem->channels, scratch_arg(launcher, PARTS),
               int_arg(parts), int_arg(kept), int_arg(problem->channels));
        parts = kept;
    }
    launch_conclude(launcher, problem, operands, parts);
    const mycel_tensor *results[] = {operands->output, operands->gradients.residual};
    for (int i = 0; i < COUNT_OF(results); i++)
        if (results[i])
            LAUNCH(launcher, WRITE, batchnorm_places(problem) * problem->channels,
                   INPUT_ARGS(problem, operands), tensor_arg(results[i]),
                   buffer_arg(i == 0 ? operands->table : nullptr));
}

const algorithm myc_batchnorm_simple = {"simple", plan, nullptr, run};

/* Batch norm with explicit vectors, for CPU devices. */
#include "batchnorm/moments.h"

constexpr int MOST_GROUP = 64;
constexpr int GROUP_BYTES = 4096;

static int64_t threads_of(const batchnorm_problem *problem, const device_facts *device)
{
    return threads_for(batchnorm_places(problem) * problem->channels, device);
}

/* Whether each thread takes whole channels through both passes: if little is left over, and one
 * pass will not do. */
static bool finishes_groups(const batchnorm_problem *problem, const device_facts *device)
{
    const int64_t threads = threads_of(problem, device);
    const bool needs_two_passes = problem->uses_batch_statistics ||
                                  volume_of(problem->size) * (int64_t)sizeof(float) < GROUP_BYTES;
    return may_measure(problem) && needs_two_passes && !problem->header.channels_last &&
           round_up(problem->channels, threads) * 4 <= problem->channels * 5;
}

/* Small planes go together, so that each image's part of a group is worth a visit, and is whole
 * lines: a line that is written in part must first be read. */
static int64_t group_size(const batchnorm_problem *problem)
{
    const int64_t volume = volume_of(problem->size);
    const int64_t line = line_elements(&problem->header);
    const int64_t whole = line / gcd64(line, volume);
    const int64_t wanted =
        min64(ceil_div(GROUP_BYTES, volume * (int64_t)sizeof(float)), MOST_GROUP);
    return 2 * wanted >= whole ? max64(wanted / whole, 1) * whole : wanted;
}

/* Whether the cache holds each thread's group, with room for the next to come in as it goes out. */
static bool overlaps_groups(const batchnorm_problem *problem, const device_facts *device)
{
    const int64_t tensors = problem->header.pass == MYCEL_FORWARD ? 1 : 2;
    const int64_t bytes = batchnorm_places(problem) * group_size(problem) * (int64_t)sizeof(float);
    return bytes * tensors * threads_of(problem, device) <= device->cache_bytes / 3;
}

/* With channels last, so many places are measured as one row, to fill pairs of vectors. */
static int64_t row_places(const batchnorm_problem *problem, const device_facts *device)
{
    const int64_t pair = 2 * device->vector_width;
    if (!problem->header.channels_last || problem->channels > 2 * pair)
        return 1;
    return gcd64(pair / gcd64(pair, problem->channels), batchnorm_places(problem));
}

static int64_t measuring_threads(const batchnorm_problem *problem, const device_facts *device)
{
    if (!may_measure(problem) || finishes_groups(problem, device))
        return 0;
    const int64_t places = row_places(problem, device);
    const int64_t most = min64(threads_of(problem, device), batchnorm_places(problem) / places);
    return clamp64(myc_scratch_budget(device) / (places * moments_bytes(problem)), 1, most);
}

static int64_t parts_of(const batchnorm_problem *problem, const device_facts *device)
{
    return measuring_threads(problem, device) * row_places(problem, device);
}

static const char *file_of(const batchnorm_problem *problem, const device_facts *device)
{
    if (!may_measure(problem))
        return "batchnorm/vector_write.cl";
    if (problem->header.channels_last)
        return "batchnorm/vector_cells.cl";
    return finishes_groups(problem, device) ? "batchnorm/vector_groups.cl"
                                            : "batchnorm/vector_planes.cl";
}

static const char *plan(const void *opaque, const device_facts *device, recipe *recipe)
{
    const batchnorm_problem *problem = opaque;
    if (!device->is_cpu)
        return "the device is not a CPU";

    program_spec *program = add_norm_program(recipe, file_of(problem, device), problem);
    myc_define(program, "VEC", device->vector_width);
    myc_define(program, "MOST_GROUP", MOST_GROUP);
    myc_set_kernel(recipe, CONCLUDE, program, "conclude", plain_group_size(device));
    if (may_measure(problem))
        myc_set_kernel(recipe, MEASURE, program,
                       finishes_groups(problem, device) ? "finish_groups" : "measure", 1);
    myc_set_kernel(recipe, WRITE, program, "write_share", 1);
    recipe->scratch_bytes[PARTS] = parts_of(problem, device) * moments_bytes(problem);
    return nullptr;
}

static void run(launcher *launcher, const void *opaque, const recipe *recipe, const void *tensors)
{
    const batchnorm_problem *problem = opaque;
    const batchnorm_operands *operands = tensors;
    const device_facts *device = &recipe->device;
    const bool streams =
        myc_outgrows_cache(batchnorm_places(problem) * problem->channels, &problem->header, device);

    const int64_t threads = threads_of(problem, device);
    const mycel_tensor *results[] = {operands->output, operands->gradients.residual};

    if (finishes_groups(problem, device) && must_measure(problem, operands)) {
        LAUNCH(launcher, MEASURE, threads, INPUT_ARGS(problem, operands),
               tensor_arg(operands->output), int_arg(streams), PARAMETER_ARGS(operands),
               int_arg(group_size(problem)), int_arg(overlaps_groups(problem, device)),
               seats_arg(launcher));
        results[0] = nullptr;
    } else {
        const int64_t parts = must_measure(problem, operands) ? parts_of(problem, device) : 0;
        const bool writes_at_once = parts > 0 && !problem->uses_batch_statistics && results[0];
        if (writes_at_once) {
            batchnorm_operands table_only = *operands;
            table_only.gradients.gamma = table_only.gradients.beta = nullptr;
            launch_conclude(launcher, problem, &table_only, 0);
            results[0] = nullptr;
        }
        if (parts > 0)
            LAUNCH(launcher, MEASURE, measuring_threads(problem, device),
                   INPUT_ARGS(problem, operands),
                   tensor_arg(writes_at_once ? operands->output : nullptr), int_arg(streams),
                   buffer_arg(operands->table), scratch_arg(launcher, PARTS),
                   int_arg(row_places(problem, device)), seats_arg(launcher));
        launch_conclude(launcher, problem, operands, parts);
    }
    for (int i = 0; i < COUNT_OF(results); i++)
        if (results[i])
            LAUNCH(launcher, WRITE, threads, INPUT_ARGS(problem, operands), tensor_arg(results[i]),
                   int_arg(streams), buffer_arg(i == 0 ? operands->table : nullptr),
                   seats_arg(launcher));
}

const algorithm myc_batchnorm_vector = {"vector", plan, nullptr, run};

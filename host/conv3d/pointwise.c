/* 1x1x1 convolution at stride 1 for CPU devices, channels first.
 * Settings: the strips of places in a unit of work. */
#include "conv3d/lattice.h"

#include <math.h>

enum {
    PACK,
    RUN
};
enum {
    WORKSPACE
};
/* Of a block of channels, which should stay in the inner cache. */
constexpr int STRIP_BYTES = 16384;
constexpr int FEWEST_STREAMS = 8;
constexpr int MOST_BLOCKS = 128; /* Longer float32 sums of them would lose accuracy. */
constexpr int MOST_STRIPS = 256;
constexpr int UNITS_PER_WORKER = 32;

typedef struct scheme {
    register_tile tile; /* Its rows are filters here, and its columns are vectors of places. */
    int64_t block_channels, channel_blocks;
    int64_t weight_blocks;
    int64_t strips, units, workers;
    int64_t workspace; /* In vectors. */
} scheme;

/* Few filters leave no time to wait for memory, which is fastest with few channels at once. */
static int64_t block_channels_of(const conv3d_problem *problem, const register_tile *tile,
                                 const device_facts *device)
{
    const int64_t streams = (int64_t)FEWEST_STREAMS << min64(tile->panels - 1, 16);
    const int64_t wanted = max64(streams, ceil_div(problem->in_channels, MOST_BLOCKS));
    return even_part(problem->in_channels,
                     min64(wanted, STRIP_BYTES / (tile->columns * vector_bytes(device))));
}

static scheme scheme_of(const conv3d_problem *problem, const device_facts *device, int64_t pinned)
{
    scheme s = {myc_register_tile(2 * device->vector_width, device, MOST_TILE_ROWS)};
    s.tile.rows = even_part(problem->out_channels, s.tile.rows);
    s.tile.panels = ceil_div(problem->out_channels, s.tile.rows);
    s.block_channels = block_channels_of(problem, &s.tile, device);
    s.channel_blocks = ceil_div(problem->in_channels, s.block_channels);
    s.weight_blocks = problem->groups * s.channel_blocks * s.tile.panels;

    const int64_t planes = problem->batch * problem->groups;
    const int64_t per_plane =
        ceil_div(volume_of(problem->window.input), s.tile.columns * device->vector_width);
    const int64_t totals = s.channel_blocks > 1 ? problem->out_channels * s.tile.columns : 0;
    const int64_t wanted =
        min64(planes * per_plane / (UNITS_PER_WORKER * device->compute_units),
              device->core_cache_bytes / 4 / vector_bytes(device) / max64(totals, 1));
    s.strips =
        pinned ? min64(pinned, MOST_STRIPS) : even_part(per_plane, clamp64(wanted, 1, MOST_STRIPS));
    s.units = planes * ceil_div(per_plane, s.strips);
    s.workers = min64(device->compute_units, s.units);
    s.workspace = s.block_channels * s.tile.columns + s.strips * totals + WORKSPACE_GAP;
    return s;
}

static double cycles_of(const conv3d_problem *problem, const device_facts *device, const scheme *s)
{
    const double channels = (double)problem->in_channels;
    const double sums = (double)(problem->out_channels * s->tile.columns);
    const double multiply = channels * (fmax(sums * fma_cycles(device), 2) + 1) +
                            sums * (double)(1 + s->channel_blocks);
    const double weight_bytes = channels * (double)problem->out_channels * sizeof(float);
    const double weights = weight_bytes * myc_byte_cycles(weight_bytes, device);
    const double strip = fmax(multiply, weights) + 0.2 * fmin(multiply, weights);
    return (100 + strip * (double)s->strips) * (double)ceil_div(s->units, s->workers);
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

    device = myc_pair_registers(recipe);
    const scheme s = scheme_of(problem, device, recipe->settings[0]);
    recipe->settings[0] = s.strips;
    recipe->scratch_bytes[WORKSPACE] = s.workers * s.workspace * vector_bytes(device);
    recipe->packed_bytes =
        s.weight_blocks * s.block_channels * s.tile.rows * (int64_t)sizeof(float);
    recipe->packs_into_scratch = problem->packs_per_call;
    const double cycles =
        cycles_of(problem, device, &s) + myc_packing_cycles(&lattice, recipe->packed_bytes, device);
    recipe->cost = myc_call_cycles(&lattice, cycle_length(device) * cycles, device);

    program_spec *program = myc_lattice_program(recipe, "conv3d/pointwise.cl", &lattice);
    myc_define(program, "ROWS", s.tile.rows);
    myc_define(program, "COLUMNS", s.tile.columns);
    myc_define(program, "BLOCK_CHANNELS", s.block_channels);
    myc_set_kernel(recipe, PACK, program, "pack_pointwise", 1);
    myc_set_kernel(recipe, RUN, program, "pointwise", 1);
    return nullptr;
}

static void pack(launcher *launcher, const void *problem, const recipe *recipe, const void *opaque)
{
    const conv3d_operands *operands = opaque;
    const scheme s = scheme_of(problem, &recipe->device, recipe->settings[0]);
    LAUNCH(launcher, PACK, s.weight_blocks, PACK_ARGS(launcher, operands));
}

static void run(launcher *launcher, const void *opaque, const recipe *recipe, const void *tensors)
{
    const conv3d_problem *problem = opaque;
    const conv3d_operands *operands = tensors;
    const scheme s = scheme_of(problem, &recipe->device, recipe->settings[0]);
    LAUNCH(launcher, RUN, s.workers, CONV_ARGS(problem, operands, myc_packed_span(launcher)),
           int_arg(s.strips), WORKSPACE_ARGS(launcher, WORKSPACE, s.workspace, 0));
}

const algorithm myc_conv3d_pointwise = {"pointwise", plan, pack, run};

/* Direct convolution with vectors along the width, for CPU devices, channels first.
 * Settings: a box's depth and height, and its width in vectors. */
#include "conv3d/phases.h"
#include "conv3d/planar_patch.h"

#include <math.h>
#include <string.h>

enum {
    PACK,
    RUN
};
enum {
    WORKSPACE
};
constexpr int BLOCK_TERMS = 512;
constexpr int MOST_TAPS = 1024;
constexpr int MOST_COLUMNS = 8;
constexpr int MOST_VECTORS = 16;

/* The rows of outputs that go together. One filter would otherwise load a vector for each product.
 */
static int64_t stack_of(const conv3d_problem *problem)
{
    const int64_t height = problem->window.kernel[HEIGHT];
    return problem->out_channels == 1 && height > 1 && height <= 7 ? MOST_COLUMNS : 1;
}

/* Rows are output channels here, and columns are vectors of positions. */
static register_tile tile_of(const conv3d_problem *problem, const device_facts *device)
{
    const bool fits_fours = problem->out_channels % 4 == 0 && problem->out_channels % 6 != 0;
    const int64_t rows =
        even_part(problem->out_channels, fits_fours && problem->out_channels < 48 ? 4 : 6);
    const int64_t columns =
        clamp64((device->vector_registers - 1) / (rows + 1), stack_of(problem), MOST_COLUMNS);
    return (register_tile){rows, columns, ceil_div(problem->out_channels, rows)};
}

typedef struct layout {
    int64_t box[3];
    planar_patch patch;
    int64_t units, workers;
    int64_t workspace; /* In vectors. */
} layout;

static layout layout_of(const lattice *lattice, const device_facts *device,
                        const int64_t settings[3])
{
    const conv3d_problem *problem = &lattice->problem;
    const int64_t width = device->vector_width;
    layout l = {.box = {settings[DEPTH], round_up(settings[HEIGHT], stack_of(problem)),
                        settings[WIDTH] * width}};
    l.patch = planar_patch_of(lattice, l.box, device);
    l.units = myc_lattice_boxes(lattice, l.box) * problem->groups;
    l.workers = min64(device->compute_units, l.units);

    const register_tile tile = tile_of(problem, device);
    const int64_t patch = problem->in_channels * l.patch.phases * l.patch.phase_step / width;
    l.workspace = fetch_vectors(device) + tile.rows * tile.columns + patch;
    return l;
}

static int64_t packed_bytes(const conv3d_problem *problem, const device_facts *device)
{
    const register_tile tile = tile_of(problem, device);
    return problem->groups * tile.panels * tile.rows * conv3d_terms(problem) *
           (int64_t)sizeof(float);
}

static double cost_of(const lattice *lattice, const device_facts *device, const layout *l)
{
    const conv3d_problem *problem = &lattice->problem;
    const register_tile tile = tile_of(problem, device);
    const double tiles = (double)ceil_div(volume_of(l->box) / device->vector_width, tile.columns);
    const double terms = (double)conv3d_terms(problem) * myc_live_share(problem);
    const double sums = (double)(tile.rows * tile.columns);
    const double weights = (double)packed_bytes(problem, device) / (double)problem->groups;

    /* An unaligned vector takes two loads. */
    const double shared = stack_of(problem) > 1 ? (double)ceil_div(problem->window.kernel[HEIGHT],
                                                                   lattice->hop[HEIGHT])
                                                : 1;
    const double step =
        fmax(sums * fma_cycles(device), (double)tile.columns / shared + (double)tile.rows / 2);
    const double write = sums * (lattice->classes[WIDTH] == 1 ? 3 : (double)device->vector_width);
    const double multiply = tiles * (60 + (double)tile.panels * (terms * step + write) +
                                     weights * 0.5 * myc_byte_cycles(weights, device));
    const double stage =
        (double)problem->in_channels * planar_patch_cycles(lattice, &l->patch, device);
    const double crowding =
        (double)((l->workspace - fetch_vectors(device)) * vector_bytes(device)) /
        (double)device->core_cache_bytes;
    return (500 + multiply + stage) * (1 + 0.2 * fmin(crowding, 1)) *
           (double)ceil_div(l->units, l->workers);
}

static const char *plan(const void *opaque, const device_facts *device, recipe *recipe)
{
    const lattice lattice = myc_lattice_of(opaque);
    const conv3d_problem *problem = &lattice.problem;
    const char *refusal = myc_lattice_refusal(&lattice, device);
    if (refusal)
        return refusal;
    if (problem->header.channels_last)
        return "the layout is not channels-first";
    if (conv3d_taps(problem) > MOST_TAPS)
        return "the window has more than 1024 taps";

    recipe->packed_bytes = packed_bytes(problem, device);
    recipe->packs_into_scratch = problem->packs_per_call;
    const int64_t budget =
        min64(myc_scratch_budget(device) - problem->packs_per_call * recipe->packed_bytes,
              4 * device->core_cache_bytes * device->compute_units);
    const int64_t *outputs = lattice.outputs;
    const int64_t pins[] = {min64(recipe->settings[0], 64), min64(recipe->settings[1], 64),
                            min64(recipe->settings[2], 64)};
    recipe->cost = INFINITY;
    FOR_EACH_PART (depth, outputs[DEPTH], 16, pins[DEPTH])
        FOR_EACH_PART (height, outputs[HEIGHT], 64, pins[HEIGHT])
            FOR_EACH_PART (vectors, ceil_div(outputs[WIDTH], device->vector_width), MOST_VECTORS,
                           pins[WIDTH]) {
                const int64_t settings[] = {depth, height, vectors};
                const layout l = layout_of(&lattice, device, settings);
                const int64_t bytes = l.workers * l.workspace * vector_bytes(device);
                const double cost = cost_of(&lattice, device, &l);
                if (bytes > budget || cost >= recipe->cost)
                    continue;
                memcpy(recipe->settings, settings, sizeof settings);
                recipe->scratch_bytes[WORKSPACE] = bytes;
                recipe->cost = cost;
            }
    if (isinf(recipe->cost))
        return "no box's input fits the cache and the scratch limit";
    recipe->cost = myc_call_cycles(
        &lattice, recipe->cost + myc_packing_cycles(&lattice, recipe->packed_bytes, device),
        device);

    const register_tile tile = tile_of(problem, device);
    program_spec *program = myc_lattice_program(recipe, "conv3d/planar.cl", &lattice);
    myc_define(program, "ROWS", tile.rows);
    myc_define(program, "COLUMNS", tile.columns);
    myc_define(program, "STACK", stack_of(problem));
    myc_define(program, "BLOCK_CHANNELS", max64(BLOCK_TERMS / conv3d_taps(problem), 1));
    myc_set_kernel(recipe, PACK, program, "pack_planar", 1);
    myc_set_kernel(recipe, RUN, program, "planar", 1);
    return nullptr;
}

static void pack(launcher *launcher, const void *opaque, const recipe *recipe, const void *tensors)
{
    const conv3d_problem *problem = opaque;
    const conv3d_operands *operands = tensors;
    LAUNCH(launcher, PACK, problem->groups * tile_of(problem, &recipe->device).panels,
           PACK_ARGS(launcher, operands));
}

static void run(launcher *launcher, const void *problem, const recipe *recipe, const void *opaque)
{
    const conv3d_operands *operands = opaque;
    const lattice lattice = myc_lattice_of(problem);
    const layout l = layout_of(&lattice, &recipe->device, recipe->settings);
    const int64_t *cells = l.patch.cells;
    const int64_t steps[] = {l.patch.phase_step, cells[HEIGHT] * cells[WIDTH], cells[WIDTH]};
    LAUNCH(launcher, RUN, l.workers,
           LATTICE_ARGS(&lattice, operands, myc_packed_span(launcher), &recipe->device),
           axes_arg(l.box), axes_arg(steps),
           WORKSPACE_ARGS(launcher, WORKSPACE, l.workspace, fetch_lines(&recipe->device)));
}

const algorithm myc_conv3d_planar = {"planar", plan, pack, run};

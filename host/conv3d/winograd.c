/* Fused Winograd convolution for CPU devices, followed by the direct kernel on the outputs that its
 * guard rejects.
 * Settings: a tile's depth, height and width (1 leaves the axis untransformed), the tiles in a
 * block, the slices of output channels, and the direct kernel's box for the repair. */
#include "conv3d/direct.h"
#include "conv3d/phases.h"
#include "conv3d/winograd_tile.h"

#include <math.h>
#include <string.h>

enum {
    BLOCK = 3,
    SLICES,
    REPAIR
}; /* Settings after the tile. */
enum {
    WINOGRAD_PACK = DIRECT_KERNELS,
    WINOGRAD_RUN
};
enum {
    WORKSPACE = DIRECT_REGIONS,
    THRESHOLDS
};

constexpr int MOST_BLOCK = 256;
constexpr int BLOCK_TERMS = 64;

/* Beside the direct kernels. The transforms weigh more where multiply-adds are wide. */
static double measured_over_modelled(const device_facts *device)
{
    return device->vector_registers > 16 ? 1.15 : 1.0;
}

/* All that follows from the settings. */
typedef struct scheme {
    winograd_tile tile;
    int64_t tiles, blocks, block, granule, slices, workers;
    register_tile registers;
    int64_t slice_vectors;

    /* A worker's memory, in vectors. */
    int64_t patch_size, vector_step, workspace;
} scheme;

/* Blocks of at most `most` tiles, in a number that the workers can share evenly. */
static void cut_into_blocks(const lattice *lattice, int64_t most, scheme *s)
{
    const int64_t turn = s->workers / gcd64(s->workers, lattice->problem.groups * s->slices);
    const int64_t row = ceil_div(lattice->outputs[WIDTH], s->tile.size[WIDTH]);
    const int64_t even = ceil_div(s->tiles, round_up(ceil_div(s->tiles, most), turn));
    s->granule = min64(row, even);
    while (row % s->granule != 0 || (s->granule > 1 && s->tiles / s->granule < 4 * turn))
        s->granule--;
    const int64_t granules = s->tiles / s->granule;
    s->blocks = min64(round_up(ceil_div(granules, most / s->granule), turn), granules);
    s->block = ceil_div(granules, s->blocks) * s->granule;
}

/* For the magnitudes under the tiles that the guard examines at once. */
static int64_t examined_vectors(const lattice *lattice, const winograd_tile *tile,
                                const device_facts *device)
{
    return myc_cells_along(lattice, tile->size, DEPTH) *
               myc_cells_along(lattice, tile->size, HEIGHT) *
               ceil_div(myc_cells_along(lattice, tile->size, WIDTH), device->vector_width) +
           1;
}

static scheme scheme_of(const lattice *lattice, const device_facts *device, const int64_t *settings)
{
    const conv3d_problem *problem = &lattice->problem;
    scheme s = {.tile = myc_winograd_tile(lattice, settings), .slices = settings[SLICES]};
    s.tiles = myc_lattice_boxes(lattice, s.tile.size);
    s.workers = min64(device->compute_units, s.tiles * problem->groups * s.slices);
    cut_into_blocks(lattice, settings[BLOCK], &s);
    s.registers = myc_register_tile(problem->out_channels, device, MOST_TILE_ROWS);
    s.slice_vectors = ceil_div(s.registers.panels, s.slices) * s.registers.columns;

    const int64_t slots = (volume_of(s.tile.points) + 1) | 1;
    s.patch_size =
        max64(myc_patch_vectors(&s.tile, device), examined_vectors(lattice, &s.tile, device));
    s.vector_step = ((s.block + s.registers.rows) | 1) * slots;
    s.workspace =
        s.patch_size +
        max64(ceil_div(s.tile.channels, device->vector_width), s.slice_vectors) * s.vector_step;
    s.workspace += fetch_vectors(device);
    return s;
}

static int64_t transformed_bytes(const lattice *lattice, const device_facts *device,
                                 const scheme *s)
{
    const int64_t vectors = lattice->problem.groups * s->registers.panels * s->registers.columns;
    return capped_product(vectors * volume_of(s->tile.points),
                          s->tile.channels * vector_bytes(device));
}

static int64_t workspace_bytes(const device_facts *device, const scheme *s)
{
    return s->workers * s->workspace * vector_bytes(device);
}

static int64_t threshold_bytes(const lattice *lattice, const scheme *s)
{
    return s->tiles * lattice->problem.groups * s->slices * (int64_t)sizeof(cl_int);
}

/* A channels-first row that is cut short costs a visit to each channel. If the cut goes through a
 * line of an output that is not cached, the stores wait for memory. */
static double cut_cycles(const lattice *lattice, const device_facts *device, int64_t length)
{
    const conv3d_problem *problem = &lattice->problem;
    if (problem->header.channels_last || length >= lattice->outputs[WIDTH])
        return 0;
    const int64_t line = line_elements(&problem->header);
    const bool waits = (length % line != 0 || lattice->outputs[WIDTH] % line != 0) &&
                       myc_lattice_streams(lattice, device);
    return (waits ? 30 : 10) * (double)device->vector_width;
}

static double output_cycles(const lattice *lattice, const device_facts *device, const scheme *s,
                            int64_t run)
{
    const int64_t length = run * s->tile.size[WIDTH];
    const double row = myc_row_cycles(lattice, length, lattice->classes[WIDTH], device) +
                       cut_cycles(lattice, device, length);
    return (double)(s->tile.size[DEPTH] * s->tile.size[HEIGHT]) * row / (double)run + 20 +
           (double)volume_of(s->tile.points) * 3 + (double)volume_of(s->tile.size) * 2;
}

/* The share of the products that cl/conv3d/dead_points.cl does not skip. It skips whole vectors,
 * and a fold is a bit of a word. */
static double live_share(const lattice *lattice, const device_facts *device, const scheme *s)
{
    const winograd_tile *tile = &s->tile;
    const int64_t folds = volume_of(tile->folds);
    if (folds > 1 && (lattice->problem.in_channels % device->vector_width != 0 || folds > 32))
        return 1;
    double share = 1;
    for (int axis = 0; axis < 3; axis++) {
        const int64_t taps = tile->folds[axis] * (tile->points[axis] - tile->size[axis] + 1);
        const double dead = (double)taps - myc_mean_taps(&lattice->problem, axis);
        share *= 1 - dead / (double)(tile->folds[axis] * tile->points[axis]);
    }
    return share;
}

/* A block is quicker if the lines that are fetched for it stay in the core's cache beside it.
 * Under a thin input, a small block's overheads cancel that. */
static double residence_factor(const lattice *lattice, const device_facts *device, const scheme *s,
                               double slot_bytes)
{
    if (lattice->problem.in_channels < device->vector_width)
        return 0.94;
    const int64_t floats = volume_of(lattice->hop) * lattice->problem.in_channels +
                           s->slice_vectors * device->vector_width;
    const double fetched =
        (double)(s->block * volume_of(s->tile.size)) * (double)floats * sizeof(float);
    return 0.88 + 0.08 * fmin((slot_bytes + fetched) / (double)device->core_cache_bytes, 1.5);
}

static double cost_of(const lattice *lattice, const device_facts *device, const scheme *s)
{
    const int64_t block = s->block;
    const int64_t run =
        min64(min64(s->tile.run, block), ceil_div(lattice->outputs[WIDTH], s->tile.size[WIDTH]));
    const double points = (double)volume_of(s->tile.points);
    const double in_vectors = (double)ceil_div(s->tile.channels, device->vector_width);
    const double out_vectors = (double)s->slice_vectors;
    const double line = (double)vector_bytes(device);

    /* Short passes of the register tile cannot hide the loads of the weights. */
    const int64_t passes = ceil_div(block, s->registers.rows);
    const double rows = fmax((double)block, (double)(passes * s->registers.rows) * 0.75);
    const double flushes = 3 * (double)ceil_div(s->tile.channels, BLOCK_TERMS);
    const double products = points * live_share(lattice, device, s);
    const double multiply =
        rows * products * out_vectors * ((double)s->tile.channels * fma_cycles(device) + flushes);

    const double weight_bytes = products * out_vectors * (double)s->tile.channels * line;
    const double slot_bytes = (double)block * (points + 1) * fmax(in_vectors, out_vectors) * line;
    const double resident = (double)device->core_cache_bytes;
    const double crowding = (slot_bytes + 0.2 * fmin(weight_bytes, resident)) / resident;
    const double spill = fmin(fmax(0.5 * crowding - 0.4, 0), 0.8) + 0.03 * crowding;
    const double slot_cycles =
        spill * myc_byte_cycles(fmax(slot_bytes * (double)s->workers, 2 * resident), device);
    const double all_weights =
        weight_bytes * (double)(s->slices * max64(lattice->problem.header.phases, 1));
    const double stream =
        weight_bytes * myc_byte_cycles(slot_bytes + all_weights, device) + slot_bytes * slot_cycles;

    const double transforms =
        (double)block *
        (in_vectors *
             (myc_input_cycles(lattice, device, &s->tile, run) + points * line * slot_cycles) +
         out_vectors * (output_cycles(lattice, device, s, run) + points * line * slot_cycles) +
         100);
    const double per_block = fmax(multiply, stream) + 0.3 * fmin(multiply, stream) + transforms;
    return per_block * residence_factor(lattice, device, s, slot_bytes) *
               (double)ceil_div(s->blocks * lattice->problem.groups * s->slices, s->workers) +
           myc_packing_cycles(lattice, transformed_bytes(lattice, device, s), device);
}

typedef struct search {
    const lattice *lattice;
    const device_facts *device;
    const int64_t *pins;
    int64_t budget;
    int64_t best[REPAIR];
    double best_cost;
} search;

static void consider(search *search, const int64_t settings[REPAIR])
{
    const lattice *lattice = search->lattice;
    const device_facts *device = search->device;
    const scheme s = scheme_of(lattice, device, settings);
    const int64_t packed = transformed_bytes(lattice, device, &s);
    const int64_t scratch = workspace_bytes(device, &s) + threshold_bytes(lattice, &s) +
                            lattice->problem.packs_per_call * packed;
    const double cost = cost_of(lattice, device, &s);
    if (scratch <= search->budget && packed <= device->max_buffer_bytes / 2 &&
        cost < search->best_cost) {
        search->best_cost = cost;
        memcpy(search->best, settings, sizeof search->best);
    }
}

static void consider_tile(search *search, const int64_t tile[3])
{
    if (volume_of(tile) == 1 || !myc_tile_is_allowed(search->lattice, search->pins, tile))
        return;

    const register_tile registers =
        myc_register_tile(search->lattice->problem.out_channels, search->device, MOST_TILE_ROWS);
    const int64_t pinned_block = min64(search->pins[BLOCK], MOST_BLOCK);
    FOR_EACH_PART (slices, registers.panels, registers.panels,
                   min64(search->pins[SLICES], registers.panels))
        for (int64_t block = 4; block <= MOST_BLOCK; block += 1 + block / 6)
            consider(search, (const int64_t[]){tile[0], tile[1], tile[2],
                                               pinned_block ? pinned_block : block, slices});
}

static void add_kernels(recipe *recipe, const lattice *lattice, const device_facts *device)
{
    const scheme s = scheme_of(lattice, device, recipe->settings);
    program_spec *program = myc_winograd_program(recipe, "conv3d/winograd.cl", lattice, &s.tile);
    myc_define(program, "ROWS", s.registers.rows);
    myc_define(program, "COLUMNS", s.registers.columns);
    myc_define(program, "MOST_BLOCK", MOST_BLOCK);
    myc_define(program, "SKIPS_FOLDS", live_share(lattice, device, &s) < 1);
    myc_define(program, "BLOCK_TERMS", BLOCK_TERMS);
    myc_set_kernel(recipe, WINOGRAD_PACK, program, "pack_winograd", 1);
    myc_set_kernel(recipe, WINOGRAD_RUN, program, "winograd", 1);
    recipe->scratch_bytes[WORKSPACE] = workspace_bytes(device, &s);
    recipe->scratch_bytes[THRESHOLDS] = threshold_bytes(lattice, &s);
    recipe->packed_bytes += transformed_bytes(lattice, device, &s);
}

static direct_layout choose_repair(const lattice *lattice, const device_facts *device,
                                   const int64_t box[3], int64_t slices, int64_t budget)
{
    return myc_direct_choose(lattice, device, (const int64_t[]){box[0], box[1], box[2], slices},
                             budget);
}

/* Folds fill a thin input's vectors, and with short sums the writing of the output counts most. */
static const device_facts *widen_vectors(recipe *recipe, const conv3d_problem *problem)
{
    const bool is_thin =
        2 * problem->in_channels <= recipe->device.vector_width && conv3d_terms(problem) <= 512;
    return myc_widen_vectors(recipe, is_thin ? 0 : problem->in_channels, problem->out_channels);
}

static const char *plan(const void *opaque, const device_facts *device, recipe *recipe)
{
    const lattice lattice = myc_lattice_of(opaque);
    const char *refusal = myc_lattice_refusal(&lattice, device);
    if (refusal)
        return refusal;

    device = widen_vectors(recipe, &lattice.problem);
    const int64_t repair_packed = myc_direct_packed_bytes(&lattice, device);
    const int64_t budget =
        myc_scratch_budget(device) - lattice.problem.packs_per_call * repair_packed;
    search search = {&lattice, device, recipe->settings, budget - budget / 4,
                     .best_cost = INFINITY};
    for (int64_t number = 0; number < TILE_SIZES; number++) {
        int64_t size[3];
        myc_tile_size(number, size);
        consider_tile(&search, size);
    }
    if (isinf(search.best_cost))
        return "no tile of at most six points an axis fits the window, the scratch limit and the "
               "settings";

    const direct_layout repair =
        choose_repair(&lattice, device, recipe->settings + REPAIR, search.best[SLICES], budget / 4);
    if (isinf(repair.cost))
        return "no box for the repair fits the scratch limit";
    myc_direct_add(recipe, &lattice, device, &repair, true);
    memcpy(recipe->settings, search.best, sizeof search.best);
    memcpy(recipe->settings + REPAIR, repair.box, sizeof repair.box);
    add_kernels(recipe, &lattice, device);

    /* With few channels, ordinary data often trips the guard. */
    const double repairs = lattice.problem.in_channels < 3 ? repair.cost / 2 : 0;
    const double cycles = measured_over_modelled(device) * search.best_cost + repairs +
                          myc_packing_cycles(&lattice, repair_packed, device);
    recipe->cost = myc_call_cycles(&lattice, cycle_length(device) * cycles + LAUNCH_CYCLES, device);
    return nullptr;
}

static device_span transformed_span(const launcher *launcher, const lattice *lattice,
                                    const device_facts *device)
{
    return span_after(myc_packed_span(launcher),
                      myc_direct_packed_bytes(lattice, device) / (int64_t)sizeof(float));
}

static void pack(launcher *launcher, const void *problem, const recipe *recipe, const void *opaque)
{
    const conv3d_operands *operands = opaque;
    const device_facts *device = &recipe->device;
    const lattice lattice = myc_lattice_of(problem);
    const scheme s = scheme_of(&lattice, device, recipe->settings);
    myc_direct_pack(launcher, &lattice, device, operands);
    LAUNCH(launcher, WINOGRAD_PACK,
           lattice.problem.groups * s.registers.panels * s.tile.channels * s.registers.columns,
           WEIGHT_ARGS(operands), span_arg(transformed_span(launcher, &lattice, device)));
}

/* The share of a block's outputs up to which multiplying it saves the repair more than it costs. */
static double bearable_loss(const lattice *lattice, const device_facts *device, const scheme *s,
                            const direct_layout *repair)
{
    return fmax(1 - cost_of(lattice, device, s) / repair->cost, 0.25);
}

static void run(launcher *launcher, const void *problem, const recipe *recipe, const void *opaque)
{
    const conv3d_operands *operands = opaque;
    const device_facts *device = &recipe->device;
    const lattice lattice = myc_lattice_of(problem);
    const scheme s = scheme_of(&lattice, device, recipe->settings);
    const direct_layout repair =
        choose_repair(&lattice, device, recipe->settings + REPAIR, s.slices, INT64_MAX);
    LAUNCH(launcher, WINOGRAD_RUN, s.workers,
           LATTICE_ARGS(&lattice, operands, transformed_span(launcher, &lattice, device), device),
           index_arg(s.blocks), int_arg(s.granule), int_arg(s.slices), int_arg(s.patch_size),
           index_arg(s.vector_step),
           WORKSPACE_ARGS(launcher, WORKSPACE, s.workspace, fetch_lines(device)),
           scratch_arg(launcher, THRESHOLDS),
           float_arg(bearable_loss(&lattice, device, &s, &repair)));
    myc_direct_launch(launcher, &lattice, device, &repair, operands,
                      &(guard_verdicts){THRESHOLDS, s.tile.size});
}

const algorithm myc_conv3d_winograd = {"winograd", plan, pack, run, .compiled_settings = 3};

/* Register-tiled direct convolution for CPU devices. `joined` is the same on all phases of
 * a strided gradient at once.
 * Settings: a box's depth, height and width, and the slices of output channels. */
#include "conv3d/direct.h"

#include "conv3d/phases.h"
#include "runtime/tensor.h"

#include <math.h>
#include <string.h>

constexpr int MOST_ROWS = 8;     /* Each row's address takes a general register. */
constexpr int BLOCK_TERMS = 512; /* Longer float32 sums break the accuracy contract. */
constexpr int MOST_BOX_WIDTH = 256;
constexpr int MOST_BOX_OUTPUTS = 2048;
constexpr int MOST_BOX_CELLS = 1 << 16;
constexpr int LEAST_SHEET = 25;
constexpr int MOST_STEPPED_CHANNELS = 255;
constexpr int MOST_JOINED = 64;
constexpr int MOST_BUNDLE = 16;
constexpr int FEW_CHANNELS = 7;

/* Whether each phase of each channel is a filter of its own. The phases must have the same taps,
 * since a weight of zero would spread a NaN. */
static bool shuffles(const conv3d_problem *problem)
{
    const window *whole = &problem->whole;
    for (int axis = 0; axis < 3; axis++)
        if (!problem->is_joined || whole->kernel[axis] % whole->stride[axis] != 0)
            return false;
    const int64_t phases = volume_of(whole->stride);
    return (problem->out_channels <= FEW_CHANNELS || phases > MOST_JOINED) &&
           capped_product(phases, problem->out_channels) <= MOST_GROUP_CHANNELS;
}

static int64_t filters_of(const conv3d_problem *problem)
{
    return problem->out_channels * (shuffles(problem) ? volume_of(problem->whole.stride) : 1);
}

static register_tile tile_of(const lattice *lattice, const device_facts *device)
{
    return myc_register_tile(filters_of(&lattice->problem), device, MOST_ROWS);
}

/* As in cl/conv3d/register_tile.cl, for vectors of `width` lanes. */
static int64_t bundle_of(const conv3d_problem *problem, int64_t width)
{
    int64_t bundle = MOST_BUNDLE;
    while (bundle > 1 && (bundle * filters_of(problem) > width || problem->in_channels % bundle))
        bundle /= 2;
    return bundle;
}

/* A pair of registers also pays if it lets one load serve more terms. Thin cells are not padded. */
static const device_facts *widen_vectors(recipe *recipe, const conv3d_problem *problem)
{
    const int64_t width = recipe->device.vector_width;
    if (bundle_of(problem, 2 * width) > bundle_of(problem, width))
        return myc_pair_registers(recipe);
    const bool is_thin = problem->header.channels_last && problem->in_channels < 2 * width;
    return myc_widen_vectors(recipe, is_thin ? 0 : problem->in_channels, filters_of(problem));
}

static int64_t in_vectors(const lattice *lattice, const device_facts *device)
{
    return ceil_div(lattice->problem.in_channels, device->vector_width);
}

static int64_t staged_vectors(const lattice *lattice, const device_facts *device)
{
    const int64_t terms = conv3d_taps(&lattice->problem) * device->vector_width;
    /* A pointwise layer with channels last is seldom staged at all, and has fewer sums to flush. */
    const int64_t most = lattice->problem.header.channels_last ? 16 : 8;
    return even_part(in_vectors(lattice, device), clamp64(BLOCK_TERMS / terms, 1, most));
}

static int64_t block_rows(const lattice *lattice, const device_facts *device)
{
    const int64_t *kernel = lattice->problem.window.kernel;
    const int64_t channels =
        min64(lattice->problem.in_channels, staged_vectors(lattice, device) * device->vector_width);
    return even_part(kernel[DEPTH] * kernel[HEIGHT],
                     max64(BLOCK_TERMS / (kernel[WIDTH] * channels), 1));
}

/* Whether the sums are long enough to be worth the code of a second, shorter register tile. */
static bool shortens_tiles(const conv3d_problem *problem)
{
    return problem->in_channels >= 64;
}

/* Padding in depth is stepped over if each depth has the outputs to fill its own tiles, the cells
 * are narrow enough to be read several times from where they are, and offsets across the padding
 * fit 32 bits. */
static bool can_step_over_padding(const lattice *lattice)
{
    const window *window = &lattice->problem.window;
    const int64_t channels = lattice->problem.groups * lattice->problem.in_channels;
    const int64_t depth =
        window->input[DEPTH] + max64(window->before[DEPTH], 0) + max64(window->after[DEPTH], 0);
    return lattice->outputs[HEIGHT] * lattice->outputs[WIDTH] >= LEAST_SHEET &&
           channels <= MOST_STEPPED_CHANNELS &&
           capped_product(depth * channels, window->input[HEIGHT] * window->input[WIDTH]) <=
               NARROW_INDEX_LIMIT;
}

static bool is_in_place(const lattice *lattice)
{
    return myc_reads_in_place(lattice) &&
           (!window_is_padded(&lattice->problem.window, DEPTH) || can_step_over_padding(lattice));
}

static bool steps_over_padding(const lattice *lattice)
{
    return is_in_place(lattice) && window_is_padded(&lattice->problem.window, DEPTH);
}

/* Those that are multiplied one after another. */
static int64_t joined_phases(const conv3d_problem *problem)
{
    return problem->is_joined && !shuffles(problem) ? volume_of(problem->whole.stride) : 1;
}

/* The products of one window, for one filter. */
static int64_t stored_terms(const conv3d_problem *problem)
{
    return joined_phases(problem) > 1 ? problem->in_channels * volume_of(problem->whole.kernel)
                                      : conv3d_terms(problem);
}

/* A worker's memory, in vectors. The steps are odd, to spread over the cache's sets. */
typedef struct workspace {
    int64_t patch_step, sums_step, total;
    int64_t workers;
} workspace;

static workspace workspace_of(const lattice *lattice, const device_facts *device,
                              const direct_layout *layout)
{
    const register_tile tile = tile_of(lattice, device);
    const int64_t width = device->vector_width;
    workspace space = {
        .patch_step = (myc_lattice_cells(lattice, layout->box) + width) | 1,
        .sums_step = ((volume_of(layout->box) + max64(tile.rows, width)) | 1) *
                         joined_phases(&lattice->problem) |
                     1,
        .workers = min64(device->compute_units, myc_lattice_boxes(lattice, layout->box) *
                                                    lattice->problem.groups * layout->slices),
    };
    const int64_t list_and_magnitudes = ceil_div(5 * space.sums_step + space.patch_step, width);
    space.total = staged_vectors(lattice, device) * space.patch_step +
                  ceil_div(tile.panels, layout->slices) * tile.columns * space.sums_step +
                  list_and_magnitudes;
    space.total += fetch_vectors(device);
    return space;
}

static int64_t workspace_bytes(const workspace *space, const device_facts *device)
{
    return space->workers * space->total * vector_bytes(device);
}

int64_t myc_direct_packed_bytes(const lattice *lattice, const device_facts *device)
{
    const conv3d_problem *problem = &lattice->problem;
    const register_tile tile = tile_of(lattice, device);
    return problem->groups * tile.panels * tile.columns * stored_terms(problem) *
           vector_bytes(device);
}

/* The share of the taps in depth that are not padding. */
static double live_depth_share(const window *window)
{
    const int64_t dead =
        ceil_div(max64(window->before[DEPTH], 0), window->dilation[DEPTH]) +
        ceil_div(window->after[DEPTH], window->dilation[DEPTH]) / window->stride[DEPTH];
    return fmax(1 - (double)dead / (double)(window->output[DEPTH] * window->kernel[DEPTH]), 0.5);
}

/* To bring a box its input. Read in place, that is hidden, but for some of each further slice's. */
static double input_cycles(const lattice *lattice, const device_facts *device,
                           const direct_layout *layout)
{
    const int64_t vectors = in_vectors(lattice, device) * myc_lattice_cells(lattice, layout->box);
    if (is_in_place(lattice))
        return 0.4 * (double)(vectors * vector_bytes(device)) * (1 - 1 / (double)layout->slices) *
               myc_byte_cycles(2 * (double)device->core_cache_bytes, device);
    const int64_t row_cells = myc_cells_along(lattice, layout->box, WIDTH);
    return (double)vectors / (double)row_cells *
           myc_row_cycles(lattice, row_cells, lattice->problem.window.dilation[WIDTH], device);
}

/* To write one vector of filters of a box. */
static double output_cycles(const lattice *lattice, const device_facts *device,
                            const int64_t box[3])
{
    const conv3d_problem *problem = &lattice->problem;
    const int64_t rows = box[DEPTH] * box[HEIGHT];
    if (shuffles(problem))
        return (double)(rows * device->vector_width * (25 + 2 * box[WIDTH])) / cycle_length(device);
    const int64_t across = myc_joined(problem, WIDTH);
    return (double)(rows * joined_phases(problem)) / (double)across *
           myc_row_cycles(lattice, box[WIDTH] * across, lattice->classes[WIDTH], device);
}

static double cost_of(const lattice *lattice, const device_facts *device,
                      const direct_layout *layout, const workspace *space)
{
    const conv3d_problem *problem = &lattice->problem;
    const register_tile tile = tile_of(lattice, device);
    const int64_t *box = layout->box;
    const int64_t boxes = myc_lattice_boxes(lattice, box);
    const double fill = (double)conv3d_places(problem) / (double)(boxes * volume_of(box));
    const double vectors = (double)(ceil_div(tile.panels, layout->slices) * tile.columns);
    const double terms = (double)stored_terms(problem) *
                         (problem->is_joined ? 1 : myc_live_share(problem)) /
                         (double)bundle_of(problem, device->vector_width);
    const double phases = (double)joined_phases(problem);

    const int64_t sheets = steps_over_padding(lattice) ? box[DEPTH] : 1;
    const int64_t outputs = volume_of(box) / sheets;
    const double rows =
        fill * (double)sheets *
        (double)(shortens_tiles(problem)
                     ? max64(outputs, ceil_div(outputs, tile.rows) * (tile.rows - 1))
                     : round_up(outputs, tile.rows));
    const double flushes = 2 * phases * ceil(terms / phases / BLOCK_TERMS);
    const double multiply =
        rows * vectors *
        (terms * fma_cycles(device) * live_depth_share(&problem->window) + flushes);
    const double own_bytes =
        (double)((space->total - fetch_vectors(device)) * vector_bytes(device));
    const double weight_bytes = terms * vectors * (double)vector_bytes(device);
    const double weights =
        weight_bytes * myc_byte_cycles(weight_bytes * (double)layout->slices + own_bytes, device);

    const double gather = input_cycles(lattice, device, layout);
    const double scatter = vectors * output_cycles(lattice, device, box);

    const double crowding = own_bytes / (double)device->core_cache_bytes;
    const double unit =
        (fmax(multiply, weights) + 0.2 * fmin(multiply, weights) + gather + scatter) *
        (1 + 0.1 * crowding);
    const double listing =
        problem->header.channels_last ? 0 : 15 * (double)(problem->in_channels * box[DEPTH]);
    /* Boxes differ, by their padding for one, so a worker waits for part of the last. */
    const double turns = (double)ceil_div(boxes * problem->groups * layout->slices, space->workers);
    const double wait = boxes > 1 && space->workers > 1 ? 0.2 : 0;
    return (500 + listing + unit) * (turns + wait);
}

static void consider(const lattice *lattice, const device_facts *device, int64_t budget,
                     direct_layout layout, direct_layout *best)
{
    if (volume_of(layout.box) > MOST_BOX_OUTPUTS ||
        myc_lattice_cells(lattice, layout.box) > MOST_BOX_CELLS)
        return;
    const workspace space = workspace_of(lattice, device, &layout);
    layout.cost = cost_of(lattice, device, &layout, &space);
    if (workspace_bytes(&space, device) <= budget && layout.cost < best->cost)
        *best = layout;
}

direct_layout myc_direct_choose(const lattice *lattice, const device_facts *device,
                                const int64_t pins[4], int64_t budget)
{
    const int64_t panels = tile_of(lattice, device).panels;
    const int64_t *outputs = lattice->outputs;
    direct_layout best = {.cost = INFINITY};
    FOR_EACH_PART (depth, outputs[DEPTH], 8, pins[DEPTH])
        FOR_EACH_PART (height, outputs[HEIGHT], 32, pins[HEIGHT])
            FOR_EACH_PART (width, outputs[WIDTH], MOST_BOX_WIDTH, pins[WIDTH])
                FOR_EACH_PART (slices, panels, panels, min64(pins[3], panels))
                    consider(lattice, device, budget,
                             (direct_layout){{depth, height, width}, slices, 0}, &best);
    return best;
}

void myc_direct_add(recipe *recipe, const lattice *lattice, const device_facts *device,
                    const direct_layout *layout, bool repairs)
{
    const conv3d_problem *problem = &lattice->problem;
    const register_tile tile = tile_of(lattice, device);
    program_spec *program = myc_lattice_program(recipe, "conv3d/direct.cl", lattice);
    myc_define(program, "REPAIRS", repairs);
    myc_define(program, "SHORTENS_TILES", !repairs && shortens_tiles(problem));
    myc_define(program, "IN_PLACE", !repairs && is_in_place(lattice));
    myc_define(program, "STEPS_OVER_PADDING", !repairs && steps_over_padding(lattice));
    myc_define_axes(program, "JOINED",
                    (const int64_t[]){myc_joined(problem, DEPTH), myc_joined(problem, HEIGHT),
                                      myc_joined(problem, WIDTH)});
    myc_define(program, "SHUFFLES", shuffles(problem));
    myc_define(program, "FILTERS", filters_of(problem));
    myc_define(program, "BUNDLE", bundle_of(problem, device->vector_width));
    myc_define(program, "ROWS", tile.rows);
    myc_define(program, "COLUMNS", tile.columns);
    myc_define(program, "STAGED_VECTORS", staged_vectors(lattice, device));
    myc_define(program, "BLOCK_ROWS", block_rows(lattice, device));
    myc_set_kernel(recipe, DIRECT_PACK, program, "pack_direct", 1);
    myc_set_kernel(recipe, DIRECT_RUN, program, "direct", 1);

    const workspace space = workspace_of(lattice, device, layout);
    recipe->scratch_bytes[DIRECT_WORKSPACE] = workspace_bytes(&space, device);
    recipe->packed_bytes = myc_direct_packed_bytes(lattice, device);
    recipe->packs_into_scratch = lattice->problem.packs_per_call;
}

void myc_direct_pack(launcher *launcher, const lattice *lattice, const device_facts *device,
                     const conv3d_operands *operands)
{
    const conv3d_problem *problem = &lattice->problem;
    LAUNCH(launcher, DIRECT_PACK,
           problem->groups * tile_of(lattice, device).panels * in_vectors(lattice, device),
           PACK_ARGS(launcher, operands));
}

void myc_direct_launch(launcher *launcher, const lattice *lattice, const device_facts *device,
                       const direct_layout *layout, const conv3d_operands *operands,
                       const guard_verdicts *guard)
{
    const workspace space = workspace_of(lattice, device, layout);
    int64_t shift[3];
    for (int axis = 0; axis < 3; axis++)
        shift[axis] = myc_joined_shift(&lattice->problem, axis);
    LAUNCH(launcher, DIRECT_RUN, space.workers,
           LATTICE_ARGS(lattice, operands, myc_packed_span(launcher), device),
           axes_arg(layout->box), int_arg(layout->slices), int_arg(space.patch_step),
           int_arg(space.sums_step),
           WORKSPACE_ARGS(launcher, DIRECT_WORKSPACE, space.total, fetch_lines(device)),
           guard ? scratch_arg(launcher, guard->region) : buffer_arg(nullptr),
           axes_arg(guard ? guard->tile : layout->box), axes_arg(shift));
}

static const char *plan(const void *opaque, const device_facts *device, recipe *recipe)
{
    const lattice lattice = myc_lattice_of(opaque);
    const char *refusal = myc_lattice_refusal(&lattice, device);
    if (refusal)
        return refusal;

    device = widen_vectors(recipe, &lattice.problem);
    const int64_t packed = myc_direct_packed_bytes(&lattice, device);
    const int64_t budget = myc_scratch_budget(device) - lattice.problem.packs_per_call * packed;
    const direct_layout layout = myc_direct_choose(&lattice, device, recipe->settings, budget);
    if (isinf(layout.cost))
        return "no box fits the scratch limit and the settings";
    myc_direct_add(recipe, &lattice, device, &layout, false);
    memcpy(recipe->settings, layout.box, sizeof layout.box);
    recipe->settings[3] = layout.slices;
    recipe->cost = myc_call_cycles(&lattice,
                                   cycle_length(device) *
                                       (layout.cost + myc_packing_cycles(&lattice, packed, device)),
                                   device);
    return nullptr;
}

static void pack(launcher *launcher, const void *problem, const recipe *recipe,
                 const void *operands)
{
    const lattice lattice = myc_lattice_of(problem);
    myc_direct_pack(launcher, &lattice, &recipe->device, operands);
}

static void run(launcher *launcher, const void *problem, const recipe *recipe, const void *operands)
{
    const lattice lattice = myc_lattice_of(problem);
    const int64_t *settings = recipe->settings;
    const direct_layout layout = {{settings[0], settings[1], settings[2]}, settings[3], 0};
    myc_direct_launch(launcher, &lattice, &recipe->device, &layout, operands, nullptr);
}

const algorithm myc_conv3d_direct = {"direct", plan, pack, run};

static const char *plan_joined(const void *opaque, const device_facts *device, recipe *recipe)
{
    const conv3d_problem *problem = opaque;
    const int64_t phases = volume_of(problem->whole.stride);
    if (!problem->is_flipped || phases == 1)
        return "it is neither the input's gradient nor the transpose of a strided convolution";
    if (volume_of(problem->whole.dilation) > 1)
        return "there is a dilation";
    const conv3d_problem joined = myc_join_phases(problem);
    if (joined_phases(&joined) > MOST_JOINED)
        return "it has more than 64 phases, which cannot go side by side";
    const char *refusal = plan(&joined, device, recipe);
    recipe->joins_phases = true;
    return refusal;
}

static void enqueue_joined(enqueue_fn *step, launcher *launcher, const void *problem,
                           const recipe *recipe, const void *opaque)
{
    const conv3d_problem joined = myc_join_phases(problem);
    conv3d_operands operands = *(const conv3d_operands *)opaque;
    operands.phase = myc_phase(&joined, 0);
    step(launcher, &joined, recipe, &operands);
}

static void pack_joined(launcher *launcher, const void *problem, const recipe *recipe,
                        const void *operands)
{
    enqueue_joined(pack, launcher, problem, recipe, operands);
}

static void run_joined(launcher *launcher, const void *problem, const recipe *recipe,
                       const void *operands)
{
    enqueue_joined(run, launcher, problem, recipe, operands);
}

const algorithm myc_conv3d_joined = {"joined", plan_joined, pack_joined, run_joined};

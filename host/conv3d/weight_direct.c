/* The weight gradient for CPU devices, with no transform. `swapped` is the same with the input and
 * the output's gradient in each other's place, for a pointwise layer whose filters fill their
 * vectors badly. Settings: as in weight_winograd.c, for a tile of 1,1,1. A block is the most
 * outputs in a box. */
#include "conv3d/planar_patch.h"
#include "conv3d/weight_slices.h"

#include <math.h>
#include <string.h>

constexpr int MOST_ROWS = 8;          /* Each row's address takes a general register. */
constexpr int GRADIENT_BYTES = 28672; /* Of a box's panel, which should stay in the inner cache. */
constexpr int ROUND_CHANNELS = 256;
constexpr int MOST_ROOM = 1 << 24;

constexpr double MEASURED_OVER_MODELLED = 1.1; /* Beside Winograd's model. */

/* The parts of a worker's memory, in the order of an int3's z, y and x. */
enum {
    TERM_ROOM,
    SUM_ROOM,
    PATCH_ROOM
};

/* All that follows from the settings. */
typedef struct scheme {
    register_tile registers;
    int64_t box[3];
    int64_t channels, panels; /* In a slice. */
    int64_t part_boxes, units, workers;
    int64_t cells[3], patch_step;
    double staging_cycles;       /* Of a box's input. */
    int64_t rooms[3], workspace; /* In vectors. */
} scheme;

/* A few terms are shared evenly among the passes. */
static register_tile tile_of(const conv3d_problem *problem, const device_facts *device)
{
    register_tile tile = myc_register_tile(problem->out_channels, device, MOST_ROWS);
    if (conv3d_terms(problem) < 4 * tile.rows)
        tile.rows = even_part(conv3d_terms(problem), tile.rows);
    return tile;
}

static bool is_planar(const conv3d_problem *problem, const device_facts *device)
{
    return 2 * problem->in_channels <= device->vector_width &&
           (!problem->header.channels_last || problem->groups * problem->in_channels == 1);
}

/* A register tile reads a little of each cell, so cells of a round size would crowd a few of the
 * inner cache's sets. */
static bool is_in_place(const lattice *lattice, const device_facts *device)
{
    const conv3d_problem *problem = &lattice->problem;
    return !is_planar(problem, device) &&
           problem->groups * problem->in_channels % ROUND_CHANNELS != 0 &&
           myc_reads_in_place(lattice) && !window_is_padded(&problem->window, DEPTH);
}

/* Whether the tensor holds a box's gradients just as the register tile wants them. A part of a
 * vector is read with a mask, which CPUs with narrow vectors lack. Only a single panel is masked,
 * so several must all be whole. */
static bool has_gradients_in_place(const lattice *lattice, const device_facts *device,
                                   const register_tile *registers)
{
    const conv3d_problem *problem = &lattice->problem;
    const int64_t width = device->vector_width;
    const int64_t panel = registers->columns * width;
    const bool has_few_passes = problem->in_channels * conv3d_taps(problem) <= 3 * registers->rows;
    const bool takes_panels =
        problem->out_channels % panel == 0 && (registers->panels == 2 || has_few_passes);
    const bool has_masks = width >= 8 && !device->pairs_registers;
    return problem->header.channels_last && problem->header.dtype == MYCEL_FLOAT32 &&
           !problem->header.activation && problem->groups * volume_of(lattice->classes) == 1 &&
           (registers->panels == 1 || takes_panels) &&
           (problem->out_channels % width == 0 || has_masks);
}

/* At most `most` outputs that follow one another. */
static void shape_box(const lattice *lattice, int64_t most, int64_t box[3])
{
    for (int axis = WIDTH; axis >= DEPTH; axis--) {
        box[axis] = even_part(lattice->outputs[axis], most);
        most = box[axis] == lattice->outputs[axis] ? most / box[axis] : 1;
    }
}

static void lay_out_patch(const lattice *lattice, const device_facts *device, scheme *s)
{
    const window *window = &lattice->problem.window;
    if (is_planar(&lattice->problem, device)) {
        const planar_patch patch = planar_patch_of(lattice, s->box, device);
        memcpy(s->cells, patch.cells, sizeof s->cells);
        s->patch_step = patch.phase_step;
        s->rooms[PATCH_ROOM] = s->channels * patch.phases * patch.phase_step / device->vector_width;
        s->staging_cycles = (double)s->channels * planar_patch_cycles(lattice, &patch, device);
    } else if (!is_in_place(lattice, device)) {
        const int64_t vectors = ceil_div(s->channels, device->vector_width);
        for (int axis = 0; axis < 3; axis++)
            s->cells[axis] = myc_cells_along(lattice, s->box, axis);
        s->patch_step = (volume_of(s->cells) + device->vector_width) | 1;
        s->rooms[PATCH_ROOM] = capped_product(vectors, s->patch_step);
        s->staging_cycles =
            (double)(vectors * s->cells[DEPTH] * s->cells[HEIGHT]) *
            myc_row_cycles(lattice, s->cells[WIDTH], window->dilation[WIDTH], device);
    }
}

static scheme scheme_of(const lattice *lattice, const device_facts *device, const int64_t *settings)
{
    const conv3d_problem *problem = &lattice->problem;
    const int64_t width = device->vector_width;
    scheme s = {.registers = tile_of(problem, device)};
    shape_box(lattice, settings[BLOCK], s.box);
    s.channels =
        min64(ceil_div(ceil_div(problem->in_channels, width), settings[CHANNEL_SLICES]) * width,
              problem->in_channels);
    s.panels = ceil_div(s.registers.panels, settings[FILTER_SLICES]);
    s.part_boxes = ceil_div(myc_lattice_boxes(lattice, s.box), settings[PARTS]);
    s.units = problem->groups * volume_of(settings + PARTS);
    s.workers = min64(device->compute_units, s.units);
    lay_out_patch(lattice, device, &s);

    const int64_t rows = s.channels * conv3d_taps(problem) + s.registers.rows;
    s.rooms[SUM_ROOM] = s.panels * rows * s.registers.columns;
    s.rooms[TERM_ROOM] = ceil_div(2 * rows, width);
    const int64_t gradients_and_windows =
        s.registers.columns * (MOST_BLOCK + width + 1) + MOST_BLOCK / width * 2;
    s.workspace = fetch_vectors(device) + s.rooms[PATCH_ROOM] + s.rooms[SUM_ROOM] +
                  s.rooms[TERM_ROOM] + gradients_and_windows;
    return s;
}

static slicing_price price(const lattice *lattice, const device_facts *device,
                           const int64_t *settings)
{
    const scheme s = scheme_of(lattice, device, settings);
    if (s.workspace > MOST_ROOM)
        return (slicing_price){INFINITY, 0};
    const double line = (double)vector_bytes(device);
    const double move =
        line *
        myc_byte_cycles((double)(s.rooms[PATCH_ROOM] + s.rooms[SUM_ROOM]) * line * 1.5, device);
    const double outputs =
        (double)conv3d_places(&lattice->problem) / (double)myc_lattice_boxes(lattice, s.box);
    const double terms =
        (double)max64(s.channels * conv3d_taps(&lattice->problem), s.registers.rows - 1);
    const double vectors = (double)(s.panels * s.registers.columns);

    /* Each slice reads its operands from afar, though mostly behind the products. */
    const double reading =
        5 * outputs * (vectors + (double)s.channels / (double)device->vector_width);
    const double gradients =
        has_gradients_in_place(lattice, device, &s.registers)
            ? 0
            : vectors * (double)(s.box[DEPTH] * s.box[HEIGHT]) *
                  myc_row_cycles(lattice, s.box[WIDTH], lattice->classes[WIDTH], device);
    const double per_box = 300 + s.staging_cycles + gradients + reading +
                           terms * vectors * (outputs * fma_cycles(device) + 1 + move);
    const double write =
        10 + move + line * myc_byte_cycles((double)parts_bytes(&lattice->problem, 1), device);
    const double unit = 15 * terms + per_box * (double)s.part_boxes +
                        write * terms * vectors * (double)ceil_div(s.part_boxes, SUMMED_BLOCKS);
    return (slicing_price){unit * (double)ceil_div(s.units, s.workers), s.workers * s.workspace};
}

static const char *plan_either(const conv3d_problem *problem, bool is_swapped,
                               const device_facts *device, recipe *recipe)
{
    static const int64_t tile[] = {1, 1, 1};
    const lattice lattice = myc_lattice_of(problem);
    const char *refusal = myc_lattice_refusal(&lattice, device);
    if (refusal)
        return refusal;

    device = myc_widen_vectors(recipe, problem->in_channels, problem->out_channels);
    const register_tile registers = tile_of(problem, device);
    int64_t pins[SETTING_COUNT];
    memcpy(pins, recipe->settings, sizeof pins);
    if (max64(max64(pins[DEPTH], pins[HEIGHT]), pins[WIDTH]) > 1)
        return "the settings' tile is not 1,1,1";

    recipe->cost = INFINITY;
    const int64_t most =
        min64(GRADIENT_BYTES / registers.columns / vector_bytes(device), MOST_BLOCK);
    FOR_EACH_PART (block, most, most, min64(pins[BLOCK], MOST_BLOCK)) {
        int64_t box[3];
        shape_box(&lattice, block, box);
        const slicing_search search = {
            &lattice, pins, tile, block, myc_lattice_boxes(&lattice, box), problem->in_channels,
            price};
        myc_search_slicings(&search, recipe);
    }
    if (isinf(recipe->cost))
        return "no slice fits the scratch limit and the settings";
    recipe->cost *= MEASURED_OVER_MODELLED * cycle_length(device);

    program_spec *program = myc_lattice_program(recipe, "conv3d/weight_direct.cl", &lattice);
    myc_define(program, "ROWS", registers.rows);
    myc_define(program, "COLUMNS", registers.columns);
    myc_define(program, "IS_PLANAR", is_planar(problem, device));
    myc_define(program, "IN_PLACE", is_in_place(&lattice, device));
    myc_define(program, "GRADIENTS_IN_PLACE", has_gradients_in_place(&lattice, device, &registers));
    myc_define(program, "IS_SWAPPED", is_swapped);
    myc_define(program, "MOST_OUTPUTS", MOST_BLOCK);
    myc_define(program, "SUMMED_BLOCKS", SUMMED_BLOCKS);
    myc_set_kernel(recipe, SUM_PART, program, "weight_direct", 1);
    if (recipe->settings[PARTS] > 1)
        add_join(recipe, program, problem, recipe->settings[PARTS]);
    return nullptr;
}

static const char *plan(const void *problem, const device_facts *device, recipe *recipe)
{
    return plan_either(problem, false, device, recipe);
}

static void run(launcher *launcher, const void *problem, const recipe *recipe, const void *opaque)
{
    const conv3d_operands *operands = opaque;
    const lattice lattice = myc_lattice_of(problem);
    const int64_t *settings = recipe->settings;
    const int64_t parts = settings[PARTS];
    const scheme s = scheme_of(&lattice, &recipe->device, settings);
    const int64_t cuts[] = {settings[CHANNEL_SLICES], settings[FILTER_SLICES], parts};
    LAUNCH(launcher, SUM_PART, s.workers, GRADIENT_ARGS(&lattice.problem, operands),
           RESULT_ARGS(launcher, operands, parts), axes_arg(cuts), axes_arg(s.box),
           axes_arg(s.cells), int_arg(s.patch_step), axes_arg(s.rooms),
           WORKSPACE_ARGS(launcher, PART_WORKSPACE, s.workspace, fetch_lines(&recipe->device)));
    if (parts > 1)
        launch_join(launcher, problem, recipe, operands, parts, operands->accumulate);
}

const algorithm myc_weight_direct = {"direct", plan, nullptr, run};

static conv3d_problem swap_channels(const conv3d_problem *problem)
{
    conv3d_problem swapped = *problem;
    swapped.in_channels = problem->out_channels;
    swapped.out_channels = problem->in_channels;
    return swapped;
}

static const char *plan_swapped(const void *opaque, const device_facts *device, recipe *recipe)
{
    const conv3d_problem *problem = opaque;
    if (!conv3d_is_pointwise(problem) || problem->header.activation)
        return "the layer is not pointwise, or has an activation";
    const conv3d_problem swapped = swap_channels(problem);
    return plan_either(&swapped, true, device, recipe);
}

static void run_swapped(launcher *launcher, const void *problem, const recipe *recipe,
                        const void *opaque)
{
    const conv3d_operands *given = opaque;
    const conv3d_problem swapped = swap_channels(problem);
    conv3d_operands operands = *given;
    operands.input = given->output;
    operands.output = given->input;
    run(launcher, &swapped, recipe, &operands);
}

const algorithm myc_weight_swapped = {"swapped", plan_swapped, nullptr, run_swapped};

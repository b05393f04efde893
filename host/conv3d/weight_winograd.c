/* The weight gradient for CPU devices, by Winograd's tiles.
 * Settings: a tile's depth, height and width, the tiles in a block, the parts
 * that the tiles are cut into, and the slices of filters and of input channels. */
#include "conv3d/weight_slices.h"
#include "conv3d/winograd_tile.h"

#include <math.h>
#include <string.h>

/* All that follows from the settings. */
typedef struct scheme {
    winograd_tile tile;
    register_tile registers;
    int64_t part_tiles, block, parts, units, workers;
    int64_t channel_vectors, filter_vectors; /* In a slice. */

    /* A worker's memory, in vectors. */
    int64_t patch_size, vector_step, point_step, workspace;
} scheme;

static scheme scheme_of(const lattice *lattice, const device_facts *device, const int64_t *settings)
{
    const conv3d_problem *problem = &lattice->problem;
    scheme s = {.tile = myc_winograd_tile(lattice, settings),
                .registers = myc_register_tile(problem->out_channels, device, MOST_TILE_ROWS),
                .parts = settings[PARTS]};
    s.part_tiles = ceil_div(myc_lattice_boxes(lattice, s.tile.size), s.parts);
    s.block = even_part(s.part_tiles, settings[BLOCK]);
    s.units = problem->groups * volume_of(settings + PARTS);
    s.workers = min64(device->compute_units, s.units);
    s.channel_vectors =
        ceil_div(ceil_div(s.tile.channels, device->vector_width), settings[CHANNEL_SLICES]);
    s.filter_vectors = ceil_div(s.registers.panels, settings[FILTER_SLICES]) * s.registers.columns;

    const int64_t points = volume_of(s.tile.points);
    const int64_t vectors = s.channel_vectors + s.filter_vectors;
    s.patch_size = max64(myc_patch_vectors(&s.tile, device), s.block * (vectors + 2));
    s.vector_step = (s.block | 1) * (points | 1);
    s.point_step =
        (s.channel_vectors * device->vector_width + s.registers.rows) * s.filter_vectors | 1;
    s.workspace = s.patch_size + points * s.point_step + vectors * s.vector_step;
    return s;
}

static double gradient_cycles(const lattice *lattice, const device_facts *device, const scheme *s,
                              int64_t run)
{
    const int64_t *size = s->tile.size;
    const double row = myc_row_cycles(lattice, run * size[WIDTH], lattice->classes[WIDTH], device);
    return (60 + (double)(size[DEPTH] * size[HEIGHT]) * row) / (double)run +
           3 * (double)volume_of(s->tile.points);
}

static double cost_of(const lattice *lattice, const device_facts *device, const scheme *s)
{
    const int64_t run =
        min64(min64(s->tile.run, s->block), ceil_div(lattice->outputs[WIDTH], s->tile.size[WIDTH]));
    const double points = (double)volume_of(s->tile.points);
    const double line = (double)vector_bytes(device);
    const double move =
        line * myc_byte_cycles((double)(s->workers * s->workspace) * line / 2, device);
    const double channels =
        (double)min64(s->channel_vectors * device->vector_width, s->tile.channels);
    const double sums = (channels + 1) * (double)s->filter_vectors;

    const double input = myc_input_cycles(lattice, device, &s->tile, run) - 35;
    const double per_tile = (double)s->channel_vectors * (input + points * (1 + move)) +
                            (double)s->filter_vectors *
                                (gradient_cycles(lattice, device, s, run) + points * (1 + move)) +
                            points * sums * (fma_cycles(device) + (2 + move) / (double)s->block);
    const double taps = (double)conv3d_terms(&lattice->problem) / (double)s->tile.channels;
    const double per_write =
        sums * (points * (3 + move) + 10 + 2 * taps * (double)device->vector_width);
    const double unit = per_tile * (double)s->part_tiles +
                        per_write * (double)ceil_div(s->part_tiles, s->block * SUMMED_BLOCKS);
    return unit * (double)ceil_div(s->units, s->workers);
}

static slicing_price price(const lattice *lattice, const device_facts *device,
                           const int64_t *settings)
{
    const scheme s = scheme_of(lattice, device, settings);
    return (slicing_price){cost_of(lattice, device, &s), s.workers * s.workspace};
}

static void consider_tile(const lattice *lattice, const int64_t *pins, const int64_t size[3],
                          recipe *best)
{
    const int64_t channels = myc_winograd_tile(lattice, size).channels;
    for (int64_t block = 16; block <= MOST_BLOCK / 4; block *= 2) {
        const slicing_search search = {
            lattice, pins, size, block, myc_lattice_boxes(lattice, size), channels, price};
        myc_search_slicings(&search, best);
    }
}

static const char *plan(const void *opaque, const device_facts *device, recipe *recipe)
{
    const conv3d_problem *problem = opaque;
    const lattice lattice = myc_lattice_of(problem);
    const char *refusal = myc_lattice_refusal(&lattice, device);
    if (refusal)
        return refusal;

    device = myc_widen_vectors(recipe, problem->in_channels, problem->out_channels);
    int64_t pins[SETTING_COUNT];
    memcpy(pins, recipe->settings, sizeof pins);
    recipe->cost = INFINITY;
    for (int64_t number = 0; number < TILE_SIZES; number++) {
        int64_t size[3];
        myc_tile_size(number, size);
        if (volume_of(size) > 1 && myc_tile_is_allowed(&lattice, pins, size))
            consider_tile(&lattice, pins, size, recipe);
    }
    if (isinf(recipe->cost))
        return "no tile of at most six points an axis fits the window, the scratch limit and the "
               "settings";

    recipe->cost *= cycle_length(device);
    const scheme s = scheme_of(&lattice, device, recipe->settings);
    program_spec *program =
        myc_winograd_program(recipe, "conv3d/weight_winograd.cl", &lattice, &s.tile);
    myc_define(program, "ROWS", s.registers.rows);
    myc_define(program, "COLUMNS", s.registers.columns);
    myc_define(program, "SUMMED_BLOCKS", SUMMED_BLOCKS);
    myc_set_kernel(recipe, SUM_PART, program, "weight_winograd", 1);
    if (s.parts > 1)
        add_join(recipe, program, problem, s.parts);
    return nullptr;
}

static void run(launcher *launcher, const void *problem, const recipe *recipe, const void *opaque)
{
    const conv3d_operands *operands = opaque;
    const lattice lattice = myc_lattice_of(problem);
    const int64_t *settings = recipe->settings;
    const scheme s = scheme_of(&lattice, &recipe->device, settings);
    const int64_t cuts[] = {settings[CHANNEL_SLICES], settings[FILTER_SLICES], s.parts};
    LAUNCH(launcher, SUM_PART, s.workers, GRADIENT_ARGS(&lattice.problem, operands),
           RESULT_ARGS(launcher, operands, s.parts), axes_arg(cuts), int_arg(s.block),
           int_arg(s.patch_size), index_arg(s.vector_step), index_arg(s.point_step),
           WORKSPACE_ARGS(launcher, PART_WORKSPACE, s.workspace, 0));
    if (s.parts > 1)
        launch_join(launcher, problem, recipe, operands, s.parts, operands->accumulate);
}

const algorithm myc_weight_winograd = {"winograd", plan, nullptr, run, .compiled_settings = 3};

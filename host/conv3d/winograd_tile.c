#include "conv3d/winograd_tile.h"

#include "conv3d/phases.h"

void myc_tile_size(int64_t number, int64_t size[3])
{
    for (int axis = WIDTH; axis >= DEPTH; axis--, number /= MOST_POINTS - 1)
        size[axis] = 1 + number % (MOST_POINTS - 1);
}

winograd_tile myc_winograd_tile(const lattice *lattice, const int64_t size[3])
{
    const int64_t *kernel = lattice->problem.window.kernel;
    winograd_tile tile;
    for (int axis = 0; axis < 3; axis++) {
        const int64_t taps = ceil_div(kernel[axis], lattice->hop[axis]);
        tile.size[axis] = size[axis];
        tile.points[axis] = size[axis] == 1 ? 1 : size[axis] + taps - 1;
        tile.folds[axis] = size[axis] == 1 ? kernel[axis] : lattice->hop[axis];
    }
    tile.channels = lattice->problem.in_channels * volume_of(tile.folds);
    tile.run = (tile.points[DEPTH] * tile.points[HEIGHT] > 12 ? 64 : 128) / size[WIDTH];
    return tile;
}

bool myc_tile_is_allowed(const lattice *lattice, const int64_t *pins, const int64_t size[3])
{
    const conv3d_problem *problem = &lattice->problem;
    const winograd_tile tile = myc_winograd_tile(lattice, size);
    for (int axis = 0; axis < 3; axis++) {
        /* The guard would take a dead tap's fold for part of the window. */
        const bool can_fold = myc_fewest_taps(problem, axis) == problem->window.kernel[axis];
        const bool can_transform =
            tile.points[axis] > size[axis] && tile.points[axis] <= MOST_POINTS;
        if (!setting_allows(pins[axis], size[axis]) ||
            !(size[axis] == 1 ? can_fold : can_transform))
            return false;
    }
    return true;
}

static int64_t row_cells(const winograd_tile *tile, int64_t run)
{
    return (run - 1) * tile->size[WIDTH] + tile->points[WIDTH];
}

int64_t myc_patch_vectors(const winograd_tile *tile, const device_facts *device)
{
    return tile->points[DEPTH] * tile->points[HEIGHT] * row_cells(tile, tile->run) +
           device->vector_width;
}

double myc_input_cycles(const lattice *lattice, const device_facts *device,
                        const winograd_tile *tile, int64_t run)
{
    const conv3d_problem *problem = &lattice->problem;
    const int64_t spacing = problem->window.stride[WIDTH] * lattice->classes[WIDTH];
    const int64_t cells = row_cells(tile, run);
    const int64_t stretches =
        problem->header.channels_last
            ? min64(volume_of(tile->folds), ceil_div(device->vector_width, problem->in_channels))
            : 1;
    const double row =
        myc_row_cycles(lattice, cells, spacing, device) + (double)((stretches - 1) * cells);
    const int axes = (tile->size[0] > 1) + (tile->size[1] > 1) + (tile->size[2] > 1);
    return (100 + (double)(tile->points[DEPTH] * tile->points[HEIGHT]) * row) / (double)run + 40 +
           (double)volume_of(tile->points) * (3.5 + axes);
}

program_spec *myc_winograd_program(recipe *recipe, const char *file, const lattice *lattice,
                                   const winograd_tile *tile)
{
    program_spec *program = myc_lattice_program(recipe, file, lattice);
    myc_define(program, "REGISTERS", recipe->device.vector_registers);
    myc_define(program, "RUN", tile->run);
    myc_define_axes(program, "TILE", tile->size);
    myc_define_axes(program, "POINTS", tile->points);
    myc_define_axes(program, "FOLDS", tile->folds);
    return program;
}

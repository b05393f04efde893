#include "conv3d/lattice.h"

#include "conv3d/phases.h"
#include "runtime/tensor.h"

#include <math.h>

lattice myc_lattice_of(const conv3d_problem *problem)
{
    lattice lattice = {.problem = *problem, .class_count = problem->batch};
    window *whole = &lattice.problem.whole;
    window *window = &lattice.problem.window;

    /* Axes that the window does not move along join the width. */
    for (int axis = HEIGHT; axis >= DEPTH; axis--) {
        if (!window_is_pointwise(&problem->whole, WIDTH) ||
            !window_is_pointwise(&problem->whole, axis) ||
            window->input[WIDTH] * window->input[axis] > NARROW_INDEX_LIMIT / 2)
            break;
        window->input[WIDTH] = window->output[WIDTH] = window->input[WIDTH] * window->input[axis];
        window->input[axis] = window->output[axis] = 1;
        whole->input[WIDTH] = whole->output[WIDTH] = window->input[WIDTH];
        whole->input[axis] = whole->output[axis] = 1;
    }

    for (int axis = 0; axis < 3; axis++) {
        /* A single tap has no dilation of its own, and this one skips what the stride skips. */
        if (window->kernel[axis] == 1)
            window->dilation[axis] = window->stride[axis];
        const int64_t common = gcd64(window->stride[axis], window->dilation[axis]);
        lattice.classes[axis] = window->dilation[axis] / common;
        lattice.hop[axis] = window->stride[axis] / common;
        lattice.outputs[axis] = ceil_div(window->output[axis], lattice.classes[axis]);
        lattice.class_count *= min64(lattice.classes[axis], window->output[axis]);
    }
    return lattice;
}

const char *myc_lattice_refusal(const lattice *lattice, const device_facts *device)
{
    constexpr int MOST_STEP = 1024;
    constexpr int MOST_KERNEL = 32;
    const conv3d_problem *problem = &lattice->problem;
    if (!device->is_cpu)
        return "the device is not a CPU";
    for (int axis = 0; axis < 3; axis++) {
        if (problem->window.kernel[axis] > MOST_KERNEL)
            return "the kernel is longer than 32";
        if (max64(problem->whole.stride[axis], problem->whole.dilation[axis]) > MOST_STEP)
            return "the stride or dilation is above 1024";
    }
    if (myc_window_is_wide(&problem->whole))
        return "a padded size is above 2^30";
    if (max64(problem->in_channels, problem->out_channels) > MOST_GROUP_CHANNELS)
        return "a group has more than 32768 channels";
    return nullptr;
}

int64_t myc_lattice_boxes(const lattice *lattice, const int64_t size[3])
{
    int64_t count = lattice->class_count;
    for (int axis = 0; axis < 3; axis++)
        count *= ceil_div(lattice->outputs[axis], size[axis]);
    return count;
}

int64_t myc_cells_along(const lattice *lattice, const int64_t size[3], int axis)
{
    return (size[axis] - 1) * lattice->hop[axis] + lattice->problem.window.kernel[axis];
}

int64_t myc_lattice_cells(const lattice *lattice, const int64_t size[3])
{
    int64_t cells[3];
    for (int axis = 0; axis < 3; axis++)
        cells[axis] = myc_cells_along(lattice, size, axis);
    return volume_of(cells);
}

const device_facts *myc_pair_registers(recipe *recipe)
{
    device_facts *device = &recipe->device;
    if (2 * vector_bytes(device) == LINE_BYTES) {
        device->vector_width *= 2;
        device->vector_registers /= 2;
        device->pairs_registers = true;
    }
    return device;
}

const device_facts *myc_widen_vectors(recipe *recipe, int64_t channels, int64_t filters)
{
    const device_facts *device = &recipe->device;
    const int64_t width = device->vector_width;
    const bool pays = 4 * round_up(channels, 2 * width) <= 5 * round_up(channels, width) &&
                      myc_register_tile(filters, device, MOST_TILE_ROWS).columns == 2;
    return pays ? myc_pair_registers(recipe) : device;
}

program_spec *myc_lattice_program(recipe *recipe, const char *file, const lattice *lattice)
{
    program_spec *program = myc_conv3d_program(recipe, file, &lattice->problem);
    myc_define_axes(program, "CLASSES", lattice->classes);
    myc_define(program, "VEC", recipe->device.vector_width);
    myc_define(program, "HAS_SHORT_NANS", !lattice->problem.is_scaled);
    return program;
}

bool myc_reads_in_place(const lattice *lattice)
{
    const problem_header *header = &lattice->problem.header;
    const window *window = &lattice->problem.window;
    if (window_is_padded(window, HEIGHT) || window_is_padded(window, WIDTH))
        return false;
    /* The window is only the longest phase's. */
    const bool has_phases = header->phases > 1 && !lattice->problem.is_joined;
    const bool is_gated = header->activation && header->pass == MYCEL_BACKWARD_DATA;
    return header->channels_last && header->dtype == MYCEL_FLOAT32 && !is_gated &&
           volume_of(window->input) <= INT32_MAX && !has_phases;
}

bool myc_lattice_streams(const lattice *lattice, const device_facts *device)
{
    const conv3d_problem *problem = &lattice->problem;
    const int64_t places = problem->is_joined ? problem->batch * volume_of(problem->whole.input)
                                              : conv3d_places(problem);
    return myc_outgrows_cache(places * problem->groups * problem->out_channels, &problem->header,
                              device);
}

register_tile myc_register_tile(int64_t out_channels, const device_facts *device, int64_t most_rows)
{
    const int64_t vectors = ceil_div(out_channels, device->vector_width);
    register_tile best = {};
    double best_cost = 0;
    /* Three vectors would leave a quarter of two panels empty. */
    const int64_t most_columns =
        device->vector_registers == 16 && vectors == 3 ? 3 : device->vector_registers / 8;
    for (int64_t columns = 1; columns <= most_columns; columns++) {
        /* The weights and one input need registers too. */
        const int64_t rows =
            min64((device->vector_registers - columns - 1) / columns, MOST_TILE_ROWS);
        const register_tile tile = {rows, columns, ceil_div(vectors, columns)};
        const double loads_per_fma = (double)(rows + columns) / (double)(rows * columns);
        /* A core does as many loads as multiply-adds, at best. */
        const double cost =
            (double)(tile.panels * columns) * (fmax(1, 1.1 * loads_per_fma) + 0.3 * loads_per_fma);
        if (columns == 1 || cost < best_cost) {
            best = tile;
            best_cost = cost;
        }
    }
    /* Only now, since Winograd and its repair must have the same panels. */
    best.rows = min64(best.rows, most_rows);
    return best;
}

double myc_byte_cycles(double footprint, const device_facts *device)
{
    /* Other work shares the last level, so count on only part of it. */
    const double bytes = footprint <= (double)device->core_cache_bytes  ? 40
                         : footprint <= (double)device->cache_bytes / 3 ? 9
                                                                        : 4;
    return 1 / bytes / (device->is_well_fed ? 1.7 : cycle_length(device));
}

double myc_row_cycles(const lattice *lattice, int64_t length, int64_t spacing,
                      const device_facts *device)
{
    if (lattice->problem.header.channels_last)
        return 25 + 4 * (double)length;
    const double per_vector = spacing == 1 ? 7 : spacing == 2 ? 9 : 20;
    return 25 + per_vector * (double)round_up(length, device->vector_width);
}

double myc_call_cycles(const lattice *lattice, double run_cycles, const device_facts *device)
{
    const conv3d_problem *problem = &lattice->problem;
    if (problem->is_joined || problem->header.phases <= 1)
        return run_cycles + LAUNCH_CYCLES;
    /* Each phase goes through all of the output, and writes only parts. */
    const int64_t outputs =
        problem->batch * volume_of(problem->whole.input) * problem->groups * problem->out_channels;
    const double scattering = myc_outgrows_cache(outputs, &problem->header, device)
                                  ? 2 * (double)outputs / (double)device->compute_units
                                  : 0;
    return (double)problem->header.phases * (run_cycles + LAUNCH_CYCLES) + scattering;
}

double myc_packing_cycles(const lattice *lattice, int64_t packed_bytes, const device_facts *device)
{
    if (!lattice->problem.packs_per_call)
        return 0;
    return (double)packed_bytes *
           (0.1 / cycle_length(device) + myc_byte_cycles((double)packed_bytes, device)) /
           (double)device->compute_units;
}

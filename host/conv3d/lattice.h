/* What the CPU algorithms share: the geometry of cl/conv3d/lattice.cl, the register tile, and the
 * prices that their cost models are written in. */
#ifndef MYCEL_CONV3D_LATTICE_H
#define MYCEL_CONV3D_LATTICE_H

#include "conv3d/problem.h"
#include "runtime/launch.h"

constexpr int MOST_GROUP_CHANNELS = 1 << 15;

typedef struct lattice {
    conv3d_problem problem; /* Restated so that its rows are long and its cells all used. */
    int64_t classes[3];     /* The distance between the outputs of one class. */
    int64_t hop[3];         /* Cells from one of them to the next. */
    int64_t outputs[3];     /* In the longest class. */
    int64_t class_count;    /* Those that have outputs, in the whole batch. */
} lattice;

lattice myc_lattice_of(const conv3d_problem *problem);

/* Why no CPU kernel can take the problem, or NULL. */
const char *myc_lattice_refusal(const lattice *lattice, const device_facts *device);

/* How many boxes of `size` outputs cover the batch. */
int64_t myc_lattice_boxes(const lattice *lattice, const int64_t size[3]);

/* The cells that a box of outputs reads. */
int64_t myc_cells_along(const lattice *lattice, const int64_t size[3], int axis);
int64_t myc_lattice_cells(const lattice *lattice, const int64_t size[3]);

program_spec *myc_lattice_program(recipe *recipe, const char *file, const lattice *lattice);

/* Whether a kernel can take its floats straight from the input, cell by cell. Any padding in depth
 * is for it to step over. */
bool myc_reads_in_place(const lattice *lattice);

/* Whether the output is so large that it should be written past the caches. */
bool myc_lattice_streams(const lattice *lattice, const device_facts *device);

/* Where a vector is half a cache line, a kernel that walks by channel wastes half of each line that
 * it touches, and cannot write past the caches. So this gives the recipe vectors of two registers,
 * unless that pads the `channels` too much; pass 0 if their padding is no matter. Returns the
 * recipe's facts. */
const device_facts *myc_widen_vectors(recipe *recipe, int64_t channels, int64_t filters);

/* The same, whatever the channels. */
const device_facts *myc_pair_registers(recipe *recipe);

/* How many lines a worker lists to fetch ahead. */
static inline int64_t fetch_lines(const device_facts *device)
{
    return device->core_cache_bytes / LINE_BYTES;
}

/* What their list takes of the worker's memory. */
static inline int64_t fetch_vectors(const device_facts *device)
{
    return (2 * fetch_lines(device) + 16) / device->vector_width + 1;
}

/* As in cl/conv3d/destination.cl. */
#define LATTICE_ARGS(lattice, operands, packed, device)                                            \
    CONV_ARGS(&(lattice)->problem, operands, packed), int_arg(myc_lattice_streams(lattice, device))

/* The vectors that hold all groups, as in cl/conv3d/lane_groups.cl. */
static inline int64_t lane_blocks(const conv3d_problem *problem, const device_facts *device)
{
    return ceil_div(problem->groups,
                    device->vector_width / max64(problem->in_channels, problem->out_channels));
}

constexpr int MOST_TILE_ROWS = 12;

typedef struct register_tile {
    int64_t rows, columns; /* Positions, and vectors of output channels. */
    int64_t panels;        /* How many of them cover a group's output channels. */
} register_tile;

register_tile myc_register_tile(int64_t out_channels, const device_facts *device,
                                int64_t most_rows);

/* Prices in core cycles. They are typical of AVX2 and AVX-512 server cores, and only need to rank
 * the candidates. */
constexpr int LAUNCH_CYCLES = 40000;

/* One vector's, in the register tile. */
static inline double fma_cycles(const device_facts *device)
{
    return device->is_well_fed ? 0.65 : 0.55;
}

/* With paired registers a model counts in double cycles, and its total is converted at the end. A
 * little less than double: a pair shares its loop and its addresses. */
static inline double cycle_length(const device_facts *device)
{
    return device->pairs_registers ? 1.85 : 1;
}

/* To bring one byte to a core, out of `footprint` bytes that are read over and over. */
double myc_byte_cycles(double footprint, const device_facts *device);

/* To gather or scatter a row of `length` vectors. */
double myc_row_cycles(const lattice *lattice, int64_t length, int64_t spacing,
                      const device_facts *device);

/* A whole call, from the cycles of one run: a phased gradient has several. */
double myc_call_cycles(const lattice *lattice, double run_cycles, const device_facts *device);

/* To write the packed weights, if each call does. */
double myc_packing_cycles(const lattice *lattice, int64_t packed_bytes, const device_facts *device);

#endif

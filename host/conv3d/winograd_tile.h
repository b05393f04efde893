/* The host's side of cl/conv3d/winograd_tile.cl and winograd_cells.cl. */
#ifndef MYCEL_CONV3D_WINOGRAD_TILE_H
#define MYCEL_CONV3D_WINOGRAD_TILE_H

#include "conv3d/lattice.h"

constexpr int MOST_POINTS = 6; /* Along an axis. More break the accuracy contract. */
constexpr int TILE_SIZES = 5 * 5 * 5;

typedef struct winograd_tile {
    int64_t size[3], points[3], folds[3];
    int64_t channels; /* Folded. */
    int64_t run;      /* The most tiles gathered at once. */
} winograd_tile;

/* Each size that a tile could have, by a number below TILE_SIZES. */
void myc_tile_size(int64_t number, int64_t size[3]);

/* A size of 1 leaves its axis untransformed. */
winograd_tile myc_winograd_tile(const lattice *lattice, const int64_t size[3]);

/* By the window, and by the first three of the settings' `pins`. */
bool myc_tile_is_allowed(const lattice *lattice, const int64_t *pins, const int64_t size[3]);

/* A worker's memory for a run's cells. */
int64_t myc_patch_vectors(const winograd_tile *tile, const device_facts *device);

/* To gather and transform one tile's vector of channels, in a run of `run` tiles. */
double myc_input_cycles(const lattice *lattice, const device_facts *device,
                        const winograd_tile *tile, int64_t run);

program_spec *myc_winograd_program(recipe *recipe, const char *file, const lattice *lattice,
                                   const winograd_tile *tile);

#endif

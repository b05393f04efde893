/* How the CPU's dense weight gradients share out their work: by parts of the outputs, and slices of
 * the filters and of the input's channels. */
#ifndef MYCEL_CONV3D_WEIGHT_SLICES_H
#define MYCEL_CONV3D_WEIGHT_SLICES_H

#include "conv3d/lattice.h"
#include "conv3d/weight_parts.h"

/* Their settings, after a tile's depth, height and width. */
enum {
    BLOCK = 3, /* The tiles summed in registers. */
    PARTS,
    FILTER_SLICES,
    CHANNEL_SLICES,
    SETTING_COUNT
};
constexpr int MOST_BLOCK = 256;
constexpr int SUMMED_BLOCKS = 32;

typedef struct slicing_price {
    double cycles;
    int64_t workspace; /* In vectors, for all workers. */
} slicing_price;

typedef struct slicing_search {
    const lattice *lattice;
    const int64_t *pins;
    const int64_t *tile;
    int64_t block;    /* Unless it is pinned. */
    int64_t pieces;   /* What a part is made of, and so the most that there can be. */
    int64_t channels; /* Folded. */
    slicing_price (*price)(const lattice *, const device_facts *, const int64_t *settings);
} slicing_search;

/* Gives `best` the settings, cost and workspace of any slicing that is cheaper than its own. */
void myc_search_slicings(const slicing_search *search, recipe *best);

#endif

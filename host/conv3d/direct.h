/* The direct CPU kernel as a part of a recipe: on its own, or to repair Winograd's output. */
#ifndef MYCEL_CONV3D_DIRECT_H
#define MYCEL_CONV3D_DIRECT_H

#include "conv3d/lattice.h"

/* What it takes of a recipe. The rest is free for Winograd. */
enum {
    DIRECT_PACK,
    DIRECT_RUN,
    DIRECT_KERNELS
};
enum {
    DIRECT_WORKSPACE,
    DIRECT_REGIONS
};

typedef struct direct_layout {
    int64_t box[3];
    int64_t slices; /* Of a group's output channels. */
    double cost;
} direct_layout;

/* The cheapest layout that follows `pins` (box, then slices) and needs at most `budget` bytes of
 * workspace. Its cost is infinite if there is none. */
direct_layout myc_direct_choose(const lattice *lattice, const device_facts *device,
                                const int64_t pins[4], int64_t budget);

int64_t myc_direct_packed_bytes(const lattice *lattice, const device_facts *device);

/* Adds the kernels and the workspace. Its packed weights come first in the recipe's. */
void myc_direct_add(recipe *recipe, const lattice *lattice, const device_facts *device,
                    const direct_layout *layout, bool repairs);

void myc_direct_pack(launcher *launcher, const lattice *lattice, const device_facts *device,
                     const conv3d_operands *operands);

/* The thresholds that Winograd left in a scratch region, for the same slices. */
typedef struct guard_verdicts {
    int region;
    const int64_t *tile;
} guard_verdicts;

/* `guard` is NULL to compute every output. */
void myc_direct_launch(launcher *launcher, const lattice *lattice, const device_facts *device,
                       const direct_layout *layout, const conv3d_operands *operands,
                       const guard_verdicts *guard);

#endif

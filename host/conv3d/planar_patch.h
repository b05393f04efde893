/* The host's side of cl/conv3d/planar_patch.cl. */
#ifndef MYCEL_CONV3D_PLANAR_PATCH_H
#define MYCEL_CONV3D_PLANAR_PATCH_H

#include "conv3d/lattice.h"

/* One channel's. */
typedef struct planar_patch {
    int64_t cells[3]; /* Of a phase, with whole vectors in each row. */
    int64_t phases;
    int64_t phase_step; /* In floats. It is an odd number of vectors, to spread over the cache. */
} planar_patch;

static inline planar_patch planar_patch_of(const lattice *lattice, const int64_t box[3],
                                           const device_facts *device)
{
    const int64_t *kernel = lattice->problem.window.kernel;
    const int64_t width = device->vector_width;
    planar_patch patch = {{box[DEPTH], box[HEIGHT], round_up(box[WIDTH], width)}, 1};
    for (int axis = 0; axis < 3; axis++) {
        patch.cells[axis] += (kernel[axis] - 1) / lattice->hop[axis];
        patch.phases *= min64(lattice->hop[axis], kernel[axis]);
    }
    patch.cells[WIDTH] = round_up(patch.cells[WIDTH], width);
    patch.phase_step = (volume_of(patch.cells) / width | 1) * width;
    return patch;
}

/* To fill it. */
static inline double planar_patch_cycles(const lattice *lattice, const planar_patch *patch,
                                         const device_facts *device)
{
    const int64_t spacing = lattice->problem.window.stride[WIDTH] * lattice->classes[WIDTH];
    const double row_vectors = (double)patch->cells[WIDTH] / (double)device->vector_width;
    return (double)(patch->phases * patch->cells[DEPTH] * patch->cells[HEIGHT]) *
           (10 + row_vectors * (spacing <= 2 ? 3 + (double)spacing : 20));
}

#endif

/* The packed forms of a layer's weights. The context's lock guards them. */
#ifndef MYCEL_CONV3D_PACKINGS_H
#define MYCEL_CONV3D_PACKINGS_H

#include "runtime/plan.h"

constexpr int MAX_PACKINGS = 6;

typedef struct packing {
    cl_mem buffer; /* NULL in an unused slot. */
    uint64_t format;
    int64_t bytes;
    bool is_current;
} packing;

/* Moves the plan's packing to the front, and gives it a buffer. The last may be dropped for it. */
mycel_status myc_packing_for(const mycel_context *context, const plan *plan,
                             packing packings[MAX_PACKINGS]);

#endif

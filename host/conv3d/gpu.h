/* What the GPU algorithms share. They run on any device. */
#ifndef MYCEL_CONV3D_GPU_H
#define MYCEL_CONV3D_GPU_H

#include "conv3d/problem.h"

/* No GPU has a cost model, so an algorithm's cost is its rank. */
typedef enum gpu_rank {
    RANK_OWN_SHAPE = 1, /* Depthwise and thin inputs, on their kernels. */
    RANK_WINOGRAD,
    RANK_GEMM,
    RANK_NEXT_BEST,
    RANK_LAST
} gpu_rank;

static inline double cost_of_rank(gpu_rank rank, const device_facts *device)
{
    return (device->is_cpu ? FOREIGN_COST : 1) * (double)rank;
}

/* Even a small layer must give every compute unit of a large GPU some work. */
constexpr int LEAST_WORK_GROUPS = 64;

/* Why a kernel with 32-bit coordinates and one work-item's sum over all terms cannot take the
 * problem, or NULL. */
const char *myc_gpu_refusal(const conv3d_problem *problem);

/* The kernel that packs cl/conv3d/term_weights.cl's matrix. */
enum {
    PACK_TERMS,
    FIRST_FREE_KERNEL
};

/* Adds a program that includes that file, and its packing, for tiles of these sizes. */
program_spec *myc_add_term_program(recipe *recipe, const char *file, const conv3d_problem *problem,
                                   int64_t tile_terms, int64_t tile_filters);

enqueue_fn myc_pack_terms;

/* As in cl/conv3d/unfold.cl. */
#define UNFOLD_ARGS(operands, group, first_term, terms)                                            \
    index_arg((operands)->phase.before[DEPTH]), index_arg((operands)->phase.before[HEIGHT]),       \
        index_arg((operands)->phase.before[WIDTH]), int_arg(group), index_arg(first_term),         \
        int_arg(terms)

/* Places by terms, times terms by filters. Weights have filters as their faster index. The other
 * two matrices have places as theirs in the channels-first layout only. */
typedef struct place_product {
    int64_t places, filters, terms, batch;
    device_span inputs, weights;
    int64_t input_step;     /* Along the inputs' slower index; 0 if they are dense. */
    int product, temporary; /* Scratch regions. */
    bool accumulate;
} place_product;

void myc_multiply_places(launcher *launcher, const conv3d_problem *problem,
                         const place_product *product);

#endif

/* A checked conv3d problem, and the algorithms that solve it. */
#ifndef MYCEL_CONV3D_PROBLEM_H
#define MYCEL_CONV3D_PROBLEM_H

#include "runtime/launch.h"
#include "runtime/window.h"

#include <mycel/conv3d.h>

/* Each pass is stated as an ordinary convolution, or as its weight gradient. */
typedef struct conv3d_problem {
    problem_header header;
    window window; /* In a flipped problem, the longest phase's. */
    int64_t batch;
    int64_t groups;
    int64_t in_channels, out_channels; /* Of one group. */
    int64_t packs_per_call;            /* No layer keeps the packed weights. */
    int64_t is_scaled;                 /* By a folded batch norm. */

    /* The convolution that the caller's is, or is the transpose of. */
    window whole;
    int64_t is_transposed;
    int64_t is_flipped; /* It runs from that one's output to its input: see phases.h. */
    int64_t is_joined;  /* And each window gives the outputs of all phases. */
} conv3d_problem;

/* One run of a recipe. A problem that is not flipped has one. */
typedef struct conv3d_phase {
    int64_t taps[3], before[3];
    int64_t missing[3]; /* How many fewer outputs it has than the longest. */
    bool is_empty;
    int64_t first_weight, first_output; /* In elements. */
} conv3d_phase;

typedef struct conv3d_operands {
    const mycel_tensor *input;
    const mycel_tensor *weight; /* In a weight gradient, that gradient. */
    const mycel_tensor *bias;   /* May be NULL. */
    const mycel_tensor *output; /* In a weight gradient, its gradient. */
    const mycel_tensor *twin;   /* The residual, the saved output, or NULL. */
    cl_mem scales;
    bool accumulate;
    conv3d_phase phase;
} conv3d_operands;

extern const operation myc_conv3d_operation, myc_conv3d_weight_operation, myc_conv3d_fill_operation;
extern const algorithm myc_conv3d_gemm, myc_conv3d_direct, myc_conv3d_joined, myc_conv3d_winograd,
    myc_conv3d_planar, myc_conv3d_pointwise, myc_conv3d_lanewise, myc_conv3d_depthwise,
    myc_conv3d_thin, myc_conv3d_winograd_gemm, myc_conv3d_implicit_local,
    myc_conv3d_implicit_cached;
extern const algorithm myc_weight_winograd, myc_weight_direct, myc_weight_swapped,
    myc_weight_pointwise, myc_weight_lanewise, myc_weight_split, myc_weight_gemm;

static inline const operation *conv3d_operation(mycel_pass pass)
{
    return pass == MYCEL_BACKWARD_WEIGHT ? &myc_conv3d_weight_operation : &myc_conv3d_operation;
}

/* The problem of one pass, but for its dtype, and the shape of the forward pass's output. */
mycel_status myc_conv3d_problem(const mycel_conv3d_params *params, mycel_pass pass,
                                const mycel_shape *input, const mycel_shape *weight,
                                conv3d_problem *problem, mycel_shape *output);

/* Checks all that does not depend on the input. `bias` may be NULL. */
mycel_status myc_conv3d_check_weights(const mycel_conv3d_params *params, const mycel_tensor *weight,
                                      const mycel_tensor *bias);

/* Of the forward pass's output, once the weight has been checked. */
int64_t myc_conv3d_output_channels(const mycel_conv3d_params *params, const mycel_shape *weight);

/* Makes `file` the recipe's next program, with the defines of cl/conv3d/operands.cl. */
program_spec *myc_conv3d_program(recipe *recipe, const char *file, const conv3d_problem *problem);

/* As in cl/conv3d/operands.cl and weights.cl. */
#define SHAPE_ARGS(problem, operands)                                                              \
    tensor_arg((operands)->twin), axes_arg((problem)->window.input),                               \
        axes_arg((problem)->window.output), axes_arg((operands)->phase.missing),                   \
        axes_arg((operands)->phase.before), axes_arg((operands)->phase.taps),                      \
        int_arg((problem)->batch)
#define CONV_ARGS(problem, operands, packed)                                                       \
    tensor_arg((operands)->input), span_arg(packed), tensor_arg((operands)->bias),                 \
        buffer_arg((operands)->scales),                                                            \
        span_arg(span_after(myc_tensor_span((operands)->output), (operands)->phase.first_output)), \
        axes_arg((problem)->is_flipped ? (problem)->whole.input : (problem)->whole.output),        \
        SHAPE_ARGS(problem, operands)
#define WEIGHT_ARGS(operands)                                                                      \
    span_arg(span_after(myc_tensor_span((operands)->weight), (operands)->phase.first_weight)),     \
        axes_arg((operands)->phase.taps)
#define PACK_ARGS(launcher, operands) WEIGHT_ARGS(operands), span_arg(myc_packed_span(launcher))

static inline int64_t conv3d_taps(const conv3d_problem *problem)
{
    return volume_of(problem->window.kernel);
}

static inline bool conv3d_is_pointwise(const conv3d_problem *problem)
{
    for (int axis = 0; axis < 3; axis++)
        if (!window_is_pointwise(&problem->whole, axis))
            return false;
    return true;
}

/* The products in one output's sum. */
static inline int64_t conv3d_terms(const conv3d_problem *problem)
{
    return problem->in_channels * conv3d_taps(problem);
}

/* Output positions in the whole batch. */
static inline int64_t conv3d_places(const conv3d_problem *problem)
{
    return problem->batch * volume_of(problem->window.output);
}

#endif

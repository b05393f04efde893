/* A checked max pooling problem, and the algorithms that solve it. */
#ifndef MYCEL_MAXPOOL_PROBLEM_H
#define MYCEL_MAXPOOL_PROBLEM_H

#include "runtime/launch.h"
#include "runtime/window.h"

#include <mycel/maxpool.h>

typedef struct maxpool_problem {
    problem_header header;
    window window;
    int64_t batch, channels;
    int64_t ceil_mode, return_indices;
} maxpool_problem;

typedef struct maxpool_operands {
    const mycel_tensor *input;
    const mycel_tensor *output;  /* Or the input's gradient. */
    const mycel_tensor *indices; /* May be NULL. */
    const mycel_tensor *output_gradient;
} maxpool_operands;

extern const operation myc_maxpool_operation, myc_maxpool_gradient_operation;
extern const algorithm myc_maxpool_flat, myc_maxpool_planes, myc_maxpool_planes_gradient,
    myc_maxpool_vector, myc_maxpool_sweeps, myc_maxpool_bands, myc_maxpool_simple;

static inline bool is_gradient(const maxpool_problem *problem)
{
    return problem->header.pass != MYCEL_FORWARD;
}

static inline const operation *maxpool_operation(mycel_pass pass)
{
    return pass == MYCEL_FORWARD ? &myc_maxpool_operation : &myc_maxpool_gradient_operation;
}

constexpr int MOST_SPAN = 128; /* Of a window whose columns stay in registers. */
constexpr int LONGEST_RUN = 4; /* As in cl/common/writer.cl. */

/* The CPU algorithms' costs are ranks, and the earliest of the preferred ones runs. */
enum {
    PREFERRED,
    SECOND_BEST,
    THIRD_BEST
};

/* Why no CPU kernel can take the problem, or NULL. */
const char *myc_maxpool_cpu_refusal(const maxpool_problem *problem, const device_facts *device);

/* Makes `file` the recipe's next program, with the window's defines and VEC. */
program_spec *myc_maxpool_cpu_program(recipe *recipe, const char *file,
                                      const maxpool_problem *problem);

/* Whether vectors can run across the cells of a row, and not just within one. */
bool myc_maxpool_runs_along_rows(const maxpool_problem *problem, const device_facts *device);

/* The `run` of a forward kernel that needs no scratch. */
void myc_maxpool_run_threads(launcher *launcher, const void *opaque, const recipe *recipe,
                             const void *tensors);

/* The most windows over one cell. */
static inline int64_t cover_of(const window *window, int axis)
{
    return ceil_div(window_span(window, axis), window->stride[axis]);
}

/* Checks the parameters and the input's shape, for an operator with this many axes. */
mycel_status myc_maxpool_problem(const mycel_maxpool_params *params, int axes, mycel_pass pass,
                                 const mycel_shape *input, maxpool_problem *problem,
                                 mycel_shape *output);

static inline int64_t maxpool_outputs(const maxpool_problem *problem)
{
    return problem->batch * problem->channels * volume_of(problem->window.output);
}

static inline int64_t maxpool_inputs(const maxpool_problem *problem)
{
    return problem->batch * problem->channels * volume_of(problem->window.input);
}

/* The elements from one cell to the next. */
static inline int64_t cell_pitch(const maxpool_problem *problem)
{
    return problem->header.channels_last ? problem->channels : 1;
}

/* Whether a CPU's stores should go past its caches. */
static inline kernel_arg streams_arg(const maxpool_problem *problem, const device_facts *device)
{
    const int64_t written =
        is_gradient(problem) ? maxpool_inputs(problem) : maxpool_outputs(problem);
    return int_arg(myc_outgrows_cache(written, &problem->header, device));
}

/* As in cl/maxpool/window.cl. */
#define GRADIENT_ARGS(operands)                                                                    \
    tensor_arg((operands)->output_gradient), tensor_arg((operands)->indices)
#define MAXPOOL_ARGS(problem, operands)                                                            \
    tensor_arg((operands)->input), tensor_arg((operands)->output),                                 \
        axes_arg((problem)->window.input), axes_arg((problem)->window.output),                     \
        axes_arg((problem)->window.before), int_arg((problem)->batch),                             \
        int_arg((problem)->channels)

#endif

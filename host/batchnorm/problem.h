/* A checked batch norm problem, and the algorithms that solve it. */
#ifndef MYCEL_BATCHNORM_PROBLEM_H
#define MYCEL_BATCHNORM_PROBLEM_H

#include "runtime/launch.h"
#include "runtime/window.h"

#include <mycel/batchnorm.h>

constexpr int PARAMETER_COUNT = 4;

typedef struct batchnorm_problem {
    problem_header header;
    int64_t axes;
    int64_t batch, channels, size[3];
    int64_t uses_batch_statistics;
} batchnorm_problem;

/* With no parameters or table, it only gives the gradients of beta and the residual. */
typedef struct batchnorm_operands {
    const mycel_tensor *input;
    const mycel_tensor *output;         /* Or the input's gradient, which may be NULL. */
    const mycel_tensor *twin;           /* The residual, the saved output, or NULL. */
    cl_mem parameters[PARAMETER_COUNT]; /* In the order of mycel_batchnorm_parameter. */
    cl_mem table;                       /* See cl/batchnorm/table.cl. */
    double eps, momentum;
    const mycel_tensor *output_gradient;
    mycel_batchnorm_gradients gradients;
} batchnorm_operands;

extern const operation myc_batchnorm_operation;
extern const algorithm myc_batchnorm_vector, myc_batchnorm_simple;

/* Checks all but the initializers. */
mycel_status myc_batchnorm_check_params(const mycel_batchnorm_params *params);

bool myc_uses_batch_statistics(const mycel_batchnorm_params *params, bool training);

/* Checks the input's description, but not its buffer. */
mycel_status myc_batchnorm_problem(const mycel_batchnorm_params *params, int axes, mycel_pass pass,
                                   bool training, const mycel_tensor *input,
                                   batchnorm_problem *problem);

/* Positions in the whole batch. */
static inline int64_t batchnorm_places(const batchnorm_problem *problem)
{
    return problem->batch * volume_of(problem->size);
}

#endif

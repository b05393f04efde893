/* The host's side of cl/batchnorm/moments.cl and table.cl, which both algorithms share. */
#ifndef MYCEL_BATCHNORM_MOMENTS_H
#define MYCEL_BATCHNORM_MOMENTS_H

#include "batchnorm/problem.h"

/* Kernels. */
enum {
    CONCLUDE,
    MEASURE,
    WRITE,
    JOIN
};

/* The scratch region. */
enum {
    PARTS
};

/* For one part of every channel. */
static inline int64_t moments_bytes(const batchnorm_problem *problem)
{
    return problem->channels * 6 * (int64_t)sizeof(float);
}

static inline int64_t table_floats(int64_t channels)
{
    return 4 * (channels + 80);
}

static inline bool may_measure(const batchnorm_problem *problem)
{
    return problem->uses_batch_statistics || problem->header.pass != MYCEL_FORWARD;
}

static inline bool must_measure(const batchnorm_problem *problem,
                                const batchnorm_operands *operands)
{
    return problem->uses_batch_statistics || operands->gradients.gamma || operands->gradients.beta;
}

static inline program_spec *add_norm_program(recipe *recipe, const char *file,
                                             const batchnorm_problem *problem)
{
    program_spec *program = myc_add_program(recipe, file, &problem->header);
    myc_define(program, "USES_BATCH", problem->uses_batch_statistics);
    return program;
}

#define INPUT_ARGS(problem, operands)                                                              \
    tensor_arg((operands)->input), tensor_arg((operands)->output_gradient),                        \
        tensor_arg((operands)->twin), int_arg((problem)->batch), int_arg((problem)->channels),     \
        index_arg(volume_of((problem)->size))

#define PARAMETER_ARGS(operands)                                                                   \
    buffer_arg((operands)->table), buffer_arg((operands)->parameters[MYCEL_GAMMA]),                \
        buffer_arg((operands)->parameters[MYCEL_BETA]),                                            \
        buffer_arg((operands)->parameters[MYCEL_MOVING_MEAN]),                                     \
        buffer_arg((operands)->parameters[MYCEL_MOVING_VARIANCE]),                                 \
        tensor_arg((operands)->gradients.gamma), tensor_arg((operands)->gradients.beta),           \
        float_arg((operands)->eps), float_arg((operands)->momentum),                               \
        float_arg(1 - (operands)->momentum), int_arg((operands)->gradients.accumulate)

static inline void launch_conclude(launcher *launcher, const batchnorm_problem *problem,
                                   const batchnorm_operands *operands, int64_t parts)
{
    LAUNCH(launcher, CONCLUDE, problem->channels, PARAMETER_ARGS(operands),
           scratch_arg(launcher, PARTS), int_arg(parts), int_arg(problem->channels));
}

#endif

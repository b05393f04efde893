/* What all operators' problems have in common: the pass, the fusion, and their text. */
#ifndef MYCEL_RUNTIME_HEADER_H
#define MYCEL_RUNTIME_HEADER_H

#include "runtime/algorithm.h"

/* In the order of their enums. */
#define PLANE_LAYOUTS "NCHW|NHWC"
#define VOLUME_LAYOUTS "NCDHW|NDHWC"
#define LAYOUTS(axes) ((axes) == 2 ? PLANE_LAYOUTS : VOLUME_LAYOUTS)
#define PASSES "forward|backward-data|backward-weight"
#define ACTIVATIONS "none|relu|relu6|leaky-relu"

constexpr double DEFAULT_SLOPE = 0.2;

mycel_status myc_check_pass(mycel_pass pass);

/* Checks both. A gradient does not depend on whether there was a residual. */
mycel_status myc_header_set(problem_header *header, mycel_pass pass, const mycel_fusion *fusion);

/* That a forward call has a residual, like `output`, exactly when its fusion does. */
mycel_status myc_check_residual(const mycel_fusion *fusion, const mycel_tensor *residual,
                                const mycel_tensor *output);

/* That a backward call has the saved output if its fusion needs it, and that the three are like
 * `expected`. *output becomes NULL if it is not needed. */
mycel_status myc_check_output_gradient(const mycel_fusion *fusion, const mycel_tensor *expected,
                                       const mycel_tensor **output,
                                       const mycel_tensor *output_gradient,
                                       const mycel_tensor *residual_gradient);

/* Appends the options that are not the defaults. */
void myc_describe_header(const problem_header *header, int axes, char *text, size_t capacity);

#endif

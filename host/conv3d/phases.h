/* An input gradient as ordinary convolutions.
 *
 * Along an axis, the inputs that lie a stride apart are all fed by the same taps. They make a
 * "phase", whose gradient is a convolution of stride 1 over the output's gradient, with those taps
 * in reverse. All phases run one recipe, planned for the longest, unless an algorithm joins them.
 */
#ifndef MYCEL_CONV3D_PHASES_H
#define MYCEL_CONV3D_PHASES_H

#include "conv3d/problem.h"

/* Turns the problem of the whole convolution into that of its input gradient. */
void myc_flip(conv3d_problem *problem);

/* Restates a flipped problem with no dilation, so that each window gives a block of outputs: one
 * for each phase or gap. It has one run, phase 0. */
conv3d_problem myc_join_phases(const conv3d_problem *flipped);

/* The size of those blocks, which is 1 in any other problem. */
int64_t myc_joined(const conv3d_problem *problem, int axis);

/* Where the first block starts: at 0, or before the tensor. */
int64_t myc_joined_shift(const conv3d_problem *problem, int axis);

/* `number` is below the header's count of phases, or 0. */
conv3d_phase myc_phase(const conv3d_problem *problem, int64_t number);

/* Whether some outputs are in no phase. */
bool myc_leaves_gaps(const conv3d_problem *problem);

/* The distance between a phase's outputs. */
int64_t myc_spread(const conv3d_problem *problem, int axis);

/* Over the phases. */
double myc_mean_taps(const conv3d_problem *problem, int axis);

/* Of the longest phase's taps, on average. */
double myc_live_share(const conv3d_problem *problem);

/* In any phase. */
int64_t myc_fewest_taps(const conv3d_problem *problem, int axis);

/* Defines FLIPPED, and WHOLE, TAP_STEP, FEWEST and SPREAD for each axis. */
void myc_define_phases(program_spec *program, const conv3d_problem *problem);

#endif

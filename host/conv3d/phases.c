#include "conv3d/phases.h"

static int64_t flipped_stride(const conv3d_problem *problem, int axis)
{
    return problem->is_flipped ? problem->whole.stride[axis] : 1;
}

int64_t myc_spread(const conv3d_problem *problem, int axis)
{
    return problem->is_joined ? 1 : flipped_stride(problem, axis);
}

int64_t myc_joined(const conv3d_problem *problem, int axis)
{
    return problem->is_joined ? flipped_stride(problem, axis) : 1;
}

/* From one tap of a phase to the next. Past the kernel's size, it makes no difference. */
static int64_t tap_step(const conv3d_problem *problem, int axis)
{
    const int64_t stride = flipped_stride(problem, axis);
    return min64(stride / gcd64(stride, problem->whole.dilation[axis]),
                 problem->whole.kernel[axis]);
}

double myc_mean_taps(const conv3d_problem *problem, int axis)
{
    return (double)problem->whole.kernel[axis] / (double)tap_step(problem, axis);
}

double myc_live_share(const conv3d_problem *problem)
{
    double taps = 1;
    for (int axis = 0; axis < 3; axis++)
        taps *= myc_mean_taps(problem, axis);
    return taps / (double)conv3d_taps(problem);
}

int64_t myc_fewest_taps(const conv3d_problem *problem, int axis)
{
    return problem->whole.kernel[axis] / tap_step(problem, axis);
}

typedef struct axis_phase {
    int64_t taps, kept, before;
    int64_t last_tap, first_output;
} axis_phase;

static axis_phase phase_along(const conv3d_problem *problem, int axis, int64_t first_tap)
{
    const window *whole = &problem->whole;
    const int64_t stride = whole->stride[axis];
    const int64_t step = tap_step(problem, axis);
    axis_phase phase = {.taps = ceil_div(whole->kernel[axis] - first_tap, step)};
    phase.last_tap = first_tap + (phase.taps - 1) * step;

    /* Where the first window's last tap falls. */
    const int64_t reach = phase.last_tap * whole->dilation[axis] - whole->before[axis];
    phase.first_output = (reach % stride + stride) % stride;
    phase.before = (reach - phase.first_output) / stride;
    phase.kept = ceil_div(max64(whole->input[axis] - phase.first_output, 0), stride);
    return phase;
}

/* The padding that the window's other sizes leave. */
static void pad_after(window *window, int axis)
{
    window->after[axis] = max64(window->output[axis] + window_span(window, axis) - 1 -
                                    window->input[axis] - window->before[axis],
                                0);
}

void myc_flip(conv3d_problem *problem)
{
    const window *whole = &problem->whole;
    window *window = &problem->window;
    const int64_t filters = problem->in_channels;
    problem->in_channels = problem->out_channels;
    problem->out_channels = filters;
    problem->is_flipped = true;
    problem->header.phases = 1;
    for (int axis = 0; axis < 3; axis++) {
        const axis_phase longest = phase_along(problem, axis, 0);
        problem->header.phases *= tap_step(problem, axis);
        window->input[axis] = whole->output[axis];
        window->output[axis] = ceil_div(whole->input[axis], whole->stride[axis]);
        window->kernel[axis] = longest.taps;
        window->stride[axis] = 1;
        window->dilation[axis] =
            whole->dilation[axis] / gcd64(whole->stride[axis], whole->dilation[axis]);
        window->before[axis] = longest.before;
        pad_after(window, axis);
    }
}

/* Where the taps that meet a window's first cell start to fall, if that is the input's first. */
static int64_t joined_reach(const window *whole, int axis)
{
    return max64(whole->kernel[axis] - whole->stride[axis], 0) - whole->before[axis];
}

int64_t myc_joined_shift(const conv3d_problem *problem, int axis)
{
    const int64_t stride = myc_joined(problem, axis);
    return -((-joined_reach(&problem->whole, axis) % stride + stride) % stride);
}

conv3d_problem myc_join_phases(const conv3d_problem *flipped)
{
    conv3d_problem problem = *flipped;
    const window *whole = &problem.whole;
    problem.is_joined = true;
    for (int axis = 0; axis < 3; axis++) {
        const int64_t shift = myc_joined_shift(&problem, axis);
        problem.window.before[axis] = (joined_reach(whole, axis) - shift) / whole->stride[axis];
        problem.window.output[axis] = ceil_div(whole->input[axis] - shift, whole->stride[axis]);
        pad_after(&problem.window, axis);
    }
    return problem;
}

conv3d_phase myc_phase(const conv3d_problem *problem, int64_t number)
{
    const window *whole = &problem->whole;
    const window *window = &problem->window;
    conv3d_phase phase = {};
    for (int axis = 0; axis < 3; axis++) {
        axis_phase along = {window->kernel[axis], window->output[axis], window->before[axis]};
        if (problem->is_flipped && !problem->is_joined)
            along = phase_along(problem, axis, number % tap_step(problem, axis));
        number /= tap_step(problem, axis);
        phase.taps[axis] = along.taps;
        phase.missing[axis] = window->output[axis] - along.kept;
        phase.is_empty |= along.kept == 0;
        phase.before[axis] = along.before;
        phase.first_weight = phase.first_weight * whole->kernel[axis] + along.last_tap;
        phase.first_output =
            phase.first_output * whole->input[axis] + (along.kept > 0 ? along.first_output : 0);
    }
    if (problem->header.channels_last)
        phase.first_output *= problem->groups * problem->out_channels;
    return phase;
}

bool myc_leaves_gaps(const conv3d_problem *problem)
{
    for (int axis = 0; axis < 3; axis++)
        if (tap_step(problem, axis) < myc_spread(problem, axis))
            return true;
    return false;
}

void myc_define_phases(program_spec *program, const conv3d_problem *problem)
{
    int64_t steps[3];
    int64_t fewest[3];
    int64_t spreads[3];
    for (int axis = 0; axis < 3; axis++) {
        steps[axis] = tap_step(problem, axis);
        fewest[axis] = myc_fewest_taps(problem, axis);
        spreads[axis] = myc_spread(problem, axis);
    }
    myc_define(program, "FLIPPED", problem->is_flipped);
    myc_define_axes(program, "WHOLE", problem->whole.kernel);
    myc_define_axes(program, "TAP_STEP", steps);
    myc_define_axes(program, "FEWEST", fewest);
    myc_define_axes(program, "SPREAD", spreads);
}

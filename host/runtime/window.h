/* A window that slides over a volume: the rules that convolution and pooling share. */
#ifndef MYCEL_RUNTIME_WINDOW_H
#define MYCEL_RUNTIME_WINDOW_H

#include "runtime/algorithm.h"

enum {
    DEPTH,
    HEIGHT,
    WIDTH
};

/* A 2-D operator has depth 1. */
typedef struct window {
    int64_t axes; /* 2 or 3. */
    int64_t pad_mode;
    int64_t input[3], output[3];
    int64_t kernel[3], stride[3], dilation[3];
    int64_t before[3], after[3]; /* Padding. */
} window;

static inline int64_t window_span(const window *window, int axis)
{
    return window->dilation[axis] * (window->kernel[axis] - 1) + 1;
}

static inline bool window_is_padded(const window *window, int axis)
{
    return window->before[axis] > 0 || window->after[axis] > 0;
}

static inline bool window_is_pointwise(const window *window, int axis)
{
    return window->kernel[axis] == 1 && window->stride[axis] == 1 && window->before[axis] == 0 &&
           window->output[axis] == window->input[axis];
}

/* Checks a list of one value or one for each axis, all at least `least`, and spreads it over three
 * axes. A depth that the operator lacks gets `least`. */
mycel_status myc_expand_list(const char *name, const mycel_list *list, int axes, int64_t least,
                             int64_t values[3]);

/* Sets pad_mode, before and after. With `per_side`, a list may give each side of each axis. */
mycel_status myc_window_set_padding(window *window, mycel_pad_mode mode, const mycel_list *padding,
                                    bool per_side);

/* Works out `output`, and the padding of `same`, from all the other members. */
mycel_status myc_window_resolve(window *window, bool ceil_mode);

/* Whether padded coordinates pass what 32-bit indices can hold. */
bool myc_window_is_wide(const window *window);

/* Reads the channels and the spatial sizes from the last `axes` + 1 sizes of a shape. */
void myc_split_shape(const mycel_shape *shape, int axes, bool channels_last, int64_t *channels,
                     int64_t sizes[3]);

/* The reverse, behind a batch. */
mycel_shape myc_join_shape(int64_t batch, int axes, bool channels_last, int64_t channels,
                           const int64_t sizes[3]);

/* Appends " --option 1,2,2", or one value if all are equal, or nothing if all are `usual`. */
void myc_describe_axes(const char *option, const int64_t values[3], int axes, int64_t usual,
                       char *text, size_t capacity);

/* Appends the stride, pad mode, padding and dilation that are not the defaults. */
void myc_describe_window(const window *window, char *text, size_t capacity);

/* Defines KERNEL, STRIDE and DILATION for each axis. */
void myc_define_window(program_spec *program, const window *window);

#endif

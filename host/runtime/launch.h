/* How an algorithm describes its launches. After the first failure a launcher ignores the rest and
 * keeps the status, so the algorithm needs no error paths. */
#ifndef MYCEL_RUNTIME_LAUNCH_H
#define MYCEL_RUNTIME_LAUNCH_H

#include "runtime/algorithm.h"

/* Elements in a tensor, a scratch region or the packed weights. */
typedef struct device_span {
    cl_mem buffer;
    int64_t offset; /* In elements. */
} device_span;

/* `tensor` may be NULL, which a kernel sees as a null pointer. */
device_span myc_tensor_span(const mycel_tensor *tensor);
device_span myc_scratch_span(const launcher *launcher, int region);
device_span myc_packed_span(const launcher *launcher);

/* For cl/common/seats.cl. */
cl_mem myc_work_counters(const launcher *launcher);

static inline device_span span_after(device_span span, int64_t elements)
{
    return (device_span){span.buffer, span.offset + elements};
}

typedef struct kernel_arg {
    enum {
        ARG_SPAN,
        ARG_BUFFER,
        ARG_SEATS,
        ARG_INDEX,
        ARG_INT,
        ARG_INT3,
        ARG_FLOAT
    } kind;
    union {
        device_span span;
        int64_t index;
        cl_int integer;
        cl_int3 integers;
        cl_float real;
    };
} kernel_arg;

/* Two kernel parameters: a pointer, and an index_t offset from it. */
static inline kernel_arg span_arg(device_span span)
{
    return (kernel_arg){.kind = ARG_SPAN, .span = span};
}

static inline kernel_arg tensor_arg(const mycel_tensor *tensor)
{
    return span_arg(myc_tensor_span(tensor));
}

/* One kernel parameter: a pointer. */
static inline kernel_arg buffer_arg(cl_mem buffer)
{
    return (kernel_arg){.kind = ARG_BUFFER, .span.buffer = buffer};
}

static inline kernel_arg scratch_arg(const launcher *launcher, int region)
{
    return buffer_arg(myc_scratch_span(launcher, region).buffer);
}

/* The two parameters of cl/common/seats.cl. */
static inline kernel_arg seats_arg(const launcher *launcher)
{
    return (kernel_arg){.kind = ARG_SEATS, .span.buffer = myc_work_counters(launcher)};
}

static inline kernel_arg index_arg(int64_t value)
{
    return (kernel_arg){.kind = ARG_INDEX, .index = value};
}

static inline kernel_arg int_arg(int64_t value)
{
    return (kernel_arg){.kind = ARG_INT, .integer = (cl_int)value};
}

/* Depth, height and width arrive as z, y and x. */
static inline kernel_arg axes_arg(const int64_t values[3])
{
    return (kernel_arg){.kind = ARG_INT3,
                        .integers = {{(cl_int)values[2], (cl_int)values[1], (cl_int)values[0]}}};
}

static inline kernel_arg float_arg(double value)
{
    return (kernel_arg){.kind = ARG_FLOAT, .real = (cl_float)value};
}

/* As in cl/common/work_queue.cl. */
#define WORKSPACE_ARGS(launcher, region, vectors, fetch_lines)                                     \
    scratch_arg(launcher, region), index_arg(vectors), int_arg(fetch_lines), seats_arg(launcher)

/* Launches the recipe's kernel in `slot` on a line of `items` work-items, rounded up to whole
 * work-groups. */
void myc_launch(launcher *launcher, int slot, int64_t items, const kernel_arg *args, int arg_count);

#define LAUNCH(launcher, slot, items, ...)                                                         \
    do {                                                                                           \
        const kernel_arg launch_args[] = {__VA_ARGS__};                                            \
        myc_launch(launcher, slot, items, launch_args, COUNT_OF(launch_args));                     \
    } while (0)

/* A column-major matrix of floats. */
typedef struct matrix {
    device_span span;
    int64_t column_step;
    bool transposed;
} matrix;

/* c (m x n) = a (m x k) * b (k x n), plus the old c if `accumulate`. In a batch of more than one,
 * the matrices are dense, follow one another, and start at multiples of 1024. */
typedef struct gemm_call {
    int64_t m, n, k, batch;
    matrix a, b, c;
    bool accumulate;
    int temporary; /* A scratch region of myc_gemm_temporary_bytes. */
} gemm_call;

void myc_launch_gemm(launcher *launcher, const gemm_call *call);

/* Enough for CLBlast's padded copies of all three matrices, under any tuning that it ships. */
int64_t myc_gemm_temporary_bytes(int64_t m, int64_t n, int64_t k);

/* For the runtime's own kernels. */
mycel_status myc_set_arguments(cl_kernel kernel, const kernel_arg *args, int count,
                               bool wide_index);
mycel_status myc_enqueue_slices(launcher *launcher, cl_kernel kernel, const kernel_spec *spec,
                                int64_t items);

/* Flushes the queue whenever a launch's worth of multiply-adds has gone into it. */
mycel_status myc_count_work(launcher *launcher, int64_t work);

#endif

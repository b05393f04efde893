/* Checks of shapes and tensors, made before anything is enqueued. `name` is the argument's. */
#ifndef MYCEL_RUNTIME_TENSOR_H
#define MYCEL_RUNTIME_TENSOR_H

#include "runtime/algorithm.h"
#include "runtime/text.h"

joined myc_shape_text(const mycel_shape *shape);

/* Sizes within the limits; those from `first_nonempty` on are at least 1. */
mycel_status myc_check_shape(const char *name, const mycel_shape *shape, int first_nonempty);

mycel_status myc_check_rank(const char *name, const mycel_shape *shape, int rank, const char *axes);

mycel_status myc_check_float_dtype(const char *name, mycel_dtype dtype);

mycel_status myc_check_data_format(mycel_data_format format);

/* A tensor that is NULL passes. */
mycel_status myc_check_tensor_is(const char *name, const mycel_tensor *tensor, mycel_dtype dtype,
                                 const mycel_shape *shape);

/* That a tensor of this shape would fit one buffer of the device. */
mycel_status myc_check_fits(const mycel_context *context, const char *name, mycel_dtype dtype,
                            const mycel_shape *shape);

typedef struct operand {
    const char *name;
    const mycel_tensor *tensor; /* NULL if it is optional and absent. */
    bool written;
    bool by_host;                  /* It is copied, and no kernel touches it. */
    bool is_unread;                /* Only its description counts, and it needs no buffer. */
    bool is_output, may_be_output; /* The two may be the very same elements. */
} operand;

/* That each tensor lies within a buffer of the context, and none that is written overlaps another.
 * Their shapes and dtypes have been checked. */
mycel_status myc_check_buffers(const mycel_context *context, const operand *operands, int count);

/* Whether indices into any of their buffers need 64 bits. */
bool myc_needs_wide_index(const operand *operands, int count);

/* 0 for NULL. */
size_t myc_tensor_bytes(const mycel_tensor *tensor);

/* Enqueues a copy between tensors of one shape and dtype. */
mycel_status myc_tensor_copy(const mycel_context *context, const mycel_tensor *from,
                             const mycel_tensor *to);

/* Enqueues filling a tensor, which may be NULL, with zeros. */
mycel_status myc_tensor_clear(const mycel_context *context, const mycel_tensor *tensor);

/* Kernels add small amounts to an index before they compare it, so 32-bit ones keep a margin. */
constexpr int64_t NARROW_INDEX_LIMIT = 1 << 30;

#endif

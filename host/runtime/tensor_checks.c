#include "runtime/tensor.h"

#include "runtime/context.h"
#include "runtime/error.h"

#include <string.h>

constexpr int MAX_OPERANDS = 12;

joined myc_shape_text(const mycel_shape *shape)
{
    if (shape->rank < 1 || shape->rank > MYCEL_MAX_RANK) {
        joined result = {""};
        APPEND(result.text, "(rank %d)", shape->rank);
        return result;
    }
    return myc_join(shape->dims, shape->rank, "x");
}

mycel_status myc_check_shape(const char *name, const mycel_shape *shape, int first_nonempty)
{
    if (shape->rank < 0 || shape->rank > MYCEL_MAX_RANK)
        return REFUSE("%s has rank %d; it must be from 0 to %d", name, shape->rank, MYCEL_MAX_RANK);
    for (int axis = 0; axis < shape->rank; axis++) {
        const int least = axis >= first_nonempty;
        if (shape->dims[axis] < least)
            return REFUSE("%s has shape %s; axis %d must have size %d or more", name,
                          myc_shape_text(shape).text, axis, least);
        if (shape->dims[axis] > INT32_MAX)
            return FAIL(MYCEL_ERROR_LIMIT, "%s has shape %s; the limit of a size is 2^31-1", name,
                        myc_shape_text(shape).text);
    }
    if (mycel_shape_count(shape) < 0)
        return FAIL(MYCEL_ERROR_LIMIT, "%s has shape %s; the limit is 2^59 elements", name,
                    myc_shape_text(shape).text);
    return MYCEL_OK;
}

mycel_status myc_check_rank(const char *name, const mycel_shape *shape, int rank, const char *axes)
{
    if (shape->rank != rank)
        return REFUSE("%s has rank %d; it must have rank %d, %s", name, shape->rank, rank, axes);
    return MYCEL_OK;
}

static const char *dtype_text(mycel_dtype dtype)
{
    const char *name = mycel_dtype_name(dtype);
    return name ? name : "(unknown)";
}

mycel_status myc_check_float_dtype(const char *name, mycel_dtype dtype)
{
    if (dtype != MYCEL_FLOAT32 && dtype != MYCEL_FLOAT16 && dtype != MYCEL_BFLOAT16)
        return REFUSE("%s has dtype %s; it must be float32, float16 or bfloat16", name,
                      dtype_text(dtype));
    return MYCEL_OK;
}

mycel_status myc_check_data_format(mycel_data_format format)
{
    if (format != MYCEL_CHANNELS_FIRST && format != MYCEL_CHANNELS_LAST)
        return REFUSE("data_format is %d; it must be channels-first or channels-last", (int)format);
    return MYCEL_OK;
}

mycel_status myc_check_tensor_is(const char *name, const mycel_tensor *tensor, mycel_dtype dtype,
                                 const mycel_shape *shape)
{
    if (!tensor)
        return MYCEL_OK;
    if (tensor->dtype != dtype)
        return REFUSE("%s has dtype %s; it must be %s", name, dtype_text(tensor->dtype),
                      dtype_text(dtype));
    if (tensor->shape.rank != shape->rank ||
        memcmp(tensor->shape.dims, shape->dims, (size_t)shape->rank * sizeof(int64_t)) != 0)
        return REFUSE("%s has shape %s; it must be %s", name, myc_shape_text(&tensor->shape).text,
                      myc_shape_text(shape).text);
    return MYCEL_OK;
}

mycel_status myc_check_fits(const mycel_context *context, const char *name, mycel_dtype dtype,
                            const mycel_shape *shape)
{
    const int64_t bytes = mycel_shape_count(shape) * (int64_t)mycel_dtype_size(dtype);
    if (bytes > context->facts.max_buffer_bytes)
        return FAIL(MYCEL_ERROR_LIMIT,
                    "%s has shape %s, which takes %" PRId64 " bytes; the device's limit for one "
                    "buffer is %" PRId64,
                    name, myc_shape_text(shape).text, bytes, context->facts.max_buffer_bytes);
    return MYCEL_OK;
}

/* Bytes of a buffer that is not a sub-buffer. */
typedef struct extent {
    cl_mem root;
    size_t start, end;
} extent;

static mycel_status check_buffer_use(const mycel_context *context, const operand *operand)
{
    cl_mem buffer = operand->tensor->buffer;
    cl_context owner = nullptr;
    cl_mem_flags flags = 0;
    if (!buffer)
        return REFUSE("%s has no buffer; a tensor with elements needs one", operand->name);
    TRY_CL(clGetMemObjectInfo, buffer, CL_MEM_CONTEXT, sizeof(cl_context), &owner, nullptr);
    if (owner != context->cl)
        return REFUSE("%s has a buffer of another cl_context; it must be of this context's",
                      operand->name);
    TRY_CL(clGetMemObjectInfo, buffer, CL_MEM_FLAGS, sizeof flags, &flags, nullptr);
    if (flags & (operand->written ? CL_MEM_READ_ONLY : CL_MEM_WRITE_ONLY) && !operand->by_host)
        return REFUSE("%s has a %s-only buffer; kernels must be able to %s it", operand->name,
                      operand->written ? "read" : "write", operand->written ? "write" : "read");
    return MYCEL_OK;
}

static mycel_status locate(const mycel_context *context, const operand *operand, extent *extent)
{
    const mycel_tensor *tensor = operand->tensor;
    *extent = (struct extent){};
    if (!tensor || mycel_shape_count(&tensor->shape) == 0)
        return MYCEL_OK;
    TRY(myc_check_fits(context, operand->name, tensor->dtype, &tensor->shape));
    if (operand->is_unread)
        return MYCEL_OK;
    TRY(check_buffer_use(context, operand));

    const size_t element = mycel_dtype_size(tensor->dtype);
    const size_t bytes = (size_t)mycel_shape_count(&tensor->shape) * element;
    size_t size = 0;
    TRY_CL(clGetMemObjectInfo, tensor->buffer, CL_MEM_SIZE, sizeof size, &size, nullptr);
    if (tensor->offset % element != 0)
        return REFUSE("%s has offset %" PRIu64 "; it must be a multiple of the element size, %d",
                      operand->name, (uint64_t)tensor->offset, (int)element);
    if (bytes > size || tensor->offset > size - bytes)
        return REFUSE("%s takes %" PRIu64 " bytes from offset %" PRIu64 "; it must lie within its "
                      "buffer of %" PRIu64,
                      operand->name, (uint64_t)bytes, (uint64_t)tensor->offset, (uint64_t)size);

    cl_mem parent = nullptr;
    size_t origin = 0;
    TRY_CL(clGetMemObjectInfo, tensor->buffer, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof(cl_mem), &parent,
           nullptr);
    if (parent)
        TRY_CL(clGetMemObjectInfo, tensor->buffer, CL_MEM_OFFSET, sizeof origin, &origin, nullptr);
    origin += tensor->offset;
    *extent = (struct extent){parent ? parent : tensor->buffer, origin, origin + bytes};
    return MYCEL_OK;
}

mycel_status myc_check_buffers(const mycel_context *context, const operand *operands, int count)
{
    extent extents[MAX_OPERANDS];
    for (int i = 0; i < count; i++)
        TRY(locate(context, &operands[i], &extents[i]));

    for (int i = 0; i < count; i++)
        for (int j = 0; j < count && operands[i].written; j++) {
            const extent *a = &extents[i];
            const extent *b = &extents[j];
            if (i == j || a->root != b->root || a->end <= b->start || b->end <= a->start)
                continue;
            if (!operands[j].may_be_output || !operands[i].is_output)
                return REFUSE("%s overlaps %s; they must be apart", operands[i].name,
                              operands[j].name);
            if (a->start != b->start)
                return REFUSE("%s overlaps %s in part; they must be apart, or the same elements",
                              operands[i].name, operands[j].name);
        }
    return MYCEL_OK;
}

bool myc_needs_wide_index(const operand *operands, int count)
{
    for (int i = 0; i < count; i++) {
        const mycel_tensor *tensor = operands[i].tensor;
        if (tensor && tensor->offset / mycel_dtype_size(tensor->dtype) +
                              (uint64_t)mycel_shape_count(&tensor->shape) >
                          NARROW_INDEX_LIMIT)
            return true;
    }
    return false;
}

#include "runtime/tensor.h"

#include "runtime/context.h"
#include "runtime/error.h"

static const struct {
    const char *name;
    size_t size;
} dtypes[] = {
    [MYCEL_FLOAT32] = {"float32", 4},
    [MYCEL_FLOAT16] = {"float16", 2},
    [MYCEL_BFLOAT16] = {"bfloat16", 2},
    [MYCEL_INT64] = {"int64", 8},
};

size_t mycel_dtype_size(mycel_dtype dtype)
{
    return (unsigned)dtype < COUNT_OF(dtypes) ? dtypes[dtype].size : 0;
}

const char *mycel_dtype_name(mycel_dtype dtype)
{
    return (unsigned)dtype < COUNT_OF(dtypes) ? dtypes[dtype].name : nullptr;
}

int64_t mycel_shape_count(const mycel_shape *shape)
{
    if (!shape || shape->rank < 0 || shape->rank > MYCEL_MAX_RANK)
        return -1;
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] < 0)
            return -1;
        count = capped_product(count, shape->dims[axis]);
    }
    return count > MAX_ELEMENTS ? -1 : count;
}

size_t myc_tensor_bytes(const mycel_tensor *tensor)
{
    return tensor ? (size_t)mycel_shape_count(&tensor->shape) * mycel_dtype_size(tensor->dtype) : 0;
}

static mycel_status check_description(const mycel_tensor *tensor)
{
    if (mycel_dtype_size(tensor->dtype) == 0)
        return REFUSE("tensor has dtype %d; it must be a mycel_dtype", (int)tensor->dtype);
    return myc_check_shape("tensor", &tensor->shape, MYCEL_MAX_RANK);
}

mycel_status mycel_tensor_create(mycel_context *context, mycel_dtype dtype, mycel_shape shape,
                                 const void *data, mycel_tensor *tensor)
{
    REQUIRE(tensor);
    *tensor = (mycel_tensor){.dtype = dtype, .shape = shape};
    REQUIRE(context);
    TRY(check_description(tensor));
    TRY(myc_check_fits(context, "tensor", dtype, &shape));
    if (myc_tensor_bytes(tensor) == 0)
        return MYCEL_OK;
    TRY(myc_buffer_create(context, (int64_t)myc_tensor_bytes(tensor), &tensor->buffer));
    const mycel_status status = data ? mycel_tensor_upload(context, tensor, data) : MYCEL_OK;
    if (status != MYCEL_OK)
        mycel_tensor_destroy(tensor);
    return status;
}

void mycel_tensor_destroy(mycel_tensor *tensor)
{
    if (tensor)
        myc_buffer_release(&tensor->buffer);
}

static mycel_status check_transfer(const mycel_context *context, const mycel_tensor *tensor,
                                   const void *data)
{
    REQUIRE(context);
    REQUIRE(tensor);
    TRY(check_description(tensor));
    if (myc_tensor_bytes(tensor) > 0)
        REQUIRE(data);
    return myc_check_buffers(context, &(operand){"tensor", tensor, .by_host = true}, 1);
}

mycel_status mycel_tensor_upload(mycel_context *context, const mycel_tensor *tensor,
                                 const void *data)
{
    TRY(check_transfer(context, tensor, data));
    if (myc_tensor_bytes(tensor) > 0)
        TRY_CL(clEnqueueWriteBuffer, context->queue, tensor->buffer, CL_TRUE, tensor->offset,
               myc_tensor_bytes(tensor), data, 0, nullptr, nullptr);
    return MYCEL_OK;
}

mycel_status mycel_tensor_download(mycel_context *context, const mycel_tensor *tensor, void *data)
{
    TRY(check_transfer(context, tensor, data));
    if (myc_tensor_bytes(tensor) > 0)
        TRY_CL(clEnqueueReadBuffer, context->queue, tensor->buffer, CL_TRUE, tensor->offset,
               myc_tensor_bytes(tensor), data, 0, nullptr, nullptr);
    return MYCEL_OK;
}

mycel_status myc_tensor_copy(const mycel_context *context, const mycel_tensor *from,
                             const mycel_tensor *to)
{
    TRY_CL(clEnqueueCopyBuffer, context->queue, from->buffer, to->buffer, from->offset, to->offset,
           myc_tensor_bytes(from), 0, nullptr, nullptr);
    return MYCEL_OK;
}

mycel_status myc_tensor_clear(const mycel_context *context, const mycel_tensor *tensor)
{
    if (tensor)
        TRY_CL(clEnqueueFillBuffer, context->queue, tensor->buffer, &(cl_ushort){},
               sizeof(cl_ushort), tensor->offset, myc_tensor_bytes(tensor), 0, nullptr, nullptr);
    return MYCEL_OK;
}

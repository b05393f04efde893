#include "job/transfer.h"

#include "runtime/context.h"
#include "runtime/error.h"

#include <stdlib.h>

constexpr int GUARD_ELEMENTS = 67;

/* Repeated, this byte is NaN in every floating-point dtype. */
static const unsigned char poison = 0xff;

static mycel_status poison_buffer(const mycel_context *context, cl_mem buffer, size_t bytes)
{
    TRY_CL(clEnqueueFillBuffer, context->queue, buffer, &poison, 1, 0, bytes, 0, nullptr, nullptr);
    return MYCEL_OK;
}

static size_t count_of(const host_array *array)
{
    return (size_t)mycel_shape_count(&array->shape);
}

mycel_status myc_place_tensor(job *job, role role)
{
    const host_array *array = &job->arrays[role];
    mycel_tensor *tensor = &job->tensors[role];
    if (!job->is_guarded)
        return mycel_tensor_create(job->context, array->dtype, array->shape, nullptr, tensor);

    const size_t element = mycel_dtype_size(array->dtype);
    const size_t bytes = (count_of(array) + (size_t)2 * GUARD_ELEMENTS) * element;
    *tensor = (mycel_tensor){nullptr, GUARD_ELEMENTS * element, array->dtype, array->shape};
    TRY(myc_buffer_create(job->context, (int64_t)bytes, &tensor->buffer));
    return poison_buffer(job->context, tensor->buffer, bytes);
}

static bool is_narrow(const host_array *array)
{
    return array->dtype == MYCEL_FLOAT16 || array->dtype == MYCEL_BFLOAT16;
}

/* Both directions end with the array holding what the device does. */
static mycel_status transfer_narrow(job *job, role role, bool uploads)
{
    const host_array *array = &job->arrays[role];
    uint16_t *elements = calloc(count_of(array) + 1, sizeof *elements);
    if (!elements)
        return OUT_OF_MEMORY();
    if (uploads)
        (void)mycel_encode_floats(array->dtype, array->values, count_of(array), elements);
    const mycel_status status =
        uploads ? mycel_tensor_upload(job->context, &job->tensors[role], elements)
                : mycel_tensor_download(job->context, &job->tensors[role], elements);
    (void)mycel_decode_floats(array->dtype, elements, count_of(array), array->values);
    free(elements);
    return status;
}

mycel_status myc_upload_array(job *job, role role)
{
    if (is_narrow(&job->arrays[role]))
        return transfer_narrow(job, role, true);
    return mycel_tensor_upload(job->context, &job->tensors[role], job->arrays[role].values);
}

mycel_status myc_download_array(job *job, role role)
{
    if (is_narrow(&job->arrays[role]))
        return transfer_narrow(job, role, false);
    return mycel_tensor_download(job->context, &job->tensors[role], job->arrays[role].values);
}

mycel_status myc_check_guard_zones(const job *job, role role)
{
    const mycel_tensor *tensor = &job->tensors[role];
    const size_t element = mycel_dtype_size(tensor->dtype);
    const size_t starts[] = {0, tensor->offset + count_of(&job->arrays[role]) * element};
    for (int side = 0; side < 2; side++) {
        unsigned char zone[GUARD_ELEMENTS * sizeof(int64_t)];
        TRY(mycel_tensor_download(
            job->context,
            &(mycel_tensor){tensor->buffer, starts[side], tensor->dtype, {1, {GUARD_ELEMENTS}}},
            zone));
        for (size_t i = 0; i < GUARD_ELEMENTS * element; i++)
            if (zone[i] != poison)
                return FAIL(MYCEL_ERROR_DRIVER, "memory %s the %s was written",
                            side == 0 ? "before" : "after", myc_role_name(role));
    }
    return MYCEL_OK;
}

mycel_status myc_poison_scratch(mycel_context *context)
{
    return LOCKED(context, context->scratch ? poison_buffer(context, context->scratch,
                                                            (size_t)context->scratch_bytes)
                                            : MYCEL_OK);
}

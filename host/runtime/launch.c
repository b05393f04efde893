#include "runtime/launch.h"

#include "runtime/context.h"
#include "runtime/error.h"

device_span myc_tensor_span(const mycel_tensor *tensor)
{
    if (!tensor)
        return (device_span){};
    return (device_span){tensor->buffer,
                         (int64_t)(tensor->offset / mycel_dtype_size(tensor->dtype))};
}

device_span myc_scratch_span(const launcher *launcher, int region)
{
    return (device_span){launcher->plan->regions[region], 0};
}

device_span myc_packed_span(const launcher *launcher)
{
    return launcher->packed;
}

cl_mem myc_work_counters(const launcher *launcher)
{
    return launcher->context->work_counters;
}

static cl_int set_index(cl_kernel kernel, cl_uint position, int64_t value, bool wide)
{
    const cl_long wide_value = value;
    const cl_int narrow_value = (cl_int)value;
    return wide ? clSetKernelArg(kernel, position, sizeof wide_value, &wide_value)
                : clSetKernelArg(kernel, position, sizeof narrow_value, &narrow_value);
}

static cl_int set_argument(cl_kernel kernel, cl_uint *position, const kernel_arg *arg, bool wide)
{
    switch (arg->kind) {
    case ARG_INDEX:
        return set_index(kernel, (*position)++, arg->index, wide);
    case ARG_INT:
        return clSetKernelArg(kernel, (*position)++, sizeof arg->integer, &arg->integer);
    case ARG_INT3:
        return clSetKernelArg(kernel, (*position)++, sizeof arg->integers, &arg->integers);
    case ARG_FLOAT:
        return clSetKernelArg(kernel, (*position)++, sizeof arg->real, &arg->real);
    case ARG_BUFFER:
    case ARG_SEATS:
    case ARG_SPAN:
        break;
    }
    const cl_int code = clSetKernelArg(kernel, (*position)++, sizeof(cl_mem), &arg->span.buffer);
    if (code != CL_SUCCESS || arg->kind == ARG_BUFFER)
        return code;
    if (arg->kind == ARG_SEATS)
        return clSetKernelArg(kernel, (*position)++, sizeof(cl_uint), nullptr);
    return set_index(kernel, (*position)++, arg->span.offset, wide);
}

mycel_status myc_set_arguments(cl_kernel kernel, const kernel_arg *args, int count, bool wide_index)
{
    cl_uint position = 0;
    for (int i = 0; i < count; i++)
        TRY(cl_status(set_argument(kernel, &position, &args[i], wide_index), "clSetKernelArg"));
    return MYCEL_OK;
}

mycel_status myc_count_work(launcher *launcher, int64_t work)
{
    launcher->unflushed_work += work;
    if (launcher->unflushed_work < launcher->context->facts.launch_work)
        return MYCEL_OK;
    launcher->unflushed_work = 0;
    return cl_status(clFlush(launcher->context->queue), "clFlush");
}

/* A long launch would trip a GPU's watchdog, or freeze its screen. */
mycel_status myc_enqueue_slices(launcher *launcher, cl_kernel kernel, const kernel_spec *spec,
                                int64_t items)
{
    const int64_t most = min64(launcher->context->facts.launch_work / spec->item_work, 1 << 30);
    const int64_t slice = max64(most / spec->group_size, 1) * spec->group_size;
    const size_t local = (size_t)spec->group_size;
    for (int64_t first = 0; first < items; first += slice) {
        const size_t offset = (size_t)first;
        const size_t global = (size_t)min64(slice, round_up(items - first, spec->group_size));
        TRY_CL(clEnqueueNDRangeKernel, launcher->context->queue, kernel, 1, &offset, &global,
               &local, 0, nullptr, nullptr);
        TRY(myc_count_work(launcher, capped_product((int64_t)global, spec->item_work)));
    }
    return MYCEL_OK;
}

void myc_launch(launcher *launcher, int slot, int64_t items, const kernel_arg *args, int arg_count)
{
    const plan *plan = launcher->plan;
    if (launcher->status == MYCEL_OK)
        launcher->status =
            myc_set_arguments(plan->kernels[slot], args, arg_count, plan->recipe.wide_index);
    if (launcher->status == MYCEL_OK)
        launcher->status =
            myc_enqueue_slices(launcher, plan->kernels[slot], &plan->recipe.kernels[slot], items);
}

/* A job's made-up data. */
#include "job/job.h"
#include "runtime/error.h"
#include "runtime/random.h"
#include "runtime/tensor.h"

#include <string.h>

static float scale_of(const host_array *array, role role)
{
    /* Weights are scaled as in a real layer, which keeps outputs within float16's range. A saved
     * output reaches past ReLU6's bend. */
    if (role == ROLE_WEIGHT)
        return 1 / sqrtf((float)mycel_shape_count(&array->shape) / (float)array->shape.dims[0]);
    return role == ROLE_OUTPUT ? 4 : 1;
}

mycel_status myc_job_randomize(job *job, uint64_t seed)
{
    for (role role = 0; role <= ROLE_OUTPUT; role++) {
        if (!job_reads(job, role))
            continue;
        TRY(myc_job_allocate(job, role));
        const host_array *array = &job->arrays[role];
        const int64_t count = mycel_shape_count(&array->shape);
        const float scale = scale_of(array, role);
        for (int64_t i = 0; i < count; i++)
            array->values[i] = role == ROLE_MOVING_VAR ? 0.5F + (float)random_uniform(&seed)
                                                       : scale * random_normal(&seed);
    }
    return MYCEL_OK;
}

/* Whether an element lies outside the ellipsoid that fills half of its volume, as the background of
 * a masked scan does. */
static bool is_background(const volumes *input, int64_t index)
{
    int64_t at[5];
    myc_coordinates(input, index, at);
    double radius = 0;
    for (int axis = AXIS_D; axis <= AXIS_W; axis++)
        radius += pow((2 * (double)at[axis] + 1) / (double)input->size[axis] - 1, 2);
    return radius > 0.97;
}

/* The tensor that the window moves over. */
static role data_role(const job *job)
{
    const bool is_gradient = job->spec.op == OP_CONV3D && job->spec.pass != MYCEL_FORWARD;
    return is_gradient ? ROLE_GRAD_OUTPUT : ROLE_INPUT;
}

mycel_status myc_job_take_data(job *job, const host_array *data)
{
    const host_array *own = &job->arrays[data_role(job)];
    if (strcmp(myc_shape_text(&data->shape).text, myc_shape_text(&own->shape).text) != 0)
        return REFUSE("the data's shape is %s; it must be --%s's, %s",
                      myc_shape_text(&data->shape).text, myc_role_name(data_role(job)),
                      myc_shape_text(&own->shape).text);
    memcpy(own->values, data->values, (size_t)mycel_shape_count(&own->shape) * sizeof(float));
    return MYCEL_OK;
}

void myc_job_shape_data(job *job, data_kind kind)
{
    const role role = data_role(job);
    /* The weight gradient promises nothing for odd values. */
    if (kind == DATA_RANDOM || (kind >= DATA_NANS && job->spec.pass == MYCEL_BACKWARD_WEIGHT))
        return;
    const volumes input = myc_job_volumes(job, role);
    float *values = job->arrays[role].values;
    const int64_t count = mycel_shape_count(&job->arrays[role].shape);
    /* About one position in 20, which most 3x3x3 windows then see. */
    const double odd_share = 0.05 / (double)input.size[AXIS_C];
    uint64_t seed = 1;
    for (int64_t i = 0; i < count; i++) {
        if (kind == DATA_RELU)
            values[i] = fmaxf(values[i], 0);
        else if (kind == DATA_HALF_ZEROS)
            values[i] = is_background(&input, i) ? 0 : values[i];
        else if (random_uniform(&seed) < odd_share)
            values[i] = kind == DATA_NANS ? NAN : 6e4F;
    }
}

#include "mindspore/plugin.h"

#include "batchnorm/problem.h"
#include "job/operator.h"
#include "mindspore/layers.h"
#include "runtime/context.h"
#include "runtime/error.h"
#include "runtime/tensor.h"

#include <stdio.h>
#include <string.h>

/* The lock guards the context's creation and the layers, so it is held for a whole call. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static mycel_context *context;

mycel_status mycel_plugin_shape(const char *problem, mycel_shape *output)
{
    job_spec spec;
    job job;
    char text[512];
    TRY(myc_spec_parse(problem, &spec));
    TRY(myc_spec_text(&spec, text));
    TRY(myc_job_init(&job, &spec));
    TRY(spec.op == OP_BATCHNORM ? myc_batchnorm_check_params(&job.spec.norm) : MYCEL_OK);
    *output = job.arrays[output_role(&job)].shape;
    return MYCEL_OK;
}

mycel_status mycel_plugin_open(void)
{
    pthread_mutex_lock(&lock);
    const mycel_status status = context ? MYCEL_OK : mycel_context_create(nullptr, &context);
    pthread_mutex_unlock(&lock);
    return status;
}

/* MindSpore's tensors, by role. */
typedef struct call {
    const char *request;
    void *data[ROLE_COUNT];
    mycel_tensor tensors[ROLE_COUNT];
    job job;
} call;

static role role_named(const char *name, size_t length)
{
    role role = 0;
    while (role < ROLE_COUNT && (strlen(myc_role_name(role)) != length ||
                                 strncmp(myc_role_name(role), name, length) != 0))
        role++;
    return role;
}

static mycel_status read_tensors(call *call, int count, void **data, const int *ranks,
                                 int64_t **shapes, const char **dtypes)
{
    const char *name = call->request + strcspn(call->request, "\n");
    for (int i = 1; i < count; i++) {
        name += *name != '\0';
        const size_t length = strcspn(name, " ");
        const role role = role_named(name, length);
        int dtype = 0;
        if (role == ROLE_COUNT || ranks[i] > MYCEL_MAX_RANK)
            return REFUSE("tensor %d has no role, or a rank above %d", i, MYCEL_MAX_RANK);
        TRY(myc_parse_choice("dtype", dtypes[i], "float32|float16|bfloat16|int64", &dtype));
        call->data[role] = data[i];
        call->tensors[role] = (mycel_tensor){.dtype = (mycel_dtype)dtype, .shape.rank = ranks[i]};
        memcpy(call->tensors[role].shape.dims, shapes[i], (size_t)ranks[i] * sizeof(int64_t));
        name += length;
    }
    return MYCEL_OK;
}

static mycel_status start_job(call *call)
{
    char problem[512] = "";
    job_spec spec;
    APPEND(problem, "%.*s", (int)strcspn(call->request, "\n"), call->request);
    TRY(myc_spec_parse(problem, &spec));
    spec.input = call->tensors[ROLE_INPUT].shape;
    spec.weight = call->tensors[ROLE_WEIGHT].shape;
    spec.dtype = call->tensors[ROLE_INPUT].dtype;
    spec.has_bias = call->tensors[ROLE_GRAD_BIAS].shape.rank > 0;
    TRY(myc_job_init(&call->job, &spec));
    call->job.context = context;
    return MYCEL_OK;
}

/* A device that shares the host's memory works on it in place. Any other's driver copies. */
static mycel_status wrap(call *call, role role)
{
    mycel_tensor *tensor = &call->tensors[role];
    if (!call->data[role] || myc_tensor_bytes(tensor) == 0)
        return MYCEL_OK;
    TRY(myc_check_fits(context, myc_role_name(role), tensor->dtype, &tensor->shape));
    const cl_mem_flags access = job_writes(&call->job, role) ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY;
    cl_int code = CL_SUCCESS;
    tensor->buffer = clCreateBuffer(context->cl, access | CL_MEM_USE_HOST_PTR,
                                    myc_tensor_bytes(tensor), call->data[role], &code);
    return cl_status(code, "clCreateBuffer");
}

/* Mapping brings the host's memory up to date. */
static mycel_status bring_back(const call *call, role role)
{
    const mycel_tensor *tensor = &call->tensors[role];
    if (!tensor->buffer || !job_writes(&call->job, role))
        return MYCEL_OK;
    if (call->job.tensors[role].buffer != tensor->buffer)
        TRY(myc_tensor_copy(context, &call->job.tensors[role], tensor));
    cl_int code = CL_SUCCESS;
    void *mapped = clEnqueueMapBuffer(context->queue, tensor->buffer, CL_FALSE, CL_MAP_READ, 0,
                                      myc_tensor_bytes(tensor), 0, nullptr, nullptr, &code);
    TRY(cl_status(code, "clEnqueueMapBuffer"));
    TRY_CL(clEnqueueUnmapMemObject, context->queue, tensor->buffer, mapped, 0, nullptr, nullptr);
    return MYCEL_OK;
}

static mycel_status run_call(call *call)
{
    job *job = &call->job;
    TRY(start_job(call));
    for (role role = 0; role < ROLE_COUNT; role++) {
        TRY(wrap(call, role));
        job->tensors[role] = call->tensors[role];
    }
    if (job->spec.op == OP_CONV3D && job->spec.pass != MYCEL_BACKWARD_WEIGHT)
        TRY(layer_for(job, call->request, call->data[ROLE_WEIGHT], call->data[ROLE_BIAS],
                      &job->conv));
    if (job->spec.op == OP_BATCHNORM)
        TRY(myc_batchnorm_job.open(job));
    TRY(myc_job_run(job));
    for (role role = 0; role < ROLE_COUNT; role++)
        TRY(bring_back(call, role));
    return MYCEL_OK;
}

static mycel_status run_locked(call *call)
{
    pthread_mutex_lock(&lock);
    const mycel_status status = run_call(call);
    /* After a failure too: the memory goes back to MindSpore. */
    const mycel_status finished = mycel_context_finish(context);
    mycel_batchnorm_layer_destroy(call->job.norm);
    for (role role = 0; role < ROLE_COUNT; role++)
        mycel_tensor_destroy(&call->tensors[role]);
    pthread_mutex_unlock(&lock);
    return status == MYCEL_OK ? finished : status;
}

int mycel_plugin_run(int count, void **data, int *ranks, int64_t **shapes, const char **dtypes,
                     void *, void *)
{
    call call = {.request = data[0]};
    mycel_status status = mycel_plugin_open();
    if (status == MYCEL_OK)
        status = read_tensors(&call, count, data, ranks, shapes, dtypes);
    if (status == MYCEL_OK)
        status = run_locked(&call);
    if (status != MYCEL_OK)
        (void)fprintf(stderr, "mycel: %s\n", mycel_last_error());
    return (int)status;
}

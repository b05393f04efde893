#include "runtime/context.h"

#include "runtime/clblast.h"
#include "runtime/error.h"
#include "tuning/tuning.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

constexpr int64_t DEFAULT_SCRATCH_LIMIT = 256 * MIB;

static mycel_status open_device(mycel_context *context, const char *wanted)
{
    TRY(myc_device_find(wanted ? wanted : getenv("MYCEL_DEVICE"), &context->device));
    cl_int code = CL_SUCCESS;
    context->cl = clCreateContext(nullptr, 1, &context->device.id, nullptr, nullptr, &code);
    TRY(cl_status(code, "clCreateContext"));
    context->queue = clCreateCommandQueue(context->cl, context->device.id, 0, &code);
    return cl_status(code, "clCreateCommandQueue");
}

static mycel_status adopt_queue(mycel_context *context, cl_command_queue queue)
{
    cl_command_queue_properties properties = 0;
    cl_context cl = nullptr;
    cl_device_id id = nullptr;
    TRY_CL(clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties,
           nullptr);
    if (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        return REFUSE("queue is out of order; it must be an in-order queue");
    TRY_CL(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &cl, nullptr);
    TRY_CL(clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &id, nullptr);
    TRY(myc_device_describe(id, &context->device));
    TRY_CL(clRetainContext, cl);
    context->cl = cl;
    TRY_CL(clRetainCommandQueue, queue);
    context->queue = queue;
    return MYCEL_OK;
}

static void log_to_stderr(void *, const char *line)
{
    (void)fprintf(stderr, "mycel: %s\n", line);
}

static void choose_log(mycel_context *context, const mycel_context_options *options)
{
    const char *asked = getenv("MYCEL_LOG");
    context->log = options->log;
    context->log_user = options->log_user;
    if (!context->log && asked && *asked && strcmp(asked, "0") != 0)
        context->log = log_to_stderr;
}

static void choose_cache_folder(mycel_context *context, const char *wanted)
{
    char *folder = context->cache_folder;
    if (!wanted)
        wanted = getenv("MYCEL_CACHE_DIR");
    /* PoCL has a cache of its own, and compiles each kernel a second time to hand over a binary. */
    if (wanted)
        APPEND(context->cache_folder, "%s", wanted);
    else if (!myc_contains(context->device.platform, "Portable Computing Language"))
        myc_user_folder("XDG_CACHE_HOME", ".cache", folder);
    if (*folder && !myc_make_private_folder(folder)) {
        myc_log(context, "no kernel cache: %s is not a folder that only this user can write to",
                folder);
        *folder = '\0';
    }
}

/* As cl/common/seats.cl lays them out. */
static mycel_status create_work_counters(mycel_context *context)
{
    constexpr int BADGE_BYTES = 4096;
    constexpr int COUNTER_BYTES = 128;
    constexpr int MOST_THREADS = 1024;
    const int64_t bytes =
        BADGE_BYTES + (max64(context->facts.compute_units, MOST_THREADS) + 1) * COUNTER_BYTES;
    TRY(myc_buffer_create(context, bytes, &context->work_counters));
    TRY_CL(clEnqueueFillBuffer, context->queue, context->work_counters, &(cl_uint){},
           sizeof(cl_uint), 0, (size_t)bytes, 0, nullptr, nullptr);
    return MYCEL_OK;
}

static mycel_status set_up(mycel_context *context, const mycel_context_options *options)
{
    if (options->queue && options->device)
        return REFUSE("device is \"%s\"; it must be NULL when a queue is given", options->device);
    if (options->scratch_limit != 0 && options->scratch_limit < (size_t)MIB)
        return REFUSE("scratch_limit is %" PRIu64 " bytes; it must be at least 1 MiB",
                      (uint64_t)options->scratch_limit);

    TRY(options->queue ? adopt_queue(context, options->queue)
                       : open_device(context, options->device));
    TRY(myc_device_facts(&context->device, &context->facts));

    /* Scratch memory is one buffer. */
    const uint64_t limit = options->scratch_limit ? options->scratch_limit : DEFAULT_SCRATCH_LIMIT;
    const uint64_t most = context->device.max_buffer_bytes;
    context->facts.scratch_limit = (int64_t)(limit < most ? limit : most);
    context->keep_clblast_cache = options->keep_clblast_cache;
    choose_log(context, options);
    choose_cache_folder(context, options->cache_dir);
    TRY(myc_tuning_open(context, options));
    return create_work_counters(context);
}

mycel_status mycel_context_create(const mycel_context_options *options, mycel_context **context)
{
    REQUIRE(context);
    *context = calloc(1, sizeof **context);
    if (!*context)
        return OUT_OF_MEMORY();
    pthread_mutex_init(&(*context)->lock, nullptr);
    const mycel_status status = set_up(*context, options ? options : &(mycel_context_options){});
    if (status != MYCEL_OK) {
        mycel_context_destroy(*context);
        *context = nullptr;
    }
    return status;
}

void mycel_context_destroy(mycel_context *context)
{
    if (!context)
        return;
    if (context->queue)
        (void)clFinish(context->queue);
    myc_plan_cache_clear(&context->plans);
    myc_program_cache_clear(&context->programs);
    myc_buffer_release(&context->scratch);
    myc_buffer_release(&context->work_counters);
    if (context->gemm.spare)
        (void)clReleaseKernel(context->gemm.spare);
    myc_tuning_close(context->tuning);
    myc_clblast_leave(context);
    if (context->queue)
        (void)clReleaseCommandQueue(context->queue);
    if (context->cl)
        (void)clReleaseContext(context->cl);
    pthread_mutex_destroy(&context->lock);
    free(context);
}

mycel_status mycel_context_finish(mycel_context *context)
{
    REQUIRE(context);
    return cl_status(clFinish(context->queue), "clFinish");
}

cl_command_queue mycel_context_queue(const mycel_context *context)
{
    return context ? context->queue : nullptr;
}

const mycel_device_info *mycel_context_device(const mycel_context *context)
{
    return context ? &context->device : nullptr;
}

void myc_lock(mycel_context *context)
{
    pthread_mutex_lock(&context->lock);
}

mycel_status myc_unlock(mycel_context *context, mycel_status status)
{
    pthread_mutex_unlock(&context->lock);
    return status;
}

void myc_log(const mycel_context *context, const char *format, ...)
{
    if (!context->log)
        return;
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    context->log(context->log_user, line);
}

mycel_status myc_buffer_create(const mycel_context *context, int64_t bytes, cl_mem *buffer)
{
    cl_int code = CL_SUCCESS;
    *buffer = clCreateBuffer(context->cl, CL_MEM_READ_WRITE, (size_t)bytes, nullptr, &code);
    return cl_status(code, "clCreateBuffer");
}

void myc_buffer_release(cl_mem *buffer)
{
    if (*buffer)
        (void)clReleaseMemObject(*buffer);
    *buffer = nullptr;
}

#include "runtime/clblast.h"

#include "runtime/context.h"
#include "runtime/error.h"

#include <clblast_c.h>

/* CLBlast's first use is not thread-safe, and any call may be a first use of some kernel. */
static pthread_mutex_t clblast_lock = PTHREAD_MUTEX_INITIALIZER;
static int clblast_users;
static int64_t override_count;
static bool application_uses_clblast;

static void enter(mycel_context *context)
{
    pthread_mutex_lock(&clblast_lock);
    clblast_users += !context->uses_clblast;
    context->uses_clblast = true;
}

static mycel_status leave(CLBlastStatusCode code, const char *name)
{
    pthread_mutex_unlock(&clblast_lock);
    return cl_status(code, name);
}

#define CALL(context, function, ...) (enter(context), leave(function(__VA_ARGS__), #function))

void myc_clblast_leave(const mycel_context *context)
{
    pthread_mutex_lock(&clblast_lock);
    application_uses_clblast |= context->keep_clblast_cache;
    if (context->uses_clblast && --clblast_users == 0 && !application_uses_clblast)
        (void)CLBlastClearCache();
    pthread_mutex_unlock(&clblast_lock);
}

#define SHAPE_OF(call)                                                                             \
    CLBlastLayoutColMajor, (call)->a.transposed ? CLBlastTransposeYes : CLBlastTransposeNo,        \
        (call)->b.transposed ? CLBlastTransposeYes : CLBlastTransposeNo, (size_t)(call)->m,        \
        (size_t)(call)->n, (size_t)(call)->k

static mycel_status temporary_bytes(mycel_context *context, const gemm_call *call, size_t offset,
                                    int64_t *bytes)
{
    size_t size = 0;
    TRY(CALL(context, CLBlastSGemmTempBufferSize, SHAPE_OF(call), offset,
             (size_t)call->a.column_step, offset, (size_t)call->b.column_step, offset,
             (size_t)call->c.column_step, &context->queue, &size));
    *bytes = (int64_t)size;
    return MYCEL_OK;
}

mycel_status myc_clblast_temporary_bytes(mycel_context *context, const gemm_call *call,
                                         int64_t *bytes)
{
    return temporary_bytes(context, call, 1, bytes);
}

/* The C API cannot read a tuning, but the sizes of the copies that it would make give it away. */
mycel_status myc_clblast_tuning(mycel_context *context, clblast_tuning *tuning)
{
    const int64_t side = 1 << 13;
    const int64_t tall = 1 << 17;
    const int64_t strip_bytes = tall * (int64_t)sizeof(float);
    const matrix whole = {.column_step = side};
    const matrix across = {.column_step = tall, .transposed = true};
    int64_t bytes = 0;

    /* Only GEMMK = 1 copies whole tiles that lie this way round. */
    TRY(temporary_bytes(
        context,
        &(gemm_call){side, side, side, 1, whole, {.column_step = side, .transposed = true}, whole},
        0, &bytes));
    *tuning = (clblast_tuning){.rotates = bytes > 0};

    TRY(temporary_bytes(context, &(gemm_call){2049, 4097, 1025, 1, whole, whole, whole}, 1,
                        &tuning->padded_bytes));
    enter(context);
    tuning->overrides = override_count;
    (void)leave(CLBlastSuccess, "");
    if (!tuning->rotates)
        return MYCEL_OK;

    /* A side of 1 is padded to one tile, in two matrices. */
    TRY(temporary_bytes(context, &(gemm_call){1, tall, tall, 1, across, across, {.column_step = 1}},
                        0, &bytes));
    tuning->tile_m = bytes / 2 / strip_bytes;
    TRY(temporary_bytes(
        context, &(gemm_call){tall, 1, tall, 1, across, across, {.column_step = tall}}, 0, &bytes));
    tuning->tile_n = bytes / 2 / strip_bytes;
    return MYCEL_OK;
}

bool myc_clblast_crashes_under(const clblast_tuning *tuning)
{
    const int version =
        CLBLAST_VERSION_MAJOR * 10000 + CLBLAST_VERSION_MINOR * 100 + CLBLAST_VERSION_PATCH;
    return version < 10603 && tuning->rotates && tuning->tile_m != tuning->tile_n;
}

#define MATRIX_OF(matrix)                                                                          \
    (matrix).span.buffer, (size_t)(matrix).span.offset, (size_t)(matrix).column_step

mycel_status myc_clblast_plain(mycel_context *context, const gemm_call *call, cl_mem temporary)
{
    return CALL(context, CLBlastSgemmWithTempBuffer, SHAPE_OF(call), 1.0F, MATRIX_OF(call->a),
                MATRIX_OF(call->b), call->accumulate ? 1.0F : 0.0F, MATRIX_OF(call->c),
                &context->queue, nullptr, temporary);
}

/* A buffer that starts at the span. The caller releases it. */
static mycel_status start_at(device_span span, int64_t elements, cl_mem *buffer)
{
    cl_mem parent = nullptr;
    size_t origin = 0;
    TRY_CL(clGetMemObjectInfo, span.buffer, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof(cl_mem), &parent,
           nullptr);
    TRY_CL(clGetMemObjectInfo, span.buffer, CL_MEM_OFFSET, sizeof origin, &origin, nullptr);
    const cl_buffer_region range = {origin + (size_t)span.offset * sizeof(float),
                                    (size_t)elements * sizeof(float)};
    cl_int code = CL_SUCCESS;
    *buffer = clCreateSubBuffer(parent ? parent : span.buffer, CL_MEM_READ_WRITE,
                                CL_BUFFER_CREATE_TYPE_REGION, &range, &code);
    return cl_status(code, "clCreateSubBuffer");
}

/* On its large-matrix path, the batched call ignores offsets and takes the matrices to be dense. */
mycel_status myc_clblast_batched(mycel_context *context, const gemm_call *call)
{
    const matrix *const matrices[] = {&call->a, &call->b, &call->c};
    const int64_t sizes[] = {call->m * call->k, call->k * call->n, call->m * call->n};
    cl_mem buffers[3] = {};
    mycel_status status = MYCEL_OK;
    for (int i = 0; i < 3 && status == MYCEL_OK; i++)
        status = start_at(matrices[i]->span, sizes[i] * call->batch, &buffers[i]);
    if (status == MYCEL_OK)
        status = CALL(context, CLBlastSgemmStridedBatched, SHAPE_OF(call), 1.0F, buffers[0], 0,
                      (size_t)call->a.column_step, (size_t)sizes[0], buffers[1], 0,
                      (size_t)call->b.column_step, (size_t)sizes[1], call->accumulate ? 1.0F : 0.0F,
                      buffers[2], 0, (size_t)call->c.column_step, (size_t)sizes[2],
                      (size_t)call->batch, &context->queue, nullptr);
    for (int i = 0; i < 3; i++)
        myc_buffer_release(&buffers[i]);
    return status;
}

const char *myc_xgemm_names[XGEMM_PARAMETERS] = {
    "MWG", "NWG", "KWG",   "MDIMC", "NDIMC", "VWM",  "VWN",   "KWI",
    "SA",  "SB",  "MDIMA", "NDIMB", "STRM",  "STRN", "GEMMK", "KREG",
};

mycel_status myc_clblast_override(mycel_context *context, const int64_t values[XGEMM_PARAMETERS])
{
    size_t sizes[XGEMM_PARAMETERS];
    for (int i = 0; i < XGEMM_PARAMETERS; i++)
        sizes[i] = (size_t)values[i];
    enter(context);
    override_count++;
    return leave(CLBlastOverrideParameters(context->device.id, "Xgemm", CLBlastPrecisionSingle,
                                           XGEMM_PARAMETERS, myc_xgemm_names, sizes),
                 "CLBlastOverrideParameters");
}

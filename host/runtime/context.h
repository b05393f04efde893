/* The context's insides, for the runtime and the operators' entry points. */
#ifndef MYCEL_RUNTIME_CONTEXT_H
#define MYCEL_RUNTIME_CONTEXT_H

#include "runtime/device.h"
#include "runtime/gemm.h"
#include "runtime/plan.h"
#include "runtime/program.h"
#include "runtime/system.h"
#include "runtime/text.h"

#include <pthread.h>

struct mycel_context {
    /* Fixed at creation. */
    cl_context cl;
    cl_command_queue queue;
    mycel_device_info device;
    device_facts facts;
    cl_mem work_counters;
    struct tuning *tuning; /* NULL if no file is in use. Its entries are guarded by the lock. */
    char cache_folder[PATH_CAPACITY]; /* "" for none. */
    mycel_log_fn *log;
    void *log_user;
    bool keep_clblast_cache;
    bool runs_once; /* Each problem, as in the command, so compiling matters more than running. */

    /* Guards what follows, and the context's layers. It is held for a whole call, so that the
     * launches of two calls never interleave on the shared scratch memory. */
    pthread_mutex_t lock;
    program_cache programs;
    plan_cache plans;
    cl_mem scratch;
    int64_t scratch_bytes;
    bool uses_clblast;
    gemm_state gemm;
};

/* Evaluates a status with the context locked. */
#define LOCKED(context, status) (myc_lock(context), myc_unlock(context, status))
void myc_lock(mycel_context *context);
mycel_status myc_unlock(mycel_context *context, mycel_status status);

PRINTF_LIKE(2) void myc_log(const mycel_context *context, const char *format, ...);

/* A buffer for the library's own use. *buffer is NULL after a failure. */
mycel_status myc_buffer_create(const mycel_context *context, int64_t bytes, cl_mem *buffer);

/* Releases *buffer unless it is NULL, and sets it to NULL. */
void myc_buffer_release(cl_mem *buffer);

#endif

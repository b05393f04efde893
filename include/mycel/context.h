/* Devices, and the context that runs operators on one of them. */
#ifndef MYCEL_CONTEXT_H
#define MYCEL_CONTEXT_H

#include <mycel/status.h>

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <CL/cl.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum mycel_device_type {
    MYCEL_DEVICE_CPU,
    MYCEL_DEVICE_GPU,
    MYCEL_DEVICE_OTHER
} mycel_device_type;

/* A plain value. Text that does not fit is cut short. */
typedef struct mycel_device_info {
    cl_device_id id;
    mycel_device_type type;
    bool is_default; /* Whether a context takes this device when nothing names one. */
    char name[256];
    char vendor[256];
    char platform[256];
    char version[256];
    char driver[256];
    int compute_units;
    int vector_width; /* Floats in a native vector. */
    uint64_t memory_bytes;
    uint64_t max_buffer_bytes;
    uint64_t cache_bytes;
} mycel_device_info;

/* Sets *count to the number of devices and describes the first `capacity` of them. `devices` may
 * be NULL if `capacity` is 0. Having no device is MYCEL_ERROR_NO_DEVICE. */
MYCEL_API mycel_status mycel_device_list(mycel_device_info *devices, int capacity, int *count);

/* Receives one line, with no newline. It must not call back into the library. */
typedef void mycel_log_fn(void *user, const char *line);

/* Zero is the default of every field. */
typedef struct mycel_context_options {
    /* An index into the device list, or part of a device's or platform's name in any letter case.
     * Default: $MYCEL_DEVICE, else the largest GPU, else the first device. */
    const char *device;

    /* An in-order queue to work on. The context retains it. It excludes `device`. */
    cl_command_queue queue;

    /* The most device memory that the context keeps for intermediates, at least 1 MiB.
     * Default: 256 MiB. */
    size_t scratch_limit;

    /* Where compiled kernels are kept between runs; "" for nowhere.
     * Default: $MYCEL_CACHE_DIR, else mycel/ in the user's cache folder; but nowhere on PoCL, which
     * keeps them itself. */
    const char *cache_dir;

    /* What `mycel tune` or mycel_tune found, which is read once, here; "" for none. It need not
     * exist. Default: $MYCEL_TUNING_FILE, else mycel/tuning.tsv in the user's settings folder. */
    const char *tuning_file;

    /* Gives CLBlast the file's GEMM parameters for this device. They are process-wide, so they also
     * reach the application's own CLBlast calls. Default: set if $MYCEL_TUNED_CLBLAST is 1. */
    bool tuned_clblast;

    /* Told each new problem, its algorithm, and why the others declined. Both must outlive the
     * context. Default: standard error if $MYCEL_LOG is set and not 0, else nothing. */
    mycel_log_fn *log;
    void *log_user;

    /* CLBlast's process-wide program cache keeps OpenCL contexts alive, so it is cleared when the
     * last mycel context goes. Set this if the application calls CLBlast too. */
    bool keep_clblast_cache;
} mycel_context_options;

/* One device, one in-order queue, and the scratch memory and plans of the calls made on it. */
typedef struct mycel_context mycel_context;

/* `options` may be NULL. The caller owns *context, which is NULL after a failure. */
MYCEL_API mycel_status mycel_context_create(const mycel_context_options *options,
                                            mycel_context **context);

/* Waits for the queue, then frees the context. Destroy its layers first. NULL is ignored. */
MYCEL_API void mycel_context_destroy(mycel_context *context);

/* Waits until everything on the queue is done. */
MYCEL_API mycel_status mycel_context_finish(mycel_context *context);

/* Both results are borrowed, and last as long as the context. */
MYCEL_API cl_command_queue mycel_context_queue(const mycel_context *context);
MYCEL_API const mycel_device_info *mycel_context_device(const mycel_context *context);

#endif

/* Failing with a status and the thread's message. */
#ifndef MYCEL_RUNTIME_ERROR_H
#define MYCEL_RUNTIME_ERROR_H

#include "runtime/text.h"

#include <mycel/context.h>

#include <inttypes.h>

PRINTF_LIKE(1) void myc_set_error(const char *format, ...);

/* Each sets the message and yields the status. */
#define FAIL(status, ...) (myc_set_error(__VA_ARGS__), (status))
#define REFUSE(...) FAIL(MYCEL_ERROR_ARGUMENT, __VA_ARGS__)
#define OUT_OF_MEMORY() FAIL(MYCEL_ERROR_MEMORY, "the host is out of memory")

/* The status for the OpenCL code that `call` returned. */
static inline mycel_status cl_status(cl_int code, const char *call)
{
    if (code == CL_SUCCESS)
        return MYCEL_OK;
    if (code == CL_OUT_OF_HOST_MEMORY || code == CL_MEM_OBJECT_ALLOCATION_FAILURE)
        return FAIL(MYCEL_ERROR_MEMORY, "%s ran out of memory (OpenCL error %d)", call, code);
    return FAIL(MYCEL_ERROR_DRIVER, "%s failed with OpenCL error %d", call, code);
}

#define TRY(expression)                                                                            \
    do {                                                                                           \
        const mycel_status tried = (expression);                                                   \
        if (tried != MYCEL_OK)                                                                     \
            return tried;                                                                          \
    } while (0)

#define TRY_CL(call, ...) TRY(cl_status(call(__VA_ARGS__), #call))

#define REQUIRE(pointer) TRY((pointer) ? MYCEL_OK : REFUSE("%s is NULL; it must not be", #pointer))

#endif

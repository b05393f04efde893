/* Forced into a second build of the library, ahead of each source file. It counts what is alive,
 * and makes a chosen call fail: an allocation, an OpenCL or CLBlast call, or a write to the disk.
 */
#ifndef MYCEL_TESTS_HOOKS_H
#define MYCEL_TESTS_HOOKS_H

#include <clblast_c.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct fault_counts {
    long calls_to_go; /* The call that takes it to 0 fails, */
    bool persists;    /* and with this, so do all after it. */
    const char *failed;
    long allocations, objects;
} fault_counts;

extern fault_counts faults;

bool must_fail(const char *name);
void *counted(void *made, long *alive);
void *no_object(cl_int *code);

#ifdef HOOKED

#define OR_FAIL(name, failure, ...) (must_fail(#name) ? (failure) : (name)(__VA_ARGS__))
#define CL_CALL(name, ...) OR_FAIL(name, CL_OUT_OF_RESOURCES, __VA_ARGS__)
#define BLAST_CALL(name, ...) OR_FAIL(name, CLBlastOpenCLOutOfResources, __VA_ARGS__)
#define CREATE(name, code, ...)                                                                    \
    counted(OR_FAIL(name, no_object(code), __VA_ARGS__, code), &faults.objects)
#define RETAIN(name, object)                                                                       \
    (must_fail(#name) ? CL_OUT_OF_RESOURCES : (faults.objects++, (name)(object)))
#define RELEASE(name, object) (faults.objects--, (name)(object))
#define DISK_CALL(name, ...) OR_FAIL(name, (errno = ENOSPC, -1), __VA_ARGS__)

static inline void *hooked_realloc(void *old, size_t size)
{
    const bool is_new = !old;
    void *made = OR_FAIL(realloc, nullptr, old, size);
    return is_new ? counted(made, &faults.allocations) : made;
}

static inline void hooked_free(void *memory)
{
    faults.allocations -= memory != nullptr;
    free(memory);
}

#define malloc(size) counted(OR_FAIL(malloc, nullptr, size), &faults.allocations)
#define calloc(count, size) counted(OR_FAIL(calloc, nullptr, count, size), &faults.allocations)
#define realloc hooked_realloc
#define free hooked_free

#define mkstemp(path) DISK_CALL(mkstemp, path)
#define write(...) DISK_CALL(write, __VA_ARGS__)
#define rename(...) DISK_CALL(rename, __VA_ARGS__)

#define clCreateBuffer(a, b, c, d, code) CREATE(clCreateBuffer, code, a, b, c, d)
#define clCreateCommandQueue(a, b, c, code) CREATE(clCreateCommandQueue, code, a, b, c)
#define clCreateContext(a, b, c, d, e, code) CREATE(clCreateContext, code, a, b, c, d, e)
#define clCreateKernel(a, b, code) CREATE(clCreateKernel, code, a, b)
#define clCreateProgramWithBinary(a, b, c, d, e, f, code)                                          \
    CREATE(clCreateProgramWithBinary, code, a, b, c, d, e, f)
#define clCreateProgramWithSource(a, b, c, d, code)                                                \
    CREATE(clCreateProgramWithSource, code, a, b, c, d)
#define clCreateSubBuffer(a, b, c, d, code) CREATE(clCreateSubBuffer, code, a, b, c, d)
#define clRetainCommandQueue(object) RETAIN(clRetainCommandQueue, object)
#define clRetainContext(object) RETAIN(clRetainContext, object)
#define clReleaseCommandQueue(object) RELEASE(clReleaseCommandQueue, object)
#define clReleaseContext(object) RELEASE(clReleaseContext, object)
#define clReleaseKernel(object) RELEASE(clReleaseKernel, object)
#define clReleaseMemObject(object) RELEASE(clReleaseMemObject, object)
#define clReleaseProgram(object) RELEASE(clReleaseProgram, object)
#define clBuildProgram(...) CL_CALL(clBuildProgram, __VA_ARGS__)
#define clEnqueueCopyBuffer(...) CL_CALL(clEnqueueCopyBuffer, __VA_ARGS__)
#define clEnqueueFillBuffer(...) CL_CALL(clEnqueueFillBuffer, __VA_ARGS__)
#define clEnqueueNDRangeKernel(...) CL_CALL(clEnqueueNDRangeKernel, __VA_ARGS__)
#define clEnqueueReadBuffer(...) CL_CALL(clEnqueueReadBuffer, __VA_ARGS__)
#define clEnqueueWriteBuffer(...) CL_CALL(clEnqueueWriteBuffer, __VA_ARGS__)
#define clFinish(...) CL_CALL(clFinish, __VA_ARGS__)
#define clFlush(...) CL_CALL(clFlush, __VA_ARGS__)
#define clGetCommandQueueInfo(...) CL_CALL(clGetCommandQueueInfo, __VA_ARGS__)
#define clGetDeviceIDs(...) CL_CALL(clGetDeviceIDs, __VA_ARGS__)
#define clGetDeviceInfo(...) CL_CALL(clGetDeviceInfo, __VA_ARGS__)
#define clGetKernelWorkGroupInfo(...) CL_CALL(clGetKernelWorkGroupInfo, __VA_ARGS__)
#define clGetMemObjectInfo(...) CL_CALL(clGetMemObjectInfo, __VA_ARGS__)
#define clGetPlatformIDs(...) CL_CALL(clGetPlatformIDs, __VA_ARGS__)
#define clGetPlatformInfo(...) CL_CALL(clGetPlatformInfo, __VA_ARGS__)
#define clGetProgramBuildInfo(...) CL_CALL(clGetProgramBuildInfo, __VA_ARGS__)
#define clGetProgramInfo(...) CL_CALL(clGetProgramInfo, __VA_ARGS__)
#define clSetKernelArg(...) CL_CALL(clSetKernelArg, __VA_ARGS__)
#define CLBlastOverrideParameters(...) BLAST_CALL(CLBlastOverrideParameters, __VA_ARGS__)
#define CLBlastSGemmTempBufferSize(...) BLAST_CALL(CLBlastSGemmTempBufferSize, __VA_ARGS__)
#define CLBlastSgemmStridedBatched(...) BLAST_CALL(CLBlastSgemmStridedBatched, __VA_ARGS__)
#define CLBlastSgemmWithTempBuffer(...) BLAST_CALL(CLBlastSgemmWithTempBuffer, __VA_ARGS__)

#endif
#endif

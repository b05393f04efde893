#include "runtime/program.h"

#include "runtime/context.h"
#include "runtime/disk_cache.h"
#include "runtime/error.h"

#include <stdlib.h>
#include <string.h>

static const char *source_of(const program_spec *spec)
{
    const embedded_file *file = myc_kernel_files;
    while (file->name && strcmp(file->name, spec->file) != 0)
        file++;
    return file->text;
}

/* Covers all that a binary depends on. Older Adrenos differ only in their version. */
static XXH128_hash_t key_of(const mycel_device_info *device, const program_spec *spec)
{
    const char *const parts[] = {device->platform, device->name,  device->version,
                                 device->driver,   spec->options, source_of(spec)};
    XXH128_hash_t hashes[COUNT_OF(parts)];
    for (int i = 0; i < COUNT_OF(parts); i++)
        hashes[i] = XXH3_128bits(parts[i], strlen(parts[i]));
    return XXH3_128bits(hashes, sizeof hashes);
}

static mycel_status report_build_failure(const mycel_context *context, const program_spec *spec,
                                         cl_program program, cl_int code)
{
    size_t size = 0;
    (void)clGetProgramBuildInfo(program, context->device.id, CL_PROGRAM_BUILD_LOG, 0, nullptr,
                                &size);
    char *log = calloc(size + 1, 1);
    if (log)
        (void)clGetProgramBuildInfo(program, context->device.id, CL_PROGRAM_BUILD_LOG, size, log,
                                    nullptr);
    myc_set_error("building %s with%s failed with OpenCL error %d:\n%s", spec->file, spec->options,
                  code, log ? log : "");
    free(log);
    return code == CL_OUT_OF_HOST_MEMORY ? MYCEL_ERROR_MEMORY : MYCEL_ERROR_DRIVER;
}

/* Takes `program` over: it is released after a failure. */
static mycel_status build(const mycel_context *context, const program_spec *spec,
                          cl_program program, const char *name, cl_kernel *kernel)
{
    /* Some drivers print their warnings, and the library never prints. */
    char options[sizeof spec->options + 64] = "-cl-std=CL1.2 -w";
    if (myc_contains(context->device.platform, "Oclgrind"))
        APPEND(options, " -DON_OCLGRIND");
    APPEND(options, "%s", spec->options);
    cl_int code = clBuildProgram(program, 1, &context->device.id, options, nullptr, nullptr);
    mycel_status status = MYCEL_OK;
    if (code == CL_SUCCESS) {
        *kernel = clCreateKernel(program, name, &code);
        status = cl_status(code, "clCreateKernel");
    } else {
        status = report_build_failure(context, spec, program, code);
    }
    if (status != MYCEL_OK)
        (void)clReleaseProgram(program);
    return status;
}

static cl_program load_binary(const mycel_context *context, XXH128_hash_t key)
{
    size_t size = 0;
    unsigned char *binary = myc_disk_cache_load(context->cache_folder, key, &size);
    if (!binary)
        return nullptr;
    const unsigned char *binaries[] = {binary};
    cl_program program = clCreateProgramWithBinary(context->cl, 1, &context->device.id, &size,
                                                   binaries, nullptr, nullptr);
    free(binary);
    return program;
}

/* A caller's cl_context may have other devices, and the program has a slot for each. */
static void save_binary(const mycel_context *context, XXH128_hash_t key, cl_program program)
{
    constexpr int MAX_SLOTS = 64;
    cl_device_id devices[MAX_SLOTS] = {};
    size_t sizes[MAX_SLOTS] = {};
    unsigned char *binaries[MAX_SLOTS] = {};
    if (!*context->cache_folder ||
        clGetProgramInfo(program, CL_PROGRAM_DEVICES, sizeof devices, devices, nullptr) ||
        clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof sizes, sizes, nullptr))
        return;

    /* Not every driver skips a NULL slot, so each gets its memory. */
    bool allocated = true;
    for (int d = 0; d < MAX_SLOTS && devices[d]; d++)
        allocated = (binaries[d] = malloc(sizes[d] + 1)) && allocated;
    const bool fetched = allocated && clGetProgramInfo(program, CL_PROGRAM_BINARIES,
                                                       sizeof binaries, binaries, nullptr) == 0;
    for (int d = 0; d < MAX_SLOTS; d++) {
        if (fetched && devices[d] == context->device.id && sizes[d] > 0)
            myc_disk_cache_store(context->cache_folder, key, binaries[d], sizes[d]);
        free(binaries[d]);
    }
}

static mycel_status load_or_compile(const mycel_context *context, const program_spec *spec,
                                    cached_program *entry, const char *name, cl_kernel *kernel)
{
    entry->program = load_binary(context, entry->key);
    if (entry->program && build(context, spec, entry->program, name, kernel) == MYCEL_OK)
        return MYCEL_OK;

    const char *source = source_of(spec);
    cl_int code = CL_SUCCESS;
    entry->program = clCreateProgramWithSource(context->cl, 1, &source, nullptr, &code);
    TRY(cl_status(code, "clCreateProgramWithSource"));
    TRY(build(context, spec, entry->program, name, kernel));
    /* Only now: Mali compiles when the kernel is created. */
    save_binary(context, entry->key, entry->program);
    return MYCEL_OK;
}

mycel_status myc_kernel_create(mycel_context *context, const program_spec *spec, const char *name,
                               cl_kernel *kernel)
{
    program_cache *cache = &context->programs;
    cached_program entry = {.key = key_of(&context->device, spec)};
    int slot = 0;
    while (slot < cache->count && !XXH128_isEqual(cache->entries[slot].key, entry.key))
        slot++;

    if (slot < cache->count) {
        cl_int code = CL_SUCCESS;
        entry = cache->entries[slot];
        *kernel = clCreateKernel(entry.program, name, &code);
        TRY(cl_status(code, "clCreateKernel"));
    } else {
        TRY(load_or_compile(context, spec, &entry, name, kernel));
        if (cache->count < PROGRAM_CACHE_CAPACITY)
            cache->count++;
        else
            (void)clReleaseProgram(cache->entries[--slot].program);
    }
    memmove(cache->entries + 1, cache->entries, (size_t)slot * sizeof entry);
    cache->entries[0] = entry;
    return MYCEL_OK;
}

mycel_status myc_kernel_group_limit(const mycel_context *context, cl_kernel kernel, int64_t *most)
{
    size_t size = 0;
    TRY_CL(clGetKernelWorkGroupInfo, kernel, context->device.id, CL_KERNEL_WORK_GROUP_SIZE,
           sizeof size, &size, nullptr);
    *most = max64((int64_t)size, 1);
    return MYCEL_OK;
}

void myc_program_cache_clear(program_cache *cache)
{
    while (cache->count > 0)
        (void)clReleaseProgram(cache->entries[--cache->count].program);
}

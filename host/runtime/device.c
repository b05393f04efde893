#include "runtime/device.h"

#include "runtime/error.h"
#include "runtime/sizes.h"

#include <CL/cl_ext.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

constexpr int MAX_PLATFORMS = 32;
constexpr int MAX_DEVICES = 64;
constexpr int INFO_CAPACITY = 1 << 14;

#define DEVICE_VALUE(id, what, value)                                                              \
    TRY_CL(clGetDeviceInfo, id, what, sizeof(value), &(value), nullptr)

/* Drivers refuse an array that is too short, so the text goes through a long one. */
static mycel_status device_text(cl_device_id id, cl_device_info what, char *text, size_t capacity)
{
    char whole[INFO_CAPACITY] = "";
    TRY_CL(clGetDeviceInfo, id, what, sizeof whole - 1, whole, nullptr);
    myc_append(text, capacity, "%s", whole);
    return MYCEL_OK;
}

static mycel_status describe_names(cl_device_id id, mycel_device_info *info)
{
    TRY(device_text(id, CL_DEVICE_NAME, info->name, sizeof info->name));
    TRY(device_text(id, CL_DEVICE_VENDOR, info->vendor, sizeof info->vendor));
    TRY(device_text(id, CL_DEVICE_VERSION, info->version, sizeof info->version));
    TRY(device_text(id, CL_DRIVER_VERSION, info->driver, sizeof info->driver));

    cl_platform_id platform = nullptr;
    char name[INFO_CAPACITY] = "";
    TRY_CL(clGetDeviceInfo, id, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, nullptr);
    TRY_CL(clGetPlatformInfo, platform, CL_PLATFORM_NAME, sizeof name - 1, name, nullptr);
    APPEND(info->platform, "%s", name);
    return MYCEL_OK;
}

mycel_status myc_device_describe(cl_device_id id, mycel_device_info *info)
{
    *info = (mycel_device_info){.id = id};
    TRY(describe_names(id, info));

    cl_device_type type = 0;
    cl_uint compute_units = 0;
    cl_uint vector_width = 0;
    DEVICE_VALUE(id, CL_DEVICE_TYPE, type);
    DEVICE_VALUE(id, CL_DEVICE_MAX_COMPUTE_UNITS, compute_units);
    DEVICE_VALUE(id, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, vector_width);
    DEVICE_VALUE(id, CL_DEVICE_GLOBAL_MEM_SIZE, info->memory_bytes);
    DEVICE_VALUE(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE, info->max_buffer_bytes);
    DEVICE_VALUE(id, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE, info->cache_bytes);
    info->type = type & CL_DEVICE_TYPE_GPU   ? MYCEL_DEVICE_GPU
                 : type & CL_DEVICE_TYPE_CPU ? MYCEL_DEVICE_CPU
                                             : MYCEL_DEVICE_OTHER;
    info->compute_units = (int)compute_units;
    info->vector_width = (int)vector_width;
    return MYCEL_OK;
}

mycel_status myc_device_facts(const mycel_device_info *info, device_facts *facts)
{
    char profile[32] = "";
    char extensions[INFO_CAPACITY] = "";
    cl_uint address_bits = 0;
    cl_ulong local_bytes = 0;
    cl_device_local_mem_type local_type = 0;
    size_t max_work_group = 0;
    size_t max_items[16] = {};
    TRY(device_text(info->id, CL_DEVICE_PROFILE, profile, sizeof profile));
    TRY(device_text(info->id, CL_DEVICE_EXTENSIONS, extensions, sizeof extensions));
    DEVICE_VALUE(info->id, CL_DEVICE_ADDRESS_BITS, address_bits);
    DEVICE_VALUE(info->id, CL_DEVICE_MAX_WORK_GROUP_SIZE, max_work_group);
    DEVICE_VALUE(info->id, CL_DEVICE_MAX_WORK_ITEM_SIZES, max_items);
    DEVICE_VALUE(info->id, CL_DEVICE_LOCAL_MEM_SIZE, local_bytes);
    DEVICE_VALUE(info->id, CL_DEVICE_LOCAL_MEM_TYPE, local_type);

    /* Mesa's llvmpipe runs on the CPU, but as a GPU would: a work-item is a lane, not a thread. */
    const bool is_cpu = info->type == MYCEL_DEVICE_CPU && !myc_contains(info->name, "llvmpipe");
    const int64_t width = info->vector_width >= 16 ? 16 : info->vector_width >= 8 ? 8 : 4;
    const device_family *family = myc_family_of(info);
    *facts = (device_facts){
        .family = family,
        .prefers_local_memory = family->prefers_local_memory && local_type == CL_LOCAL,
        .local_memory_bytes = (int64_t)local_bytes,
        .launch_work = is_cpu ? MAX_ELEMENTS : family->launch_work,
        .is_cpu = is_cpu,
        .has_int64 = strcmp(profile, "FULL_PROFILE") == 0 || strstr(extensions, "cles_khr_int64"),
        .prefers_wide_index = is_cpu && address_bits == 64,
        .compute_units = max64(info->compute_units, 1),
        .vector_width = width,
        /* OpenCL reports neither. These are the least that AVX-512 and AVX2 cores have. */
        .vector_registers = width == 16 ? 32 : 16,
        .core_cache_bytes = width == 16 ? MIB : MIB / 2,
        /* Zen 4 takes two turns over such a vector, and has more bandwidth a core than a Xeon. */
        .is_well_fed = is_cpu && width == 16 && myc_contains(info->name, "amd"),
        .cache_bytes = (int64_t)info->cache_bytes,
        .max_work_group = min64((int64_t)max_work_group, (int64_t)max_items[0]),
        .max_buffer_bytes = (int64_t)info->max_buffer_bytes,
    };
    return MYCEL_OK;
}

typedef struct device_list {
    int count;
    mycel_device_info devices[MAX_DEVICES];
} device_list;

static bool is_better_default(const mycel_device_info *a, const mycel_device_info *b)
{
    if (a->type != MYCEL_DEVICE_GPU)
        return false;
    return b->type != MYCEL_DEVICE_GPU || a->compute_units > b->compute_units;
}

static mycel_status list_devices_unlocked(device_list *list)
{
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count = 0;
    const cl_int code = clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count);
    if (code != CL_PLATFORM_NOT_FOUND_KHR)
        TRY(cl_status(code, "clGetPlatformIDs"));

    for (int p = 0; p < min64(platform_count, MAX_PLATFORMS); p++) {
        /* One platform that is empty or broken must not hide the others. */
        cl_device_id ids[MAX_DEVICES];
        cl_uint count = 0;
        if (clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, MAX_DEVICES, ids, &count))
            continue;
        for (cl_uint d = 0; d < count && list->count < MAX_DEVICES; d++)
            TRY(myc_device_describe(ids[d], &list->devices[list->count++]));
    }
    if (list->count == 0)
        return FAIL(MYCEL_ERROR_NO_DEVICE,
                    "no OpenCL device was found; install your GPU's OpenCL driver, or PoCL to run "
                    "on the CPU (the package pocl-opencl-icd on Debian and Ubuntu)");

    mycel_device_info *best = &list->devices[0];
    for (int d = 1; d < list->count; d++)
        if (is_better_default(&list->devices[d], best))
            best = &list->devices[d];
    best->is_default = true;
    return MYCEL_OK;
}

/* The caller frees *list, after a failure too. */
static mycel_status list_devices(device_list **list)
{
    /* Drivers start up in their first query, and some do not expect two at once. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    *list = calloc(1, sizeof **list);
    if (!*list)
        return OUT_OF_MEMORY();
    pthread_mutex_lock(&lock);
    const mycel_status status = list_devices_unlocked(*list);
    pthread_mutex_unlock(&lock);
    return status;
}

mycel_status mycel_device_list(mycel_device_info *devices, int capacity, int *count)
{
    REQUIRE(count);
    *count = 0;
    if (capacity > 0)
        REQUIRE(devices);
    device_list *list = nullptr;
    const mycel_status status = list_devices(&list);
    if (status == MYCEL_OK) {
        *count = list->count;
        for (int d = 0; d < list->count && d < capacity; d++)
            devices[d] = list->devices[d];
    }
    free(list);
    return status;
}

static mycel_status pick_device(const device_list *list, const char *wanted,
                                mycel_device_info *info)
{
    /* A number past the list, such as 4090, is part of a name; 1 or 2 would match by accident. */
    char *end = nullptr;
    const long index = strtol(wanted, &end, 10);
    const bool is_index = *wanted && !*end && index < MAX_DEVICES;

    char choices[1024] = "";
    for (int d = 0; d < list->count; d++) {
        *info = list->devices[d];
        if (!*wanted   ? info->is_default
            : is_index ? d == index
                       : myc_contains(info->name, wanted) || myc_contains(info->platform, wanted))
            return MYCEL_OK;
        APPEND(choices, "%s%d (%s)", d > 0 ? ", " : "", d, info->name);
    }
    return FAIL(MYCEL_ERROR_NO_DEVICE,
                "device is \"%s\"; it must be the index, or part of the name, of one of: %s",
                wanted, choices);
}

mycel_status myc_device_find(const char *wanted, mycel_device_info *info)
{
    device_list *list = nullptr;
    mycel_status status = list_devices(&list);
    if (status == MYCEL_OK)
        status = pick_device(list, wanted ? wanted : "", info);
    free(list);
    return status;
}

/* Invented devices, with the facts that real ones of each family report. */
#ifndef MYCEL_TESTS_DEVICES_H
#define MYCEL_TESTS_DEVICES_H

#include "job/spec.h"
#include "runtime/selection.h"

typedef struct invented_gpu {
    const char *family;
    mycel_device_info info;
    int64_t max_work_group, local_kib, buffer_mib;
} invented_gpu;

static const invented_gpu invented_gpus[] = {
    {"adreno",
     {.name = "QUALCOMM Adreno(TM)", .vendor = "QUALCOMM", .compute_units = 4},
     1024,
     32,
     1024},
    {"mali", {.name = "Mali-G610 r0p0", .vendor = "ARM", .compute_units = 4}, 64, 32, 1024},
    {"intel",
     {.name = "Intel(R) Iris(R) Xe Graphics",
      .vendor = "Intel(R) Corporation",
      .compute_units = 96},
     256,
     64,
     4095},
    {"amd",
     {.name = "gfx906", .vendor = "Advanced Micro Devices, Inc.", .compute_units = 60},
     256,
     64,
     8192},
    {"nvidia",
     {.name = "GeForce RTX 3080", .vendor = "NVIDIA Corporation", .compute_units = 68},
     1024,
     48,
     2560},
    {"other", {.name = "Apple M1", .vendor = "Apple", .compute_units = 8}, 256, 32, 1024},
};

static inline device_facts facts_of(const invented_gpu *gpu)
{
    const device_family *family = myc_family_of(&gpu->info);
    return (device_facts){.family = family,
                          .prefers_local_memory = family->prefers_local_memory,
                          .has_int64 = family->prefers_local_memory,
                          .compute_units = gpu->info.compute_units,
                          .vector_width = 4,
                          .max_work_group = gpu->max_work_group,
                          .local_memory_bytes = gpu->local_kib << 10,
                          .launch_work = family->launch_work,
                          .max_buffer_bytes = gpu->buffer_mib * MIB,
                          .scratch_limit = 256 * MIB};
}

/* The candidate that would run. It lasts until the next call. NULL for a bad spec. */
static inline const candidate *first_choice(const job_spec *spec, const device_facts *facts)
{
    static candidate ranked[MAX_ALGORITHMS];
    any_problem problem;
    choice choice;
    if (myc_spec_problem(spec, &problem) != MYCEL_OK ||
        myc_choice_parse(problem.operation, *spec->algorithm ? spec->algorithm : nullptr,
                         &choice) != MYCEL_OK)
        return nullptr;
    (void)myc_rank_algorithms(problem.operation, problem.fields, facts, &choice, ranked);
    return ranked;
}

#endif

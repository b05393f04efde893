/* A plan: one problem's chosen recipe, with its kernels built. Every function here needs the
 * context's lock. */
#ifndef MYCEL_RUNTIME_PLAN_H
#define MYCEL_RUNTIME_PLAN_H

#include "runtime/launch.h"
#include "runtime/selection.h"

typedef struct plan {
    const operation *operation;
    choice choice;
    const algorithm *algorithm;
    recipe recipe;
    uint64_t packed_format; /* Equal for plans that can share packed weights. */
    cl_kernel kernels[MAX_KERNELS];
    cl_mem regions[MAX_REGIONS + 1]; /* Sub-buffers of the context's scratch memory. */
    int64_t problem[];
} plan;

constexpr int PLAN_CACHE_CAPACITY = 512;

/* Most recently used first. */
typedef struct plan_cache {
    plan *plans[PLAN_CACHE_CAPACITY];
    int count;
} plan_cache;

/* Finds or makes the plan, and gives it scratch memory. It is borrowed until the next call of this
 * function. An empty problem has none: *found is NULL. */
mycel_status myc_plan_get(mycel_context *context, const operation *operation, const void *problem,
                          const choice *choice, const plan **found);

/* `info` may be NULL. So may `plan`, for an empty problem. */
void myc_plan_report(const operation *operation, const void *problem, const plan *plan,
                     mycel_plan_info *info);

/* Enqueues the algorithm's `pack` or `run`. `packed` is in a layer's buffer, or NULL if the plan
 * packs into scratch memory or not at all. */
mycel_status myc_plan_enqueue(mycel_context *context, const plan *plan, enqueue_fn *step,
                              const void *operands, const device_span *packed);

/* The whole of a call that packs nothing. It only prepares if `operands` is NULL. */
mycel_status myc_call(mycel_context *context, const operation *operation, const void *problem,
                      const choice *choice, const void *operands, mycel_plan_info *info);

void myc_plan_cache_clear(plan_cache *cache);

struct launcher {
    mycel_context *context;
    const plan *plan;
    device_span packed;
    mycel_status status;
    int64_t unflushed_work;
    bool knows_clblast; /* Its tuning has been read during this call. */
};

#endif

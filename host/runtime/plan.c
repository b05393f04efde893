#include "runtime/plan.h"

#include "runtime/context.h"
#include "runtime/error.h"
#include "runtime/scratch.h"
#include "tuning/tuning.h"

#include <stdlib.h>
#include <string.h>

static void release_kernels(plan *plan)
{
    for (int slot = 0; slot < MAX_KERNELS; slot++) {
        if (plan->kernels[slot])
            (void)clReleaseKernel(plan->kernels[slot]);
        plan->kernels[slot] = nullptr;
    }
}

static void destroy_plan(plan *plan)
{
    release_kernels(plan);
    myc_scratch_detach(plan);
    free(plan);
}

void myc_plan_cache_clear(plan_cache *cache)
{
    while (cache->count > 0)
        destroy_plan(cache->plans[--cache->count]);
}

/* If a work-group does not fit, it lowers *max_work_group to what would. */
static mycel_status build_kernels(mycel_context *context, plan *plan, int64_t *max_work_group)
{
    for (int slot = 0; slot < MAX_KERNELS; slot++) {
        const kernel_spec *spec = &plan->recipe.kernels[slot];
        if (!spec->name)
            continue;
        TRY(myc_kernel_create(context, &plan->recipe.programs[spec->program], spec->name,
                              &plan->kernels[slot]));

        int64_t most = 0;
        TRY(myc_kernel_group_limit(context, plan->kernels[slot], &most));
        if (spec->group_size > most) {
            *max_work_group = most;
            return FAIL(MYCEL_ERROR_UNSUPPORTED,
                        "kernel %s needs %" PRId64 " work-items in a group, and only %d fit",
                        spec->name, spec->group_size, (int)most);
        }
    }
    return MYCEL_OK;
}

/* Packing depends on nothing but the weights and the programs that pack them. */
static uint64_t packed_format_of(const recipe *recipe)
{
    uint64_t hash = 0;
    for (int i = 0; i < MAX_PROGRAMS && recipe->programs[i].file; i++) {
        const program_spec *program = &recipe->programs[i];
        hash = XXH3_64bits_withSeed(program->file, strlen(program->file), hash);
        hash = XXH3_64bits_withSeed(program->options, strlen(program->options), hash);
    }
    return hash;
}

static void log_ranking(const mycel_context *context, const candidate *ranked, int count)
{
    for (int i = 0; i < count; i++)
        if (ranked[i].refusal)
            myc_log(context, "  %s declines: %s", ranked[i].algorithm->name, ranked[i].refusal);
        else
            myc_log(context, "  %s accepts: settings [%s], cost %.3g", ranked[i].algorithm->name,
                    myc_settings_text(&ranked[i].recipe).text, ranked[i].recipe.cost);
}

/* Plans the candidate again for smaller work-groups, for as long as its kernels ask for them. */
static mycel_status build_candidate(mycel_context *context, plan *plan, choice choice,
                                    candidate *candidate)
{
    device_facts facts = context->facts;
    choice.algorithm = candidate->algorithm;
    for (;;) {
        const int64_t tried = facts.max_work_group;
        plan->algorithm = candidate->algorithm;
        plan->recipe = candidate->recipe;
        plan->packed_format = packed_format_of(&plan->recipe);
        const mycel_status status = build_kernels(context, plan, &facts.max_work_group);
        if (status == MYCEL_OK) {
            myc_log(context, "  %s runs", plan->algorithm->name);
            return status;
        }
        myc_log(context, "  %s gives way: %s", plan->algorithm->name, mycel_last_error());
        release_kernels(plan);
        if (facts.max_work_group >= tried)
            return status;
        (void)myc_rank_algorithms(plan->operation, plan->problem, &facts, &choice, candidate);
        if (candidate->refusal)
            return status;
    }
}

/* Takes the cheapest candidate that `choice` allows and whose kernels build and fit. */
static mycel_status build_cheapest(mycel_context *context, plan *plan, const choice *choice,
                                   candidate ranked[MAX_ALGORITHMS])
{
    const int count =
        myc_rank_algorithms(plan->operation, plan->problem, &context->facts, choice, ranked);
    log_ranking(context, ranked, count);
    if (ranked[0].refusal)
        return FAIL(choice->algorithm ? MYCEL_ERROR_UNSUPPORTED : MYCEL_ERROR_LIMIT,
                    "algorithm %s declines this problem: %s", ranked[0].algorithm->name,
                    ranked[0].refusal);

    mycel_status status = MYCEL_OK;
    for (int i = 0; i < count && !ranked[i].refusal; i++) {
        status = build_candidate(context, plan, *choice, &ranked[i]);
        /* A passing lack of memory must not leave a slower algorithm in the cache. */
        if (status == MYCEL_OK || status == MYCEL_ERROR_MEMORY)
            break;
    }
    return status;
}

static mycel_status choose_and_build(mycel_context *context, plan *plan,
                                     candidate ranked[MAX_ALGORITHMS])
{
    mycel_plan_info info;
    myc_plan_report(plan->operation, plan->problem, nullptr, &info);
    myc_log(context, "%s", info.problem);

    const char *tuned = plan->choice.algorithm ? nullptr : myc_tuning_find(context, info.problem);
    choice choice = {};
    if (tuned && myc_choice_parse(plan->operation, tuned, &choice) == MYCEL_OK)
        myc_log(context, "  the tuning file says %s", tuned);
    else if (context->runs_once && !plan->choice.algorithm)
        TRY(myc_choose_for_one_run(plan->operation, plan->problem, &context->facts, ranked,
                                   &choice));
    if (choice.algorithm) {
        const mycel_status status = build_cheapest(context, plan, &choice, ranked);
        if (status == MYCEL_OK || status == MYCEL_ERROR_MEMORY)
            return status;
    }
    return build_cheapest(context, plan, &plan->choice, ranked);
}

static mycel_status create_plan(mycel_context *context, const operation *operation,
                                const void *problem, const choice *choice, plan **created)
{
    plan *plan = calloc(1, sizeof *plan + operation->problem_size);
    candidate *ranked = malloc(MAX_ALGORITHMS * sizeof *ranked);
    mycel_status status = plan && ranked ? MYCEL_OK : OUT_OF_MEMORY();
    if (status == MYCEL_OK) {
        plan->operation = operation;
        plan->choice = *choice;
        memcpy(plan->problem, problem, operation->problem_size);
        status = choose_and_build(context, plan, ranked);
    }
    free(ranked);
    if (status == MYCEL_OK)
        *created = plan;
    else if (plan)
        destroy_plan(plan);
    return status;
}

static bool plan_matches(const plan *plan, const operation *operation, const void *problem,
                         const choice *choice)
{
    return plan->operation == operation && plan->choice.algorithm == choice->algorithm &&
           memcmp(plan->problem, problem, operation->problem_size) == 0 &&
           memcmp(plan->choice.settings, choice->settings, sizeof choice->settings) == 0;
}

mycel_status myc_plan_get(mycel_context *context, const operation *operation, const void *problem,
                          const choice *choice, const plan **found)
{
    *found = nullptr;
    if (((const problem_header *)problem)->is_empty)
        return MYCEL_OK;
    plan_cache *cache = &context->plans;
    int slot = 0;
    while (slot < cache->count && !plan_matches(cache->plans[slot], operation, problem, choice))
        slot++;

    plan *plan = nullptr;
    if (slot < cache->count) {
        plan = cache->plans[slot];
    } else {
        TRY(create_plan(context, operation, problem, choice, &plan));
        if (cache->count < PLAN_CACHE_CAPACITY)
            cache->count++;
        else
            destroy_plan(cache->plans[--slot]);
    }
    memmove(cache->plans + 1, cache->plans, (size_t)slot * sizeof(struct plan *));
    cache->plans[0] = plan;
    *found = plan;
    return myc_scratch_attach(context, plan);
}

void myc_plan_report(const operation *operation, const void *problem, const plan *plan,
                     mycel_plan_info *info)
{
    if (!info)
        return;
    *info = (mycel_plan_info){};
    operation->describe(problem, info->problem, sizeof info->problem);
    APPEND(info->algorithm, "%s", plan ? plan->algorithm->name : "none");
    if (!plan)
        return;
    APPEND(info->settings, "%s", myc_settings_text(&plan->recipe).text);
    info->scratch_bytes = (size_t)myc_scratch_total(&plan->recipe);
    info->packed_weight_bytes = (size_t)plan->recipe.held_bytes;
}

mycel_status myc_plan_enqueue(mycel_context *context, const plan *plan, enqueue_fn *step,
                              const void *operands, const device_span *packed)
{
    launcher launcher = {context, plan,
                         packed ? *packed : (device_span){plan->regions[MAX_REGIONS], 0}, MYCEL_OK};
    step(&launcher, plan->problem, &plan->recipe, operands);
    return launcher.status;
}

mycel_status myc_call(mycel_context *context, const operation *operation, const void *problem,
                      const choice *choice, const void *operands, mycel_plan_info *info)
{
    const plan *plan = nullptr;
    TRY(myc_plan_get(context, operation, problem, choice, &plan));
    myc_plan_report(operation, problem, plan, info);
    if (!plan || !operands)
        return MYCEL_OK;
    return myc_plan_enqueue(context, plan, plan->algorithm->run, operands, nullptr);
}

#include "job/contract.h"

#include "runtime/error.h"
#include "runtime/random.h"
#include "runtime/sizes.h"

#include <float.h>
#include <stdlib.h>

constexpr int LEAST_SAMPLES = 256;

static const struct {
    double rtol, smallest_step, largest;
} limits[] = {
    /* A device may flush denormals. */
    [MYCEL_FLOAT32] = {2e-4, FLT_MIN, FLT_MAX},
    [MYCEL_FLOAT16] = {0x1p-10, 0x1p-24, 65504},
    [MYCEL_BFLOAT16] = {0x1p-7, FLT_MIN, 0x1.fep127},
};

comparison myc_compare(const job *job, role role, const check_terms *terms, int64_t work)
{
    comparison walk = {.array = &job->arrays[role], .role = role};
    walk.samples = walk.count = job_has(job, role) ? mycel_shape_count(&walk.array->shape) : 0;
    if (terms->most_work > 0)
        walk.samples = min64(walk.count, max64(terms->most_work / max64(work, 1), LEAST_SAMPLES));
    return walk;
}

bool myc_compare_next(comparison *walk)
{
    if (walk->taken == walk->samples)
        return false;
    if (walk->samples == walk->count || walk->taken == 0)
        walk->index = walk->taken;
    else if (walk->taken == 1)
        walk->index = walk->count - 1;
    else
        walk->index = (int64_t)(random_bits(&walk->seed) % (uint64_t)walk->count);
    walk->taken++;
    return true;
}

static bool is_near(mycel_dtype dtype, double found, double exact, double allowed)
{
    if (!isfinite(exact))
        return isnan(exact) ? isnan(found) : found == exact;
    if (isinf(found))
        return !signbit(found) == !signbit(exact) && fabs(exact) + allowed >= limits[dtype].largest;
    return fabs(found - exact) <= allowed;
}

mycel_status myc_expect_near(comparison *walk, double exact, double allowed)
{
    const mycel_dtype dtype = walk->array->dtype;
    const double found = walk->array->values[walk->index];
    if (allowed > 0)
        allowed += limits[dtype].rtol * fabs(exact) + limits[dtype].smallest_step;
    if (!is_near(dtype, found, exact, allowed))
        return FAIL(MYCEL_ERROR_DRIVER, "%s[%" PRId64 "] is %.9g; it must be within %.3g of %.9g",
                    myc_role_name(walk->role), walk->index, found, allowed, exact);
    if (isfinite(found)) {
        walk->error_squares += (found - exact) * (found - exact);
        walk->exact_squares += exact * exact;
    }
    return MYCEL_OK;
}

mycel_status myc_expect_norm(const comparison *walk, double bound)
{
    if (walk->array->dtype != MYCEL_FLOAT32 || walk->taken < 16 ||
        walk->error_squares <= bound * bound * walk->exact_squares)
        return MYCEL_OK;
    return FAIL(MYCEL_ERROR_DRIVER, "%s's error is %.3g of its norm; it must be at most %g",
                myc_role_name(walk->role), sqrt(walk->error_squares / walk->exact_squares), bound);
}

mycel_status myc_expect_fused(comparison *walk, const job *job, double exact, double allowed)
{
    const mycel_fusion *fusion = &job->spec.fusion;
    const double residual = fusion->residual ? job->arrays[ROLE_RESIDUAL].values[walk->index] : 0;
    if (fusion->residual || fusion->activation == MYCEL_LEAKY_RELU)
        allowed += FLT_EPSILON * (fabs(exact) + fabs(residual)) + FLT_MIN;
    return myc_expect_near(walk, myc_reference_activate(fusion, exact + residual), allowed);
}

mycel_status myc_gated_gradient(const job *job, const check_terms *terms, float **gated)
{
    const mycel_fusion *fusion = &job->spec.fusion;
    const host_array *gradient = &job->arrays[ROLE_GRAD_OUTPUT];
    const float *output = job->arrays[ROLE_OUTPUT].values;
    const int64_t count = mycel_shape_count(&gradient->shape);
    *gated = calloc((size_t)count + 1, sizeof **gated);
    if (!*gated)
        return OUT_OF_MEMORY();
    for (int64_t i = 0; i < count; i++)
        (*gated)[i] =
            (float)myc_reference_undo(fusion, gradient->values[i], output ? output[i] : 1);

    comparison walk = myc_compare(job, ROLE_GRAD_RESIDUAL, terms, 1);
    while (myc_compare_next(&walk))
        TRY(myc_expect_near(&walk, (*gated)[walk.index],
                            fusion->activation == MYCEL_LEAKY_RELU ? FLT_MIN : 0));
    return MYCEL_OK;
}

mycel_status myc_expect_channel_sums(const job *job, role role, const check_terms *terms,
                                     const float *gated)
{
    volumes gradient = myc_job_volumes(job, ROLE_GRAD_OUTPUT);
    gradient.data = gated;
    comparison walk = myc_compare(job, role, terms, gradient.step[AXIS_N]);
    while (myc_compare_next(&walk)) {
        double sums[2];
        myc_reference_channel_sums(&gradient, walk.index, sums);
        TRY(myc_expect_near(&walk, sums[0], 2e-5 * sqrt(sums[1])));
    }
    return terms->is_random ? myc_expect_norm(&walk, 1e-5) : MYCEL_OK;
}

/* mycel_tune_clblast: a few starting points for CLBlast's Xgemm, then the neighbours of the best.
 */
#include "job/timing.h"
#include "runtime/context.h"
#include "runtime/error.h"
#include "tuning/tuning.h"

#include <mycel/tune.h>

#include <math.h>

/* As in myc_xgemm_names. */
enum {
    MWG,
    NWG,
    KWG,
    MDIMC,
    NDIMC,
    VWM,
    VWN,
    KWI,
    SA,
    SB,
    MDIMA,
    NDIMB,
    STRM,
    STRN,
    GEMMK,
    KREG
};

typedef struct parameters {
    int64_t values[XGEMM_PARAMETERS];
} parameters;

static const parameters cpu_starts[] = {
    {{16, 4, 32, 1, 1, 8, 4, 2, 0, 0, 1, 1, 0, 0, 0, 1}},
    {{32, 8, 32, 1, 1, 16, 8, 1, 0, 0, 1, 1, 0, 0, 0, 1}},
};

static const parameters gpu_starts[] = {
    {{64, 64, 16, 16, 16, 4, 4, 2, 1, 1, 16, 16, 0, 0, 0, 1}},
    {{64, 64, 32, 8, 8, 4, 4, 2, 1, 1, 8, 8, 1, 0, 0, 1}},
    {{32, 32, 32, 8, 8, 4, 4, 2, 0, 0, 8, 8, 0, 0, 0, 1}},
};

typedef struct search {
    mycel_context *context;
    double deadline_ms;
    gemm_call call;
    mycel_tensor matrices[3];
    parameters best;
    double best_ms;
    mycel_tune_result result;
} search;

/* The rules of CLBlast's own tuner, and the padding that the scratch memory allows for. */
static bool is_valid(const int64_t *v, const device_facts *device)
{
    const int64_t local_floats = (v[SA] * v[MWG] + v[SB] * v[NWG]) * v[KWG];
    for (int i = MWG; i <= KWI; i++)
        if (v[i] < 1)
            return false;
    return v[MWG] <= 128 && v[NWG] <= 128 && v[KWG] <= 64 && v[VWM] <= 16 && v[VWN] <= 16 &&
           v[MWG] % (v[MDIMC] * v[VWM]) == 0 && v[NWG] % (v[NDIMC] * v[VWN]) == 0 &&
           v[KWG] % v[KWI] == 0 && v[KWG] % v[MDIMC] == 0 && v[KWG] % v[NDIMC] == 0 &&
           v[MWG] / v[MDIMC] * v[NWG] / v[NDIMC] <= 512 &&
           v[MDIMC] * v[NDIMC] <= device->max_work_group &&
           local_floats * (int64_t)sizeof(float) <= device->local_memory_bytes;
}

static mycel_status multiply(void *state)
{
    const search *search = state;
    TRY(myc_clblast_plain(search->context, &search->call, nullptr));
    return mycel_context_finish(search->context);
}

/* Infinite if the parameters in force give wrong numbers. */
static mycel_status time_gemm(search *search, double *time_ms)
{
    bool is_right = false;
    contender gemm = {.run = multiply, .state = search, .median_ms = INFINITY};
    TRY(myc_gemm_probe(search->context, ROUTE_PLAIN, &search->call, &is_right));
    if (is_right)
        TRY(myc_race(&gemm, 1, 3));
    search->result.timed += is_right;
    search->result.rejected += !is_right;
    *time_ms = gemm.median_ms;
    return MYCEL_OK;
}

static mycel_status challenge(search *search, parameters candidate, bool *improved)
{
    candidate.values[MDIMA] = candidate.values[MDIMC];
    candidate.values[NDIMB] = candidate.values[NDIMC];
    if (myc_now_ms() > search->deadline_ms || !is_valid(candidate.values, &search->context->facts))
        return MYCEL_OK;
    double time_ms = INFINITY;
    TRY(myc_clblast_override(search->context, candidate.values));
    TRY(time_gemm(search, &time_ms));
    const joined text = myc_join(candidate.values, XGEMM_PARAMETERS, ",");
    myc_log(search->context, "Xgemm %s: %.3f ms", text.text, time_ms);
    if (time_ms * 1.03 >= search->best_ms)
        return MYCEL_OK;
    search->best = candidate;
    search->best_ms = time_ms;
    *improved = true;
    if (time_ms * 1.03 >= search->result.tuned_ms)
        return MYCEL_OK;

    /* Saved at once, since a later candidate may crash the driver. */
    search->result.tuned_ms = time_ms;
    search->result.algorithm[0] = '\0';
    APPEND(search->result.algorithm, "%s", text.text);
    return myc_tuning_add(search->context, CLBLAST_PROBLEM, text.text);
}

/* The smallest product that takes the path that these parameters belong to. */
static mycel_status make_product(search *search)
{
    int64_t side = 256;
    for (int64_t temporary = 0; temporary == 0;) {
        side *= 2;
        if (side > 4096)
            return FAIL(MYCEL_ERROR_UNSUPPORTED, "CLBlast does not use Xgemm on this device");
        const matrix square = {.column_step = side};
        search->call = (gemm_call){
            side, side, side, 1, square, {.column_step = side, .transposed = true}, square};
        TRY(myc_clblast_temporary_bytes(search->context, &search->call, &temporary));
    }
    matrix *const matrices[] = {&search->call.a, &search->call.b, &search->call.c};
    for (int i = 0; i < 3; i++) {
        TRY(mycel_tensor_create(search->context, MYCEL_FLOAT32, MYCEL_SHAPE(side, side), nullptr,
                                &search->matrices[i]));
        matrices[i]->span.buffer = search->matrices[i].buffer;
        TRY_CL(clEnqueueFillBuffer, search->context->queue, search->matrices[i].buffer, &(float){1},
               sizeof(float), 0, (size_t)(side * side) * sizeof(float), 0, nullptr, nullptr);
    }
    return MYCEL_OK;
}

static mycel_status explore(search *search)
{
    const bool is_cpu = search->context->facts.is_cpu;
    clblast_tuning shipped;
    TRY(myc_tuning_add(search->context, nullptr, nullptr));
    TRY(make_product(search));
    TRY(myc_clblast_tuning(search->context, &shipped));
    if (!myc_clblast_crashes_under(&shipped))
        TRY(time_gemm(search, &search->result.default_ms));
    search->result.tuned_ms = search->result.default_ms;

    bool improved = false;
    for (int i = 0; i < (is_cpu ? COUNT_OF(cpu_starts) : COUNT_OF(gpu_starts)); i++)
        TRY(challenge(search, is_cpu ? cpu_starts[i] : gpu_starts[i], &improved));
    while (improved) {
        improved = false;
        for (int i = 2 * MWG; i <= 2 * KWI + 1; i++) {
            parameters neighbour = search->best;
            neighbour.values[i / 2] =
                i % 2 ? neighbour.values[i / 2] / 2 : neighbour.values[i / 2] * 2;
            TRY(challenge(search, neighbour, &improved));
        }
    }
    return MYCEL_OK;
}

mycel_status mycel_tune_clblast(mycel_context *context, double budget_seconds,
                                mycel_tune_result *result)
{
    REQUIRE(context);
    if (!(budget_seconds >= 0))
        return REFUSE("budget_seconds is %g; it must be 0 or more", budget_seconds);
    search search = {.deadline_ms = myc_now_ms() + 1e3 * budget_seconds,
                     .context = context,
                     .best_ms = INFINITY,
                     .result = {"default", .default_ms = INFINITY}};
    mycel_status status = explore(&search);
    /* After a failure too, since the candidate in force may be a rejected one. */
    const mycel_status restored =
        isinf(search.best_ms) ? MYCEL_OK : myc_clblast_override(context, search.best.values);
    status = status == MYCEL_OK ? restored : status;
    for (int i = 0; i < 3; i++)
        mycel_tensor_destroy(&search.matrices[i]);
    if (status == MYCEL_OK && result)
        *result = search.result;
    return status;
}

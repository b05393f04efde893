#include "runtime/gemm.h"

#include "runtime/context.h"
#include "runtime/error.h"

#include <string.h>

/* The largest tiles in CLBlast's tunings, which it pads its matrices to. */
constexpr int GEMM_TILE_MN = 128;
constexpr int GEMM_TILE_K = 64;
constexpr int SPARE_SIDE = 4;

int64_t myc_gemm_temporary_bytes(int64_t m, int64_t n, int64_t k)
{
    m = round_up(m, GEMM_TILE_MN);
    n = round_up(n, GEMM_TILE_MN);
    k = round_up(k, GEMM_TILE_K);
    return (m * k + k * n + m * n) * (int64_t)sizeof(float);
}

/* An application can override CLBlast's tuning between any two calls. */
static mycel_status refresh_tuning(launcher *launcher)
{
    gemm_state *state = &launcher->context->gemm;
    clblast_tuning tuning;
    if (launcher->knows_clblast)
        return MYCEL_OK;
    TRY(myc_clblast_tuning(launcher->context, &tuning));
    launcher->knows_clblast = true;
    if (memcmp(&tuning, &state->tuning, sizeof tuning) != 0)
        memset(state->verdicts, 0, sizeof state->verdicts);
    state->tuning = tuning;
    return MYCEL_OK;
}

static mycel_status is_trusted(mycel_context *context, gemm_route route, const gemm_call *call,
                               bool is_large, bool *trusted)
{
    gemm_state *state = &context->gemm;
    probe_verdict *verdict =
        &state->verdicts[route][is_large][call->a.transposed][call->b.transposed];
    *trusted = false;
    if (*verdict == NOT_PROBED) {
        /* A probe cannot survive a crash, so the faults that write out of bounds are not tried. */
        const bool is_known_bad =
            is_large && (route == ROUTE_BATCHED ? state->tuning.rotates
                                                : myc_clblast_crashes_under(&state->tuning));
        if (!is_known_bad)
            TRY(myc_gemm_probe(context, route, call, trusted));
        *verdict = *trusted ? PROBE_PASSED : PROBE_FAILED;
        if (!*trusted)
            myc_log(context, "CLBlast's %s GEMM on %s matrices %s; it gives way",
                    route == ROUTE_BATCHED ? "batched" : "plain", is_large ? "large" : "small",
                    is_known_bad ? "has a known fault under this tuning" : "fails its probe");
    }
    *trusted = *verdict == PROBE_PASSED;
    return MYCEL_OK;
}

static mycel_status choose_route(launcher *launcher, const gemm_call *call, gemm_route *route)
{
    mycel_context *context = launcher->context;
    int64_t temporary = 0;
    TRY(refresh_tuning(launcher));
    TRY(myc_clblast_temporary_bytes(context, call, &temporary));
    /* The batched call allocates a temporary for every product, outside the scratch memory. */
    const bool can_batch = call->batch > 1 &&
                           temporary * call->batch <= context->facts.scratch_limit &&
                           call->m * call->n * call->k * call->batch <= context->facts.launch_work;
    for (*route = can_batch ? ROUTE_BATCHED : ROUTE_PLAIN; *route < ROUTE_SPARE; ++*route) {
        bool trusted = false;
        if (temporary <= launcher->plan->recipe.scratch_bytes[call->temporary])
            TRY(is_trusted(context, *route, call, temporary > 0, &trusted));
        if (trusted)
            break;
    }
    return MYCEL_OK;
}

static kernel_arg steps_arg(const matrix *matrix, int64_t elements)
{
    const int64_t step = matrix->column_step;
    return axes_arg(matrix->transposed ? (const int64_t[]){elements, 1, step}
                                       : (const int64_t[]){elements, step, 1});
}

static mycel_status run_spare(launcher *launcher, const gemm_call *call)
{
    mycel_context *context = launcher->context;
    kernel_spec spec = {.name = "spare_gemm",
                        .item_work = (int64_t)LOAD_WORK * SPARE_SIDE * call->k};
    const bool wide = context->facts.has_int64;
    if (!context->gemm.spare) {
        program_spec program = {"common/spare_gemm.cl", " -DDTYPE=0"};
        myc_define(&program, "WIDE_INDEX", wide);
        myc_define(&program, "SIDE", SPARE_SIDE);
        TRY(myc_kernel_create(context, &program, spec.name, &context->gemm.spare));
    }
    TRY(myc_kernel_group_limit(context, context->gemm.spare, &spec.group_size));
    spec.group_size = min64(spec.group_size, plain_group_size(&context->facts));
    const kernel_arg args[] = {
        span_arg(call->a.span),    steps_arg(&call->a, call->m * call->k),
        span_arg(call->b.span),    steps_arg(&call->b, call->k * call->n),
        span_arg(call->c.span),    steps_arg(&call->c, call->m * call->n),
        int_arg(call->m),          int_arg(call->n),
        int_arg(call->k),          int_arg(call->batch),
        int_arg(call->accumulate),
    };
    TRY(myc_set_arguments(context->gemm.spare, args, COUNT_OF(args), wide));
    return myc_enqueue_slices(launcher, context->gemm.spare, &spec,
                              ceil_div(call->m, SPARE_SIDE) * ceil_div(call->n, SPARE_SIDE) *
                                  call->batch);
}

static mycel_status run_one_by_one(launcher *launcher, gemm_call call)
{
    for (; call.batch > 0; call.batch--) {
        TRY(myc_clblast_plain(launcher->context, &call, launcher->plan->regions[call.temporary]));
        TRY(myc_count_work(launcher, call.m * call.n * call.k));
        call.a.span.offset += call.m * call.k;
        call.b.span.offset += call.k * call.n;
        call.c.span.offset += call.m * call.n;
    }
    return MYCEL_OK;
}

static mycel_status run_gemm(launcher *launcher, const gemm_call *call)
{
    gemm_route route = ROUTE_SPARE;
    TRY(choose_route(launcher, call, &route));
    if (route != ROUTE_BATCHED)
        return route == ROUTE_PLAIN ? run_one_by_one(launcher, *call) : run_spare(launcher, call);
    TRY(myc_clblast_batched(launcher->context, call));
    return myc_count_work(launcher, call->m * call->n * call->k * call->batch);
}

void myc_launch_gemm(launcher *launcher, const gemm_call *call)
{
    if (launcher->status == MYCEL_OK)
        launcher->status = run_gemm(launcher, call);
}

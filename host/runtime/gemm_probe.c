/* Tries a CLBlast route on small whole numbers, whose products are exact. */
#include "runtime/context.h"
#include "runtime/error.h"
#include "runtime/gemm.h"
#include "runtime/random.h"

#include <stdlib.h>

enum {
    A,
    B,
    C
};
constexpr int SAMPLES = 2000;
constexpr int OFFSET = 1024;

typedef struct probe {
    gemm_call call;
    int64_t sizes[3]; /* Of one product's matrices. */
    float *values[3];
    mycel_tensor tensors[3];
} probe;

static void make_dense(gemm_call *call)
{
    call->a.column_step = call->a.transposed ? call->k : call->m;
    call->b.column_step = call->b.transposed ? call->n : call->k;
    call->c.column_step = call->m;
}

/* Halves the longest side for as long as the call stays on its path. */
static mycel_status shrink(mycel_context *context, gemm_call *call)
{
    int64_t first_temporary = 0;
    make_dense(call);
    TRY(myc_clblast_temporary_bytes(context, call, &first_temporary));
    for (;;) {
        gemm_call smaller = *call;
        int64_t *longest = smaller.m > smaller.n ? &smaller.m : &smaller.n;
        longest = smaller.k > *longest ? &smaller.k : longest;
        *longest /= 2;
        make_dense(&smaller);
        int64_t temporary = 0;
        if (*longest < 32)
            return MYCEL_OK;
        TRY(myc_clblast_temporary_bytes(context, &smaller, &temporary));
        if ((temporary > 0) != (first_temporary > 0))
            return MYCEL_OK;
        *call = smaller;
    }
}

static mycel_status make_operand(mycel_context *context, probe *probe, int which, matrix *matrix)
{
    const int64_t count = OFFSET + probe->sizes[which] * probe->call.batch;
    float *values = probe->values[which] = malloc((size_t)count * sizeof *values);
    if (!values)
        return OUT_OF_MEMORY();
    uint64_t seed = (uint64_t)which;
    for (int64_t i = 0; i < count; i++)
        values[i] = which == C ? NAN : (float)(random_bits(&seed) % 7) - 3;
    TRY(mycel_tensor_create(context, MYCEL_FLOAT32, MYCEL_SHAPE(count), values,
                            &probe->tensors[which]));
    matrix->span = (device_span){probe->tensors[which].buffer, OFFSET};
    return MYCEL_OK;
}

static float element(const probe *probe, int which, int64_t product, int64_t row, int64_t column)
{
    const matrix *matrix = which == A   ? &probe->call.a
                           : which == B ? &probe->call.b
                                        : &probe->call.c;
    const int64_t within = matrix->transposed ? row * matrix->column_step + column
                                              : column * matrix->column_step + row;
    return probe->values[which][OFFSET + product * probe->sizes[which] + within];
}

static bool holds_twice_the_product(const probe *probe)
{
    const gemm_call *call = &probe->call;
    uint64_t seed = 0;
    for (int i = 0; i < SAMPLES; i++) {
        const int64_t product = i % call->batch;
        const int64_t row = i < 2 ? call->m - 1 : (int64_t)(random_bits(&seed) % (uint64_t)call->m);
        const int64_t column =
            i < 2 ? call->n - 1 : (int64_t)(random_bits(&seed) % (uint64_t)call->n);
        float sum = 0;
        for (int64_t term = 0; term < call->k; term++)
            sum += element(probe, A, product, row, term) * element(probe, B, product, term, column);
        if (element(probe, C, product, row, column) != 2 * sum)
            return false;
    }
    return true;
}

static mycel_status run_probe(mycel_context *context, gemm_route route, probe *probe,
                              bool *is_right)
{
    gemm_call *call = &probe->call;
    call->batch = route == ROUTE_BATCHED ? 2 : 1;
    TRY(shrink(context, call));
    probe->sizes[A] = call->m * call->k;
    probe->sizes[B] = call->k * call->n;
    probe->sizes[C] = call->m * call->n;
    TRY(make_operand(context, probe, A, &call->a));
    TRY(make_operand(context, probe, B, &call->b));
    TRY(make_operand(context, probe, C, &call->c));

    /* Once over NaN, and once adding to the result. */
    for (int pass = 0; pass < 2; pass++) {
        call->accumulate = pass > 0;
        const mycel_status status = route == ROUTE_BATCHED
                                        ? myc_clblast_batched(context, call)
                                        : myc_clblast_plain(context, call, nullptr);
        if (status != MYCEL_OK)
            return status == MYCEL_ERROR_MEMORY ? status : MYCEL_OK;
    }
    TRY(mycel_tensor_download(context, &probe->tensors[C], probe->values[C]));
    *is_right = holds_twice_the_product(probe);
    return MYCEL_OK;
}

mycel_status myc_gemm_probe(mycel_context *context, gemm_route route, const gemm_call *like,
                            bool *is_right)
{
    probe probe = {.call = *like};
    *is_right = false;
    const mycel_status status = run_probe(context, route, &probe, is_right);
    for (int which = A; which <= C; which++) {
        free(probe.values[which]);
        mycel_tensor_destroy(&probe.tensors[which]);
    }
    return status;
}

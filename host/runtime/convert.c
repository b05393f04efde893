/* float16 and bfloat16 on the host, where C has no portable type for either. */
#include "runtime/error.h"
#include "runtime/tensor.h"

#include <math.h>
#include <string.h>

typedef union float_bits {
    float value;
    uint32_t bits;
} float_bits;

/* Drops the low `count` bits, rounding to the nearest and ties to even. */
static uint32_t round_off(uint32_t bits, int count)
{
    return (bits + (1U << (count - 1)) - 1 + ((bits >> count) & 1)) >> count;
}

static uint16_t encode_bfloat16(float value)
{
    const uint32_t bits = (float_bits){value}.bits;
    return (uint16_t)(isnan(value) ? bits >> 16 | 0x40 : round_off(bits, 16));
}

static float decode_bfloat16(uint16_t element)
{
    return (float_bits){.bits = (uint32_t)element << 16}.value;
}

constexpr int HALF_SIGN = 0x8000;
constexpr int HALF_INFINITY = 0x7c00;
constexpr int HALF_NAN = 0x7e00;
constexpr int HALF_LEAST_NORMAL = 0x400;
constexpr unsigned HALF_BIAS_GAP = (127U - 15U) << 23;

static uint16_t encode_float16(float value)
{
    const float magnitude = fabsf(value);
    uint32_t element = HALF_NAN;
    if (magnitude < 0x1p-14F)
        element = (uint32_t)lrintf(magnitude * 0x1p24F);
    else if (magnitude < 0x1p16F)
        element = round_off((float_bits){magnitude}.bits - HALF_BIAS_GAP, 13);
    else if (!isnan(value))
        element = HALF_INFINITY;
    return (uint16_t)(element | (signbit(value) ? HALF_SIGN : 0));
}

static float decode_float16(uint16_t element)
{
    const uint32_t bits = element & (HALF_SIGN - 1U);
    float magnitude = bits == HALF_INFINITY ? INFINITY : NAN;
    if (bits < HALF_LEAST_NORMAL)
        magnitude = (float)bits * 0x1p-24F;
    else if (bits < HALF_INFINITY)
        magnitude = (float_bits){.bits = (bits << 13) + HALF_BIAS_GAP}.value;
    return element & HALF_SIGN ? -magnitude : magnitude;
}

static mycel_status check_arrays(mycel_dtype dtype, const float *floats, const void *elements,
                                 size_t count)
{
    if (count > 0) {
        REQUIRE(floats);
        REQUIRE(elements);
    }
    return myc_check_float_dtype("elements", dtype);
}

mycel_status mycel_encode_floats(mycel_dtype dtype, const float *floats, size_t count,
                                 void *elements)
{
    TRY(check_arrays(dtype, floats, elements, count));
    uint16_t *narrow = elements;
    if (dtype == MYCEL_FLOAT32 && count > 0)
        memcpy(elements, floats, count * sizeof(float));
    else
        for (size_t i = 0; i < count; i++)
            narrow[i] =
                dtype == MYCEL_FLOAT16 ? encode_float16(floats[i]) : encode_bfloat16(floats[i]);
    return MYCEL_OK;
}

mycel_status mycel_decode_floats(mycel_dtype dtype, const void *elements, size_t count,
                                 float *floats)
{
    TRY(check_arrays(dtype, floats, elements, count));
    const uint16_t *narrow = elements;
    if (dtype == MYCEL_FLOAT32 && count > 0)
        memcpy(floats, elements, count * sizeof(float));
    else
        for (size_t i = 0; i < count; i++)
            floats[i] =
                dtype == MYCEL_FLOAT16 ? decode_float16(narrow[i]) : decode_bfloat16(narrow[i]);
    return MYCEL_OK;
}

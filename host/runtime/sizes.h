/* Arithmetic on sizes, which are never negative. */
#ifndef MYCEL_RUNTIME_SIZES_H
#define MYCEL_RUNTIME_SIZES_H

#include <stdckdint.h>
#include <stdint.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
constexpr int64_t MIB = 1 << 20;

/* Small enough that a count in bytes, plus an offset, fits int64_t. */
constexpr int64_t MAX_ELEMENTS = 1LL << 59;

static inline int64_t min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t clamp64(int64_t value, int64_t lowest, int64_t highest)
{
    return max64(lowest, min64(value, highest));
}

static inline int64_t ceil_div(int64_t a, int64_t b)
{
    return a / b + (a % b != 0);
}

static inline int64_t round_up(int64_t a, int64_t step)
{
    return ceil_div(a, step) * step;
}

/* The size of each part, when `total` is cut into the fewest even parts of at most `most`. */
static inline int64_t even_part(int64_t total, int64_t most)
{
    return ceil_div(total, ceil_div(total, most));
}

/* Stops just past MAX_ELEMENTS, so that a limit can be checked after the arithmetic. */
static inline int64_t capped_product(int64_t a, int64_t b)
{
    int64_t product = 0;
    return ckd_mul(&product, a, b) || product > MAX_ELEMENTS ? MAX_ELEMENTS + 1 : product;
}

static inline int64_t volume_of(const int64_t sizes[3])
{
    return capped_product(capped_product(sizes[0], sizes[1]), sizes[2]);
}

static inline int64_t gcd64(int64_t a, int64_t b)
{
    while (b != 0) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

#endif

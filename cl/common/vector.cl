/* The native vectors of a CPU device, on which a work-item is a whole thread.
 *
 * Defines: VEC, the floats in a vector: 4, 8 or 16; HAS_SHORT_NANS, if the results come by
 * arithmetic from elements and finite numbers alone. */
#include "common/element.cl"

#ifndef HAS_SHORT_NANS
#define HAS_SHORT_NANS 0
#endif

#define VECTOR_OF(name) PASTE(name, VEC)

typedef VECTOR_OF(float) floatv;
typedef VECTOR_OF(int) intv;
typedef VECTOR_OF(uint) uintv;
typedef VECTOR_OF(INDEX_TYPE) indexv;
typedef VECTOR_OF(ELEMENT_TYPE) elementv;

#define vloadv VECTOR_OF(vload)
#define vstorev VECTOR_OF(vstore)
#define as_floatv VECTOR_OF(as_float)
#define as_intv VECTOR_OF(as_int)
#define as_uintv VECTOR_OF(as_uint)
#define convert_intv VECTOR_OF(convert_int)
#define convert_indexv VECTOR_OF(PASTE(convert_, INDEX_TYPE))

/* Compilers for real CPUs have built-ins that OpenCL C lacks. Without them, only speed changes. */
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define HAS_CPU_BUILTINS 1
#else
#define HAS_CPU_BUILTINS 0
#endif

#if HAS_CPU_BUILTINS && defined(__AVX512F__) && VEC == 16 && DTYPE == FLOAT32
#define HAS_MASKED_STORE 1
#define MASKED_LOAD(address, count)                                                                \
    __builtin_ia32_loadups512_mask((const float *)(address), (floatv)0.0f, (1 << (count)) - 1)
#elif HAS_CPU_BUILTINS && defined(__AVX2__) && VEC == 8 && DTYPE == FLOAT32
#define HAS_MASKED_STORE 0 /* There is one, but it is slow on AMD's cores. */
#define MASKED_LOAD(address, count)                                                                \
    __builtin_ia32_maskloadps256((const floatv *)(address), lane_numbers() < (count))
#else
#define HAS_MASKED_STORE 0
#endif

#ifdef MASKED_LOAD
#define HAS_MASKED_LOAD 1
#else
#define HAS_MASKED_LOAD 0
#endif

/* Lanes of two vectors, by constant numbers that run through both. */
#if HAS_CPU_BUILTINS
#define PICK(a, b, lanes) __builtin_shufflevector(a, b, lanes)
#else
#define PICK(a, b, lanes) shuffle2(a, b, (uintv)(lanes))
#endif

/* Left to itself, Clang splits 512-bit vectors in two. */
#if HAS_CPU_BUILTINS
#define FULL_WIDTH __attribute__((min_vector_width(32 * VEC)))
#else
#define FULL_WIDTH
#endif

#define OUTLINE static __attribute__((noinline)) FULL_WIDTH
#define THREAD_KERNEL __kernel __attribute__((reqd_work_group_size(1, 1, 1))) FULL_WIDTH

/* Starts bringing a line into the core's outer cache. Any address will do. */
INLINE void fetch_ahead(const __global void *at)
{
#if HAS_CPU_BUILTINS
    __builtin_prefetch((const void *)(size_t)at, 0, 2);
#endif
}

/* The same, into its inner cache. */
INLINE void fetch_near(const __global void *at)
{
#if HAS_CPU_BUILTINS
    __builtin_prefetch((const void *)(size_t)at, 0, 3);
#endif
}

#define LINE_BYTES 64
#define LINE_ELEMENTS (LINE_BYTES / (int)sizeof(element_t))
#define LINE_VECTORS (LINE_ELEMENTS / VEC)

/* For a kernel that reads straight through memory. Hardware stops fetching at each page's end. */
INLINE void fetch_further(const __global element_t *at)
{
    fetch_ahead((const __global char *)at + 4096);
}

INLINE intv lane_numbers(void)
{
    return ((int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15))
#if VEC < 16
        .lo
#endif
#if VEC < 8
        .lo
#endif
        ;
}

INLINE floatv decode(elementv elements)
{
#if DTYPE == FLOAT16
    return VECTOR_OF(vload_half)(0, (const half *)&elements);
#elif DTYPE == BFLOAT16
    return as_floatv(VECTOR_OF(convert_uint)(elements) << 16);
#else
    return elements;
#endif
}

INLINE elementv encode(floatv values)
{
#if DTYPE == FLOAT16
    elementv elements;
    PASTE(VECTOR_OF(vstore_half), _rte)(values, 0, (half *)&elements);
    return elements;
#elif DTYPE == BFLOAT16
    /* These CPUs' arithmetic passes a NaN on, or makes one with an empty low half. */
    const uintv bits = as_uintv(values);
    const uintv rounded =
        HAS_CPU_BUILTINS && HAS_SHORT_NANS ? ROUND_BITS(bits) : ROUND_TO_BFLOAT16(values, bits);
    return VECTOR_OF(convert_ushort)(rounded >> 16);
#else
    return values;
#endif
}

/* A vector at any element's address. Some drivers' vloadn and vstoren go piece by piece. */
typedef struct __attribute__((packed)) {
    elementv elements;
} unaligned_vector;

typedef struct __attribute__((packed)) {
    floatv values;
} unaligned_floats;

INLINE floatv load_floats(const float *at)
{
    return ((const unaligned_floats *)at)->values;
}

INLINE void store_floats(floatv values, float *at)
{
    ((unaligned_floats *)at)->values = values;
}

INLINE floatv load_global_floats(const __global float *at)
{
    return ((const __global unaligned_floats *)at)->values;
}

INLINE void store_global_floats(floatv values, __global float *at)
{
    ((__global unaligned_floats *)at)->values = values;
}

INLINE floatv load_vector(const __global element_t *at)
{
    return decode(((const __global unaligned_vector *)at)->elements);
}

/* Every `step`th element. It reads up to VEC * step of them. */
INLINE floatv load_every(const __global element_t *at, int step)
{
    if (step == 1)
        return load_vector(at);
    if (step == 2)
        return (floatv)(load_vector(at).even, load_vector(at + VEC).even);
    element_t lanes[VEC];
#pragma unroll
    for (int lane = 0; lane < VEC; lane++)
        lanes[lane] = at[(index_t)lane * step];
    return decode(vloadv(0, lanes));
}

/* The same from neighbouring vectors. With constants for `first` and `step`, it is a shuffle. */
INLINE floatv pick_every(const floatv *vectors, int first, int step)
{
    float lanes[VEC];
#pragma unroll
    for (int lane = 0; lane < VEC; lane++)
        lanes[lane] = ((const float *)vectors)[first + lane * step];
    return load_floats(lanes);
}

/* `count` elements that lie `step` apart, and zeros in the other lanes. It reads no others. */
INLINE floatv load_some(const __global element_t *at, int count, int step)
{
    if (count >= VEC && step == 1)
        return load_vector(at);
#if HAS_MASKED_LOAD
    if (step == 1)
        return MASKED_LOAD((size_t)at, count);
#endif
    element_t lanes[VEC];
#pragma unroll 1
    for (int lane = 0; lane < VEC; lane++)
        lanes[lane] = lane < count ? at[(index_t)lane * step] : 0;
    return decode(vloadv(0, lanes));
}

/* A vector that may hang over the tensor's `end`. */
INLINE floatv load_before(const __global element_t *at, const __global element_t *end)
{
    return end - at >= VEC ? load_vector(at) : load_some(at, MAX(end - at, 0), 1);
}

INLINE void store_vector(floatv values, __global element_t *at)
{
    ((__global unaligned_vector *)at)->elements = encode(values);
}

/* Whether whole vectors from `at` on can go through stream_vector. */
INLINE bool is_vector_aligned(const __global element_t *at)
{
    return (size_t)at % sizeof(elementv) == 0;
}

INLINE int elements_to_boundary(const __global element_t *at)
{
    return -(size_t)at % sizeof(elementv) / sizeof(element_t);
}

/* Stores past the caches, which saves reading the line first. Such a store is slow to finish, and
 * while two are under way at one offset in their pages, any load from that offset waits. */
INLINE void stream_vector(floatv values, __global element_t *at)
{
#if HAS_CPU_BUILTINS
    /* The fences keep the optimiser from merging it with a plain store on another branch. */
    __asm__ volatile("");
    __builtin_nontemporal_store(encode(values), (__global elementv *)at);
    __asm__ volatile("");
#else
    store_vector(values, at);
#endif
}

INLINE void store_first(floatv values, int count, __global element_t *at)
{
    if (count >= VEC) {
        store_vector(values, at);
        return;
    }
#if HAS_MASKED_STORE
    __builtin_ia32_storeups512_mask((float *)(size_t)at, values, (1 << count) - 1);
#else
    const elementv elements = encode(values);
    const element_t *lanes = (const element_t *)&elements;
    if (VEC > 8 && count & 8)
        vstore8(vload8(0, lanes), 0, at);
    if (VEC > 4 && count & 4)
        vstore4(vload4(0, lanes + (count & 8)), 0, at + (count & 8));
    if (count & 2)
        vstore2(vload2(0, lanes + (count & 12)), 0, at + (count & 12));
    if (count & 1)
        at[count - 1] = lanes[count - 1];
#endif
}

INLINE void store_every(floatv values, int count, __global element_t *at, int step)
{
    if (step == 1) {
        store_first(values, count, at);
        return;
    }
#if HAS_MASKED_STORE
    if (step == 2) {
        const uint mask = 0x55555555ul >> 2 * (VEC - MIN(count, VEC));
        __builtin_ia32_storeups512_mask((float *)(size_t)at, values.s0011223344556677, mask);
        __builtin_ia32_storeups512_mask((float *)(size_t)(at + VEC), values.s8899aabbccddeeff,
                                        mask >> VEC);
        return;
    }
#endif
    const elementv elements = encode(values);
    for (int lane = 0; lane < MIN(count, VEC); lane++)
        at[(index_t)lane * step] = ((const element_t *)&elements)[lane];
}

/* Deals out the lanes of two vectors, even ones to *even and odd ones to *odd. It deals single
 * lanes within each four, or fours within each eight: CPUs have one instruction for each of those.
 */
INLINE void deal(floatv a, floatv b, bool fours, floatv *even, floatv *odd)
{
#if VEC == 16
#define EVEN_LANES 0, 2, 16, 18, 4, 6, 20, 22, 8, 10, 24, 26, 12, 14, 28, 30
#define ODD_LANES 1, 3, 17, 19, 5, 7, 21, 23, 9, 11, 25, 27, 13, 15, 29, 31
#define EVEN_FOURS 0, 1, 2, 3, 16, 17, 18, 19, 8, 9, 10, 11, 24, 25, 26, 27
#define ODD_FOURS 4, 5, 6, 7, 20, 21, 22, 23, 12, 13, 14, 15, 28, 29, 30, 31
#elif VEC == 8
#define EVEN_LANES 0, 2, 8, 10, 4, 6, 12, 14
#define ODD_LANES 1, 3, 9, 11, 5, 7, 13, 15
#define EVEN_FOURS 0, 1, 2, 3, 8, 9, 10, 11
#define ODD_FOURS 4, 5, 6, 7, 12, 13, 14, 15
#else
#define EVEN_LANES 0, 2, 4, 6
#define ODD_LANES 1, 3, 5, 7
#define EVEN_FOURS 0, 1, 2, 3
#define ODD_FOURS 4, 5, 6, 7
#endif
    *even = fours ? PICK(a, b, EVEN_FOURS) : PICK(a, b, EVEN_LANES);
    *odd = fours ? PICK(a, b, ODD_FOURS) : PICK(a, b, ODD_LANES);
}

/* The lanes of two vectors by turns: the first half of those, or the second. */
INLINE floatv zip(floatv a, floatv b, bool second)
{
#if VEC == 16
#define FIRST_PAIRS 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23
#define SECOND_PAIRS 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31
#elif VEC == 8
#define FIRST_PAIRS 0, 8, 1, 9, 2, 10, 3, 11
#define SECOND_PAIRS 4, 12, 5, 13, 6, 14, 7, 15
#else
#define FIRST_PAIRS 0, 4, 1, 5
#define SECOND_PAIRS 2, 6, 3, 7
#endif
    return second ? PICK(a, b, SECOND_PAIRS) : PICK(a, b, FIRST_PAIRS);
}

/* A square has at most eight lanes a side, since sixteen rows would not fit AVX2's registers. */
#if VEC == 16
#define SIDE 8
#else
#define SIDE VEC
#endif
#define SQUARES (VEC / SIDE)
typedef PASTE(float, SIDE) float_side;

INLINE float_side first_side(floatv values)
{
#if VEC == 16
    return values.lo;
#else
    return values;
#endif
}

/* Transposes each of the squares that lie side by side in the rows. Each round swaps one bit of the
 * lane number with the same bit of the row number; the dealing comes full circle in two. */
INLINE void transpose_squares(floatv rows[SIDE])
{
#pragma unroll
    for (int bit = 1; bit < SIDE; bit *= 2)
#pragma unroll
        for (int i = 0; i < SIDE; i++)
            if (!(i & bit))
                deal(rows[i], rows[i + bit], bit >= 4, &rows[i], &rows[i + bit]);
}

/* Row j has VEC neighbours of lane `square` * SIDE + j. They go to that lane of VEC cells. */
INLINE void rows_to_cells(floatv rows[SIDE], int square, __global floatv *cells)
{
    __global float_side *to = (__global float_side *)cells + square;
    transpose_squares(rows);
#pragma unroll
    for (int i = 0; i < SIDE; i++) {
#if VEC == 16
        to[2 * i] = rows[i].lo;
        to[2 * (i + SIDE)] = rows[i].hi;
#else
        to[i] = rows[i];
#endif
    }
}

/* The reverse. */
INLINE void cells_to_rows(const __global floatv *cells, int square, floatv rows[SIDE])
{
    const __global float_side *from = (const __global float_side *)cells + square;
#pragma unroll
    for (int i = 0; i < SIDE; i++) {
#if VEC == 16
        rows[i] = (floatv)(from[2 * i], from[2 * (i + SIDE)]);
#else
        rows[i] = from[i];
#endif
    }
    transpose_squares(rows);
}

/* A whole square of VEC vectors. */
INLINE void transpose_vectors(floatv rows[VEC])
{
    transpose_squares(rows);
#if VEC == 16
    transpose_squares(rows + SIDE);
#pragma unroll
    for (int i = 0; i < SIDE; i++) {
        const floatv upper = rows[i], lower = rows[i + SIDE];
        rows[i] = (floatv)(upper.lo, lower.lo);
        rows[i + SIDE] = (floatv)(upper.hi, lower.hi);
    }
#endif
}

INLINE int largest_lane(intv lanes)
{
#if VEC == 16
    const int8 eight = MAX(lanes.lo, lanes.hi);
#elif VEC == 8
    const int8 eight = lanes;
#else
    const int8 eight = (int8)(lanes, lanes);
#endif
    const int4 four = MAX(eight.lo, eight.hi);
    const int2 two = MAX(four.lo, four.hi);
    return MAX(two.x, two.y);
}

INLINE float sum_lanes(floatv lanes)
{
#if VEC == 16
    const float8 eight = lanes.lo + lanes.hi;
#elif VEC == 8
    const float8 eight = lanes;
#else
    const float8 eight = (float8)(lanes, (float4)0.0f);
#endif
    const float4 four = eight.lo + eight.hi;
    const float2 two = four.lo + four.hi;
    return two.x + two.y;
}

/* For the result of a comparison, whose true lanes are -1. */
INLINE bool any_lane(intv mask)
{
    return largest_lane(-mask) != 0;
}

/* Where piece `number` starts, when `total` units are cut into even pieces. */
INLINE index_t cut_start(index_t total, index_t pieces, index_t number)
{
    return total / pieces * number + MIN(total % pieces, number);
}

/* The same, with a piece for each work-item. */
INLINE index_t share_start(index_t total, int seat)
{
    return cut_start(total, get_global_size(0), seat);
}

/* Elements of tensors, and indices into them. All arithmetic is float32.
 *
 * Defines: DTYPE (a mycel_dtype), WIDE_INDEX. */

/* Oclgrind cannot run what its compiler leaves behind on inlining a function that returns a struct.
 */
#ifdef ON_OCLGRIND
#define INLINE static __attribute__((noinline, unused))
#else
#define INLINE static inline __attribute__((always_inline))
#endif

#define FLOAT32 0
#define FLOAT16 1
#define BFLOAT16 2

#define PASTE_TOKENS(a, b) a##b
#define PASTE(a, b) PASTE_TOKENS(a, b)

#if WIDE_INDEX
#define INDEX_TYPE long
#else
#define INDEX_TYPE int
#endif
typedef INDEX_TYPE index_t;

#if DTYPE == FLOAT32
#define ELEMENT_TYPE float
#else
#define ELEMENT_TYPE ushort
#endif
typedef ELEMENT_TYPE element_t;

#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* A float's bits, rounded to bfloat16 in the high half. For scalars and vectors alike. The carry
 * could spoil a NaN that has bits in its low half. */
#define ROUND_BITS(bits) ((bits) + 0x7fffu + (((bits) >> 16) & 1u))
#define ROUND_TO_BFLOAT16(value, bits) ((value) != (value) ? (bits) | 0x400000u : ROUND_BITS(bits))

INLINE float load_element(const __global element_t *at)
{
#if DTYPE == FLOAT16
    return vload_half(0, (const __global half *)at);
#elif DTYPE == BFLOAT16
    return as_float((uint)*at << 16);
#else
    return *at;
#endif
}

INLINE void store_element(float value, __global element_t *at)
{
#if DTYPE == FLOAT16
    vstore_half_rte(value, 0, (__global half *)at);
#elif DTYPE == BFLOAT16
    *at = (ushort)(ROUND_TO_BFLOAT16(value, as_uint(value)) >> 16);
#else
    *at = value;
#endif
}

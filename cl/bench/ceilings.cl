/* A copy from start to end, and the fastest multiply-add, for the benchmark to compare with.
 *
 * Defines: IS_CPU, on which a work-item is a thread; VEC. */
#include "common/seats.cl"

__kernel FULL_WIDTH void copy(const __global floatv *from, __global floatv *to, index_t count,
                              int streams, SEAT_ARGS)
{
#if IS_CPU
    const int seat = take_seat(counters, badge);
    const index_t end = share_start(count, seat + 1);
    for (index_t i = share_start(count, seat); i < end; i++) {
        fetch_further((const __global float *)(from + i));
        if (streams)
            stream_vector(from[i], (__global float *)(to + i));
        else
            store_vector(from[i], (__global float *)(to + i));
    }
#else
    if (get_global_id(0) < count)
        to[get_global_id(0)] = from[get_global_id(0)];
#endif
}

#define CHAINS 12

/* A work-item does `rounds` * CHAINS * VEC multiply-adds. */
__kernel FULL_WIDTH void multiply_add(__global floatv *results, int rounds, float factor)
{
    floatv chains[CHAINS];
#pragma unroll
    for (int i = 0; i < CHAINS; i++)
        chains[i] = VECTOR_OF(convert_float)(lane_numbers() + i + (int)get_global_id(0));
    for (int round = 0; round < rounds; round++)
#pragma unroll
        for (int i = 0; i < CHAINS; i++)
            chains[i] = chains[i] * factor + factor;

    floatv total = 0.0f;
#pragma unroll
    for (int i = 0; i < CHAINS; i++)
        total += chains[i];
    results[get_global_id(0)] = total;
}

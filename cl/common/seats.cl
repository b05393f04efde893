/* Numbers a CPU's threads alike in every launch. A driver deals work-items to whichever thread is
 * free, so shares and workspaces that went by work-item would keep leaving the caches that hold
 * them. Which thread has which seat never changes a result. */
#include "common/vector.cl"

/* Each thread has local memory of its own, so the address of `badge` tells the threads apart. */
#define SEAT_ARGS __global uint *counters, __local uint *badge

/* The counters are the threads' last seats, by a hash of their badges; then a line for each seat,
 * and one for all together. The lines are zero between launches. */
#define BADGE_BITS 10
#define COUNTER_PITCH 32

typedef enum {
    SEAT_COUNTER,
    QUEUE_COUNTER
} counter_kind;

INLINE volatile __global uint *counter_of(__global uint *counters, int seat, counter_kind kind)
{
    return counters + (1 << BADGE_BITS) + seat * COUNTER_PITCH + kind;
}

/* Each work-item calls this when it has done with a kind of counter. The last one zeroes them. */
INLINE void leave_counters(__global uint *counters, counter_kind kind)
{
    const int seats = get_global_size(0);
    if (atomic_inc(counter_of(counters, seats, kind)) == seats - 1)
        for (int seat = 0; seat <= seats; seat++)
            atomic_xchg(counter_of(counters, seat, kind), 0);
}

/* A number below the global size that no other work-item gets. Each must ask once. */
OUTLINE int take_seat(__global uint *counters, __local uint *badge)
{
    const uint seats = get_global_size(0);
    if (seats == 1)
        return 0;
    __global uint *last =
        counters + ((uint)((size_t)badge >> 6) * 0x9E3779B1u >> (32 - BADGE_BITS));
    uint seat = atomic_or(last, 0) % seats;
    while (atomic_xchg(counter_of(counters, seat, SEAT_COUNTER), 1))
        seat = (seat + 1) % seats;
    atomic_xchg(last, seat);
    leave_counters(counters, SEAT_COUNTER);
    return seat;
}

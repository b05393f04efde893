/* Shares numbered units of work among a CPU's threads. Each thread walks through its own share, in
 * order, and then helps with the others', since cores differ in speed and start at different times.
 * Which thread takes a unit never changes a result. */
#include "common/seats.cl"

/* The parameters of a kernel whose threads need memory to work in. */
#define WORKSPACE_ARGS                                                                             \
    __global floatv *workspace, index_t workspace_step, int fetch_lines, SEAT_ARGS

typedef struct {
    __global uint *counters;
    int seat;
    index_t units;
    int shares_done;
} work_queue;

INLINE work_queue open_queue(__global uint *counters, int seat, index_t units)
{
    const work_queue queue = {counters, seat, units, 0};
    return queue;
}

/* The next unit, or -1. Ask no more after that. */
OUTLINE index_t claim(work_queue *queue)
{
    const int seats = get_global_size(0);
    for (; queue->shares_done < seats; queue->shares_done++) {
        const int owner = (queue->seat + queue->shares_done) % seats;
        const index_t unit = share_start(queue->units, owner) +
                             atomic_inc(counter_of(queue->counters, owner, QUEUE_COUNTER));
        if (unit < share_start(queue->units, owner + 1))
            return unit;
    }
    leave_counters(queue->counters, QUEUE_COUNTER);
    return -1;
}

/* Batch norm on a CPU device, with vectors along whichever axis is last in memory. A work-item is a
 * thread, and takes a share of the tensor.
 *
 * Defines: FINISHES_GROUPS, which picks the kernels; and those of the included files. */
#include "batchnorm/vector_measure.cl"
#include "common/seats.cl"

THREAD_KERNEL void write_share(INPUT_ARGS, OUTPUT_ARGS, const __global float *table, SEAT_ARGS)
{
    const int seat = take_seat(counters, badge);
    const source from = SOURCE;
    const destination to = DESTINATION;
    const index_t first = share_start(from.count, seat);
    write_stretch(from, to, first, share_start(from.count, seat + 1),
                  (CHANNELS_LAST ? first : first / volume) % channels, first % volume);
}

#if FINISHES_GROUPS

/* Takes a few channels at a time through both passes, while they are still in cache. If it
 * `overlaps` groups, it fetches the next while it writes, which keeps memory busy both ways. */
THREAD_KERNEL void finish_groups(INPUT_ARGS, OUTPUT_ARGS, PARAMETER_ARGS, int group_size,
                                 int overlaps, SEAT_ARGS)
{
    const int seat = take_seat(counters, badge);
    const source from = SOURCE;
    destination to = DESTINATION;
    const parameters layer = PARAMETERS;
    const int end = share_start(channels, seat + 1);
    bool is_fetched = false;
    for (int first = share_start(channels, seat); first < end; first += group_size) {
        const int count = MIN(group_size, end - first);
        const bool has_next = overlaps && first + count < end;
        moments totals[MOST_GROUP];
        measure_group(&from, first, count, 0, blocking_of(&from).count, is_fetched, totals, 0);
        for (int c = 0; c < count; c++)
            conclude_channel(&layer, &totals[c], first + c, channels);
        to.measures_next = has_next;
        for (int image = 0; image < batch && output; image++) {
            const index_t start = element_of(image, first, 0, channels, volume);
            to.ahead = has_next ? count * volume : lead_of(&from, count, image, 1);
            write_stretch(from, to, start, start + count * volume, first, 0);
        }
        is_fetched = has_next && output;
    }
}

#else

THREAD_KERNEL void measure(INPUT_ARGS, OUTPUT_ARGS, const __global float *table,
                           __global moments *parts, SEAT_ARGS)
{
    const int seat = take_seat(counters, badge);
    const source from = SOURCE;
    const destination to = DESTINATION;
    measure_share(&from, seat, parts + seat * channels, &to);
}

#endif

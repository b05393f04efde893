/* The pass that finds the moments, on a CPU device with channels first. A thread takes a share of
 * every channel. With moving statistics, the input's gradient does not wait for the sums, so it is
 * written while its source is still in cache. */
#include "batchnorm/vector_blocks.cl"

THREAD_KERNEL void measure(INPUT_ARGS, OUTPUT_ARGS, const __global float *table,
                           __global moments *parts, int row_places, SEAT_ARGS)
{
    const int seat = take_seat(counters, badge);
    const source from = SOURCE;
    destination to = DESTINATION;
    const blocking blocks = blocking_of(&from);
    const index_t end = share_start(blocks.count, seat + 1);
    for (int channel = 0; channel < channels; channel++) {
        tally so_far = {{0.0f}};
        for (index_t number = share_start(blocks.count, seat); number < end; number++) {
            const block part = block_of(&from, &blocks, number);
            to.ahead = lead_of(&from, &part, 1);
            measure_block(&from, &part, channel, to.ahead, &so_far);
            for (int run = 0; run < part.runs && !USES_BATCH && output; run++) {
                const ptrdiff_t at = start_of(&from, &part, channel) + run * part.pitch;
                write_lines(&from, &to, at, at + part.length);
            }
        }
        parts[(index_t)seat * channels + channel] = *settle(&so_far);
    }
}

/* Batch norm on a CPU device, with vectors along whichever axis is last in memory. A work-item is a
 * thread, and takes a share of the tensor.
 *
 * Defines: FINISHES_GROUPS, which picks the kernels; and those of the included files. */
#include "batchnorm/vector_measure.cl"

THREAD_KERNEL void write_share(INPUT_ARGS, OUTPUT_ARGS, const __global float *table)
{
    const source from = SOURCE;
    const destination to = DESTINATION;
    const index_t unit = CHANNELS_LAST ? channels : 1;
    const index_t units = batch * volume * channels / unit;
    write_stretch(&from, share_start(units, get_global_id(0)) * unit,
                  share_start(units, get_global_id(0) + 1) * unit, &to);
}

#if FINISHES_GROUPS

/* Takes a few channels at a time through both passes, while they are still in cache. */
THREAD_KERNEL void finish_groups(INPUT_ARGS, OUTPUT_ARGS, PARAMETER_ARGS, int group_size)
{
    const source from = SOURCE;
    const destination to = DESTINATION;
    const parameters layer = PARAMETERS;
    const int end = share_start(channels, get_global_id(0) + 1);
    for (int first = share_start(channels, get_global_id(0)); first < end; first += group_size) {
        const int count = MIN(group_size, end - first);
        moments totals[MOST_GROUP];
        measure_group(&from, first, count, 0, blocking_of(&from).count, totals, 0);
        for (int c = 0; c < count; c++)
            conclude_channel(&layer, &totals[c], first + c, channels);
        for (int image = 0; image < batch && output; image++) {
            const index_t start = element_of(image, first, 0, channels, volume);
            write_stretch(&from, start, start + count * volume, &to);
        }
    }
}

#else

THREAD_KERNEL void measure(INPUT_ARGS, OUTPUT_ARGS, const __global float *table,
                           __global moments *parts)
{
    const source from = SOURCE;
    const destination to = DESTINATION;
    measure_share(&from, parts + get_global_id(0) * channels, &to);
}

#endif

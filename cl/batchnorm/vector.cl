/* Batch norm on a CPU device, with vectors along whichever axis is last in memory. A work-item is a
 * thread, and takes a share of the tensor.
 *
 * Defines: FINISHES_GROUPS, which picks the kernels; MOST_GROUP, the most channels in a group. */
#include "batchnorm/table.cl"
#include "common/layout.cl"
#include "common/vector_fusion.cl"
#include "common/writer.cl"

typedef struct {
    const __global element_t *start, *end; /* Of the input. */
    twins gate;                            /* Its twin may be the residual. */
    int batch, channels;
    index_t volume;
} source;

#define SOURCE                                                                                     \
    {                                                                                              \
        input + input_offset, input + input_offset + batch *volume *channels,                      \
            {gradient + gradient_offset, twin + twin_offset}, batch, channels, volume              \
    }

typedef struct {
    SUMS_OF(floatv);
} lane_sums;

/* The output's gradient where the input is `at`. */
INLINE floatv gradients_at(const source *from, const __global element_t *at)
{
    const twins pair = {from->start, from->gate.tensor};
    return UNDOES ? read_before(from->gate, twin_of(pair, at), twin_of(pair, from->end))
                  : (floatv)0.0f;
}

/* Fetches `at` in the input, if it is `needed`, and the same place in the other tensors. */
INLINE void fetch_all(const source *from, const __global element_t *at, bool needed)
{
    if (needed)
        fetch_ahead(at);
    if (UNDOES)
        fetch_ahead(from->gate.tensor + (at - from->start));
    if (IS_GATED)
        fetch_ahead(from->gate.twin + (at - from->start));
}

#define PAGE (4096 / sizeof(element_t)) /* Hardware stops fetching at each one's end. */

INLINE floatv result_at(const source *from, const __global element_t *at, floatv mean, floatv scale,
                        floatv shift, floatv gain)
{
    fetch_all(from, at + PAGE, !UNDOES || USES_BATCH);
    floatv values =
        RESULT_OF(load_before(at, from->end), gradients_at(from, at), mean, scale, shift, gain);
    if (RESIDUAL) {
        const twins residual = {from->start, from->gate.twin};
        fetch_further(twin_of(residual, at));
        values += load_before(twin_of(residual, at), twin_of(residual, from->end));
    }
    return activate_lanes(values);
}

#if CHANNELS_LAST

#define BLOCK_PLACES 16
#define SWEPT_VECTORS 128 /* Of channels, in one sweep over a worker's places. */

typedef struct {
    SUMS_OF(floatv);
    floatv pivot;
    lane_sums lost;
} lane_moments;

/* The channels from `first` on, as many as one sweep takes, over `count` places. */
INLINE void measure_sweep(const source *from, const __global element_t *place, index_t count,
                          int first, __global moments *part)
{
    const int channels = MIN(from->channels - first, SWEPT_VECTORS * VEC);
    lane_moments totals[SWEPT_VECTORS];
    for (int c = 0; c < channels; c += VEC) {
        lane_moments empty = {0.0f};
        empty.pivot = load_before(place + first + c, from->end);
        totals[c / VEC] = empty;
    }
    for (index_t done = 0; done < count; done += BLOCK_PLACES) {
        const int places = MIN(count - done, BLOCK_PLACES);
        const __global element_t *block = place + done * from->channels + first;
        const __global element_t *ahead = block + (index_t)BLOCK_PLACES * from->channels;
        for (int c = 0; c < channels; c += VEC) {
            lane_moments *total = &totals[c / VEC];
            const floatv pivot = total->pivot;
            lane_sums added = {0.0f};
            for (int i = 0; i < places; i++, ahead += MIN(VEC, channels - c)) {
                const __global element_t *at = block + (index_t)i * from->channels + c;
                const floatv gap = load_before(at, from->end) - pivot, g = gradients_at(from, at);
                INCLUDE(added, gap, g);
                fetch_all(from, ahead + PAGE, true);
            }
            ABSORB(floatv, *total, total->lost, (float)(done + places), added);
        }
    }
    for (int c = 0; c < channels; c++) {
        const float *lane = (const float *)&totals[c / VEC] + c % VEC;
        const moments total = {lane[0],       lane[VEC],     lane[2 * VEC],
                               lane[3 * VEC], lane[4 * VEC], count};
        part[first + c] = total;
    }
}

INLINE void measure_share(const source *from, __global moments *part)
{
    const index_t places = from->batch * from->volume;
    const index_t first = share_start(places, get_global_id(0));
    for (int channel = 0; channel < from->channels; channel += SWEPT_VECTORS * VEC)
        measure_sweep(from, from->start + first * from->channels,
                      share_start(places, get_global_id(0) + 1) - first, channel, part);
}

/* The elements from `first` to `end`, which are whole places. */
INLINE void normalize_stretch(const source *from, index_t first, index_t end,
                              const __global float *table, writer *out)
{
    const index_t pitch = TABLE_PITCH(from->channels);
    for (const __global element_t *place = from->start + first; place < from->start + end;
         place += from->channels)
        for (int c = 0; c < from->channels; c += VEC) {
            const __global float *column = table + c;
            put(out,
                result_at(
                    from, place + c, load_global_floats(column), load_global_floats(column + pitch),
                    load_global_floats(column + 2 * pitch), load_global_floats(column + 3 * pitch)),
                from->channels - c);
        }
}

#else

#define BLOCK_ELEMENTS (64 * VEC)

/* A channel is summed in blocks: several small planes, or a piece of a large one. */
typedef struct {
    int planes;
    index_t pieces; /* In a plane. */
    index_t count;
} blocking;

INLINE blocking blocking_of(const source *from)
{
    blocking blocks = {MIN(MAX(BLOCK_ELEMENTS / from->volume, 1), 16),
                       CEIL_DIV(from->volume, BLOCK_ELEMENTS), 0};
    blocks.count = CEIL_DIV(from->batch, blocks.planes) * blocks.pieces;
    return blocks;
}

/* The sums about `pivot` of `length` elements of each of `planes` planes. */
INLINE sums sum_block(const source *from, const __global element_t *at, int planes, int length,
                      float pivot)
{
    lane_sums added = {0.0f};
    for (int plane = 0; plane < planes; plane++, at += from->channels * from->volume)
        for (int i = 0; i < length; i += VEC) {
            floatv gap = load_before(at + i, from->end) - pivot, g = gradients_at(from, at + i);
            if (length - i < VEC) {
                gap = lane_numbers() < length - i ? gap : (floatv)0.0f;
                g = lane_numbers() < length - i ? g : (floatv)0.0f;
            }
            INCLUDE(added, gap, g);
            fetch_all(from, at + i + (planes > 1 ? 8 : 64) * VEC, true);
        }
    const sums block = {sum_lanes(added.sum), sum_lanes(added.squares), sum_lanes(added.gradients),
                        sum_lanes(added.products)};
    return block;
}

/* Up to MOST_GROUP channels from `first_channel` on, over the blocks from `first` to `end`. */
INLINE void measure_group(const source *from, int first_channel, int channels, index_t first,
                          index_t end, moments totals[MOST_GROUP])
{
    const blocking blocks = blocking_of(from);
    sums lost[MOST_GROUP];
    index_t count = 0;
    for (index_t block = first; block < end; block++) {
        const index_t image = block / blocks.pieces * blocks.planes;
        const index_t position = block % blocks.pieces * BLOCK_ELEMENTS;
        const int planes = MIN(blocks.planes, from->batch - image);
        const int length = MIN(BLOCK_ELEMENTS, from->volume - position);
        count += planes * length;
        for (int c = 0; c < channels; c++) {
            const __global element_t *at =
                from->start +
                element_of(image, first_channel + c, position, from->channels, from->volume);
            if (block == first) {
                const moments empty = {0.0f, 0.0f, 0.0f, 0.0f, load_element(at), 0.0f};
                const sums nothing = {0.0f};
                totals[c] = empty;
                totals[c].pivot += sum_block(from, at, planes, length, empty.pivot).sum / count;
                lost[c] = nothing;
            }
            const sums added = sum_block(from, at, planes, length, totals[c].pivot);
            totals[c].count = count;
            ABSORB(float, totals[c], lost[c], totals[c].count, added);
        }
    }
}

INLINE void measure_share(const source *from, __global moments *part)
{
    const index_t blocks = blocking_of(from).count;
    const index_t first = share_start(blocks, get_global_id(0));
    const index_t end = share_start(blocks, get_global_id(0) + 1);
    for (int channel = 0; channel < from->channels; channel++) {
        moments total = {0.0f};
        measure_group(from, channel, 1, first, end, &total);
        part[channel] = total;
    }
}

/* The elements from `first` to `end`. */
INLINE void normalize_stretch(const source *from, index_t first, index_t end,
                              const __global float *table, writer *out)
{
    const index_t pitch = TABLE_PITCH(from->channels);
    int channel = first / from->volume % from->channels;
    for (index_t plane_end = (first / from->volume + 1) * from->volume; first < end;
         plane_end += from->volume) {
        const float mean = table[channel];
        const float scale = table[pitch + channel];
        const float shift = table[2 * pitch + channel];
        const float gain = table[3 * pitch + channel];
        const index_t stop = MIN(plane_end, end);
        for (index_t i = first; i < stop; i += VEC)
            put(out, result_at(from, from->start + i, mean, scale, shift, gain), stop - i);
        first = stop;
        channel = channel + 1 == from->channels ? 0 : channel + 1;
    }
}

#endif

/* The output, or the input's gradient; with no table, the residual's. */
OUTLINE void write_stretch(const source *shared_from, index_t first, index_t end,
                           const __global float *table, __global element_t *output, bool streams)
{
    const source from = *shared_from;
    floatv pending[WRITER_VECTORS];
    writer out = {output + first, pending, 0, streams};
    if (table || !UNDOES)
        normalize_stretch(&from, first, end, table, &out);
    else
        for (index_t i = first; i < end; i += VEC)
            put(&out, gradients_at(&from, from.start + i), end - i);
    close_writer(&out);
}

#define OUTPUT_ARGS __global element_t *output, index_t output_offset, int streams

THREAD_KERNEL void write_share(INPUT_ARGS, OUTPUT_ARGS, const __global float *table)
{
    const source from = SOURCE;
    const index_t unit = CHANNELS_LAST ? channels : 1;
    const index_t units = batch * volume * channels / unit;
    write_stretch(&from, share_start(units, get_global_id(0)) * unit,
                  share_start(units, get_global_id(0) + 1) * unit, table, output + output_offset,
                  streams);
}

#if FINISHES_GROUPS

/* Takes a few channels at a time through both passes, while they are still in cache. */
THREAD_KERNEL void finish_groups(INPUT_ARGS, OUTPUT_ARGS, PARAMETER_ARGS, int group_size)
{
    const source from = SOURCE;
    const parameters layer = PARAMETERS;
    const int end = share_start(channels, get_global_id(0) + 1);
    for (int first = share_start(channels, get_global_id(0)); first < end; first += group_size) {
        const int count = MIN(group_size, end - first);
        moments totals[MOST_GROUP];
        measure_group(&from, first, count, 0, blocking_of(&from).count, totals);
        for (int c = 0; c < count; c++)
            conclude_channel(&layer, &totals[c], first + c, channels);
        for (int image = 0; image < batch && output; image++) {
            const index_t start = element_of(image, first, 0, channels, volume);
            write_stretch(&from, start, start + count * volume, table, output + output_offset,
                          streams);
        }
    }
}

#else

THREAD_KERNEL void measure(INPUT_ARGS, __global moments *parts)
{
    const source from = SOURCE;
    measure_share(&from, parts + get_global_id(0) * channels);
}

#endif

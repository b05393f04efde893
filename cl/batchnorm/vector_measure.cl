/* The pass of vector.cl that finds the moments.
 *
 * Defines: MOST_GROUP, the most channels in a group. */
#include "batchnorm/vector_write.cl"

typedef struct {
    SUMS_OF(floatv);
} lane_sums;

/* With moving statistics, the input's gradient does not wait for the sums, so it can be written
 * while its block is still in cache. `to` may be null. */
INLINE void write_measured(const source *from, index_t first, index_t end, const destination *to)
{
    if (!USES_BATCH && to && to->tensor) {
        const source copy = *from; /* Lets `from` stay in registers. */
        write_stretch(&copy, first, end, to);
    }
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
                          int first, __global moments *part, const destination *to)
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
        const index_t start = place - from->start + done * from->channels;
        if (first + channels == from->channels)
            write_measured(from, start, start + (index_t)places * from->channels, to);
    }
    for (int c = 0; c < channels; c++) {
        const float *lane = (const float *)&totals[c / VEC] + c % VEC;
        const moments total = {lane[0],       lane[VEC],     lane[2 * VEC],
                               lane[3 * VEC], lane[4 * VEC], count};
        part[first + c] = total;
    }
}

INLINE void measure_share(const source *from, __global moments *part, const destination *to)
{
    const index_t places = from->batch * from->volume;
    const index_t first = share_start(places, get_global_id(0));
    for (int channel = 0; channel < from->channels; channel += SWEPT_VECTORS * VEC)
        measure_sweep(from, from->start + first * from->channels,
                      share_start(places, get_global_id(0) + 1) - first, channel, part, to);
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
                          index_t end, moments totals[MOST_GROUP], const destination *to)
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
            for (int plane = 0; plane < planes; plane++) {
                const index_t start = at - from->start + plane * from->channels * from->volume;
                write_measured(from, start, start + length, to);
            }
        }
    }
}

INLINE void measure_share(const source *from, __global moments *part, const destination *to)
{
    const index_t blocks = blocking_of(from).count;
    const index_t first = share_start(blocks, get_global_id(0));
    const index_t end = share_start(blocks, get_global_id(0) + 1);
    for (int channel = 0; channel < from->channels; channel++) {
        moments total = {0.0f};
        measure_group(from, channel, 1, first, end, &total, to);
        part[channel] = total;
    }
}

#endif

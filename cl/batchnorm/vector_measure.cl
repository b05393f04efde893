/* The pass of vector.cl that finds the moments.
 *
 * Defines: MOST_GROUP, the most channels in a group. */
#include "batchnorm/vector_write.cl"

typedef struct {
    SUMS_OF(floatv);
} lane_sums;

/* Two vectors go together, which halves the wait for each sum, and takes whole lines with AVX2. */
#define PAIR 2

/* With moving statistics, the input's gradient does not wait for the sums, so it can be written
 * while its block is still in cache. `to` may be null. */
INLINE bool writes_at_once(const destination *to)
{
    return !USES_BATCH && to && to->tensor;
}

#if CHANNELS_LAST

#define BLOCK_PLACES 16
#define SWEPT_VECTORS (2048 / VEC) /* Of channels, in one sweep over a worker's places. */

typedef struct {
    SUMS_OF(floatv);
    floatv pivot;
    lane_sums lost;
} lane_moments;

/* Adds one or two vectors of channels, over a block of `places`. It fetches as much as it reads,
 * but in memory's order from `next` on. */
INLINE void measure_lanes(const source *from, ptrdiff_t at, int vectors, int places, float count,
                          bool is_safe, ptrdiff_t next, bool fetches_gradients, int width,
                          lane_moments *totals)
{
    lane_sums added[PAIR] = {{0.0f}};
#pragma unroll 2
    for (int i = 0; i < places; i++, at += from->channels, next += width) {
#pragma unroll
        for (int v = 0; v < PAIR; v++) {
            if (v >= vectors)
                continue;
            const floatv gap = load_at(from, from->input, at + v * VEC, is_safe) - totals[v].pivot;
            const floatv g = gradients_at(from, at + v * VEC, is_safe);
            INCLUDE(added[v], gap, g);
        }
        fetch_vectors(from->input + next, vectors);
        if (fetches_gradients)
            fetch_gradients(from, next, vectors);
    }
#pragma unroll
    for (int v = 0; v < PAIR; v++)
        if (v < vectors)
            ABSORB(floatv, totals[v], totals[v].lost, count, added[v]);
}

/* The channels from `first` on, as many as one sweep takes, over `count` places from `start` on. */
INLINE void measure_sweep(const source *from, index_t start, index_t count, int first,
                          __global moments *part, const destination *to)
{
    const int channels = MIN(from->channels - first, SWEPT_VECTORS * VEC);
    /* If the next block's gradients are fetched while writing, memory is never idle. */
    destination output = *to;
    output.ahead = (ptrdiff_t)BLOCK_PLACES * from->channels + LEAD;
    const bool fetches_gradients = !writes_at_once(to);
    lane_moments totals[SWEPT_VECTORS];
    for (int c = 0; c < channels; c += VEC) {
        lane_moments empty = {0.0f};
        empty.pivot = load_at(from, from->input, start + first + c, false);
        totals[c / VEC] = empty;
    }
    for (index_t done = 0; done < count; done += BLOCK_PLACES) {
        const int places = MIN(count - done, BLOCK_PLACES);
        const ptrdiff_t block = start + done * from->channels;
        const ptrdiff_t end = block + (ptrdiff_t)places * from->channels;
        const ptrdiff_t next = end + LEAD + (ptrdiff_t)first * BLOCK_PLACES;
        int c = 0;
        for (; channels - c >= PAIR * VEC; c += PAIR * VEC)
            measure_lanes(from, block + first + c, PAIR, places, done + places, true,
                          next + c * BLOCK_PLACES, fetches_gradients, PAIR * VEC, totals + c / VEC);
        for (; c < channels; c += VEC)
            measure_lanes(from, block + first + c, 1, places, done + places,
                          from->count - end >= VEC, next + c * BLOCK_PLACES, fetches_gradients,
                          MIN(channels - c, VEC), totals + c / VEC);
        if (writes_at_once(to) && first + channels == from->channels)
            write_stretch(*from, output, block, end, 0, 0);
    }
    for (int c = 0; c < channels; c++) {
        const float *lane = (const float *)&totals[c / VEC] + c % VEC;
        const moments total = {lane[0],       lane[VEC],     lane[2 * VEC],
                               lane[3 * VEC], lane[4 * VEC], count};
        part[first + c] = total;
    }
}

INLINE void measure_share(const source *from, int seat, __global moments *part,
                          const destination *to)
{
    const index_t places = from->batch * from->volume;
    const index_t first = share_start(places, seat);
    for (int channel = 0; channel < from->channels; channel += SWEPT_VECTORS * VEC)
        measure_sweep(from, first * from->channels, share_start(places, seat + 1) - first, channel,
                      part, to);
}

#else

#define BLOCK_ELEMENTS (64 * PAIR * VEC)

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
INLINE sums sum_block(const source *from, ptrdiff_t first, int planes, int length, float pivot,
                      ptrdiff_t ahead)
{
    lane_sums added[PAIR] = {{0.0f}};
    const int paired = length / (PAIR * VEC) * (PAIR * VEC);
    for (int plane = 0; plane < planes; plane++, first += from->channels * from->volume) {
        ptrdiff_t at = first;
#pragma unroll 1
        for (; at < first + paired; at += PAIR * VEC) {
#pragma unroll
            for (int v = 0; v < PAIR; v++) {
                const floatv gap = load_at(from, from->input, at + v * VEC, true) - pivot;
                const floatv g = gradients_at(from, at + v * VEC, true);
                INCLUDE(added[v], gap, g);
            }
            fetch_vectors(from->input + at + ahead, PAIR);
            fetch_gradients(from, at + ahead, PAIR);
        }
#pragma unroll
        for (int v = 0; v < PAIR; v++, at += VEC) {
            if (paired + v * VEC >= length)
                continue;
            const intv is_real = lane_numbers() < length - paired - v * VEC;
            const floatv gap =
                is_real ? load_at(from, from->input, at, false) - pivot : (floatv)0.0f;
            const floatv g = is_real ? gradients_at(from, at, false) : (floatv)0.0f;
            INCLUDE(added[v], gap, g);
            fetch_vectors(from->input + at + ahead, 1);
            fetch_gradients(from, at + ahead, 1);
        }
    }
    const sums block = {sum_lanes(added[0].sum + added[1].sum),
                        sum_lanes(added[0].squares + added[1].squares),
                        sum_lanes(added[0].gradients + added[1].gradients),
                        sum_lanes(added[0].products + added[1].products)};
    return block;
}

/* From a group's part of `image` to what is read soon after it, when `images` go together. */
INLINE ptrdiff_t lead_of(const source *from, int channels, index_t image, int images)
{
    const ptrdiff_t span = channels * from->volume, pitch = from->channels * from->volume;
    return span > 4 * LEAD                ? LEAD
           : from->batch - image > images ? images * pitch
                                          : span - image * pitch;
}

/* Up to MOST_GROUP channels from `first_channel` on, over the blocks from `first` to `end`. */
INLINE void measure_group(const source *from, int first_channel, int channels, index_t first,
                          index_t end, bool is_fetched, moments totals[MOST_GROUP],
                          const destination *to)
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
        const ptrdiff_t ahead =
            is_fetched && planes > 1 ? 0 : lead_of(from, channels, image, planes);
        for (int c = 0; c < channels; c++) {
            const index_t at =
                element_of(image, first_channel + c, position, from->channels, from->volume);
            if (block == first) {
                const moments empty = {0.0f, 0.0f, 0.0f, 0.0f, load_element(from->input + at),
                                       0.0f};
                const sums nothing = {0.0f};
                totals[c] = empty;
                totals[c].pivot +=
                    sum_block(from, at, planes, length, empty.pivot, ahead).sum / count;
                lost[c] = nothing;
            }
            const sums added = sum_block(from, at, planes, length, totals[c].pivot, ahead);
            totals[c].count = count;
            ABSORB(float, totals[c], lost[c], totals[c].count, added);
            for (int plane = 0; plane < planes && writes_at_once(to); plane++) {
                const index_t start = at + plane * from->channels * from->volume;
                write_stretch(*from, *to, start, start + length, first_channel + c, position);
            }
        }
    }
}

INLINE void measure_share(const source *from, int seat, __global moments *part,
                          const destination *to)
{
    const index_t blocks = blocking_of(from).count;
    const index_t first = share_start(blocks, seat);
    const index_t end = share_start(blocks, seat + 1);
    for (int channel = 0; channel < from->channels; channel++) {
        moments total = {0.0f};
        measure_group(from, channel, 1, first, end, false, &total, to);
        part[channel] = total;
    }
}

#endif

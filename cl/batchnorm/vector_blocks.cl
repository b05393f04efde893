/* A channel's moments, on a CPU device with channels first. They are summed in blocks: a few small
 * planes, or a piece of a large one. */
#include "batchnorm/vector_write.cl"

#define BLOCK_ELEMENTS (64 * PAIR * VEC)
#define BLOCK_PLANES 4
#define BLOCK_STREAMS (2 * STREAMS) /* Nothing else is read meanwhile, so it can take more. */

typedef struct {
    int planes;     /* In a block. */
    index_t pieces; /* In a plane. */
    index_t rounds; /* The first pieces of a very large one take a turn in each of some streams. */
    index_t count;
} blocking;

INLINE blocking blocking_of(const source *from)
{
    blocking blocks = {MIN(MAX(BLOCK_ELEMENTS / from->volume, 1), BLOCK_PLANES)};
    if (from->volume > 16 * LEAD)
        blocks.rounds = rounds_in(from->volume / TURN, BLOCK_STREAMS);
    const index_t rest = from->volume - blocks.rounds * BLOCK_STREAMS * TURN;
    blocks.pieces = blocks.rounds + CEIL_DIV(rest, BLOCK_ELEMENTS);
    blocks.count = CEIL_DIV(from->batch, blocks.planes) * blocks.pieces;
    return blocks;
}

/* Some `runs` of `length` elements, which lie `pitch` apart. */
typedef struct {
    index_t image, position; /* Of the first. */
    int runs, length;
    ptrdiff_t pitch;
    bool is_round;
} block;

INLINE block block_of(const source *from, const blocking *blocks, index_t number)
{
    const index_t image = number / blocks->pieces * blocks->planes, piece = number % blocks->pieces;
    const index_t stream = blocks->rounds * TURN;
    if (piece < blocks->rounds) {
        const block round = {image, piece * TURN, BLOCK_STREAMS, TURN, stream, true};
        return round;
    }
    const index_t position = BLOCK_STREAMS * stream + (piece - blocks->rounds) * BLOCK_ELEMENTS;
    const block plain = {image,
                         position,
                         MIN(blocks->planes, from->batch - image),
                         MIN(BLOCK_ELEMENTS, from->volume - position),
                         from->channels * from->volume,
                         false};
    return plain;
}

INLINE ptrdiff_t start_of(const source *from, const block *part, int channel)
{
    return element_of(part->image, channel, part->position, from->channels, from->volume);
}

/* From a block to what is read soon after it, when neighbouring `channels` go together. */
INLINE ptrdiff_t lead_of(const source *from, const block *part, int channels)
{
    const ptrdiff_t span = channels * from->volume;
    return part->is_round                           ? TURN
           : span > 4 * LEAD                        ? LEAD
           : from->batch - part->image > part->runs ? part->runs * part->pitch
                                                    : span - part->image * part->pitch;
}

/* Adds `count` pairs of vectors, which lie `step` apart. */
INLINE void sum_pairs(const source *from, ptrdiff_t at, int count, ptrdiff_t step, float pivot,
                      ptrdiff_t ahead, lane_sums added[PAIR])
{
#pragma unroll 1
    for (int i = 0; i < count; i++, at += step) {
#pragma unroll
        for (int v = 0; v < PAIR; v++)
            include_lanes(from, at + v * VEC, true, pivot, &added[v]);
        fetch_source(from, at + ahead, PAIR);
    }
}

INLINE sums sum_block(const source *from, const block *part, ptrdiff_t first, float pivot,
                      ptrdiff_t ahead)
{
    lane_sums added[PAIR] = {{0.0f}};
    const int pairs = part->length / (PAIR * VEC);
    if (pairs > part->runs)
        for (int run = 0; run < part->runs; run++)
            sum_pairs(from, first + run * part->pitch, pairs, PAIR * VEC, pivot, ahead, added);
    else
        for (int pair = 0; pair < pairs; pair++)
            sum_pairs(from, first + pair * PAIR * VEC, part->runs, part->pitch, pivot, ahead,
                      added);
#pragma unroll
    for (int v = 0; v < PAIR; v++) {
        const int done = (pairs * PAIR + v) * VEC;
        const intv is_real = lane_numbers() < part->length - done;
        ptrdiff_t at = first + done;
#pragma unroll 1
        for (int run = 0; run < part->runs && done < part->length; run++, at += part->pitch) {
            const floatv gap =
                is_real ? load_at(from, from->input, at, false) - pivot : (floatv)0.0f;
            const floatv gradients = is_real ? gradients_at(from, at, false) : (floatv)0.0f;
            INCLUDE(added[v], gap, gradients);
            fetch_source(from, at + ahead, 1);
        }
    }
    const sums total = {sum_lanes(added[0].sum + added[1].sum),
                        sum_lanes(added[0].squares + added[1].squares),
                        sum_lanes(added[0].gradients + added[1].gradients),
                        sum_lanes(added[0].products + added[1].products)};
    return total;
}

/* It starts as zeros. */
typedef struct {
    moments total;
    sums lost, open; /* Short blocks are absorbed a few at a time. */
    index_t count, absorbed;
} tally;

INLINE const moments *settle(tally *so_far)
{
    const sums nothing = {0.0f};
    if (so_far->absorbed < so_far->count) {
        so_far->total.count = so_far->absorbed = so_far->count;
        ABSORB(float, so_far->total, so_far->lost, so_far->total.count, so_far->open);
        so_far->open = nothing;
    }
    return &so_far->total;
}

INLINE void measure_block(const source *from, const block *part, int channel, ptrdiff_t ahead,
                          tally *so_far)
{
    const ptrdiff_t at = start_of(from, part, channel);
    const int count = part->runs * part->length;
    float *pivot = &so_far->total.pivot;
    if (so_far->count == 0) {
        *pivot = load_element(from->input + at);
        *pivot += sum_block(from, part, at, *pivot, ahead).sum / count;
    }
    const sums added = sum_block(from, part, at, *pivot, ahead);
    so_far->open.sum += added.sum;
    so_far->open.squares += added.squares;
    so_far->open.gradients += added.gradients;
    so_far->open.products += added.products;
    so_far->count += count;
    if (so_far->count - so_far->absorbed >= MIN(so_far->absorbed, BLOCK_ELEMENTS))
        settle(so_far);
}

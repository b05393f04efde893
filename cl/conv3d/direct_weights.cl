/* The packed weights of direct.cl. They go by group, panel, stage of input channels, phase, vector
 * of those channels, tap, lane and column. Bundles fill the front of their vector of channels'
 * room. */
#include "conv3d/direct_task.cl"

#define STORED_TAPS (PHASES > 1 ? WHOLE_D * WHOLE_H * WHOLE_W : TAPS)

INLINE index_t packed_stage_start(int group, int panel, int first_channel)
{
    return (((index_t)group * PANELS + panel) * IN_CHANNELS + first_channel) * STORED_TAPS *
           COLUMNS;
}

/* The tap that meets a joined phase's first cell. It may be past the window's end. */
INLINE int3 last_tap_of(int3 phase)
{
    return max(AXES(WHOLE) - AXES(JOINED), (int3)0) + phase;
}

INLINE int3 stored_taps(int phase)
{
    const int3 last = last_tap_of(phase_coordinates(phase));
    return PHASES == 1 ? AXES(KERNEL) : last < AXES(WHOLE) ? last / AXES(JOINED) + 1 : (int3)0;
}

/* A filter's weights for a vector of channels lie together, so they are transposed. */
INLINE void pack_plain(const weight_tensor *weights, int group, int vector, int channel, int lanes,
                       __global floatv *to)
{
    const int count = lanes * TAPS;
    for (int first = 0; first < count; first += VEC) {
        floatv rows[VEC];
#pragma unroll
        for (int lane = 0; lane < VEC; lane++) {
            const int filter = MIN(vector * VEC + lane, OUT_CHANNELS - 1);
            const __global element_t *at =
                weights->tensor + weight_index(group, filter, channel, 0) + first;
            fetch_ahead(at + 8 * VEC);
            rows[lane] = load_some(at, IN_CHANNELS % VEC ? count - first : VEC, 1);
        }
        transpose_vectors(rows);
        const intv is_real = vector * VEC + lane_numbers() < OUT_CHANNELS;
#pragma unroll
        for (uint i = 0; i < VEC; i++) {
            const uint term = first + i;
            if (IN_CHANNELS % VEC == 0 || term < count)
                to[(term % TAPS * lanes + term / TAPS) * COLUMNS] =
                    is_real ? rows[i] : (floatv)0.0f;
        }
    }
}

/* load_tap, where every phase has the whole window. */
INLINE floatv load_shuffled(const weight_tensor *weights, int group, int vector, int channel,
                            int3 tap)
{
    element_t lanes[VEC];
#pragma unroll 1
    for (int lane = 0; lane < VEC; lane++) {
        const int filter = vector * VEC + lane;
        const int4 whose = unshuffle(filter);
        const index_t at = weight_index(group, whose.w, channel, tap) +
                           position_of(last_tap_of(whose.xyz), AXES(WHOLE));
        lanes[lane] = filter < FILTERS ? weights->tensor[at] : 0;
    }
    return decode(vloadv(0, lanes));
}

INLINE void pack_flipped(const weight_tensor *weights, int group, int vector, int channel,
                         int lanes, int3 taps, __global floatv *to)
{
#pragma unroll 1
    for (int lane = 0; lane < lanes; lane++)
#pragma unroll 1
        for (int tap = 0; tap < volume_of(taps); tap++) {
            index_t rest = tap;
            const int3 at = take_coordinates(&rest, taps);
            to[(tap * lanes + lane) * COLUMNS] =
                SHUFFLES ? load_shuffled(weights, group, vector, channel + lane, at)
                         : load_tap(weights, group, vector, channel + lane, at);
        }
}

/* Interleaves each bundle of `terms`, and moves them up. */
INLINE void bundle_terms(int terms, __global floatv *weights)
{
    for (int first = 0; first < terms * (BUNDLE > 1); first += BUNDLE) {
        float lanes[VEC];
#pragma unroll 1
        for (int lane = 0; lane < VEC; lane++)
            lanes[lane] = ((__global float *)(weights + first + lane % BUNDLE))[lane / BUNDLE];
        weights[first / BUNDLE] = load_floats(lanes);
    }
}

/* A work-item packs one vector of input channels of one panel. */
THREAD_KERNEL void pack_direct(PACK_ARGS)
{
    index_t group = get_global_id(0);
    const int3 place = take_coordinates(&group, (int3)(CEIL_DIV(IN_CHANNELS, VEC), PANELS, 1));
    const int channel = place.x * VEC, lanes = MIN(VEC, IN_CHANNELS - channel);
    const int first = channel / STAGED_CHANNELS * STAGED_CHANNELS;
    __global floatv *to =
        (__global floatv *)(packed + packed_offset) + packed_stage_start(group, place.y, first);
#pragma unroll 1
    for (int phase = 0; phase < PHASES; phase++) {
        const int3 taps = stored_taps(phase);
        weight_tensor weights = WEIGHT_TENSOR;
        if (PHASES > 1) {
            weights.tensor += position_of(last_tap_of(phase_coordinates(phase)), AXES(WHOLE));
            weights.taps = taps;
        }
#pragma unroll 1
        for (int c = 0; c < COLUMNS; c++) {
            __global floatv *column = to + (channel - first) * volume_of(taps) * COLUMNS + c;
            if (FLIPPED)
                pack_flipped(&weights, group, place.y * COLUMNS + c, channel, lanes, taps, column);
            else
                pack_plain(&weights, group, place.y * COLUMNS + c, channel, lanes, column);
            bundle_terms(lanes * volume_of(taps), column);
        }
        to += MIN(STAGED_CHANNELS, IN_CHANNELS - first) * volume_of(taps) * COLUMNS;
    }
}

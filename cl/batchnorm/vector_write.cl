/* The pass of vector.cl that writes. It goes by the output's aligned vectors, whichever channels
 * their lanes belong to. */
#include "batchnorm/vector_source.cl"

/* The output, or the input's gradient; with no table, the residual's. */
typedef struct {
    __global element_t *tensor; /* May be null. */
    const __global float *table;
    bool streams;
    ptrdiff_t ahead;    /* From what is read to what is fetched meanwhile. */
    bool measures_next; /* What is fetched will be measured, and so needs its input too. */
} destination;

#define OUTPUT_ARGS __global element_t *output, index_t output_offset, int streams
#define DESTINATION                                                                                \
    {                                                                                              \
        output ? output + output_offset : 0, table, streams, LEAD                                  \
    }

/* The table's entries for each lane. */
typedef struct {
    floatv mean, scale, shift, gain;
} factors;

/* With channels last, the lanes have the channels from this one on. */
INLINE factors factors_of(const source *from, const destination *to, ptrdiff_t channel)
{
    floatv rows[4];
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const __global float *at = to->table + i * TABLE_PITCH(from->channels) + channel;
        rows[i] = CHANNELS_LAST ? load_global_floats(at) : (floatv)*at;
    }
    const factors found = {rows[0], rows[1], rows[2], rows[3]};
    return found;
}

INLINE floatv normalize_at(const source *from, ptrdiff_t at, bool is_safe, factors by)
{
    return RESULT_OF(load_at(from, from->input, at, is_safe), gradients_at(from, at, is_safe),
                     by.mean, by.scale, by.shift, by.gain);
}

INLINE floatv fuse_at(const source *from, ptrdiff_t at, bool is_safe, floatv values)
{
    return activate_lanes(RESIDUAL ? values + load_at(from, from->twin, at, is_safe) : values);
}

INLINE void fetch_for_writing(const source *from, const destination *to, ptrdiff_t at, int vectors)
{
    if (!UNDOES || USES_BATCH || (FINISHES_GROUPS && to->measures_next))
        fetch_vectors(from->input + at + to->ahead, vectors);
    /* The table's loads crowd out some of the requests, so each line is asked for again. */
    if (CHANNELS_LAST && !UNDOES) {
        fetch_vectors(from->input + at + to->ahead + LINE_ELEMENTS / 2, vectors);
#pragma unroll
        for (int i = 0; i < LONGEST_RUN * VEC; i += LINE_ELEMENTS)
            fetch_near(from->input + at + LEAD / 4 + i);
    }
    if (RESIDUAL)
        fetch_vectors(from->twin + at + to->ahead, vectors);
    fetch_gradients(from, at + to->ahead, vectors);
}

/* Whole aligned vectors. They are all read first: a streamed store stalls the loads that follow it
 * at the same offset in a page. */
INLINE void write_run(const source *from, const destination *to, ptrdiff_t at, int vectors,
                      const factors *by)
{
    floatv values[LONGEST_RUN];
    fetch_for_writing(from, to, at, vectors);
#pragma unroll
    for (int i = 0; i < LONGEST_RUN; i++)
        if (i < vectors)
            values[i] = fuse_at(from, at + i * VEC, true,
                                normalize_at(from, at + i * VEC, true, by[CHANNELS_LAST * i]));
#pragma unroll
    for (int i = 0; i < LONGEST_RUN; i++)
        if (i < vectors)
            put_aligned(values[i], to->tensor + at + i * VEC, to->streams);
}

/* The elements up to the output's next aligned vector. */
INLINE int piece_at(const destination *to, ptrdiff_t at, ptrdiff_t end)
{
    const int head = elements_to_boundary(to->tensor + at);
    return MIN(head ? head : VEC, end - at);
}

INLINE void write_piece(const source *from, const destination *to, ptrdiff_t at, int count,
                        floatv normalized)
{
    const floatv values = fuse_at(from, at, false, normalized);
    if (count == VEC)
        put_aligned(values, to->tensor + at, to->streams);
    else
        store_first(values, count, to->tensor + at);
}

#if CHANNELS_LAST

INLINE void normalize_stretch(const source *from, const destination *to, ptrdiff_t at,
                              ptrdiff_t end, ptrdiff_t channel)
{
    const int step = LONGEST_RUN * VEC % from->channels;
    while (at < end) {
        if (is_vector_aligned(to->tensor + at))
            for (; end - at >= LONGEST_RUN * VEC; at += LONGEST_RUN * VEC) {
                factors by[LONGEST_RUN];
#pragma unroll
                for (int i = 0; i < LONGEST_RUN; i++)
                    by[i] = factors_of(from, to, channel + i * VEC);
                write_run(from, to, at, LONGEST_RUN, by);
                channel += channel + step < from->channels ? step : step - from->channels;
            }
        if (at == end)
            break;
        const int count = piece_at(to, at, end);
        write_piece(from, to, at, count,
                    normalize_at(from, at, false, factors_of(from, to, channel)));
        at += count;
        channel = (uint)(channel + count) % from->channels;
    }
}

#else

/* The stretch starts in `channel`'s plane, of which `left` elements remain. */
INLINE void normalize_stretch(const source *from, const destination *to, ptrdiff_t at,
                              ptrdiff_t end, int channel, ptrdiff_t left)
{
    factors by = factors_of(from, to, channel);
    ptrdiff_t plane_end = at + left;
    while (true) {
        const ptrdiff_t stop = MIN(plane_end, end);
        if (is_vector_aligned(to->tensor + at)) {
#pragma unroll 1
            for (; stop - at >= LONGEST_RUN * VEC; at += LONGEST_RUN * VEC)
                write_run(from, to, at, LONGEST_RUN, &by);
#pragma unroll 1
            for (; stop - at >= VEC; at += VEC)
                write_run(from, to, at, 1, &by);
        }
        if (at == end)
            break;
        const int count = piece_at(to, at, end);
        floatv values = normalize_at(from, at, false, by);
        for (; plane_end < at + count; plane_end += from->volume) {
            channel = channel + 1 == from->channels ? 0 : channel + 1;
            by = factors_of(from, to, channel);
            values =
                lane_numbers() < (int)(plane_end - at) ? values : normalize_at(from, at, false, by);
        }
        fetch_for_writing(from, to, at, 1);
        write_piece(from, to, at, count, values);
        at += count;
    }
}

#endif

/* The elements from `first` to `end`. The first is at `position` in a plane of `channel`. */
OUTLINE void write_stretch(source from, destination to, index_t first, index_t end, int channel,
                           index_t position)
{
    if (UNDOES && !to.table) {
        floatv pending[WRITER_VECTORS];
        writer out = {to.tensor + first, pending, 0, to.streams};
        for (index_t at = first; at < end; at += VEC) {
            const floatv gradients = gradients_at(&from, at, false);
            put(&out, &gradients, 1, end - at);
        }
        close_writer(&out);
        return;
    }
#if CHANNELS_LAST
    normalize_stretch(&from, &to, first, end, channel);
#else
    normalize_stretch(&from, &to, first, end, channel, from.volume - position);
#endif
}

/* The pass that writes, on a CPU device. It goes by the output's aligned vectors, whichever
 * channels their lanes belong to. */
#include "batchnorm/vector_source.cl"

/* The output, or the input's gradient; with no table, the residual's. */
typedef struct {
    __global element_t *tensor; /* May be null. */
    const __global float *table;
    bool streams;
    ptrdiff_t ahead;      /* From what is read to what is fetched meanwhile. */
    ptrdiff_t next_group; /* If not 0, the same to what will be measured next. */
} destination;

#define OUTPUT_ARGS __global element_t *output, index_t output_offset, int streams
#define DESTINATION {output ? output + output_offset : 0, table, streams, TURN}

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
    if (!CHANNELS_LAST && to->next_group)
        fetch_source(from, at + to->next_group, vectors);
    if (!UNDOES || USES_BATCH)
        fetch_vectors(from->input + at + to->ahead, vectors);
    if (RESIDUAL)
        fetch_vectors(from->twin + at + to->ahead, vectors);
    fetch_gradients(from, at + to->ahead, vectors);
}

/* Whole aligned vectors. They are all read first, so that no store of theirs stalls a load. */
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

INLINE void write_stretch(const source *from, const destination *to, index_t first, index_t end)
{
    if (UNDOES && !to->table) {
        floatv pending[WRITER_VECTORS];
        writer out = {to->tensor + first, pending, 0, to->streams};
        for (index_t at = first; at < end; at += VEC) {
            const floatv gradients = gradients_at(from, at, false);
            put(&out, &gradients, 1, end - at);
        }
        close_writer(&out);
        return;
    }
#if CHANNELS_LAST
    normalize_stretch(from, to, first, end, first % from->channels);
#else
    normalize_stretch(from, to, first, end, first / from->volume % from->channels,
                      from->volume - first % from->volume);
#endif
}

/* A cut inside the tensor moves back to the start of its line, since a line that is written in part
 * must first be read. */
INLINE index_t line_cut(const source *from, const destination *to, ptrdiff_t at)
{
    if (at >= from->count)
        return from->count;
    const ptrdiff_t spare = (size_t)(to->tensor + at) % LINE_BYTES / sizeof(element_t);
    return MAX(at - spare, 0);
}

/* One of some stretches that cover the tensor between them. The table must be complete. */
INLINE void write_lines(const source *from, const destination *to, ptrdiff_t first, ptrdiff_t end)
{
    write_stretch(from, to, line_cut(from, to, first), line_cut(from, to, end));
}

THREAD_KERNEL void write_share(INPUT_ARGS, OUTPUT_ARGS, const __global float *table, SEAT_ARGS)
{
    const int seat = take_seat(counters, badge);
    const source from = SOURCE;
    const destination to = DESTINATION;
    const int size = streams ? TURN : 16 * TURN; /* Short turns only pay on the way to memory. */
    const index_t turns = (from.count - 1) / size + 1;
    const index_t first = share_start(turns, seat), end = share_start(turns, seat + 1);
    const index_t rounds = MAX(rounds_in(end - first, STREAMS), 1);
    for (index_t round = 0; round < rounds; round++)
        for (ptrdiff_t turn = first + round; turn < end; turn += rounds)
            write_lines(&from, &to, turn * size, (turn + 1) * size);
}

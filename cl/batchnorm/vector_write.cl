/* The pass of vector.cl that writes. */
#include "batchnorm/vector_source.cl"
#include "common/writer.cl"

/* The output, or the input's gradient; with no table, the residual's. */
typedef struct {
    __global element_t *tensor; /* May be null. */
    const __global float *table;
    bool streams;
} destination;

#define OUTPUT_ARGS __global element_t *output, index_t output_offset, int streams
#define DESTINATION                                                                                \
    {                                                                                              \
        output ? output + output_offset : 0, table, streams                                        \
    }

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

OUTLINE void write_stretch(const source *shared_from, index_t first, index_t end,
                           const destination *to)
{
    const source from = *shared_from;
    floatv pending[WRITER_VECTORS];
    writer out = {to->tensor + first, pending, 0, to->streams};
    if (to->table || !UNDOES)
        normalize_stretch(&from, first, end, to->table, &out);
    else
        for (index_t i = first; i < end; i += VEC)
            put(&out, gradients_at(&from, from.start + i), end - i);
    close_writer(&out);
}

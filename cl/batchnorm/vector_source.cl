/* The tensors that batch norm reads on a CPU device. They share one index. Vectors run along
 * whichever axis is last in memory. A work-item is a thread, and takes a share of the tensor. */
#include "batchnorm/table.cl"
#include "common/layout.cl"
#include "common/streams.cl"
#include "common/vector_fusion.cl"
#include "common/writer.cl"

typedef struct {
    const __global element_t *input, *gradient, *twin;
    int batch, channels;
    index_t volume, count;
} source;

#define SOURCE                                                                                     \
    {input + input_offset,                                                                         \
     gradient + gradient_offset,                                                                   \
     twin + twin_offset,                                                                           \
     batch,                                                                                        \
     channels,                                                                                     \
     volume,                                                                                       \
     volume * batch * channels}

/* Unless it `is_safe`, the vector may hang over the tensor's end. */
INLINE floatv load_at(const source *from, const __global element_t *tensor, ptrdiff_t at,
                      bool is_safe)
{
    return is_safe ? load_vector(tensor + at) : load_before(tensor + at, tensor + from->count);
}

/* The output's. */
INLINE floatv gradients_at(const source *from, ptrdiff_t at, bool is_safe)
{
    if (!UNDOES)
        return 0.0f;
    const floatv values = load_at(from, from->gradient, at, is_safe);
    return IS_GATED ? undo_lanes(values, load_at(from, from->twin, at, is_safe)) : values;
}

INLINE void fetch_vectors(const __global element_t *at, int vectors)
{
#pragma unroll
    for (int i = 0; i < LONGEST_RUN * VEC; i += LINE_ELEMENTS)
        if (i < vectors * VEC)
            fetch_near(at + i);
}

INLINE void fetch_gradients(const source *from, ptrdiff_t at, int vectors)
{
    if (UNDOES)
        fetch_vectors(from->gradient + at, vectors);
    if (IS_GATED)
        fetch_vectors(from->twin + at, vectors);
}

INLINE void fetch_source(const source *from, ptrdiff_t at, int vectors)
{
    fetch_vectors(from->input + at, vectors);
    fetch_gradients(from, at, vectors);
}

/* Gradients read two tensors in each. */
#define STREAMS (UNDOES ? BEST_STREAMS / 2 : BEST_STREAMS)

/* From what is read in order to what is fetched, where there is only one stream. */
#define LEAD (4 * TURN)

/* The whole rounds in about so many `turns`. They spread the streams evenly over a page, which
 * keeps their stores from stalling the loads: see stream_vector. */
INLINE index_t rounds_in(index_t turns, int streams)
{
    const int page = 4096 / sizeof(element_t) / TURN;
    return turns < page ? 0 : ((turns / page - 1) | 1) * (page / streams);
}

typedef struct {
    SUMS_OF(floatv);
} lane_sums;

INLINE void include_lanes(const source *from, ptrdiff_t at, bool is_safe, floatv pivot,
                          lane_sums *added)
{
    const floatv gap = load_at(from, from->input, at, is_safe) - pivot;
    const floatv gradients = gradients_at(from, at, is_safe);
    INCLUDE(*added, gap, gradients);
}

/* Two vectors go together, which halves the wait for each sum, and takes whole lines with AVX2. */
#define PAIR 2

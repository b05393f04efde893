/* The tensors that vector.cl reads. They share one index. */
#include "batchnorm/table.cl"
#include "common/layout.cl"
#include "common/vector_fusion.cl"
#include "common/writer.cl"

typedef struct {
    const __global element_t *input, *gradient, *twin;
    int batch, channels;
    index_t volume, count;
} source;

#define SOURCE                                                                                     \
    {                                                                                              \
        input + input_offset, gradient + gradient_offset, twin + twin_offset, batch, channels,     \
            volume, volume *batch *channels                                                        \
    }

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

#define LEAD (2048 / (int)sizeof(element_t)) /* From what is read in order to what is fetched. */

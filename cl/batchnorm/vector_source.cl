/* The tensors that vector.cl reads. */
#include "batchnorm/table.cl"
#include "common/layout.cl"
#include "common/vector_fusion.cl"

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

/* Writes a stretch of a tensor from pieces of any length, as whole aligned vectors. That lets a
 * large output go past the caches whatever its shape and offset. */
#include "common/vector.cl"

#define WRITER_BATCH (6 * VEC)
#define LONGEST_RUN 4 /* Vectors, for put_run. */
#define WRITER_VECTORS (WRITER_BATCH / VEC + LONGEST_RUN + 1)

typedef struct {
    __global element_t *next; /* Where the first pending value goes. */
    floatv *pending;          /* WRITER_VECTORS of them. */
    int count;                /* In floats. */
    bool streams;
} writer;

INLINE void put_aligned(floatv values, __global element_t *at, bool streams)
{
    if (streams)
        stream_vector(values, at);
    else
        store_vector(values, at);
}

/* Even a store of no lanes would wait for its line, and hold up all that follow. */
INLINE void put_end(floatv values, int count, __global element_t *at)
{
    if (count > 0)
        store_first(values, count, at);
}

/* Leaves less than a vector pending. */
INLINE void drain(writer *out)
{
    float *pending = (float *)out->pending;
    int done = MIN(elements_to_boundary(out->next), out->count);
    put_end(out->pending[0], done, out->next);
    out->next += done;
#pragma unroll 1
    for (; done + VEC <= out->count; done += VEC, out->next += VEC)
        put_aligned(load_floats(pending + done), out->next, out->streams);
    store_floats(load_floats(pending + done), pending);
    out->count -= done;
}

/* Appends the first `count` lanes, or all of them if it is larger. Even aligned vectors wait for a
 * batch: a streamed store stalls the loads that follow it at the same offset in a page. */
INLINE void put(writer *out, floatv values, index_t count)
{
    store_floats(values, (float *)out->pending + out->count);
    out->count += MIN(count, VEC);
    if (out->count >= WRITER_BATCH)
        drain(out);
}

/* Appends the first `count` floats of some vectors. These are a batch in themselves, so they can go
 * straight from the registers. */
INLINE void put_run(writer *out, const floatv *values, int vectors, index_t count)
{
    const bool is_whole = out->count == 0 && count >= vectors * VEC;
    if (is_whole && out->streams && is_vector_aligned(out->next)) {
#pragma unroll
        for (int i = 0; i < vectors; i++, out->next += VEC)
            stream_vector(values[i], out->next);
    } else if (is_whole && !out->streams) {
#pragma unroll
        for (int i = 0; i < vectors; i++, out->next += VEC)
            store_vector(values[i], out->next);
    } else {
#pragma unroll
        for (int i = 0; i < vectors; i++)
            store_floats(values[i], (float *)(out->pending + i) + out->count);
        out->count += MIN(count, vectors * VEC);
        if (out->count >= WRITER_BATCH || out->count % VEC == 0)
            drain(out);
    }
}

INLINE void close_writer(writer *out)
{
    drain(out);
    put_end(out->pending[0], out->count, out->next);
}

/* Goes on at `next`, which costs nothing if that is where it is. */
INLINE void move_writer(writer *out, __global element_t *next)
{
    if (out->next + out->count == next)
        return;
    close_writer(out);
    out->next = next;
    out->count = 0;
}

/* A stretch that is already in one piece. It reads up to VEC - 1 floats past `count`. */
INLINE void write_floats(const __global float *from, index_t count, __global element_t *to,
                         bool streams)
{
    index_t done = MIN(elements_to_boundary(to), count);
    put_end(load_global_floats(from), done, to);
    for (; done + VEC <= count; done += VEC)
        put_aligned(load_global_floats(from + done), to + done, streams);
    put_end(load_global_floats(from + done), count - done, to + done);
}

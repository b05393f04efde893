/* Writes a stretch of a tensor from pieces of any length, as whole aligned vectors. That lets a
 * large output go past the caches whatever its shape and offset. */
#include "common/vector.cl"

#define WRITER_BATCH (16 * VEC)
#define LONGEST_RUN 4 /* The most vectors that put and put_run take. */
#define WRITER_VECTORS (WRITER_BATCH / VEC + LONGEST_RUN + LINE_VECTORS)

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

/* Leaves less than a line pending, since one that is streamed in two parts is slow. */
INLINE void drain(writer *out)
{
    float *pending = (float *)out->pending;
    int done = 0;
#pragma unroll 1
    while ((size_t)out->next % LINE_BYTES != 0 && done < out->count) {
        const int count =
            MIN(out->count - done, VEC - (int)((size_t)out->next / sizeof(element_t) % VEC));
        store_first(load_floats(pending + done), count, out->next);
        done += count;
        out->next += count;
    }
#pragma unroll 1
    for (; done + LINE_ELEMENTS <= out->count; done += LINE_ELEMENTS, out->next += LINE_ELEMENTS)
#pragma unroll
        for (int i = 0; i < LINE_ELEMENTS; i += VEC)
            put_aligned(load_floats(pending + done + i), out->next + i, out->streams);
#pragma unroll
    for (int i = 0; i < LINE_ELEMENTS; i += VEC)
        store_floats(load_floats(pending + done + i), pending + i);
    out->count -= done;
}

/* Appends the first `count` floats of some vectors, or all of them if it is larger. They wait for a
 * batch: a load stalls on stores that it straddles until they are done, and on a streamed store at
 * the same offset in a page. */
INLINE void put(writer *out, const floatv *values, int vectors, index_t count)
{
#pragma unroll
    for (int i = 0; i < LONGEST_RUN; i++)
        if (i < vectors)
            store_floats(values[i], (float *)(out->pending + i) + out->count);
    out->count += MIN(count, vectors * VEC);
    if (out->count >= WRITER_BATCH)
        drain(out);
}

/* Appends the first `count` floats of some vectors. These are a batch in themselves, so they can go
 * straight from the registers. */
INLINE void put_run(writer *out, const floatv *values, int vectors, index_t count)
{
    const bool is_whole = out->count == 0 && count >= vectors * VEC;
    if (is_whole && out->streams && vectors % LINE_VECTORS == 0 &&
        (size_t)out->next % LINE_BYTES == 0) {
#pragma unroll
        for (int i = 0; i < LONGEST_RUN; i++)
            if (i < vectors)
                stream_vector(values[i], out->next + i * VEC);
        out->next += vectors * VEC;
    } else if (is_whole && !out->streams) {
#pragma unroll
        for (int i = 0; i < LONGEST_RUN; i++)
            if (i < vectors)
                store_vector(values[i], out->next + i * VEC);
        out->next += vectors * VEC;
    } else {
        put(out, values, vectors, count);
        if (out->count % LINE_ELEMENTS == 0)
            drain(out);
    }
}

INLINE void close_writer(writer *out)
{
    drain(out);
#pragma unroll
    for (int i = 0; i < LINE_VECTORS; i++)
        put_end(out->pending[i], out->count - i * VEC, out->next + i * VEC);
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

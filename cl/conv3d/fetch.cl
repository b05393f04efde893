/* Hides memory behind arithmetic. A thread lists the lines that it will need next, the coming box's
 * input and this one's output, and fetches a few at each step of its multiplication. */
#include "conv3d/destination.cl"

/* Tensors can lie terabytes apart, so a line takes its whole address. */
typedef struct {
    __global size_t *lines;
    int count, capacity;
    int next, rate;
} fetch_list;

/* The memory that a list takes. */
INLINE int fetch_vectors(int capacity)
{
    return (2 * capacity + 16) / VEC + 1;
}

INLINE fetch_list start_fetch_list(__global floatv *memory, int capacity)
{
    const fetch_list list = {(__global size_t *)memory, 0, capacity, 0, 0};
    return list;
}

INLINE void list_stretch(fetch_list *list, const __global element_t *first, index_t elements)
{
#if HAS_CPU_BUILTINS
    typedef struct __attribute__((packed)) {
        ulong8 addresses;
    } eight_lines;
    const int lines =
        CEIL_DIV((size_t)first % LINE_BYTES + elements * sizeof(element_t), LINE_BYTES);
    const int room = MIN(lines, list->capacity - list->count);
    ulong8 addresses = (size_t)first + (ulong8)(0, 1, 2, 3, 4, 5, 6, 7) * LINE_BYTES;
#pragma unroll 1
    for (int i = 0; i < room; i += 8, addresses += 8 * LINE_BYTES)
        ((__global eight_lines *)(list->lines + list->count + i))->addresses = addresses;
    list->count += room;
#endif
}

/* `count` positions that lie `spacing` apart, over some of a tensor's channels. */
INLINE void list_region(fetch_list *list, const __global element_t *tensor, int3 size,
                        int all_channels, index_t image, int first_channel, int channels, int3 at,
                        int3 count, int3 spacing)
{
    const int3 skipped = CEIL_DIV(MAX(-at, 0), spacing);
    at += skipped * spacing;
    count = MIN(count - skipped, CEIL_DIV(size - at, spacing));
    if (!HAS_CPU_BUILTINS || count.x <= 0)
        return;

    const int pitch = CHANNELS_LAST ? all_channels : 1;
    const bool has_gaps = CHANNELS_LAST && (spacing.x > 1 || channels < all_channels);
    const bool rows_join = !has_gaps && spacing.y == 1 && 4 * count.x * spacing.x > 3 * size.x;
    const index_t row = (index_t)(count.x - 1) * spacing.x + 1;
    for (int c = 0; c < (CHANNELS_LAST ? 1 : channels) && list->count < list->capacity; c++)
        for (int z = 0; z < count.z; z++)
            for (int y = 0; y < (rows_join ? MIN(count.y, 1) : count.y); y++) {
                const __global element_t *first =
                    tensor + element_of(image, first_channel + c,
                                        position_of(at + (int3)(0, y, z) * spacing, size),
                                        all_channels, volume_of(size));
                if (has_gaps)
                    for (int x = 0; x < count.x; x++)
                        list_stretch(list, first + (index_t)x * spacing.x * pitch, channels);
                else
                    list_stretch(list, first,
                                 (row + (rows_join ? count.y - 1 : 0) * size.x) * pitch);
            }
}

/* Channels are counted over all groups. */
OUTLINE void list_input(fetch_list *list, const __global element_t *input, const geometry *shape,
                        const box *outputs, int first_channel, int channels)
{
    fetch_list local_list = *list;
#pragma unroll 1
    for (int i = 0; i <= IS_GATED; i++)
        list_region(&local_list, i == 0 ? input : shape->gate.twin, shape->input, ALL_IN_CHANNELS,
                    outputs->image, first_channel, channels, outputs->input,
                    cells_under(outputs->size), AXES(DILATION));
    list->count = local_list.count;
}

/* Some of a group's vectors of output channels, unless they are streamed, and their residual. */
OUTLINE void list_output(fetch_list *list, const destination *to, const box *outputs, int group,
                         int first_vector, int end_vector)
{
    fetch_list local_list = *list;
#pragma unroll 1
    for (int i = to->streams; i <= RESIDUAL; i++)
        list_region(&local_list, i == 0 ? to->tensor : to->residual.twin, to->size,
                    ALL_OUT_CHANNELS, outputs->image, group * OUT_CHANNELS + first_vector * VEC,
                    MIN(end_vector * VEC, OUT_CHANNELS) - first_vector * VEC,
                    outputs->output * AXES(SPREAD), outputs->size, AXES(OUTPUT_STEP));
    list->count = local_list.count;
}

/* Spreads the list over the last of `steps` steps: a line that comes early may be gone again. */
INLINE void schedule_fetches(fetch_list *list, index_t steps)
{
    list->rate = CEIL_DIV(list->count, steps);
    list->next = MAX(list->count - steps * list->rate, -(1 << 30));
}

INLINE void fetch_some(fetch_list *list)
{
    const int end = MIN(list->next + list->rate, list->count);
#pragma unroll 1
    for (int i = MAX(list->next, 0); i < end; i++)
        fetch_ahead((const __global void *)list->lines[i]);
    list->next = end;
}

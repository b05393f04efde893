/* Both passes in one launch, on a CPU device with channels first. A thread takes a few channels at
 * a time through them, while they are still in cache.
 *
 * Defines: MOST_GROUP, the most channels in a group. */
#include "batchnorm/vector_blocks.cl"

typedef struct {
    int first, count;
} channel_group;

/* If the group `is_followed`, it fetches the next meanwhile, which keeps memory busy both ways. */
INLINE void write_images(const source *from, destination to, channel_group group, index_t first,
                         index_t count, bool is_followed)
{
    const ptrdiff_t span = group.count * from->volume;
    to.next_group = is_followed ? span : 0;
    for (index_t image = first; image < first + count; image++) {
        const block planes = {image, 0, 1, 0, from->channels * from->volume, false};
        const ptrdiff_t start = start_of(from, &planes, group.first);
        to.ahead = lead_of(from, &planes, group.count);
        write_stretch(from, &to, start, start + span);
    }
}

/* A block's images are a stream each as they are measured. With two tensors, that is too many. */
#define FETCHES_WHILE_WRITING UNDOES

/* Groups that the cache has room for can overlap. Where blocks are several planes, they then take
 * turns: a few images of one are written, and those of the next measured. */
THREAD_KERNEL void finish_groups(INPUT_ARGS, OUTPUT_ARGS, PARAMETER_ARGS, int group_size,
                                 int overlaps, SEAT_ARGS)
{
    const int seat = take_seat(counters, badge);
    const source from = SOURCE;
    const destination to = DESTINATION;
    const parameters layer = PARAMETERS;
    const blocking blocks = blocking_of(&from);
    const int end = share_start(channels, seat + 1);
    channel_group unwritten = {0, 0};
    for (int first = share_start(channels, seat); first < end; first += group_size) {
        const channel_group group = {first, MIN(group_size, end - first)};
        tally tallies[MOST_GROUP];
        for (int c = 0; c < group.count; c++) {
            const tally nothing = {{0.0f}};
            tallies[c] = nothing;
        }
        for (index_t number = 0; number < blocks.count; number++) {
            const block part = block_of(&from, &blocks, number);
            if (unwritten.count > 0)
                write_images(&from, to, unwritten, part.image, part.runs, FETCHES_WHILE_WRITING);
            const bool is_near = FETCHES_WHILE_WRITING && unwritten.count > 0;
            const ptrdiff_t ahead = is_near ? 0 : lead_of(&from, &part, group.count);
            for (int c = 0; c < group.count; c++)
                measure_block(&from, &part, first + c, ahead, &tallies[c]);
        }
        for (int c = 0; c < group.count; c++)
            conclude_channel(&layer, settle(&tallies[c]), first + c, channels);

        const bool is_followed = overlaps && first + group.count < end;
        if (output && is_followed && blocks.planes > 1)
            unwritten = group;
        else if (output)
            write_images(&from, to, group, 0, batch, is_followed);
    }
}

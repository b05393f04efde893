/* Max pooling's gradient on a CPU device, by stretches, an axis at a time. It finds each window's
 * winner along the width, then among those along the height, then the depth. The gradients go back
 * the same way. Windows have no dilation.
 *
 * Defines: those of the included files. */
#include "maxpool/stretches.cl"

#define LONGEST MAX(KERNEL_W, MAX(KERNEL_H, KERNEL_D))

/* What a sweep reads: a tensor, or else floats in the thread's memory. */
typedef struct {
    bool is_tensor, is_safe;
    const __global element_t *tensor, *start, *end;
    const __global float *floats;
} source;

INLINE floatv read_source(const source *from, ptrdiff_t at)
{
    return !from->is_tensor ? load_global_floats(from->floats + at)
           : from->is_safe  ? load_vector(from->tensor + at)
                            : load_between(from->tensor + at, from->start, from->end);
}

typedef struct {
    int taps, padding;
    ptrdiff_t unit;                  /* From one cell to the next. */
    const __global lane_mask *masks; /* The first vector's. */
    __global intv *winners;          /* Before and after the stretch there are none. */
} axis;

#define NO_WINNER 1

/* The contest starts from the one tap that is never padding, and goes to those before it first. */
INLINE int tap_in_turn(const axis *along, int turn)
{
    return turn <= along->padding ? along->padding - turn : turn;
}

/* A winner is minus its turn, so the first comparison's result needs no more work. */
INLINE floatv judge(const axis *along, const source *from, ptrdiff_t v, intv *winners)
{
    const __global lane_mask *masks = along->masks + v * EDGE_MASKS;
    floatv best = read_source(from, v * VEC);
    *winners = 0;
#pragma unroll
    for (int turn = 1; turn < LONGEST; turn++) {
        const int tap = tap_in_turn(along, turn);
        if (tap >= along->taps)
            continue;
        const floatv values = read_source(from, v * VEC + (tap - along->padding) * along->unit);
        const intv wins = convert_intv(masks[tap]) &
                          (tap < along->padding ? ~beats(best, values) : beats(values, best));
        best = wins ? values : best;
        *winners = turn == 1 ? wins : as_intv(wins ? as_floatv((intv)-turn) : as_floatv(*winners));
    }
    return best;
}

/* What a vector of cells has won from the windows over it. */
INLINE floatv collect(const axis *along, const source *gradients, ptrdiff_t v)
{
    floatv sum = 0.0f;
#pragma unroll
    for (int turn = 0; turn < LONGEST; turn++) {
        const int tap = tap_in_turn(along, turn);
        if (tap >= along->taps)
            continue;
        const ptrdiff_t window = v * VEC + (along->padding - tap) * along->unit;
        const intv winners = as_intv(load_global_floats((__global float *)along->winners + window));
        const floatv won = as_floatv(as_intv(read_source(gradients, window)) & (winners == -turn));
        sum = turn == 0 ? won : sum + won;
    }
    return sum;
}

#define AXIS_COUNT (KERNEL_D > 1 ? 3 : 2)

typedef struct {
    source input, gradient;
    axis axes[3];              /* The width is first. */
    __global floatv *spare[2]; /* Each axis's results, by turns. */
    int margin;                /* The vectors that a window can reach past the stretch. */
    int count;                 /* Of elements. */
} stretch_work;

INLINE source spare_source(const stretch_work *work, int axis)
{
    const source spare = {false, true, 0, 0, 0, (const __global float *)work->spare[axis % 2]};
    return spare;
}

/* All sweeps share the fetching of the next stretch, which keeps memory busy throughout. A busy
 * core drops some requests, so each line is asked for twice. */
INLINE void fetch_share(const stretch_work *work, int sweep, ptrdiff_t v)
{
    const source *from = sweep % 2 ? &work->gradient : &work->input;
    const __global element_t *next = from->tensor + MAX(work->count, FETCH_DISTANCE / 2) +
                                     work->count / AXIS_COUNT * (sweep / 2);
#pragma unroll
    for (int i = 0; i < RUN * VEC / AXIS_COUNT; i += LINE_ELEMENTS)
        fetch_ahead(next + v * VEC / AXIS_COUNT + i);
#pragma unroll
    for (int i = 0; i < RUN * VEC; i += LINE_ELEMENTS) {
        if (sweep == AXIS_COUNT - 1)
            fetch_near(work->gradient.tensor + v * VEC + i);
        if (sweep == 2 * AXIS_COUNT - 1)
            fetch_near(work->input.tensor + work->count + v * VEC + i);
    }
}

INLINE void judge_axis(const stretch_work *work, int number)
{
    const axis *along = &work->axes[number];
    const source from = number == 0 ? work->input : spare_source(work, number - 1);
#pragma unroll 1
    for (ptrdiff_t first = 0; first < CEIL_DIV(work->count, VEC); first += RUN) {
        fetch_share(work, number, first);
#pragma unroll
        for (int i = 0; i < RUN; i++) {
            intv winners;
            const floatv best = judge(along, &from, first + i, &winners);
            along->winners[first + i] = winners;
            if (number + 1 < AXIS_COUNT)
                work->spare[number % 2][first + i] = best;
        }
    }
    for (int v = 0; v < work->margin; v++)
        store_global_floats(as_floatv((intv)NO_WINNER),
                            (__global float *)(along->winners + v) + work->count);
}

INLINE void collect_axis(const stretch_work *work, int number, writer *out)
{
    const source from = number + 1 == AXIS_COUNT ? work->gradient : spare_source(work, number + 1);
#pragma unroll 1
    for (ptrdiff_t first = 0; first < CEIL_DIV(work->count, VEC); first += RUN) {
        fetch_share(work, 2 * AXIS_COUNT - 1 - number, first);
        floatv sums[RUN];
#pragma unroll
        for (int i = 0; i < RUN; i++) {
            sums[i] = collect(&work->axes[number], &from, first + i);
            if (number > 0)
                work->spare[number % 2][first + i] = sums[i];
        }
        if (number == 0)
            put_run(out, sums, RUN, work->count - first * VEC);
    }
}

INLINE void undo_stretch(const stretch_work *work, writer *out)
{
#pragma unroll
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        judge_axis(work, axis);
#pragma unroll
    for (int axis = AXIS_COUNT - 1; axis >= 0; axis--)
        collect_axis(work, axis, out);
}

/* Each of the thread's arrays is `array_step` vectors long, with `margin` of them before the
 * stretch. */
THREAD_KERNEL void maxpool_flat(MAXPOOL_ARGS, GRADIENT_ARGS, int streams, STRETCH_ARGS,
                                int edge_room, int margin, int array_step, SEAT_ARGS)
{
    const int seat = take_seat(counters, badge);
    const index_t elements = volume_of(input_size) * batch * channels;
    input += input_offset;
    gradient += gradient_offset;
    workspace += seat * workspace_step;
    __global edges *table = (__global edges *)workspace;
    list_edges(table, CEIL_DIV(stretch, VEC) + RUN - 1, input_size);
    __global floatv *arrays = workspace + edge_room;
    for (index_t i = 0; i < (index_t)(2 + AXIS_COUNT) * array_step; i++)
        arrays[i] = as_floatv((intv)NO_WINNER);
    arrays += margin;
    __global intv *winners = (__global intv *)arrays + 2 * array_step;

    index_t first = stretch_start(elements, stretch, seat);
    const index_t end = stretch_start(elements, stretch, seat + 1);
    floatv pending[WRITER_VECTORS];
    writer out = {output + output_offset + first, pending, 0, streams};
    for (int count; (count = MIN(stretch, end - first)) > 0; first += count) {
        stretch_work work = {{true, true, input + first, input, input + elements},
                             {true, true, gradient + first, gradient, gradient + elements},
                             {{KERNEL_W, PADDING_W, 1, table->W, winners},
                              {KERNEL_H, PADDING_H, input_size.x, table->H, winners + array_step},
                              {KERNEL_D, PADDING_D, input_size.x * input_size.y, table->D,
                               winners + 2 * array_step}},
                             {arrays, arrays + array_step},
                             margin,
                             count};
        /* Near the tensor's two ends, a stray read would leave it. */
        if (first / VEC >= margin && (elements - first - count) / VEC >= margin + RUN) {
            undo_stretch(&work, &out);
        } else {
            work.input.is_safe = work.gradient.is_safe = false;
            undo_stretch(&work, &out);
        }
    }
    close_writer(&out);
}

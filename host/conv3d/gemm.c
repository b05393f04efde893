/* The base route: unfold a bounded slab of the input, and multiply it through CLBlast. It takes
 * every problem on every device. */
#include "conv3d/gpu.h"

enum {
    PLACES,
    FILTERS,
    TERMS
}; /* Settings: the most of each in one product. */
enum {
    UNFOLD,
    STAGE_WEIGHTS,
    FINISH
};
enum {
    UNFOLDED,
    WEIGHTS,
    PRODUCT,
    TEMPORARY
};

constexpr int MOST_TERMS = 512; /* Longer float32 sums break the accuracy contract. */
constexpr int MOST_FILTERS = 1024;
constexpr int MOST_PLACES = 1 << 16;
constexpr int STEP = 64; /* CLBlast need not pad multiples of its tiles. */

static void size_scratch(recipe *recipe, const int64_t sizes[3])
{
    const int64_t element = sizeof(float);
    recipe->scratch_bytes[UNFOLDED] = sizes[PLACES] * sizes[TERMS] * element;
    recipe->scratch_bytes[WEIGHTS] = sizes[FILTERS] * sizes[TERMS] * element;
    recipe->scratch_bytes[PRODUCT] = sizes[PLACES] * sizes[FILTERS] * element;
    recipe->scratch_bytes[TEMPORARY] =
        myc_gemm_temporary_bytes(sizes[PLACES], sizes[FILTERS], sizes[TERMS]);
}

static int64_t slice_of(int64_t total, int64_t most)
{
    return min64(total, round_up(even_part(total, most), STEP));
}

static const char *plan(const void *opaque, const device_facts *device, recipe *recipe)
{
    const conv3d_problem *problem = opaque;
    const int64_t totals[] = {conv3d_places(problem), problem->out_channels, conv3d_terms(problem)};
    int64_t most[] = {MOST_PLACES, MOST_FILTERS, MOST_TERMS};
    int64_t *sizes = recipe->settings;
    for (int i = 0; i < 3; i++) {
        if (sizes[i] > most[i])
            return "a setting is past its limit: 65536 places, 1024 filters or 512 terms";
        most[i] = sizes[i] ? sizes[i] : most[i];
    }

    /* Halve the largest side until the slab fits, and no watchdog would mind its product. */
    for (;;) {
        int largest = 0;
        for (int i = 0; i < 3; i++) {
            sizes[i] = min64(slice_of(totals[i], most[i]), most[i]);
            largest = sizes[i] > sizes[largest] ? i : largest;
        }
        size_scratch(recipe, sizes);
        if ((myc_scratch_total(recipe) <= device->scratch_limit &&
             volume_of(sizes) <= device->launch_work) ||
            sizes[largest] <= STEP)
            break;
        most[largest] = round_up(sizes[largest] / 2, STEP);
    }

    program_spec *program = myc_conv3d_program(recipe, "conv3d/gemm.cl", problem);
    myc_set_kernel(recipe, UNFOLD, program, "unfold", plain_group_size(device));
    myc_set_kernel(recipe, STAGE_WEIGHTS, program, "stage_weights", plain_group_size(device));
    myc_set_kernel(recipe, FINISH, program, "finish", plain_group_size(device));
    recipe->cost = cost_of_rank(RANK_GEMM, device);
    return nullptr;
}

/* One product's part of the problem. */
typedef struct slab {
    int64_t group;
    int64_t first_place, places;
    int64_t first_filter, filters;
    int64_t first_term, terms;
} slab;

/* Whether the input already is the unfolded matrix, within reach of CLBlast's 32-bit indices. */
static bool reads_input_in_place(const conv3d_problem *problem)
{
    if (!conv3d_is_pointwise(problem))
        return false;
    const problem_header *header = &problem->header;
    const bool is_gated = header->activation && header->pass != MYCEL_FORWARD;
    return header->dtype == MYCEL_FLOAT32 && !header->wide_index && !is_gated;
}

static void find_input(launcher *launcher, const conv3d_problem *problem,
                       const conv3d_operands *operands, const slab *slab, place_product *product)
{
    const window *window = &problem->window;
    if (reads_input_in_place(problem)) {
        const bool channels_last = problem->header.channels_last;
        const int64_t volume = volume_of(window->input);
        const int64_t channels = problem->groups * problem->in_channels;
        const int64_t channel = slab->group * problem->in_channels + slab->first_term;
        const int64_t place = slab->first_place;
        const int64_t start = channels_last
                                  ? place * channels + channel
                                  : (place / volume * channels + channel) * volume + place % volume;
        product->inputs = span_after(myc_tensor_span(operands->input), start);
        product->input_step = channels_last ? channels : volume;
        return;
    }
    LAUNCH(launcher, UNFOLD, slab->places * slab->terms,
           CONV_ARGS(problem, operands, myc_packed_span(launcher)),
           UNFOLD_ARGS(operands, slab->group, slab->first_term, slab->terms),
           index_arg(slab->first_place), int_arg(slab->places), scratch_arg(launcher, UNFOLDED));
    product->inputs = myc_scratch_span(launcher, UNFOLDED);
}

static void multiply_slab(launcher *launcher, const conv3d_problem *problem,
                          const conv3d_operands *operands, const slab *slab)
{
    LAUNCH(launcher, STAGE_WEIGHTS, slab->filters * slab->terms, WEIGHT_ARGS(operands),
           scratch_arg(launcher, WEIGHTS), int_arg(slab->group), int_arg(slab->first_filter),
           int_arg(slab->filters), index_arg(slab->first_term), int_arg(slab->terms));
    place_product product = {.places = slab->places,
                             .filters = slab->filters,
                             .terms = slab->terms,
                             .batch = 1,
                             .weights = myc_scratch_span(launcher, WEIGHTS),
                             .product = PRODUCT,
                             .temporary = TEMPORARY,
                             .accumulate = slab->first_term > 0};
    find_input(launcher, problem, operands, slab, &product);
    myc_multiply_places(launcher, problem, &product);
}

static void run_places(launcher *launcher, const conv3d_problem *problem, const int64_t sizes[3],
                       const conv3d_operands *operands, slab slab)
{
    const int64_t all_terms = problem->in_channels * volume_of(operands->phase.taps);
    for (int64_t channel = 0; channel < problem->groups * problem->out_channels;
         channel += slab.filters) {
        slab.group = channel / problem->out_channels;
        slab.first_filter = channel % problem->out_channels;
        slab.filters = min64(sizes[FILTERS], problem->out_channels - slab.first_filter);
        for (slab.first_term = 0; slab.first_term < all_terms; slab.first_term += slab.terms) {
            slab.terms = min64(sizes[TERMS], all_terms - slab.first_term);
            multiply_slab(launcher, problem, operands, &slab);
        }
        LAUNCH(launcher, FINISH, slab.places * slab.filters,
               CONV_ARGS(problem, operands, myc_packed_span(launcher)),
               scratch_arg(launcher, PRODUCT), index_arg(slab.first_place), int_arg(slab.places),
               int_arg(channel), int_arg(slab.filters));
    }
}

static void run(launcher *launcher, const void *opaque, const recipe *recipe, const void *operands)
{
    const conv3d_problem *problem = opaque;
    /* Channels-first input is a matrix only within one image. */
    const int64_t stretch = reads_input_in_place(problem) && !problem->header.channels_last
                                ? volume_of(problem->window.output)
                                : conv3d_places(problem);
    for (slab slab = {}; slab.first_place < conv3d_places(problem);
         slab.first_place += slab.places) {
        slab.places = min64(recipe->settings[PLACES], stretch - slab.first_place % stretch);
        run_places(launcher, problem, recipe->settings, operands, slab);
    }
}

const algorithm myc_conv3d_gemm = {"gemm", plan, nullptr, run};

/* The base route of the weight gradient: the unfolded input, transposed, times the output's
 * gradient, through CLBlast. It takes every problem on every device. */
#include "conv3d/gpu.h"
#include "conv3d/weight_parts.h"

/* Settings: the most of each in one product, and the products in a batch. */
enum {
    PLACES,
    FILTERS,
    TERMS,
    PRODUCTS,
    SETTING_COUNT
};
enum {
    UNFOLD,
    STAGE_GRADIENTS,
    JOIN_PRODUCTS
};
enum {
    UNFOLDED,
    GRADIENTS,
    RESULTS,
    TEMPORARY
};

static void size_scratch(recipe *recipe)
{
    const int64_t *sizes = recipe->settings;
    const int64_t bytes = sizes[PRODUCTS] * (int64_t)sizeof(float);
    recipe->scratch_bytes[UNFOLDED] = sizes[PLACES] * sizes[TERMS] * bytes;
    recipe->scratch_bytes[GRADIENTS] = sizes[PLACES] * sizes[FILTERS] * bytes;
    recipe->scratch_bytes[RESULTS] = sizes[FILTERS] * sizes[TERMS] * bytes;
    recipe->scratch_bytes[TEMPORARY] =
        myc_gemm_temporary_bytes(sizes[TERMS], sizes[FILTERS], sizes[PLACES]);
}

static const char *plan(const void *opaque, const device_facts *device, recipe *recipe)
{
    /* Longer float32 sums would break the accuracy contract. */
    static const int64_t most[SETTING_COUNT] = {1024, 1024, 2048, 64};
    const conv3d_problem *problem = opaque;
    const int64_t totals[] = {conv3d_places(problem), problem->out_channels, conv3d_terms(problem)};
    int64_t *sizes = recipe->settings;
    for (int i = 0; i < SETTING_COUNT; i++) {
        if (sizes[i] > most[i])
            return "a setting is past its limit: 1024 places or filters, 2048 terms or 64 products";
        const int64_t total = i < PRODUCTS ? totals[i] : ceil_div(totals[PLACES], sizes[PLACES]);
        sizes[i] = min64(total, sizes[i] ? sizes[i] : most[i]);
    }

    /* Halve the batch, and then the largest side, until it fits and no watchdog would mind. */
    for (size_scratch(recipe); myc_scratch_total(recipe) > device->scratch_limit ||
                               volume_of(sizes) * sizes[PRODUCTS] > device->launch_work;
         size_scratch(recipe)) {
        int largest = sizes[PRODUCTS] > 1 ? PRODUCTS : TERMS;
        for (int i = 0; i < TERMS && largest != PRODUCTS; i++)
            largest = sizes[i] > sizes[largest] ? i : largest;
        if (sizes[largest] == 1)
            break;
        sizes[largest] = ceil_div(sizes[largest], 2);
    }

    const program_spec *program = myc_conv3d_program(recipe, "conv3d/weight_gemm.cl", problem);
    myc_set_kernel(recipe, UNFOLD, program, "unfold_batch", plain_group_size(device));
    myc_set_kernel(recipe, STAGE_GRADIENTS, program, "stage_gradients", plain_group_size(device));
    myc_set_kernel(recipe, JOIN_PRODUCTS, program, "join_products", plain_group_size(device));
    recipe->kernels[JOIN_PRODUCTS].item_work = LOAD_WORK * sizes[PRODUCTS];
    recipe->cost = cost_of_rank(RANK_GEMM, device);
    return nullptr;
}

/* One batch's part of the problem. */
typedef struct slab {
    int64_t group;
    int64_t first_filter, filters;
    int64_t first_term, terms;
    int64_t first_place, places, products;
} slab;

#define BATCH_ARGS(slab)                                                                           \
    index_arg((slab)->first_place), int_arg((slab)->places), int_arg((slab)->products)

static void add_slab(launcher *launcher, const conv3d_problem *problem,
                     const conv3d_operands *operands, const slab *slab)
{
    const int64_t places = slab->products * slab->places;
    LAUNCH(launcher, UNFOLD, places * slab->terms, GRADIENT_ARGS(problem, operands),
           UNFOLD_ARGS(operands, slab->group, slab->first_term, slab->terms), BATCH_ARGS(slab),
           scratch_arg(launcher, UNFOLDED));

    const bool last = problem->header.channels_last;
    const gemm_call call = {
        .m = slab->terms,
        .n = slab->filters,
        .k = slab->places,
        .batch = slab->products,
        .a = {myc_scratch_span(launcher, UNFOLDED), last ? slab->terms : slab->places, !last},
        .b = {myc_scratch_span(launcher, GRADIENTS), last ? slab->filters : slab->places, last},
        .c = {myc_scratch_span(launcher, RESULTS), slab->terms, false},
        .temporary = TEMPORARY,
    };
    myc_launch_gemm(launcher, &call);
    LAUNCH(launcher, JOIN_PRODUCTS, slab->filters * slab->terms, scratch_arg(launcher, RESULTS),
           int_arg(slab->products), int_arg(slab->group), int_arg(slab->first_filter),
           int_arg(slab->filters), index_arg(slab->first_term), int_arg(slab->terms),
           tensor_arg(operands->weight), int_arg(operands->accumulate || slab->first_place > 0));
}

static void run(launcher *launcher, const void *opaque, const recipe *recipe, const void *tensors)
{
    const conv3d_problem *problem = opaque;
    const conv3d_operands *operands = tensors;
    const int64_t *sizes = recipe->settings;
    slab slab = {.places = sizes[PLACES]};
    for (; slab.first_place < conv3d_places(problem);
         slab.first_place += slab.products * slab.places) {
        slab.products = min64(sizes[PRODUCTS],
                              ceil_div(conv3d_places(problem) - slab.first_place, slab.places));
        for (int64_t channel = 0; channel < problem->groups * problem->out_channels;
             channel += slab.filters) {
            slab.group = channel / problem->out_channels;
            slab.first_filter = channel % problem->out_channels;
            slab.filters = min64(sizes[FILTERS], problem->out_channels - slab.first_filter);
            LAUNCH(launcher, STAGE_GRADIENTS, slab.products * slab.places * slab.filters,
                   GRADIENT_ARGS(problem, operands), int_arg(channel), int_arg(slab.filters),
                   BATCH_ARGS(&slab), scratch_arg(launcher, GRADIENTS));
            for (slab.first_term = 0; slab.first_term < conv3d_terms(problem);
                 slab.first_term += slab.terms) {
                slab.terms = min64(sizes[TERMS], conv3d_terms(problem) - slab.first_term);
                add_slab(launcher, problem, operands, &slab);
            }
        }
    }
}

const algorithm myc_weight_gemm = {"gemm", plan, nullptr, run};

#include "conv3d/gpu.h"

const char *myc_gpu_refusal(const conv3d_problem *problem)
{
    if (myc_window_is_wide(&problem->whole))
        return "a padded size is above 2^30";
    if (conv3d_terms(problem) > 1 << 17)
        return "an output has more than 2^17 terms";
    return nullptr;
}

program_spec *myc_add_term_program(recipe *recipe, const char *file, const conv3d_problem *problem,
                                   int64_t tile_terms, int64_t tile_filters)
{
    const int64_t terms = round_up(conv3d_terms(problem), tile_terms);
    const int64_t filters = round_up(problem->out_channels, tile_filters);
    program_spec *program = myc_conv3d_program(recipe, file, problem);
    myc_define(program, "PADDED_TERMS", terms);
    myc_define(program, "PADDED_FILTERS", filters);
    myc_set_kernel(recipe, PACK_TERMS, program, "pack_terms", plain_group_size(&recipe->device));
    recipe->packed_bytes = problem->groups * terms * filters * (int64_t)sizeof(float);
    recipe->packs_into_scratch = problem->packs_per_call;
    return program;
}

void myc_pack_terms(launcher *launcher, const void *, const recipe *recipe, const void *opaque)
{
    const conv3d_operands *operands = opaque;
    LAUNCH(launcher, PACK_TERMS, recipe->packed_bytes / (int64_t)sizeof(float),
           PACK_ARGS(launcher, operands));
}

void myc_multiply_places(launcher *launcher, const conv3d_problem *problem,
                         const place_product *product)
{
    const bool channels_last = problem->header.channels_last;
    const int64_t dense_step = channels_last ? product->terms : product->places;
    const matrix inputs = {product->inputs, product->input_step ? product->input_step : dense_step,
                           false};
    const matrix weights = {product->weights, product->filters, !channels_last};
    const int64_t rows = channels_last ? product->filters : product->places;
    myc_launch_gemm(launcher, &(gemm_call){
                                  .m = rows,
                                  .n = channels_last ? product->places : product->filters,
                                  .k = product->terms,
                                  .batch = product->batch,
                                  .a = channels_last ? weights : inputs,
                                  .b = channels_last ? inputs : weights,
                                  .c = {myc_scratch_span(launcher, product->product), rows, false},
                                  .accumulate = product->accumulate,
                                  .temporary = product->temporary,
                              });
}

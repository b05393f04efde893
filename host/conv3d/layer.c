/* conv3d as a layer, which keeps its weights packed. */
#include "batchnorm/layer.h"
#include "conv3d/call.h"
#include "runtime/context.h"
#include "runtime/error.h"
#include "runtime/tensor.h"

#include <stdlib.h>
#include <string.h>

struct mycel_conv3d_layer {
    mycel_context *context;
    mycel_conv3d_params params;
    mycel_tensor weight, bias;

    /* Guarded by the context's lock. */
    bool has_bias;
    mycel_tensor scales; /* With no buffer unless a batch norm is folded in. */
    packing packings[MAX_PACKINGS];

    char algorithm[];
};

static mycel_status copy_weights(mycel_conv3d_layer *layer, const mycel_tensor *weight,
                                 const mycel_tensor *bias)
{
    for (int i = 0; i < MAX_PACKINGS; i++)
        layer->packings[i].is_current = false;
    TRY(myc_tensor_copy(layer->context, weight, &layer->weight));
    if (bias)
        TRY(myc_tensor_copy(layer->context, bias, &layer->bias));
    layer->has_bias = bias != nullptr;
    return MYCEL_OK;
}

mycel_status mycel_conv3d_layer_set_weights(mycel_conv3d_layer *layer, const mycel_tensor *weight,
                                            const mycel_tensor *bias)
{
    REQUIRE(layer);
    REQUIRE(weight);
    TRY(myc_check_tensor_is("weight", weight, layer->weight.dtype, &layer->weight.shape));
    TRY(myc_conv3d_check_weights(&layer->params, weight, bias));
    const operand copied[] = {{"weight", weight, .by_host = true}, {"bias", bias, .by_host = true}};
    TRY(myc_check_buffers(layer->context, copied, COUNT_OF(copied)));
    return LOCKED(layer->context, copy_weights(layer, weight, bias));
}

static mycel_status set_up(mycel_conv3d_layer *layer, const mycel_tensor *weight,
                           const mycel_tensor *bias)
{
    choice choice;
    if (myc_choice_parse(&myc_conv3d_weight_operation, layer->params.algorithm, &choice) !=
        MYCEL_OK)
        TRY(myc_choice_parse(&myc_conv3d_operation, layer->params.algorithm, &choice));
    const int64_t channels = myc_conv3d_output_channels(&layer->params, &weight->shape);
    TRY(myc_check_fits(layer->context, "weight", weight->dtype, &weight->shape));
    TRY(mycel_tensor_create(layer->context, weight->dtype, weight->shape, nullptr, &layer->weight));
    TRY(mycel_tensor_create(layer->context, weight->dtype, MYCEL_SHAPE(channels), nullptr,
                            &layer->bias));
    return mycel_conv3d_layer_set_weights(layer, weight, bias);
}

mycel_status mycel_conv3d_layer_create(mycel_context *context, const mycel_conv3d_params *params,
                                       const mycel_tensor *weight, const mycel_tensor *bias,
                                       mycel_conv3d_layer **layer)
{
    REQUIRE(layer);
    *layer = nullptr;
    REQUIRE(context);
    TRY(myc_conv3d_check_weights(params, weight, bias));
    const size_t name_bytes = params->algorithm ? strlen(params->algorithm) + 1 : 0;
    mycel_conv3d_layer *created = malloc(sizeof *created + name_bytes);
    if (!created)
        return OUT_OF_MEMORY();
    *created = (mycel_conv3d_layer){.context = context, .params = *params};
    if (params->algorithm)
        created->params.algorithm = memcpy(created->algorithm, params->algorithm, name_bytes);
    const mycel_status status = set_up(created, weight, bias);
    if (status == MYCEL_OK)
        *layer = created;
    else
        mycel_conv3d_layer_destroy(created);
    return status;
}

void mycel_conv3d_layer_destroy(mycel_conv3d_layer *layer)
{
    if (!layer)
        return;
    for (int i = 0; i < MAX_PACKINGS; i++)
        myc_buffer_release(&layer->packings[i].buffer);
    mycel_tensor_destroy(&layer->weight);
    mycel_tensor_destroy(&layer->bias);
    mycel_tensor_destroy(&layer->scales);
    free(layer);
}

mycel_status mycel_conv3d_layer_fold_batchnorm(mycel_conv3d_layer *layer,
                                               const mycel_batchnorm_layer *norm)
{
    REQUIRE(layer);
    mycel_tensor scales = {};
    if (norm && layer->params.transposed)
        return REFUSE("the layer is transposed; it must not be, to fold a batch norm in");
    if (norm)
        TRY(myc_batchnorm_as_scales(norm, layer->context, layer->bias.shape.dims[0], &scales));
    myc_lock(layer->context);
    mycel_tensor_destroy(&layer->scales);
    layer->scales = scales;
    return myc_unlock(layer->context, MYCEL_OK);
}

size_t mycel_conv3d_layer_bytes(const mycel_conv3d_layer *layer)
{
    if (!layer)
        return 0;
    size_t bytes = myc_tensor_bytes(&layer->weight) + myc_tensor_bytes(&layer->bias);
    myc_lock(layer->context);
    for (const packing *held = layer->packings; held < layer->packings + MAX_PACKINGS; held++)
        bytes += held->buffer ? (size_t)held->bytes : 0;
    (void)myc_unlock(layer->context, MYCEL_OK);
    return bytes;
}

/* Takes the context's lock. */
static conv3d_call begin_call(mycel_conv3d_layer *layer, const mycel_tensor *input)
{
    myc_lock(layer->context);
    return (conv3d_call){.context = layer->context,
                         .params = &layer->params,
                         .input = input,
                         .weight = &layer->weight,
                         .bias = layer->has_bias ? &layer->bias : nullptr,
                         .scales = layer->scales.buffer,
                         .packings = layer->packings};
}

mycel_status mycel_conv3d_layer_prepare(mycel_conv3d_layer *layer, mycel_pass pass,
                                        const mycel_tensor *input, mycel_plan_info *info)
{
    REQUIRE(layer);
    const conv3d_call call = begin_call(layer, input);
    return myc_unlock(layer->context, myc_conv3d_prepare(&call, pass, info));
}

mycel_status mycel_conv3d_layer_forward(mycel_conv3d_layer *layer, const mycel_tensor *input,
                                        const mycel_tensor *output)
{
    return mycel_conv3d_layer_forward_residual(layer, input, nullptr, output);
}

mycel_status mycel_conv3d_layer_forward_residual(mycel_conv3d_layer *layer,
                                                 const mycel_tensor *input,
                                                 const mycel_tensor *residual,
                                                 const mycel_tensor *output)
{
    REQUIRE(layer);
    const conv3d_call call = begin_call(layer, input);
    return myc_unlock(layer->context, myc_conv3d_forward(&call, residual, output));
}

mycel_status mycel_conv3d_layer_backward(mycel_conv3d_layer *layer, const mycel_tensor *input,
                                         const mycel_tensor *output,
                                         const mycel_tensor *output_gradient,
                                         const mycel_conv3d_gradients *gradients)
{
    REQUIRE(layer);
    const conv3d_call call = begin_call(layer, input);
    return myc_unlock(layer->context,
                      myc_conv3d_backward(&call, output, output_gradient, gradients));
}

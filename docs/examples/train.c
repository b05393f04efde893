/* Trains a network to tell along which axis a rod lies in a noisy volume:
 * conv3d, batch norm with ReLU, max pooling, and a conv3d that acts as the classifier. */
#include <mycel/mycel.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    BATCH = 16,
    SIDE = 8,
    CELLS = SIDE * SIDE * SIDE,
    FEATURES = 8,
    CLASSES = 3,
    MOST_VALUES = FEATURES * 27
};

static mycel_context *context;

static void check(mycel_status status)
{
    if (status != MYCEL_OK) {
        (void)fprintf(stderr, "%s\n", mycel_last_error());
        exit(1);
    }
}

/* In [0, 1). */
static float draw(void)
{
    static uint32_t state = 1;
    state = state * 1664525U + 1013904223U;
    return (float)(state >> 8) * 0x1p-24F;
}

/* A tensor and its gradient. */
typedef struct variable {
    mycel_tensor value, gradient;
} variable;

static variable make_variable(mycel_shape shape)
{
    variable made;
    check(mycel_tensor_create(context, MYCEL_FLOAT32, shape, NULL, &made.value));
    check(mycel_tensor_create(context, MYCEL_FLOAT32, shape, NULL, &made.gradient));
    return made;
}

static variable make_weight(mycel_shape shape)
{
    float values[MOST_VALUES];
    for (int i = 0; i < MOST_VALUES; i++)
        values[i] = 0.4F * (draw() - 0.5F);
    const variable made = make_variable(shape);
    check(mycel_tensor_upload(context, &made.value, values));
    return made;
}

static void descend(const variable *parameter)
{
    float values[MOST_VALUES];
    float gradients[MOST_VALUES];
    check(mycel_tensor_download(context, &parameter->value, values));
    check(mycel_tensor_download(context, &parameter->gradient, gradients));
    for (int64_t i = 0; i < mycel_shape_count(&parameter->value.shape); i++)
        values[i] -= 0.05F * gradients[i];
    check(mycel_tensor_upload(context, &parameter->value, values));
}

static variable volumes, convolved, normalized, pooled, scores, filters, classifier, scale, shift;
static mycel_conv3d_params conv;
static mycel_maxpool_params pool;
static mycel_batchnorm_layer *norm;
static int labels[BATCH];

static void generate_batch(void)
{
    static const int steps[] = {SIDE * SIDE, SIDE, 1};
    static float values[BATCH][CELLS];
    for (int n = 0; n < BATCH; n++) {
        labels[n] = (int)(draw() * (float)CLASSES);
        for (int cell = 0; cell < CELLS; cell++)
            values[n][cell] = draw() - 0.5F;
        int start = 0;
        for (int axis = 0; axis < 3; axis++)
            start += axis == labels[n] ? 0 : (1 + (int)(draw() * (SIDE - 2))) * steps[axis];
        for (int i = 0; i < SIDE; i++)
            values[n][start + i * steps[labels[n]]] += 1.5F;
    }
    check(mycel_tensor_upload(context, &volumes.value, values));
}

/* Returns how many it gets right, and leaves the gradient of the cross entropy with the scores. */
static int classify_batch(void)
{
    generate_batch();
    check(mycel_conv3d(context, &conv, &volumes.value, &filters.value, NULL, &convolved.value));
    check(mycel_batchnorm_layer_forward(norm, &convolved.value, &normalized.value));
    check(mycel_maxpool3d(context, &pool, &normalized.value, &pooled.value, NULL));
    check(mycel_conv3d(context, &conv, &pooled.value, &classifier.value, NULL, &scores.value));

    float values[BATCH][CLASSES];
    int right = 0;
    check(mycel_tensor_download(context, &scores.value, values));
    for (int n = 0; n < BATCH; n++) {
        float *row = values[n];
        const float best = fmaxf(fmaxf(row[0], row[1]), row[2]);
        const float total = expf(row[0] - best) + expf(row[1] - best) + expf(row[2] - best);
        right += row[labels[n]] == best;
        for (int c = 0; c < CLASSES; c++)
            row[c] = (expf(row[c] - best) / total - (float)(c == labels[n])) / (float)BATCH;
    }
    check(mycel_tensor_upload(context, &scores.gradient, values));
    return right;
}

static void learn_from_batch(void)
{
    check(mycel_conv3d_backward(
        context, &conv, &pooled.value, &classifier.value, NULL, &scores.gradient,
        &(mycel_conv3d_gradients){.input = &pooled.gradient, .weight = &classifier.gradient}));
    check(mycel_maxpool3d_backward(context, &pool, &normalized.value, NULL, &pooled.gradient,
                                   &normalized.gradient));
    check(mycel_batchnorm_layer_backward(
        norm, &convolved.value, &normalized.value, &normalized.gradient,
        &(mycel_batchnorm_gradients){
            .input = &convolved.gradient, .gamma = &scale.gradient, .beta = &shift.gradient}));
    check(mycel_conv3d_backward(context, &conv, &volumes.value, &filters.value, NULL,
                                &convolved.gradient,
                                &(mycel_conv3d_gradients){.weight = &filters.gradient}));
    descend(&classifier);
    descend(&scale);
    descend(&shift);
    descend(&filters);
}

/* The layer owns the value. */
static variable norm_parameter(mycel_batchnorm_parameter which)
{
    variable made;
    check(mycel_batchnorm_layer_parameter(norm, which, &made.value, NULL));
    check(mycel_tensor_create(context, MYCEL_FLOAT32, made.value.shape, NULL, &made.gradient));
    return made;
}

int main(void)
{
    check(mycel_context_create(NULL, &context));
    conv = mycel_conv3d_defaults();
    pool = mycel_maxpool_defaults();
    pool.kernel_size = MYCEL_LIST(SIDE - 2);
    mycel_batchnorm_params norm_params = mycel_batchnorm_defaults(FEATURES);
    norm_params.fusion.activation = MYCEL_RELU;
    check(mycel_batchnorm3d_layer_create(context, &norm_params, &norm));

    volumes = make_variable(MYCEL_SHAPE(BATCH, 1, SIDE, SIDE, SIDE));
    convolved = make_variable(MYCEL_SHAPE(BATCH, FEATURES, SIDE - 2, SIDE - 2, SIDE - 2));
    normalized = make_variable(convolved.value.shape);
    pooled = make_variable(MYCEL_SHAPE(BATCH, FEATURES, 1, 1, 1));
    scores = make_variable(MYCEL_SHAPE(BATCH, CLASSES, 1, 1, 1));
    filters = make_weight(MYCEL_SHAPE(FEATURES, 1, 3, 3, 3));
    classifier = make_weight(MYCEL_SHAPE(CLASSES, FEATURES, 1, 1, 1));
    scale = norm_parameter(MYCEL_GAMMA);
    shift = norm_parameter(MYCEL_BETA);

    int right[2] = {0};
    check(mycel_batchnorm_layer_set_training(norm, true));
    for (int step = 0; step < 200; step++) {
        right[0] += classify_batch() * (step < 4);
        learn_from_batch();
    }
    check(mycel_batchnorm_layer_set_training(norm, false));
    for (int step = 0; step < 16; step++)
        right[1] += classify_batch();
    printf("At first: %d of %d right. Trained: %d of %d unseen volumes right.\n", right[0],
           4 * BATCH, right[1], 16 * BATCH);
    return right[1] != 16 * BATCH; /* The process's end frees everything. */
}

/* The plug-in's C entries, called as MindSpore calls them. tests/mindspore has the real one. */
#include "support/harness.h"

#include "mindspore/plugin.h"

typedef struct argument {
    float *values;
    mycel_shape shape;
} argument;

#define CALL(request, ...)                                                                         \
    call(request, (argument[]){__VA_ARGS__}, COUNT_OF(((argument[]){__VA_ARGS__})))

static mycel_status call(char *request, argument *arguments, int count)
{
    void *data[ROLE_COUNT] = {request};
    int ranks[ROLE_COUNT] = {};
    int64_t *shapes[ROLE_COUNT] = {};
    const char *dtypes[ROLE_COUNT] = {"uint8"};
    for (int i = 0; i < count; i++) {
        data[i + 1] = arguments[i].values;
        ranks[i + 1] = arguments[i].shape.rank;
        shapes[i + 1] = arguments[i].shape.dims;
        dtypes[i + 1] = "float32";
    }
    return (mycel_status)mycel_plugin_run(count + 1, data, ranks, shapes, dtypes, nullptr, nullptr);
}

/* The first call with some weights packs them as it goes, and later ones share a layer. */
Test(plugin, conv3d_sees_weights_that_change_in_place)
{
    float x[] = {1, 2, 3, 4};
    float w[] = {1, 10};
    const mycel_shape row = MYCEL_SHAPE(1, 1, 1, 1, 4);
    for (int i = 0; i < 6; i++) {
        float y[4] = {};
        w[0] = i < 3 ? 1 : 2;
        OK(CALL("conv3d --pad-mode same --algorithm direct\ninput weight output", {x, row},
                {w, MYCEL_SHAPE(1, 1, 1, 1, 2)}, {y, row}));
        for (int j = 0; j < 4; j++)
            cr_expect_eq(y[j], w[0] * x[j] + (j < 3 ? 10 * x[j + 1] : 0));
    }
}

Test(plugin, batchnorm_returns_its_new_statistics)
{
    float x[] = {1, 3};
    float y[2];
    float zero = 0;
    float one = 1;
    float mean = 0;
    float variance = 0;
    const mycel_shape row = MYCEL_SHAPE(1, 1, 1, 2);
    const mycel_shape single = MYCEL_SHAPE(1);
    OK(CALL("batchnorm2d --training --momentum 0.5\ninput gamma beta moving-mean moving-var output "
            "new-moving-mean new-moving-var",
            {x, row}, {&one, single}, {&zero, single}, {&zero, single}, {&one, single}, {y, row},
            {&mean, single}, {&variance, single}));
    cr_expect(fabsf(y[0] + 1) < 1e-4F && fabsf(y[1] - 1) < 1e-4F && mean == 1 && variance == 1.5F);
    cr_expect(zero == 0 && one == 1);
}

Test(plugin, shapes_and_refusals)
{
    mycel_shape shape;
    OK(mycel_plugin_shape("maxpool2d --input 2x3x8x9 --kernel-size 2 --stride 2", &shape));
    cr_expect_arr_eq(shape.dims, ((int64_t[]){2, 3, 4, 4}), 4 * sizeof(int64_t));
    REFUSED(mycel_plugin_shape("batchnorm2d --input 2x3x8x9 --momentum 2", &shape),
            "momentum is 2");
    float x[4] = {};
    REFUSED(CALL("maxpool2d\ninput result", {x, shape}, {x, shape}), "tensor 2 has no role");
}

#include "peer.h"

#include "job/timing.h"
#include "runtime/error.h"
#include "runtime/sizes.h"

#include <oneapi/dnnl/dnnl.h>

#include <stdlib.h>
#include <string.h>

constexpr int MOST_ARGS = 8;
constexpr int MOST_STEPS = 2 * MOST_ARGS + 1;

/* The formats that a route gives the primitive for its input and output. */
typedef enum format {
    CALLERS,
    ANY,
    BLOCKS_OF_8,
    BLOCKS_OF_16
} format;

static const struct route_formats {
    const char *name;
    format input, output;
} route_table[] = {
    {"any", ANY, ANY},
    {"caller's layout", CALLERS, CALLERS},
    {"blocks of 16", BLOCKS_OF_16, BLOCKS_OF_16},
    {"blocks of 8", BLOCKS_OF_8, BLOCKS_OF_8},
    {"plain to blocks of 16", CALLERS, BLOCKS_OF_16},
    {"plain to blocks of 8", CALLERS, BLOCKS_OF_8},
};

typedef struct step {
    dnnl_primitive_t primitive;
    dnnl_exec_arg_t args[MOST_ARGS];
    int arg_count;
} step;

/* A primitive between its reorders. */
typedef struct route {
    const char *name;
    dnnl_stream_t stream;
    step steps[MOST_STEPS];
    int step_count;
    dnnl_memory_t memories[MOST_ARGS];
    int memory_count;
} route;

struct peer {
    dnnl_engine_t engine;
    dnnl_stream_t stream;
    dnnl_memory_t arrays[ROLE_COUNT]; /* In the caller's layout. */
    route best;
};

/* Which array is which argument of a primitive. The list ends with argument 0. */
typedef struct binding {
    int argument;
    role role;
} binding;

#define TRY_DNNL(call, ...)                                                                        \
    TRY(call(__VA_ARGS__) == dnnl_success ? MYCEL_OK : FAIL(MYCEL_ERROR_DRIVER, #call " failed"))

const char *peer_name(void)
{
    static char name[64];
    const dnnl_version_t *version = dnnl_version();
    if (!*name)
        APPEND(name, "oneDNN %d.%d.%d", version->major, version->minor, version->patch);
    return name;
}

/* NULL if the job has no such array. */
static dnnl_memory_desc_t describe(const job *job, role role, format format)
{
    static const dnnl_format_tag_t tags[2][4] = {
        {dnnl_nchw, dnnl_nhwc, dnnl_nChw8c, dnnl_nChw16c},
        {dnnl_ncdhw, dnnl_ndhwc, dnnl_nCdhw8c, dnnl_nCdhw16c}};
    const mycel_shape *shape = &job->arrays[role].shape;
    const volumes tensor = myc_job_volumes(job, role);
    const int64_t *size = tensor.size;
    const int64_t groups = job->spec.conv.groups;
    const int axes = job->spec.axes;
    dnnl_memory_desc_t desc = nullptr;
    if (shape->rank == 1) {
        (void)dnnl_memory_desc_create_with_tag(&desc, 1, (dnnl_dims_t){shape->dims[0]}, dnnl_f32,
                                               dnnl_a);
    } else if (is_weight(role) && groups > 1) {
        const dnnl_dims_t dims = {groups, size[0] / groups, size[1], size[2], size[3], size[4]};
        (void)dnnl_memory_desc_create_with_tag(&desc, 6, dims, dnnl_f32,
                                               format == ANY ? dnnl_format_tag_any : dnnl_goidhw);
    } else if (shape->rank > 0) {
        const dnnl_dims_t dims = {size[0], size[1], size[5 - axes], size[6 - axes], size[4]};
        const bool channels_last = job->spec.data_format == MYCEL_CHANNELS_LAST && !is_weight(role);
        const dnnl_format_tag_t tag = tags[axes - 2][format == CALLERS ? channels_last : format];
        (void)dnnl_memory_desc_create_with_tag(&desc, axes + 2, dims, dnnl_f32,
                                               format == ANY ? dnnl_format_tag_any : tag);
    }
    return desc;
}

typedef struct window_dims {
    dnnl_dims_t kernel, stride, dilation, before, after;
} window_dims;

static window_dims window_of(const job *job, const axis_walk walks[3])
{
    const volumes input = myc_job_volumes(job, ROLE_INPUT);
    const volumes output = myc_job_volumes(job, output_role(job));
    window_dims window = {};
    for (int i = 0; i < job->spec.axes; i++) {
        const int axis = 3 - job->spec.axes + i;
        const axis_walk *walk = &walks[axis];
        window.kernel[i] = walk->kernel;
        window.stride[i] = walk->stride;
        window.dilation[i] = walk->dilation - 1;
        window.before[i] = walk->before;
        window.after[i] = max64(0, (output.size[AXIS_D + axis] - 1) * walk->stride +
                                       (walk->kernel - 1) * walk->dilation + 1 - walk->before -
                                       input.size[AXIS_D + axis]);
    }
    return window;
}

static const binding *describe_conv3d(const peer *peer, const job *job,
                                      dnnl_memory_desc_t descs[ROLE_COUNT],
                                      dnnl_primitive_desc_t *primitive)
{
    static const binding bindings[][5] = {
        [MYCEL_FORWARD] = {{DNNL_ARG_SRC, ROLE_INPUT},
                           {DNNL_ARG_WEIGHTS, ROLE_WEIGHT},
                           {DNNL_ARG_BIAS, ROLE_BIAS},
                           {DNNL_ARG_DST, ROLE_OUTPUT}},
        [MYCEL_BACKWARD_DATA] = {{DNNL_ARG_DIFF_DST, ROLE_GRAD_OUTPUT},
                                 {DNNL_ARG_WEIGHTS, ROLE_WEIGHT},
                                 {DNNL_ARG_DIFF_SRC, ROLE_GRAD_INPUT}},
        [MYCEL_BACKWARD_WEIGHT] = {{DNNL_ARG_SRC, ROLE_INPUT},
                                   {DNNL_ARG_DIFF_DST, ROLE_GRAD_OUTPUT},
                                   {DNNL_ARG_DIFF_WEIGHTS, ROLE_GRAD_WEIGHT},
                                   {DNNL_ARG_DIFF_BIAS, ROLE_GRAD_BIAS}},
    };
    const mycel_pass pass = job->spec.pass;
    const reference_conv3d conv = myc_job_conv3d_reference(job, nullptr);
    const window_dims w = window_of(job, conv.walk);
    dnnl_primitive_desc_t forward = nullptr;
    (void)dnnl_convolution_forward_primitive_desc_create(
        &forward, peer->engine,
        pass == MYCEL_FORWARD ? dnnl_forward_inference : dnnl_forward_training,
        dnnl_convolution_direct, descs[ROLE_INPUT], descs[ROLE_WEIGHT], descs[ROLE_BIAS],
        descs[ROLE_OUTPUT], w.stride, w.dilation, w.before, w.after, nullptr);
    if (pass == MYCEL_BACKWARD_DATA && forward)
        (void)dnnl_convolution_backward_data_primitive_desc_create(
            primitive, peer->engine, dnnl_convolution_direct, descs[ROLE_INPUT], descs[ROLE_WEIGHT],
            descs[ROLE_OUTPUT], w.stride, w.dilation, w.before, w.after, forward, nullptr);
    if (pass == MYCEL_BACKWARD_WEIGHT && forward)
        (void)dnnl_convolution_backward_weights_primitive_desc_create(
            primitive, peer->engine, dnnl_convolution_direct, descs[ROLE_INPUT], descs[ROLE_WEIGHT],
            descs[ROLE_BIAS], descs[ROLE_OUTPUT], w.stride, w.dilation, w.before, w.after, forward,
            nullptr);
    if (pass == MYCEL_FORWARD)
        *primitive = forward;
    else
        (void)dnnl_primitive_desc_destroy(forward);
    return bindings[pass];
}

static const binding *describe_maxpool(const peer *peer, const job *job,
                                       dnnl_memory_desc_t descs[ROLE_COUNT],
                                       dnnl_primitive_desc_t *primitive)
{
    static const binding bindings[] = {
        {DNNL_ARG_SRC, ROLE_INPUT}, {DNNL_ARG_DST, ROLE_OUTPUT}, {0}};
    const reference_maxpool pool = myc_job_maxpool_reference(job);
    const window_dims w = window_of(job, pool.walk);
    (void)dnnl_pooling_forward_primitive_desc_create(
        primitive, peer->engine, dnnl_forward_inference, dnnl_pooling_max, descs[ROLE_INPUT],
        descs[ROLE_OUTPUT], w.stride, w.kernel, w.dilation, w.before, w.after, nullptr);
    return bindings;
}

static const binding *describe_batchnorm(const peer *peer, const job *job,
                                         dnnl_memory_desc_t descs[ROLE_COUNT],
                                         dnnl_primitive_desc_t *primitive)
{
    static const binding bindings[] = {{DNNL_ARG_SRC, ROLE_INPUT},
                                       {DNNL_ARG_SCALE, ROLE_GAMMA},
                                       {DNNL_ARG_SHIFT, ROLE_BETA},
                                       {DNNL_ARG_MEAN, ROLE_MOVING_MEAN},
                                       {DNNL_ARG_VARIANCE, ROLE_MOVING_VAR},
                                       {DNNL_ARG_DST, ROLE_OUTPUT},
                                       {0}};
    const bool training = myc_job_uses_batch_statistics(job);
    (void)dnnl_batch_normalization_forward_primitive_desc_create(
        primitive, peer->engine, training ? dnnl_forward_training : dnnl_forward_inference,
        descs[ROLE_INPUT], descs[ROLE_OUTPUT], (float)job->spec.norm.eps,
        dnnl_use_scale | dnnl_use_shift | (training ? 0 : dnnl_use_global_stats), nullptr);
    return bindings;
}

static mycel_status run_step(dnnl_stream_t stream, const step *step)
{
    TRY_DNNL(dnnl_primitive_execute, step->primitive, stream, step->arg_count, step->args);
    TRY_DNNL(dnnl_stream_wait, stream);
    return MYCEL_OK;
}

static mycel_status run_route(void *state)
{
    const route *route = state;
    for (int i = 0; i < route->step_count; i++)
        TRY(run_step(route->stream, &route->steps[i]));
    return MYCEL_OK;
}

static void close_route(route *route)
{
    for (int i = 0; i < route->step_count; i++)
        (void)dnnl_primitive_destroy(route->steps[i].primitive);
    for (int i = 0; i < route->memory_count; i++)
        (void)dnnl_memory_destroy(route->memories[i]);
    *route = (struct route){};
}

static const_dnnl_memory_desc_t desc_of(dnnl_memory_t memory)
{
    const_dnnl_memory_desc_t desc = nullptr;
    (void)dnnl_memory_get_memory_desc(memory, &desc);
    return desc;
}

static mycel_status add_reorder(const peer *peer, route *route, dnnl_memory_t from,
                                dnnl_memory_t to)
{
    dnnl_primitive_desc_t reorder = nullptr;
    step *step = &route->steps[route->step_count++];
    *step = (struct step){nullptr, {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}}, 2};
    TRY_DNNL(dnnl_reorder_primitive_desc_create, &reorder, desc_of(from), peer->engine, desc_of(to),
             peer->engine, nullptr);
    (void)dnnl_primitive_create(&step->primitive, reorder);
    (void)dnnl_primitive_desc_destroy(reorder);
    return MYCEL_OK;
}

/* Gives the primitive an array, through a reorder if it wants another format. */
static mycel_status bind(const peer *peer, const job *job, route *route,
                         const_dnnl_primitive_desc_t primitive, const binding *binding, step *main)
{
    const_dnnl_memory_desc_t wanted =
        dnnl_primitive_desc_query_md(primitive, dnnl_query_exec_arg_md, binding->argument);
    dnnl_memory_t array = peer->arrays[binding->role];
    dnnl_exec_arg_t *arg = &main->args[main->arg_count++];
    *arg = (dnnl_exec_arg_t){binding->argument, array};
    if (!array || dnnl_memory_desc_equal(wanted, desc_of(array)))
        return MYCEL_OK;

    TRY_DNNL(dnnl_memory_create, &arg->memory, wanted, peer->engine, DNNL_MEMORY_ALLOCATE);
    route->memories[route->memory_count++] = arg->memory;
    if (binding->role >= ROLE_OUTPUT)
        return MYCEL_OK;
    TRY(add_reorder(peer, route, array, arg->memory));
    if (binding->role != ROLE_WEIGHT || job->spec.one_call)
        return MYCEL_OK;
    /* Like a layer, it packs its weights ahead. */
    TRY(run_step(route->stream, &route->steps[route->step_count - 1]));
    (void)dnnl_primitive_destroy(route->steps[--route->step_count].primitive);
    return MYCEL_OK;
}

static mycel_status add_steps(const peer *peer, const job *job, route *route,
                              const_dnnl_primitive_desc_t primitive, const binding *bindings)
{
    step main = {};
    for (const binding *binding = bindings; binding->argument; binding++)
        TRY(bind(peer, job, route, primitive, binding, &main));
    TRY_DNNL(dnnl_primitive_create, &main.primitive, primitive);
    route->steps[route->step_count++] = main;
    for (int i = 0; i < main.arg_count; i++)
        if (bindings[i].role >= ROLE_OUTPUT &&
            main.args[i].memory != peer->arrays[bindings[i].role])
            TRY(add_reorder(peer, route, main.args[i].memory, peer->arrays[bindings[i].role]));
    return MYCEL_OK;
}

/* Leaves the route without steps if oneDNN has no optimised code for these formats. */
static mycel_status open_route(const peer *peer, const job *job,
                               const struct route_formats *formats, route *route)
{
    dnnl_memory_desc_t descs[ROLE_COUNT] = {
        [ROLE_INPUT] = describe(job, ROLE_INPUT, formats->input),
        [ROLE_WEIGHT] = describe(job, ROLE_WEIGHT, ANY),
        [ROLE_BIAS] = describe(job, ROLE_BIAS, CALLERS),
        [ROLE_OUTPUT] = describe(job, output_role(job), formats->output),
    };
    dnnl_primitive_desc_t primitive = nullptr;
    const binding *bindings =
        (job->spec.op == OP_CONV3D    ? describe_conv3d
         : job->spec.op == OP_MAXPOOL ? describe_maxpool
                                      : describe_batchnorm)(peer, job, descs, &primitive);
    const char *code = "ref";
    if (primitive)
        (void)dnnl_primitive_desc_query(primitive, dnnl_query_impl_info_str, 0, (void *)&code);

    *route = (struct route){formats->name, .stream = peer->stream};
    const mycel_status status =
        strncmp(code, "ref", 3) == 0 ? MYCEL_OK : add_steps(peer, job, route, primitive, bindings);
    (void)dnnl_primitive_desc_destroy(primitive);
    for (role role = 0; role < ROLE_COUNT; role++)
        (void)dnnl_memory_desc_destroy(descs[role]);
    return status;
}

static void *data_of(dnnl_memory_t memory)
{
    void *data = nullptr;
    (void)dnnl_memory_get_data_handle(memory, &data);
    return data;
}

static size_t bytes_of(const host_array *array)
{
    return (size_t)mycel_shape_count(&array->shape) * sizeof(float);
}

/* oneDNN allocates them itself, so they have the alignment that it likes. */
static mycel_status copy_arrays(peer *peer, const job *job)
{
    for (role role = 0; role < ROLE_COUNT; role++) {
        dnnl_memory_desc_t desc = describe(job, role, CALLERS);
        if (!desc)
            continue;
        const dnnl_status_t created =
            dnnl_memory_create(&peer->arrays[role], desc, peer->engine, DNNL_MEMORY_ALLOCATE);
        (void)dnnl_memory_desc_destroy(desc);
        if (created != dnnl_success)
            return OUT_OF_MEMORY();
        if (role < ROLE_OUTPUT)
            memcpy(data_of(peer->arrays[role]), job->arrays[role].values,
                   bytes_of(&job->arrays[role]));
    }
    return MYCEL_OK;
}

/* A close call gets more rounds, so that noise does not hand oneDNN a slower route. */
static mycel_status keep_faster(peer *peer, route *rival)
{
    contender both[] = {{.run = run_route, .state = rival},
                        {.run = run_route, .state = &peer->best}};
    if (peer->best.step_count > 0) {
        TRY(myc_race(both, 2, 1));
        if (both[0].median_ms < 1.3 * both[1].median_ms &&
            both[1].median_ms < 1.3 * both[0].median_ms)
            TRY(myc_race(both, 2, 5));
        if (both[1].median_ms <= both[0].median_ms)
            return MYCEL_OK;
    }
    const route slower = peer->best;
    peer->best = *rival;
    *rival = slower;
    return MYCEL_OK;
}

static mycel_status choose_route(peer *peer, const job *job)
{
    TRY_DNNL(dnnl_engine_create, &peer->engine, dnnl_cpu, 0);
    TRY_DNNL(dnnl_stream_create, &peer->stream, peer->engine, dnnl_stream_default_flags);
    TRY(copy_arrays(peer, job));
    for (int i = 0; i < COUNT_OF(route_table); i++) {
        route rival;
        mycel_status status = open_route(peer, job, &route_table[i], &rival);
        if (status == MYCEL_OK && rival.step_count > 0)
            status = keep_faster(peer, &rival);
        close_route(&rival);
        TRY(status);
    }
    return MYCEL_OK;
}

mycel_status peer_open(const job *job, peer **opened)
{
    *opened = nullptr;
    const job_spec *spec = &job->spec;
    const bool is_plain = !spec->fusion.residual && !spec->fusion.activation &&
                          !spec->folds_batchnorm && !spec->conv.transposed &&
                          !spec->pool.return_indices;
    if (spec->dtype != MYCEL_FLOAT32 || !is_plain || spec->input.rank != spec->axes + 2 ||
        (spec->op != OP_CONV3D && spec->pass != MYCEL_FORWARD))
        return MYCEL_OK;
    peer *peer = calloc(1, sizeof *peer);
    if (!peer)
        return OUT_OF_MEMORY();
    const mycel_status status = choose_route(peer, job);
    if (status == MYCEL_OK && peer->best.step_count > 0)
        *opened = peer;
    else
        peer_close(peer);
    return status;
}

mycel_status peer_run(void *state)
{
    return run_route(&((peer *)state)->best);
}

void peer_fetch(const peer *peer, job *job)
{
    for (role role = 0; role < ROLE_COUNT; role++)
        if (job_writes(job, role))
            memcpy(job->arrays[role].values, data_of(peer->arrays[role]),
                   bytes_of(&job->arrays[role]));
}

const char *peer_route(const peer *peer)
{
    return peer->best.name;
}

void peer_close(peer *peer)
{
    if (!peer)
        return;
    close_route(&peer->best);
    for (role role = 0; role < ROLE_COUNT; role++)
        (void)dnnl_memory_destroy(peer->arrays[role]);
    (void)dnnl_stream_destroy(peer->stream);
    (void)dnnl_engine_destroy(peer->engine);
    free(peer);
}

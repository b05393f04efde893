#include "ceilings.h"

#include "job/timing.h"
#include "runtime/context.h"
#include "runtime/error.h"
#include "runtime/launch.h"

enum {
    COPY,
    MULTIPLY_ADD
};
constexpr int CHAINS = 12;
constexpr int GPU_WIDTH = 4;
constexpr int GPU_ITEMS_PER_UNIT = 4096;
constexpr int ROW_FLOATS = 1024;

static int64_t width_of(const device_facts *device)
{
    return device->is_cpu ? device->vector_width : GPU_WIDTH;
}

static const char *plan_both(const void *problem, const device_facts *device, recipe *recipe)
{
    const int64_t group = device->is_cpu ? 1 : min64(device->max_work_group, 256);
    program_spec *program = myc_add_program(recipe, "bench/ceilings.cl", problem);
    myc_define(program, "IS_CPU", device->is_cpu);
    myc_define(program, "VEC", width_of(device));
    myc_set_kernel(recipe, COPY, program, "copy", group);
    myc_set_kernel(recipe, MULTIPLY_ADD, program, "multiply_add", group);
    return nullptr;
}

/* One of the two is set. */
typedef struct ceiling_work {
    const copier *copy;
    const struct arithmetic *arithmetic;
} ceiling_work;

typedef struct arithmetic {
    mycel_context *context;
    mycel_tensor results;
    int64_t items, rounds;
} arithmetic;

static void launch_either(launcher *launcher, const void *, const recipe *recipe,
                          const void *operands)
{
    const ceiling_work *work = operands;
    const device_facts *device = &recipe->device;
    if (work->arithmetic) {
        LAUNCH(launcher, MULTIPLY_ADD, work->arithmetic->items,
               buffer_arg(work->arithmetic->results.buffer), int_arg(work->arithmetic->rounds),
               float_arg(0.5));
        return;
    }
    const int64_t vectors = work->copy->bytes / (width_of(device) * (int64_t)sizeof(float));
    LAUNCH(launcher, COPY, device->is_cpu ? device->compute_units : vectors,
           buffer_arg(work->copy->from.buffer), buffer_arg(work->copy->to.buffer),
           index_arg(vectors), int_arg(work->copy->streams), seats_arg(launcher));
}

static void describe(const void *, char *text, size_t capacity)
{
    myc_append(text, capacity, "the device's ceilings");
}

static mycel_status run_and_wait(mycel_context *context, const ceiling_work *work)
{
    static const algorithm plain = {"plain", plan_both, nullptr, launch_either};
    static const algorithm *const algorithms[] = {&plain, nullptr};
    static const operation ceilings = {sizeof(problem_header), algorithms, describe};
    TRY(LOCKED(context,
               myc_call(context, &ceilings, &(problem_header){}, &(choice){}, work, nullptr)));
    return mycel_context_finish(context);
}

mycel_status copier_run(void *state)
{
    const copier *copier = state;
    return run_and_wait(copier->context, &(ceiling_work){.copy = copier});
}

mycel_status copier_open(copier *copier, mycel_context *context, double bytes)
{
    const int64_t row_bytes = ROW_FLOATS * sizeof(float);
    const int64_t rows = ceil_div((int64_t)bytes + 1, row_bytes);
    *copier = (struct copier){.context = context, .bytes = rows * row_bytes};
    TRY(mycel_tensor_create(context, MYCEL_FLOAT32, MYCEL_SHAPE(rows, ROW_FLOATS), nullptr,
                            &copier->from));
    TRY(mycel_tensor_create(context, MYCEL_FLOAT32, MYCEL_SHAPE(rows, ROW_FLOATS), nullptr,
                            &copier->to));
    /* Pages that were never written may all be one page of zeros. */
    TRY_CL(clEnqueueFillBuffer, context->queue, copier->from.buffer, &(float){1}, sizeof(float), 0,
           (size_t)copier->bytes, 0, nullptr, nullptr);

    struct copier streaming = *copier;
    streaming.streams = true;
    contender ways[] = {{.run = copier_run, .state = copier},
                        {.run = copier_run, .state = &streaming}};
    TRY(myc_race(ways, 2, 3));
    copier->streams = ways[1].median_ms < ways[0].median_ms;
    return MYCEL_OK;
}

void copier_close(copier *copier)
{
    mycel_tensor_destroy(&copier->from);
    mycel_tensor_destroy(&copier->to);
}

mycel_status measure_copy_gbps(mycel_context *context, double *gbps)
{
    copier copier;
    contender copy = {.run = copier_run, .state = &copier};
    mycel_status status = copier_open(
        &copier, context, (double)min64(128 * MIB, context->facts.max_buffer_bytes / 2));
    if (status == MYCEL_OK)
        status = myc_race(&copy, 1, 7);
    *gbps = 2 * (double)copier.bytes / copy.median_ms / 1e6;
    copier_close(&copier);
    return status;
}

static mycel_status run_arithmetic(void *state)
{
    const arithmetic *work = state;
    return run_and_wait(work->context, &(ceiling_work){.arithmetic = work});
}

mycel_status measure_peak_gflops(mycel_context *context, double *gflops)
{
    const device_facts *device = &context->facts;
    arithmetic work = {context,
                       .items = device->compute_units * (device->is_cpu ? 1 : GPU_ITEMS_PER_UNIT),
                       .rounds = device->is_cpu ? 1 << 21 : 1 << 11};
    TRY(mycel_tensor_create(context, MYCEL_FLOAT32, MYCEL_SHAPE(work.items, width_of(device)),
                            nullptr, &work.results));
    contender multiply = {.run = run_arithmetic, .state = &work};
    const mycel_status status = myc_race(&multiply, 1, 7);
    *gflops = 2.0 * CHAINS * (double)(work.items * work.rounds * width_of(device)) /
              multiply.median_ms / 1e6;
    mycel_tensor_destroy(&work.results);
    return status;
}

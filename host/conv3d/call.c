#include "conv3d/call.h"

#include "batchnorm/problem.h"
#include "conv3d/phases.h"
#include "runtime/error.h"
#include "runtime/header.h"
#include "runtime/tensor.h"

/* One pass of a call, checked. */
typedef struct task {
    conv3d_problem problem;
    choice choice;
    mycel_tensor output; /* As the forward pass must have it, with no buffer. */
} task;

static mycel_status describe_task(const conv3d_call *call, mycel_pass pass, task *task)
{
    const mycel_tensor *input = call->input;
    const mycel_tensor *weight = call->weight;
    REQUIRE(input);
    TRY(myc_conv3d_check_weights(call->params, weight, call->bias));
    task->output = (mycel_tensor){.dtype = weight->dtype};
    TRY(myc_conv3d_problem(call->params, pass, &input->shape, &weight->shape, &task->problem,
                           &task->output.shape));
    TRY(myc_check_tensor_is("input", input, weight->dtype, &input->shape));
    if (call->scales && pass != MYCEL_FORWARD)
        return REFUSE("the layer has a batch norm folded in; it must have none for gradients");

    const operand described[] = {{"input", input, .is_unread = true},
                                 {"weight", weight, .is_unread = true},
                                 {"output", &task->output, .is_unread = true}};
    TRY(myc_check_buffers(call->context, described, COUNT_OF(described)));
    task->problem.header.dtype = weight->dtype;
    task->problem.header.wide_index |= myc_needs_wide_index(described, COUNT_OF(described));
    task->problem.packs_per_call = !call->packings && pass != MYCEL_BACKWARD_WEIGHT;
    task->problem.is_scaled = call->scales != nullptr;
    return MYCEL_OK;
}

static mycel_status choose(const conv3d_call *call, task *task)
{
    const bool is_weight = task->problem.header.pass == MYCEL_BACKWARD_WEIGHT;
    const char *name = call->params->algorithm;
    if (myc_choice_parse(conv3d_operation((mycel_pass)task->problem.header.pass), name,
                         &task->choice) == MYCEL_OK)
        return MYCEL_OK;
    char reason[512] = "";
    APPEND(reason, "%s", mycel_last_error());
    const operation *other = is_weight ? &myc_conv3d_operation : &myc_conv3d_weight_operation;
    if (myc_choice_parse(other, name, &task->choice) == MYCEL_OK)
        return FAIL(MYCEL_ERROR_UNSUPPORTED, "in this pass, %s", reason);
    return REFUSE("%s", reason);
}

/* Each phase packs if it must, and runs unless there is no output. */
static mycel_status run_phases(const conv3d_call *call, const plan *plan, conv3d_operands operands)
{
    const conv3d_problem *problem = (const conv3d_problem *)plan->problem;
    const int64_t phases = phase_runs(&plan->recipe, &problem->header);
    packing *held = plan->algorithm->pack ? call->packings : nullptr;
    if (held)
        TRY(myc_packing_for(call->context, plan, held));
    const bool packs = held ? !held->is_current : plan->algorithm->pack && operands.output;

    for (int64_t number = 0; number < phases; number++) {
        const device_span share = {held ? held->buffer : nullptr, plan->recipe.held_bytes / phases *
                                                                      number /
                                                                      (int64_t)sizeof(float)};
        const device_span *packed = held ? &share : nullptr;
        operands.phase = myc_phase(problem, number);
        if (packs)
            TRY(myc_plan_enqueue(call->context, plan, plan->algorithm->pack, &operands, packed));
        if (operands.output && (plan->recipe.joins_phases || !operands.phase.is_empty))
            TRY(myc_plan_enqueue(call->context, plan, plan->algorithm->run, &operands, packed));
    }
    if (held)
        held->is_current = true;
    return MYCEL_OK;
}

/* With no output among the operands, it only prepares. */
static mycel_status run_task(const conv3d_call *call, const task *task,
                             const conv3d_operands *operands, mycel_plan_info *info)
{
    const conv3d_problem *problem = &task->problem;
    const operation *operation = conv3d_operation((mycel_pass)problem->header.pass);
    const plan *plan = nullptr;
    TRY(myc_plan_get(call->context, operation, problem, &task->choice, &plan));
    if (plan && !plan->recipe.joins_phases && myc_leaves_gaps(problem)) {
        TRY(myc_call(call->context, &myc_conv3d_fill_operation, problem, &(choice){},
                     operands->output ? operands : nullptr, nullptr));
        TRY(myc_plan_get(call->context, operation, problem, &task->choice, &plan));
    }
    myc_plan_report(operation, problem, plan, info);
    return plan ? run_phases(call, plan, *operands) : MYCEL_OK;
}

/* The bias's gradient is beta's in a batch norm of the output, and so is the residual's. */
static mycel_status sum_gradient(const conv3d_call *call, const task *task,
                                 const batchnorm_operands *operands)
{
    batchnorm_problem problem = {.header = task->problem.header, .axes = 3};
    problem.header.pass = MYCEL_BACKWARD_WEIGHT;
    problem.header.phases = 0;
    problem.batch = task->problem.batch;
    myc_split_shape(&task->output.shape, 3, problem.header.channels_last, &problem.channels,
                    problem.size);
    return myc_call(call->context, &myc_batchnorm_operation, &problem, &(choice){}, operands,
                    nullptr);
}

mycel_status myc_conv3d_prepare(const conv3d_call *call, mycel_pass pass, mycel_plan_info *info)
{
    task task;
    TRY(describe_task(call, pass, &task));
    TRY(choose(call, &task));
    /* One call may or may not ask for a bias's gradient, so a refusal waits until it does. */
    const bool may_have_bias = pass == MYCEL_BACKWARD_WEIGHT && (call->bias || !call->packings);
    if (may_have_bias || (pass != MYCEL_FORWARD && call->params->fusion.residual)) {
        const mycel_status status = sum_gradient(call, &task, nullptr);
        TRY(status == MYCEL_ERROR_LIMIT ? MYCEL_OK : status);
    }
    return run_task(call, &task, &(conv3d_operands){.weight = call->weight}, info);
}

mycel_status myc_conv3d_forward(const conv3d_call *call, const mycel_tensor *residual,
                                const mycel_tensor *output)
{
    task task;
    REQUIRE(output);
    TRY(describe_task(call, MYCEL_FORWARD, &task));
    TRY(choose(call, &task));
    TRY(myc_check_tensor_is("output", output, task.output.dtype, &task.output.shape));
    TRY(myc_check_residual(&call->params->fusion, residual, output));
    const operand list[] = {
        {"input", .tensor = call->input},
        {"weight", .tensor = call->weight},
        {"bias", .tensor = call->bias},
        {"residual", .tensor = residual, .may_be_output = true},
        {"output", .tensor = output, .written = true, .is_output = true},
    };
    TRY(myc_check_buffers(call->context, list, COUNT_OF(list)));
    task.problem.header.wide_index |= myc_needs_wide_index(list, COUNT_OF(list));
    const conv3d_operands operands = {call->input, call->weight, call->bias,
                                      output,      residual,     call->scales};
    return run_task(call, &task, &operands, nullptr);
}

typedef struct backward {
    const conv3d_call *call;
    const mycel_tensor *output, *output_gradient;
    const mycel_conv3d_gradients *gradients;
    task data, weight;
} backward;

static mycel_status check_backward(backward *work)
{
    const conv3d_call *call = work->call;
    const mycel_conv3d_gradients *wanted = work->gradients;
    TRY(describe_task(call, MYCEL_BACKWARD_DATA, &work->data));
    TRY(describe_task(call, MYCEL_BACKWARD_WEIGHT, &work->weight));
    TRY(wanted->input ? choose(call, &work->data) : MYCEL_OK);
    TRY(wanted->weight ? choose(call, &work->weight) : MYCEL_OK);
    TRY(myc_check_output_gradient(&call->params->fusion, &work->data.output, &work->output,
                                  work->output_gradient, wanted->residual));
    const mycel_shape *weight = &call->weight->shape;
    TRY(myc_check_tensor_is("the input's gradient", wanted->input, call->input->dtype,
                            &call->input->shape));
    TRY(myc_check_tensor_is("the weight's gradient", wanted->weight, MYCEL_FLOAT32, weight));
    TRY(myc_check_tensor_is("the bias's gradient", wanted->bias, MYCEL_FLOAT32,
                            &MYCEL_SHAPE(myc_conv3d_output_channels(call->params, weight))));

    const operand list[] = {
        {"input", call->input, .is_unread = !wanted->weight && !call->input->buffer},
        {"weight", call->weight, .is_unread = !wanted->input && !call->weight->buffer},
        {"output", .tensor = work->output},
        {"output_gradient", .tensor = work->output_gradient},
        {"the input's gradient", wanted->input, .written = true},
        {"the residual's gradient", wanted->residual, .written = true},
        {"the weight's gradient", wanted->weight, .written = true},
        {"the bias's gradient", wanted->bias, .written = true},
    };
    const bool is_wide = myc_needs_wide_index(list, COUNT_OF(list));
    work->data.problem.header.wide_index |= is_wide;
    work->weight.problem.header.wide_index |= is_wide;
    return myc_check_buffers(call->context, list, COUNT_OF(list));
}

static mycel_status take_steps(const backward *work, bool writes)
{
    const conv3d_call *call = work->call;
    const mycel_conv3d_gradients *wanted = work->gradients;
    const mycel_tensor *gradient = work->output_gradient;
    const bool transposed = call->params->transposed;
    const conv3d_operands nothing = {.weight = call->weight};
    const conv3d_operands data = {gradient, call->weight, nullptr, wanted->input, work->output};
    const conv3d_operands weight = {
        transposed ? gradient : call->input, wanted->weight, nullptr,
        transposed ? call->input : gradient, work->output,   .accumulate = wanted->accumulate};
    const batchnorm_operands sums = {
        .input = gradient,
        .twin = work->output,
        .output_gradient = gradient,
        .gradients = {.residual = wanted->residual, .beta = wanted->bias, wanted->accumulate}};

    if (wanted->input)
        TRY(run_task(call, &work->data, writes ? &data : &nothing, nullptr));
    if (wanted->weight)
        TRY(run_task(call, &work->weight, writes ? &weight : &nothing, nullptr));
    if (wanted->bias || wanted->residual)
        TRY(sum_gradient(call, &work->weight, writes ? &sums : nullptr));
    return MYCEL_OK;
}

mycel_status myc_conv3d_backward(const conv3d_call *call, const mycel_tensor *output,
                                 const mycel_tensor *output_gradient,
                                 const mycel_conv3d_gradients *gradients)
{
    REQUIRE(output_gradient);
    REQUIRE(gradients);
    backward work = {call, output, output_gradient, gradients};
    TRY(check_backward(&work));
    if (work.data.problem.header.is_empty && !gradients->accumulate) {
        TRY(myc_tensor_clear(call->context, gradients->weight));
        return myc_tensor_clear(call->context, gradients->bias);
    }
    /* A step that is refused must not find an earlier one's results written. */
    TRY(take_steps(&work, false));
    return take_steps(&work, true);
}

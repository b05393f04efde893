/* The subcommands that run an operator on .npy files. */
#include "cli/commands.h"
#include "cli/npy.h"
#include "cli/output_file.h"
#include "runtime/context.h"
#include "runtime/error.h"
#include "runtime/tensor.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct session {
    arguments parsed;
    job_spec spec;
    host_array arrays[ROLE_COUNT]; /* What was read, and then what was computed. */
    char notice[1024];
    mycel_context *context;
    output_file results[ROLE_COUNT];
} session;

static const char *path_of(const session *session, role role)
{
    return option_value(&session->parsed, myc_role_name(role));
}

static mycel_status read_file(session *session, role role)
{
    const char *path = path_of(session, role);
    char converted_from[16];
    TRY(npy_load(path, session->context, &session->arrays[role], converted_from));
    if (*converted_from)
        APPEND(session->notice, "%s%s (%s)", *session->notice ? ", " : "", path, converted_from);
    return MYCEL_OK;
}

/* Whether --gamma or one of its neighbours gives a number or a name, which it then sets. */
static bool set_initializer(session *session, role role)
{
    mycel_batchnorm_params *params = &session->spec.norm;
    mycel_initializer *const all[] = {&params->gamma_init, &params->beta_init,
                                      &params->moving_mean_init, &params->moving_var_init};
    if (role < ROLE_GAMMA || role > ROLE_MOVING_VAR)
        return false;
    mycel_initializer *initializer = all[role - ROLE_GAMMA];
    const char *text = path_of(session, role);
    if (myc_parse_real(myc_role_name(role), text, &initializer->number) == MYCEL_OK)
        return true;
    if (!strpbrk(text, "./") && access(text, F_OK) != 0)
        initializer->name = text;
    return initializer->name != nullptr;
}

static mycel_status require_file(const session *session, role role)
{
    if (!path_of(session, role))
        return REFUSE("--%s is missing; see `mycel %s --help`", myc_role_name(role),
                      session->spec.name);
    return MYCEL_OK;
}

static mycel_status require_files(const session *session)
{
    TRY(require_file(session, ROLE_INPUT));
    if (session->spec.op == OP_CONV3D)
        TRY(require_file(session, ROLE_WEIGHT));
    bool has_gradients = false;
    for (role role = ROLE_GRAD_INPUT; role < ROLE_COUNT; role++)
        has_gradients |= path_of(session, role) != nullptr;
    TRY(require_file(session, has_gradients ? ROLE_GRAD_OUTPUT : ROLE_OUTPUT));
    if (path_of(session, ROLE_GRAD_OUTPUT) && !has_gradients)
        TRY(require_file(session, ROLE_GRAD_INPUT));
    return path_of(session, ROLE_GRAD_RESIDUAL) ? require_file(session, ROLE_RESIDUAL) : MYCEL_OK;
}

static mycel_status read_inputs(session *session)
{
    job_spec *spec = &session->spec;
    for (role role = 0; role < ROLE_OUTPUT; role++)
        if (path_of(session, role) && !set_initializer(session, role))
            TRY(read_file(session, role));
    if (*session->notice)
        (void)fprintf(stderr, "mycel: converted to float32: %s\n", session->notice);

    spec->input = session->arrays[ROLE_INPUT].shape;
    spec->weight = session->arrays[ROLE_WEIGHT].shape;
    spec->has_bias = path_of(session, ROLE_BIAS) != nullptr;
    spec->fusion.residual = path_of(session, ROLE_RESIDUAL) != nullptr;
    for (role role = ROLE_GAMMA; role <= ROLE_MOVING_VAR; role++)
        spec->folds_batchnorm |= spec->op == OP_CONV3D && path_of(session, role);

    spec->pool.return_indices |= path_of(session, ROLE_INDICES) != nullptr;
    if (!option_value(&session->parsed, "dtype"))
        spec->dtype = session->arrays[ROLE_INPUT].dtype;
    return MYCEL_OK;
}

static mycel_status lend(const session *session, job *job, role role)
{
    const host_array *file = &session->arrays[role];
    host_array *array = &job->arrays[role];
    const bool is_parameter = role >= ROLE_GAMMA && role <= ROLE_MOVING_VAR;
    if (file->dtype != array->dtype && !is_parameter && !option_value(&session->parsed, "dtype"))
        return REFUSE(
            "%s: %s has dtype %s; it must be the input's, %s, unless --dtype converts both",
            path_of(session, role), myc_role_name(role), mycel_dtype_name(file->dtype),
            mycel_dtype_name(array->dtype));
    if (myc_check_tensor_is(myc_role_name(role), &(mycel_tensor){.shape = file->shape},
                            MYCEL_FLOAT32, &array->shape) != MYCEL_OK)
        return REFUSE("%s: %s", path_of(session, role), mycel_last_error());
    array->values = file->values;
    return MYCEL_OK;
}

/* Unless `runs`, it only checks. */
static mycel_status run_job(session *session, job *job, bool runs)
{
    bool is_wanted = job->spec.pass == MYCEL_FORWARD;
    for (role role = ROLE_GRAD_INPUT; role < ROLE_COUNT; role++) {
        if (!path_of(session, role))
            job->arrays[role] = (host_array){};
        is_wanted |= job_has(job, role);
    }
    for (role role = 0; role < ROLE_COUNT; role++)
        if (job_reads(job, role) && session->arrays[role].values)
            TRY(lend(session, job, role));
    if (!runs || !is_wanted)
        return MYCEL_OK;
    TRY(myc_job_open(job, session->context));
    TRY(myc_job_run(job));
    return myc_job_fetch(job);
}

static mycel_status run_pass(session *session, mycel_pass pass, bool runs)
{
    job_spec spec = session->spec;
    spec.pass = pass;
    spec.has_bias |= pass == MYCEL_BACKWARD_WEIGHT && !session->arrays[ROLE_BIAS].values;
    /* An algorithm that only a gradient has leaves the forward pass to the library. */
    if (pass == MYCEL_FORWARD && path_of(session, ROLE_GRAD_OUTPUT) &&
        !myc_spec_knows_algorithm(&spec))
        spec.algorithm[0] = '\0';
    job job;
    mycel_status status = myc_job_init(&job, &spec);
    if (status == MYCEL_OK)
        status = run_job(session, &job, runs);
    for (role role = 0; role < ROLE_COUNT; role++) {
        host_array *kept = &session->arrays[role];
        if (job.arrays[role].values && !kept->values)
            *kept = job.arrays[role];
        if (job.arrays[role].values == kept->values)
            job.arrays[role].values = nullptr;
    }
    myc_job_close(&job);
    return status;
}

static mycel_status run_passes(session *session, bool runs)
{
    const mycel_pass last = !path_of(session, ROLE_GRAD_OUTPUT) ? MYCEL_FORWARD
                            : session->spec.op == OP_CONV3D     ? MYCEL_BACKWARD_WEIGHT
                                                                : MYCEL_BACKWARD_DATA;
    for (mycel_pass pass = MYCEL_FORWARD; pass <= last; pass++)
        TRY(run_pass(session, pass, runs));
    return MYCEL_OK;
}

static mycel_status open_results(session *session)
{
    for (role role = ROLE_OUTPUT; role < ROLE_COUNT; role++) {
        output_file *result = &session->results[role];
        if (!path_of(session, role))
            continue;
        TRY(output_open(path_of(session, role), result));
        for (enum role earlier = ROLE_OUTPUT; earlier < role; earlier++)
            if (*result->target && strcmp(result->target, session->results[earlier].target) == 0)
                return REFUSE("--%s and --%s are both %s; each result needs its own file",
                              myc_role_name(earlier), myc_role_name(role), result->path);
    }
    return MYCEL_OK;
}

/* No file is replaced until all are written. */
static mycel_status write_results(session *session)
{
    TRY(open_results(session));
    for (role role = ROLE_OUTPUT; role < ROLE_COUNT; role++)
        if (session->results[role].stream) {
            npy_write(session->results[role].stream, &session->arrays[role]);
            TRY(output_finish(&session->results[role]));
        }
    for (role role = ROLE_OUTPUT; role < ROLE_COUNT; role++)
        TRY(output_commit(&session->results[role]));
    return MYCEL_OK;
}

static mycel_status compute(session *session, const command *command, int argc, char **argv)
{
    TRY(parse_arguments(command, argc, argv, 0, &session->parsed));
    TRY(myc_spec_start(command->name, &session->spec));
    TRY(apply_operator_options(&session->parsed, &session->spec));
    TRY(require_files(session));
    TRY(open_context(&session->parsed, &session->context));
    session->context->runs_once = true;
    TRY(read_inputs(session));
    TRY(run_passes(session, false));

    TRY(run_passes(session, true));
    return write_results(session);
}

static mycel_status run(const command *command, int argc, char **argv)
{
    static session session;
    const mycel_status status = compute(&session, command, argc, argv);
    for (role role = 0; role < ROLE_COUNT; role++) {
        output_discard(&session.results[role]);
        free(session.arrays[role].values);
    }
    mycel_context_destroy(session.context);
    return status;
}

#define INITIALIZER "FILE|NUMBER|NAME"

static const spec_option options[] = {
    {"input", FOR_ALL, "FILE", "a .npy file"},
    {"weight", FOR_CONV, "FILE", "(Cout, Cin/groups, kd, kh, kw); transposed, Cin is first"},
    {"bias", FOR_CONV, "FILE", "(Cout)"},
    {"gamma", FOR_CONV | FOR_NORM, INITIALIZER, "batch norm's scale (default ones)"},
    {"beta", FOR_CONV | FOR_NORM, INITIALIZER, "its shift (default zeros)"},
    {"moving-mean", FOR_CONV | FOR_NORM, INITIALIZER, "(default zeros)"},
    {"moving-var", FOR_CONV | FOR_NORM, INITIALIZER, "(default ones)"},
    {"residual", FOR_CONV | FOR_NORM, "FILE", "added to the output, before the activation"},
    {"output", FOR_ALL, "FILE", "where to write the result"},
    {"indices", FOR_POOL, "FILE", "where to write each maximum's position"},
    {"new-moving-mean", FOR_NORM, "FILE", "where to write the moving mean afterwards"},
    {"new-moving-var", FOR_NORM, "FILE", "where to write the moving variance afterwards"},
    {"grad-output", FOR_ALL, "FILE", "the output's gradient, from which to find others"},
    {"grad-input", FOR_ALL, "FILE", "where to write the input's gradient"},
    {"grad-residual", FOR_CONV | FOR_NORM, "FILE", "the same for the residual"},
    {"grad-weight", FOR_CONV, "FILE", "for the weight"},
    {"grad-bias", FOR_CONV, "FILE", "for the bias"},
    {"grad-gamma", FOR_NORM, "FILE", "for gamma"},
    {"grad-beta", FOR_NORM, "FILE", "for beta"},
    DEVICE_OPTION,
    TUNING_OPTION,
    {nullptr},
};

#define CONV_USAGE "--input FILE --weight FILE --output FILE [OPTIONS]"
#define USAGE "--input FILE --output FILE [OPTIONS]"

const command operator_commands[OPERATOR_COMMANDS] = {
    {"conv3d", CONV_USAGE, "Convolve volumes, as MindSpore's ops.conv3d does.",
     "mycel conv3d --input x.npy --weight w.npy --pad-mode same --output y.npy", options, FOR_CONV,
     run},
    {"conv3d_transpose", CONV_USAGE, "Apply the transpose of a convolution, to upsample.",
     "mycel conv3d_transpose --input x.npy --weight w.npy --stride 2 --output y.npy", options,
     FOR_CONV, run},
    {"maxpool2d", USAGE, "Take the maximum of each window, as nn.MaxPool2d does.",
     "mycel maxpool2d --input x.npy --kernel-size 3 --stride 2 --output y.npy", options, FOR_POOL,
     run},
    {"maxpool3d", USAGE, "Take the maximum of each window of a volume.",
     "mycel maxpool3d --input x.npy --kernel-size 2 --grad-output dy.npy --grad-input dx.npy",
     options, FOR_POOL, run},
    {"batchnorm2d", USAGE, "Normalise each channel, as nn.BatchNorm2d does.",
     "mycel batchnorm2d --input x.npy --training --new-moving-mean m.npy --output y.npy", options,
     FOR_NORM, run},
    {"batchnorm3d", USAGE, "Normalise each channel of a batch of volumes.",
     "mycel batchnorm3d --input x.npy --gamma g.npy --activation relu --output y.npy", options,
     FOR_NORM, run},
};

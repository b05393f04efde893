#include "job/spec.h"

#include "runtime/error.h"
#include "runtime/header.h"
#include "runtime/window.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* In the order of their enums. */
#define DTYPES "float32|float16|bfloat16"
#define PAD_MODES "valid|same|pad"
#define BATCH_STATISTICS "none|true|false"

enum {
    DATA_FORMAT,
    DTYPE,
    ALGORITHM,
    PASS,
    KERNEL_SIZE,
    STRIDE,
    PAD_MODE,
    PADDING,
    DILATION,
    GROUPS,
    OUTPUT_PADDING,
    ONE_CALL,
    WITH_RESIDUAL,
    ACTIVATION,
    SLOPE,
    FOLD_BATCHNORM,
    CEIL_MODE,
    RETURN_INDICES,
    EPS,
    MOMENTUM,
    TRAINING,
    USE_BATCH_STATISTICS,
    SEED,
    OPTION_COUNT
};

const spec_option myc_spec_options[] = {
    [DATA_FORMAT] = {"data-format", FOR_ALL, "FORMAT", "NCHW or NHWC; in 3-D, NCDHW or NDHWC"},
    [DTYPE] = {"dtype", FOR_ALL, DTYPES, "the tensors' dtype on the device"},
    [ALGORITHM] = {"algorithm", FOR_ALL, "NAME[:SETTINGS]", "run this algorithm, or fail"},
    [PASS] = {"pass", FOR_ALL | IN_PROBLEMS, PASSES, ""},
    [KERNEL_SIZE] = {"kernel-size", FOR_POOL, "LIST", "the window (default 1)"},
    [STRIDE] = {"stride", FOR_CONV | FOR_POOL, "LIST", "such as 2 or 1,2,2 (default 1)"},
    [PAD_MODE] = {"pad-mode", FOR_CONV | FOR_POOL, PAD_MODES, "(default valid)"},
    [PADDING] = {"padding", FOR_CONV | FOR_POOL, "LIST", "with --pad-mode pad (default 0)"},
    [DILATION] = {"dilation", FOR_CONV | FOR_POOL, "LIST", "the step between taps (default 1)"},
    [GROUPS] = {"groups", FOR_CONV, "N", "groups of channels (default 1)"},
    [OUTPUT_PADDING] = {"output-padding", FOR_CONV, "LIST", "for conv3d_transpose (default 0)"},
    [ONE_CALL] = {"one-call", FOR_CONV, nullptr, "pack the weights in every call"},
    [WITH_RESIDUAL] = {"with-residual", FOR_CONV | FOR_NORM | IN_PROBLEMS, nullptr,
                       "add a residual"},
    [ACTIVATION] = {"activation", FOR_CONV | FOR_NORM, ACTIVATIONS, "(default none)"},
    [SLOPE] = {"slope", FOR_CONV | FOR_NORM, "X", "of leaky-relu (default 0.2)"},
    [FOLD_BATCHNORM] = {"fold-batchnorm", FOR_CONV | IN_PROBLEMS, nullptr, "fold a batch norm in"},
    [CEIL_MODE] = {"ceil-mode", FOR_POOL, nullptr, "round the output's size up"},
    [RETURN_INDICES] = {"return-indices", FOR_POOL, nullptr, "find each maximum's position too"},
    [EPS] = {"eps", FOR_CONV | FOR_NORM, "X", "added to the variance (default 1e-5)"},
    [MOMENTUM] = {"momentum", FOR_NORM, "X", "the old moving value's weight (default 0.9)"},
    [TRAINING] = {"training", FOR_NORM, nullptr, "training mode, in place of evaluation"},
    [USE_BATCH_STATISTICS] = {"use-batch-statistics", FOR_NORM, BATCH_STATISTICS,
                              "(default none: only in training)"},
    [SEED] = {"seed", FOR_NORM, "N", "for random initializers (default 0)"},
    [OPTION_COUNT] = {nullptr},
};

static const struct {
    const char *name;
    operator_kind op;
    int axes;
} operators[] = {
    {"conv3d", OP_CONV3D, 3},         {"conv3d_transpose", OP_CONV3D, 3},
    {"maxpool2d", OP_MAXPOOL, 2},     {"maxpool3d", OP_MAXPOOL, 3},
    {"batchnorm2d", OP_BATCHNORM, 2}, {"batchnorm3d", OP_BATCHNORM, 3},
};

mycel_status myc_spec_start(const char *operator_name, job_spec *spec)
{
    char names[128] = "";
    for (int i = 0; i < COUNT_OF(operators); i++) {
        APPEND(names, "%s%s", i > 0 ? ", " : "", operators[i].name);
        if (strcasecmp(operator_name, operators[i].name) != 0)
            continue;
        *spec = (job_spec){.name = operators[i].name,
                           .op = operators[i].op,
                           .axes = operators[i].axes,
                           .conv = mycel_conv3d_defaults(),
                           .pool = mycel_maxpool_defaults(),
                           .norm = mycel_batchnorm_defaults(0)};
        spec->fusion = spec->conv.fusion;
        spec->conv.transposed = strstr(spec->name, "transpose") != nullptr;
        return MYCEL_OK;
    }
    return REFUSE("the operator is \"%s\"; it must be one of: %s", operator_name, names);
}

mycel_status myc_parse_choice(const char *option, const char *text, const char *choices, int *index)
{
    const char *word = choices;
    for (*index = 0; *word; ++*index) {
        const size_t length = strcspn(word, "|");
        if (strlen(text) == length && strncasecmp(text, word, length) == 0)
            return MYCEL_OK;
        word += length + (word[length] == '|');
    }
    return REFUSE("--%s is \"%s\"; it must be one of %s", option, text, choices);
}

mycel_status myc_parse_real(const char *option, const char *text, double *value)
{
    if (!myc_read_real(text, value))
        return REFUSE("--%s is \"%s\"; it must be a number", option, text);
    return MYCEL_OK;
}

mycel_status myc_parse_integers(const char *option, const char *text, int most, int64_t *values,
                                int *count)
{
    const char *next = text + strspn(text, " ([");
    for (*count = 0; *count == 0 || next[strspn(next, " )]")]; ++*count) {
        char *end = nullptr;
        errno = 0;
        const long long value = strtoll(next, &end, 10);
        end += end == next ? 0 : strspn(end, " ");
        if (end == next || !strchr(",xX)]", *end))
            return REFUSE("--%s is \"%s\"; it must be whole numbers, such as 1,2,2", option, text);
        if (errno == ERANGE)
            return FAIL(MYCEL_ERROR_LIMIT, "--%s is %s; the limit of a value is 2^31-1", option,
                        text);
        if (*count == most)
            return REFUSE("--%s is \"%s\"; it must have at most %d value%s", option, text, most,
                          most > 1 ? "s" : "");
        values[*count] = value;
        next = end + (*end && strchr(",xX", *end));
    }
    return MYCEL_OK;
}

static mycel_status parse_list(const char *option, const char *text, mycel_list *list)
{
    return myc_parse_integers(option, text, MYCEL_LIST_CAPACITY, list->values, &list->count);
}

static mycel_status set_choice(job_spec *spec, int id, const char *value)
{
    const spec_option *option = &myc_spec_options[id];

    int index = 0;
    TRY(myc_parse_choice(option->name, value,
                         id == DATA_FORMAT ? LAYOUTS(spec->axes) : option->value, &index));
    if (id == DATA_FORMAT)
        spec->data_format = (mycel_data_format)index;
    else if (id == DTYPE)
        spec->dtype = (mycel_dtype)index;
    else if (id == PASS)
        spec->pass = (mycel_pass)index;
    else if (id == ACTIVATION)
        spec->fusion.activation = (mycel_activation)index;
    else if (id == PAD_MODE)
        spec->conv.pad_mode = spec->pool.pad_mode = (mycel_pad_mode)index;
    else
        spec->norm.use_batch_statistics = (mycel_batch_statistics)index;
    return MYCEL_OK;
}

static mycel_status set_option(job_spec *spec, int id, const char *value)
{
    const char *name = myc_spec_options[id].name;
    const bool is_conv = spec->op == OP_CONV3D;
    int count = 0;
    switch (id) {
    case ALGORITHM:
        spec->algorithm[0] = '\0';
        APPEND(spec->algorithm, "%s", value);
        return MYCEL_OK;
    case KERNEL_SIZE:
        return parse_list(name, value, &spec->pool.kernel_size);
    case STRIDE:
        return parse_list(name, value, is_conv ? &spec->conv.stride : &spec->pool.stride);
    case PADDING:
        return parse_list(name, value, is_conv ? &spec->conv.padding : &spec->pool.padding);
    case DILATION:
        return parse_list(name, value, is_conv ? &spec->conv.dilation : &spec->pool.dilation);
    case OUTPUT_PADDING:
        return parse_list(name, value, &spec->conv.output_padding);
    case SLOPE:
        return myc_parse_real(name, value, &spec->fusion.slope);
    case GROUPS:
        return myc_parse_integers(name, value, 1, &spec->conv.groups, &count);
    case SEED:
        return myc_parse_integers(name, value, 1, (int64_t *)&spec->norm.seed, &count);
    case EPS:
        return myc_parse_real(name, value, &spec->norm.eps);
    case MOMENTUM:
        return myc_parse_real(name, value, &spec->norm.momentum);
    default:
        return set_choice(spec, id, value);
    }
}

static bool *flag_of(job_spec *spec, int id)
{
    bool *const flags[OPTION_COUNT] = {
        [ONE_CALL] = &spec->one_call,
        [WITH_RESIDUAL] = &spec->fusion.residual,
        [FOLD_BATCHNORM] = &spec->folds_batchnorm,
        [CEIL_MODE] = &spec->pool.ceil_mode,
        [RETURN_INDICES] = &spec->pool.return_indices,
        [TRAINING] = &spec->training,
    };
    return flags[id];
}

static int find_option(const job_spec *spec, const char *name)
{
    for (int id = 0; id < OPTION_COUNT; id++)
        if (strcmp(name, myc_spec_options[id].name) == 0 &&
            myc_spec_options[id].operators & 1U << spec->op)
            return id;
    return -1;
}

bool myc_spec_takes(const job_spec *spec, const char *option)
{
    return find_option(spec, option) >= 0;
}

mycel_status myc_spec_set(job_spec *spec, const char *option, const char *value)
{
    const int id = find_option(spec, option);
    if (id >= 0 && flag_of(spec, id)) {
        *flag_of(spec, id) = true;
        return MYCEL_OK;
    }
    if (!value)
        return REFUSE("--%s has no value; it needs one", option);
    if (id >= 0)
        return set_option(spec, id, value);

    mycel_shape *shape = nullptr;

    if (strcmp(option, "input") == 0)
        shape = &spec->input;
    else if (strcmp(option, "weight") == 0 && spec->op == OP_CONV3D)
        shape = &spec->weight;
    else if (strcmp(option, "bias") == 0 && spec->op == OP_CONV3D)
        shape = &spec->bias;
    else
        return REFUSE("%s has no option --%s here", spec->name, option);
    spec->has_bias |= shape == &spec->bias;
    return myc_parse_integers(option, value, MYCEL_MAX_RANK, shape->dims, &shape->rank);
}

mycel_status myc_spec_parse(const char *line, job_spec *spec)
{
    char words[1024] = "";
    if (strlen(line) >= sizeof words)
        return FAIL(MYCEL_ERROR_LIMIT, "the problem is too long; the limit is 1023 characters");
    APPEND(words, "%s", line);

    char *rest = nullptr;
    const char *name = strtok_r(words, " ", &rest);
    TRY(myc_spec_start(name ? name : "", spec));
    for (const char *word; (word = strtok_r(nullptr, " ", &rest));) {
        if (strncmp(word, "--", 2) != 0)
            return REFUSE("the problem has \"%s\" where an option must be", word);
        const int id = find_option(spec, word + 2);
        const bool is_flag = id >= 0 && flag_of(spec, id);
        TRY(myc_spec_set(spec, word + 2, is_flag ? nullptr : strtok_r(nullptr, " ", &rest)));
    }
    return MYCEL_OK;
}

void myc_spec_set_layout(job_spec *spec, mycel_data_format format)
{
    if (spec->input.rank == spec->axes + 2) {
        int64_t channels = 0;
        int64_t sizes[3];
        myc_split_shape(&spec->input, spec->axes, spec->data_format == MYCEL_CHANNELS_LAST,
                        &channels, sizes);
        spec->input = myc_join_shape(spec->input.dims[0], spec->axes, format == MYCEL_CHANNELS_LAST,
                                     channels, sizes);
    }
    spec->data_format = format;
}

joined myc_spec_layout_name(const job_spec *spec)
{
    return myc_word_at(LAYOUTS(spec->axes), spec->data_format);
}

/* mycel check */
#include "cli/commands.h"
#include "cli/json.h"
#include "job/job.h"
#include "job/timing.h"
#include "runtime/context.h"
#include "runtime/error.h"

#include <clblast_c.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Each algorithm runs the first problem of its operator that it accepts, or each one that it
 * accepts if they are marked `always`. Sizes are odd, so that every tile has an edge. */
static const struct {
    const char *problem;
    bool always;
} problems[] = {
    {"conv3d --input 2x19x5x6x7 --weight 21x19x3x3x3 --bias 21 --pad-mode same"},
    {"conv3d --input 2x19x4x5x9 --weight 19x1x3x3x3 --bias 19 --pad-mode same --groups 19"},
    {"conv3d --input 1x3x4x9x11 --weight 7x3x2x3x3 --bias 7 --stride 1,2,2"},
    {"conv3d --input 2x21x3x3x5 --weight 11x21x1x1x1 --bias 11"},
    {"maxpool2d --input 2x19x9x21 --kernel-size 3 --stride 2 --pad-mode same", true},
    {"maxpool3d --input 2x3x4x9x11 --kernel-size 2,3,3 --pad-mode same --return-indices", true},
    {"maxpool2d --input 2x19x9x21 --kernel-size 3 --pad-mode same"},
    {"batchnorm2d --input 3x20x9x11", true},
    {"batchnorm3d --input 3x20x3x3x11 --training", true},
};

/* The rows of the report are each of these with each of its algorithms. */
static const char *const passes[] = {
    "conv3d",
    "maxpool2d",
    "batchnorm2d",
    "conv3d --pass backward-data",
    "conv3d --pass backward-weight",
    "maxpool2d --pass backward-data",
    "batchnorm2d --pass backward-data",
};

typedef enum verdict {
    DECLINED,
    PASSED,
    FAILED,
    LEFT_OUT
} verdict;

typedef struct report {
    mycel_context *context;
    bool is_thorough;
    int counts[4];
    char failures[1 << 15];
} report;

/* The same kernels meet each kind of data. */
static mycel_status try_each_kind(job *job, mycel_context *context, const char *algorithm)
{
    static const data_kind kinds[] = {DATA_RANDOM, DATA_HALF_ZEROS, DATA_NANS, DATA_OUTLIERS};
    for (int i = 0; i < COUNT_OF(kinds); i++) {
        TRY(myc_job_randomize(job, (uint64_t)i));
        myc_job_shape_data(job, kinds[i]);
        TRY(myc_job_try(job, context, algorithm,
                        &(check_terms){.is_random = kinds[i] == DATA_RANDOM}));
    }
    return MYCEL_OK;
}

static verdict check_problem(report *report, job_spec spec, const char *algorithm)
{
    job job;
    (void)myc_job_init(&job, &spec);
    job.is_guarded = true;
    const mycel_status status = try_each_kind(&job, report->context, algorithm);
    myc_job_close(&job);
    if (status == MYCEL_OK || status == MYCEL_ERROR_UNSUPPORTED)
        return status == MYCEL_OK ? PASSED : DECLINED;
    char problem[512];
    char reason[1024] = "";
    APPEND(reason, "%s", mycel_last_error());
    (void)myc_spec_text(&spec, problem);
    APPEND(report->failures, "\n%s --algorithm %s\n    %s\n", problem, algorithm, reason);
    return FAILED;
}

static verdict check_variant(report *report, const job_spec *wanted, const char *algorithm)
{
    verdict worst = DECLINED;
    for (int i = 0; i < COUNT_OF(problems); i++) {
        job_spec spec;
        (void)myc_spec_parse(problems[i].problem, &spec);
        if (spec.op != wanted->op || (worst != DECLINED && !problems[i].always))
            continue;
        spec.dtype = wanted->dtype;
        spec.pass = wanted->pass;
        /* One dtype takes the fusion too, which then costs no more compiling. */
        if (spec.dtype == MYCEL_BFLOAT16 && spec.op != OP_MAXPOOL)
            spec.fusion = (mycel_fusion){true, MYCEL_LEAKY_RELU, 0.25};
        myc_spec_set_layout(&spec, wanted->data_format);
        const verdict found = check_problem(report, spec, algorithm);
        worst = found > worst ? found : worst;
    }
    return worst;
}

static void check_algorithm(report *report, job_spec spec, const char *algorithm)
{
    static const char *const words[] = {
        [DECLINED] = "-", [PASSED] = "ok", [FAILED] = "FAILED", [LEFT_OUT] = "."};
    static const char *const operator_names[] = {"conv3d", "maxpool", "batchnorm"};
    static const char *const pass_names[] = {"forward", "data", "weight"};
    printf("%-9s %-7s %-15s", operator_names[spec.op], pass_names[spec.pass], algorithm);
    for (int variant = 0; variant < 6; variant++) {
        spec.data_format = (mycel_data_format)(variant / 3);
        spec.dtype = (mycel_dtype)(variant % 3);
        /* Each result shows as it comes, so a crash leaves its place in the table. */
        (void)fflush(stdout);
        const bool is_wanted =
            report->is_thorough || spec.pass == MYCEL_FORWARD || variant % 5 == 0;
        const verdict found = is_wanted ? check_variant(report, &spec, algorithm) : LEFT_OUT;
        report->counts[found]++;
        printf(" %-8s", words[found]);
    }
    printf("\n");
}

static void print_head(const mycel_context *context)
{
    const mycel_device_info *device = &context->device;
    printf("mycel %s, built with CLBlast %d.%d.%d\n", mycel_version(), CLBLAST_VERSION_MAJOR,
           CLBLAST_VERSION_MINOR, CLBLAST_VERSION_PATCH);
    printf("Device:   %s (%s, %s)\nPlatform: %s\nVersion:  %s\nDriver:   %s\n", device->name,
           device_type_name(device->type), device->vendor, device->platform, device->version,
           device->driver);
    printf("Limits:   %d compute units, %d work-items, %d KiB of local memory; family %s\n\n",
           device->compute_units, (int)context->facts.max_work_group,
           (int)(context->facts.local_memory_bytes >> 10), context->facts.family->name);
    printf("%-33s %-26s %s\n%-33s %s\n", "", "channels first", "channels last", "",
           "float32  float16  bfloat16 float32  float16  bfloat16");
}

static mycel_status run(const command *command, int argc, char **argv)
{
    static report report;
    arguments parsed;
    TRY(parse_arguments(command, argc, argv, 0, &parsed));
    /* A check is of the driver's compiler too. */
    (void)setenv("MYCEL_CACHE_DIR", "", 1);
    TRY(open_context(&parsed, &report.context));
    print_head(report.context);

    const char *only = option_value(&parsed, "only");
    report.is_thorough = option_value(&parsed, "thorough");
    const double start = myc_now_ms();
    for (int i = 0; i < COUNT_OF(passes); i++) {
        job_spec spec;
        (void)myc_spec_parse(passes[i], &spec);
        const char *name = nullptr;
        for (int index = 0; (name = myc_job_algorithm(&spec, index)); index++)
            if (!only || strcasecmp(only, name) == 0 ||
                strncasecmp(only, spec.name, strcspn(spec.name, "23")) == 0)
                check_algorithm(&report, spec, name);
    }
    mycel_context_destroy(report.context);
    printf("%s\n%d variants passed and %d failed, in %.0f s.\n"
           "\"-\" declines this device or layout, and \".\" is left to --thorough.\n",
           report.failures, report.counts[PASSED], report.counts[FAILED],
           (myc_now_ms() - start) / 1e3);
    if (report.counts[FAILED] > 0)
        return FAIL(MYCEL_ERROR_DRIVER, "the check failed; please report all of its output");
    if (report.counts[PASSED] == 0)
        return REFUSE("--only is \"%s\"; it must name an operator, or an algorithm that runs here",
                      only);
    return MYCEL_OK;
}

static const spec_option options[] = {
    {"only", FOR_ALL, "NAME", "only this operator or algorithm"},
    {"thorough", FOR_ALL, nullptr, "the gradients too in every dtype and layout"},
    DEVICE_OPTION,
    {nullptr},
};

const command check_command = {
    .name = "check",
    .usage = "[--device DEVICE] [--only NAME] [--thorough]",
    .summary = "Check every algorithm against the reference, on this device.",
    .example = "mycel check --device 0 | tee report.txt",
    .options = options,
    .run = run,
};

/* The Nth call fails, for every N. */
#include "faults/hooks.h"
#include "runtime/error.h"
#include "support/shell.h"
#include "tuning/file.h"

TestSuite(failures, .init = enter_scratch_folder, .fini = remove_scratch_folder);

static void arm(long number, bool persists)
{
    myc_set_error("%s", "");
    faults.calls_to_go = number;
    faults.persists = persists;
    faults.failed = nullptr;
}

/* Returns the name of the call that failed, or NULL if there were not that many. A failure that the
 * library can work around need not show. */
static const char *disarm(mycel_status status)
{
    const char *failed = faults.failed;
    cr_assert(status == MYCEL_OK || (failed && *mycel_last_error()), "%s: %s", failed,
              mycel_last_error());
    cr_assert(status == MYCEL_OK || status >= MYCEL_ERROR_NO_DEVICE, "%s: %s", failed,
              mycel_last_error());
    arm(0, false);
    return failed;
}

static void expect_alive(fault_counts before, const char *failed, long number)
{
    cr_assert(faults.allocations == before.allocations && faults.objects == before.objects,
              "call %ld, %s, leaks %ld allocations and %ld objects", number, failed,
              faults.allocations - before.allocations, faults.objects - before.objects);
}

static mycel_status run_once(job *job, mycel_context *context)
{
    myc_job_unload(job);
    TRY(myc_job_open(job, context));
    TRY(myc_job_run(job));
    return myc_job_fetch(job);
}

/* All that a life cycle makes in a context, but for its programs. */
static void forget(job *job, mycel_context *context)
{
    myc_job_unload(job);
    job->plan = (mycel_plan_info){};
    myc_plan_cache_clear(&context->plans);
    myc_buffer_release(&context->scratch);
    context->scratch_bytes = 0;
    memset(context->gemm.verdicts, 0, sizeof context->gemm.verdicts);
    if (context->gemm.spare) {
        cr_assert_eq(clReleaseKernel(context->gemm.spare), CL_SUCCESS);
        faults.objects--;
    }
    context->gemm.spare = nullptr;
}

static const char *const problems[] = {
    "conv3d --input 1x21x3x4x5 --weight 45x21x3x3x3 --bias 45 --algorithm winograd:4,4,4",
    "conv3d --input 1x21x3x4x5 --weight 45x21x3x3x3 --one-call --algorithm winograd_gemm",
    "conv3d --input 1x21x3x3x3 --weight 45x21x3x3x3 --fold-batchnorm --algorithm gemm",
    "conv3d --input 1x2x1x2x7 --weight 2x2x1x1x2 --stride 3 --with-residual --pass backward-data "
    "--algorithm direct",
    "conv3d --input 1x32x3x5x9 --weight 32x32x3x3x3 --bias 32 --pass backward-weight --algorithm "
    "direct",

    "maxpool3d --input 1x3x4x5x6 --kernel-size 2 --stride 2 --pass backward-data --algorithm bands",
    "maxpool3d --input 1x3x4x5x6 --kernel-size 2 --stride 2",
    "batchnorm2d --input 2x3x5x7 --training",
    "batchnorm2d --input 2x3x5x7 --training --pass backward-data --algorithm simple",
};

TEST_EACH(failures, an_operators_life_cycle, problems)
{
    mycel_context *context = device();
    job job = make_plain_job(problems[*row]);
    job.is_guarded = false;
    OK(run_once(&job, context));
    forget(&job, context);
    long number = 2;
    for (const char *failed = ""; failed; number++) {
        const fault_counts before = faults;
        const int programs = context->programs.count;
        arm(number / 2, number % 2);
        const mycel_status status = run_once(&job, context);
        failed = disarm(status);
        /* The same layer and context must serve on, if the failure came that late. */
        const bool is_open = status != MYCEL_OK && *job.plan.problem && job.spec.op != OP_BATCHNORM;
        if (status != MYCEL_OK)
            OK(is_open ? myc_job_run(&job) : run_once(&job, context));
        OK(myc_job_fetch(&job));
        OK(myc_job_verify(&job, &(check_terms){.most_work = 1}));
        forget(&job, context);

        faults.objects -= context->programs.count - programs;
        expect_alive(before, failed, number / 2);
    }
    cr_expect_gt(number, 50);
    myc_job_close(&job);
}

static mycel_status live_a_life(job *job, const mycel_context_options *options, bool runs)
{
    mycel_context *context = nullptr;
    mycel_status status = mycel_context_create(options, &context);
    cr_assert_eq(context == nullptr, status != MYCEL_OK);
    if (status == MYCEL_OK && runs)
        status = run_once(job, context);
    myc_job_unload(job);
    mycel_context_destroy(context);
    return status;
}

static const struct {
    const char *before; /* A command for the cache, ahead of each life. */
    bool has_queue;
} starts[] = {{"rm -rf cache"}, {"true"}, {nullptr, true}};

/* Compiling with a disk that is full, loading from the cache, and adopting a queue. */
TEST_EACH(failures, a_contexts_life_cycle, starts)
{
    job job = make_plain_job("maxpool2d --input 1x1x2x2 --kernel-size 2");
    job.is_guarded = false;
    const mycel_context_options options = {
        .queue = starts[*row].has_queue ? mycel_context_queue(device()) : nullptr,
        .cache_dir = "cache",
        .tuning_file = "tuning.tsv"};
    tuning_entry entry = myc_entry_for(&device()->device);
    APPEND(entry.problem, "maxpool2d --input 1x1x2x2 --kernel-size 2");
    APPEND(entry.algorithm, "simple");
    OK(myc_tuning_file_append("tuning.tsv", &entry));
    const bool runs = starts[*row].before;
    OK(live_a_life(&job, &options, true));
    cr_assert_str_eq(job.plan.algorithm, "simple");
    long number = 1;
    for (const char *failed = ""; failed; number++) {
        if (runs)
            SUCCEEDS("%s", starts[*row].before);
        const fault_counts before = faults;
        job.arrays[ROLE_OUTPUT].values[0] = NAN;
        arm(number, false);
        const mycel_status status = live_a_life(&job, &options, runs);
        failed = disarm(status);
        if (status == MYCEL_OK && runs)
            OK(myc_job_verify(&job, &any_data));
        expect_alive(before, failed, number);
        cr_assert_neq(shell("ls cache | grep '[.]'")->status, 0, "%s leaves a temporary", failed);
    }
    cr_expect_gt(number, 25);
    myc_job_close(&job);
}

Test(failures, every_opencl_call_is_hooked)
{
    SUCCEEDS("for name in $(nm -u " BUILD_DIR "/libmycel.a | awk '$2 ~ /^cl[A-Z]/ {print $2}'); do "
             "grep \"define $name(\" " SOURCE_DIR
             "/tests/faults/hooks.h || echo $name >>missing; done | "
             "grep clFinish && ! cat missing");
}

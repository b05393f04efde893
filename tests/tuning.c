/* Tuning, and its file. */
#include "support/shell.h"

#include "tuning/file.h"

#include <signal.h>
#include <sys/resource.h>

TestSuite(tuning, .init = enter_scratch_folder, .fini = remove_scratch_folder);

#define LAYER " --weight 45x21x3x3x3"
#define TUNED "conv3d --input 1x21x6x10x10" LAYER

/* The algorithm and settings that a new context takes. */
static const char *choice_for(const char *problem)
{
    static char name[160];
    mycel_context *context = nullptr;
    job job = make_plain_job(problem);
    OK(mycel_context_create(&(mycel_context_options){.log = keep_line}, &context));
    OK(myc_job_try(&job, context, "", &random_data));
    name[0] = '\0';
    APPEND(name, "%s:%s", job.plan.algorithm, job.plan.settings);
    myc_job_close(&job);
    mycel_context_destroy(context);
    return name;
}

static void add_entry(const char *algorithm, const char *driver, const char *device_name)
{
    tuning_entry entry = myc_entry_for(&device()->device);
    APPEND(entry.problem, TUNED);
    APPEND(entry.algorithm, "%s", algorithm);
    APPEND(entry.driver, "%s", driver);
    APPEND(entry.device, "%s", device_name);
    OK(myc_tuning_file_append("tuning.tsv", &entry));
}

Test(tuning, an_entry_serves_nearby_sizes_and_the_latest_counts)
{
    add_entry("direct:1,1,1,1", "", "");
    add_entry("direct:1,2,3,1", "", "");
    cr_expect_str_eq(choice_for(TUNED), "direct:1,2,3,1");
    cr_expect_str_eq(choice_for("conv3d --input 2x21x5x9x12" LAYER), "direct:1,2,3,1");
    cr_expect_str_neq(choice_for("conv3d --input 3x21x6x10x10" LAYER), "direct:1,2,3,1");
    cr_expect_str_neq(choice_for(TUNED " --pad-mode same"), "direct:1,2,3,1");
}

Test(tuning, damaged_and_foreign_entries_are_ignored)
{
    add_entry("direct:1,2,3,1", "", "");
    add_entry("direct:1,1,2,1", "", " 2");
    add_entry("direct:1,1,4,1", "", "");
    SUCCEEDS("sed -i s/1,1,4,1/1,1,5,1/ tuning.tsv; head -c 3000 /dev/zero >> tuning.tsv");
    cr_expect_str_eq(choice_for(TUNED), "direct:1,2,3,1");

    /* After a line that a crash cut short, and as an editor on Windows saves it. */
    add_entry("direct:1,2,2,1", "", "");
    SUCCEEDS("sed -i '1s/^/\\xef\\xbb\\xbf/; s/$/\\r/' tuning.tsv");
    cr_expect_str_eq(choice_for(TUNED), "direct:1,2,2,1");

    add_entry("lanewise:1,1", "", "");
    cr_expect_null(strstr(choice_for(TUNED), "lanewise"));
    add_entry("fourier", "", "");
    cr_expect_null(strstr(choice_for(TUNED), "fourier"));
}

Test(tuning, another_drivers_entry_is_checked_and_kept)
{
    add_entry("direct:1,2,3,1", " older", "");
    cr_expect_str_eq(choice_for(TUNED), "direct:1,2,3,1");
    cr_expect(strstr(log_text, "older, passes its check"), "%s", log_text);

    log_text[0] = '\0';
    cr_expect_str_eq(choice_for(TUNED), "direct:1,2,3,1");
    cr_expect_null(strstr(log_text, "its check"), "%s", log_text);
}

Test(tuning, a_replaced_entry_stays_replaced_under_another_driver)
{
    add_entry("direct:1,2,3,1", " older", "");
    add_entry("default", " older", "");
    cr_expect_str_neq(choice_for(TUNED), "direct:1,2,3,1");
    cr_expect_null(strstr(log_text, "is ignored"), "%s", log_text);
}

static mycel_status count_entry(void *count, const tuning_entry *entry)
{
    *(int *)count += strcmp(entry->device, "A platform: a device") == 0;
    return MYCEL_OK;
}

Test(tuning, version_1_opens_whole)
{
    int count = 0;
    OK(myc_tuning_file_read(SOURCE_DIR "/tests/golden/tuning-1.tsv", count_entry, &count));
    cr_expect_eq(count, 2);
}

#define TUNE "mycel tune maxpool2d --input 4x16x20x20 --kernel-size 2 --stride 2"

Test(tuning, other_files_are_left_alone)
{
    expect_exit(2, "it is not a mycel tuning file", "echo notes > tuning.tsv; " TUNE);
    cr_expect_str_eq(shell("cat tuning.tsv")->out, "notes\n");
    expect_exit(2, "it has version 2", "echo mycel tuning file, version 2 > tuning.tsv; " TUNE);
    expect_exit(2, "tuning needs a file", TUNE " --tuning-file ''");
    cr_expect_str_not_empty(choice_for(TUNED));
}

Test(tuning, a_file_cut_short_anywhere_takes_new_entries)
{
    add_entry("direct:1,2,3,1", "", "");
    SUCCEEDS("mv tuning.tsv whole");
    for (int bytes = 0; bytes < 120; bytes += 9) {
        SUCCEEDS("head -c %d whole > tuning.tsv", bytes);
        OK(myc_tuning_file_append("tuning.tsv", nullptr));
        add_entry("direct:1,2,2,1", "", "");
        cr_expect_str_eq(choice_for(TUNED), "direct:1,2,2,1", "cut at %d", bytes);
    }
}

Test(tuning, several_processes_at_once)
{
    SUCCEEDS("for i in 1 2 3 4; do (" TUNE
             " --budget 0 || touch failed) & done; wait; test ! -e failed");
    cr_expect_str_eq(shell("grep -c 'maxpool2d.*default' tuning.tsv")->out, "4\n");
}

Test(tuning, a_full_disk_or_no_home_is_an_error_that_loses_nothing)
{
    add_entry("direct:1,2,3,1", "", "");
    struct rlimit usual;
    cr_assert(getrlimit(RLIMIT_FSIZE, &usual) == 0 && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    tuning_entry entry = myc_entry_for(&device()->device);
    const rlim_t room = strtoul(shell("stat -c %%s tuning.tsv")->out, nullptr, 10) + 20;
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, usual.rlim_max}), 0);
    const mycel_status status = myc_tuning_file_append("tuning.tsv", &entry);
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &usual), 0);
    FAILS(status, MYCEL_ERROR_DRIVER, "tuning.tsv: it cannot be written");
    cr_expect_str_eq(choice_for(TUNED), "direct:1,2,3,1");

    /* Not even root can write there. */
    expect_exit(2, "it cannot be written", TUNE " --tuning-file /proc/mycel/tuning.tsv");
    expect_exit(
        2, "the user has no home",
        "env -u HOME -u XDG_CONFIG_HOME -u MYCEL_TUNING_FILE POCL_CACHE_DIR=$PWD/pocl " TUNE);
}

Test(tuning, the_command_saves_an_entry_for_each_run)
{
    SUCCEEDS(TUNE " --tuning-file new/a.tsv && " TUNE
                  " --tuning-file new/a.tsv --data-format NHWC --budget 0");
    cr_expect_str_eq(
        shell("cut -f3 new/a.tsv")->out,
        "mycel tuning file, version 1\n"
        "maxpool2d --input 4x16x20x20 --kernel-size 2 --stride 2\n"
        "maxpool2d --input 4x16x20x20 --kernel-size 2 --stride 2 --data-format NHWC\n");
}

Test(tuning, the_winner_is_what_later_contexts_run)
{
    mycel_context *context = nullptr;
    mycel_tune_result result;
    OK(mycel_context_create(nullptr, &context));
    /* Only the GPU's algorithms are left, and their default is far from the best on a CPU. */
    context->facts.is_cpu = false;
    OK(mycel_tune(context, TUNED, 8, &result));
    mycel_context_destroy(context);
    cr_expect(result.timed >= 1 && result.rejected == 0 && result.tuned_ms <= result.default_ms);
    if (result.tuned_ms < result.default_ms)
        cr_expect_str_eq(choice_for(TUNED), result.algorithm);
    else
        SUCCEEDS("cut -f4 tuning.tsv | grep -x default");
}

Test(tuning, clblasts_parameters_apply_only_on_request)
{
    tuning_entry entry = myc_entry_for(&device()->device);
    APPEND(entry.problem, "clblast");
    APPEND(entry.algorithm, "16,4,32,1,1,8,4,2,0,0,1,1,0,0,0,1");
    OK(myc_tuning_file_append("tuning.tsv", &entry));
    for (int asks = 0; asks < 2; asks++) {
        mycel_context *context = nullptr;
        clblast_tuning found;
        OK(mycel_context_create(&(mycel_context_options){.tuned_clblast = asks}, &context));
        OK(myc_clblast_tuning(context, &found));
        cr_expect_eq(found.overrides, asks);
        mycel_context_destroy(context);
    }
}

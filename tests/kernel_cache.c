/* The kernel cache on disk, seen through the command. */
#include "support/shell.h"

TestSuite(kernel_cache, .init = enter_scratch_folder, .fini = remove_scratch_folder);

#define POOL "mycel maxpool2d --input x.npy --kernel-size 2 --algorithm simple --output y.npy"
#define CACHED_POOL "MYCEL_CACHE_DIR=cache/below " POOL

static void expect_right_result(const char *command)
{
    WRITE_NPY("x.npy", "(1, 2, 2)", 1, 4, 2, 3);
    SUCCEEDS("rm -f y.npy; %s", command);
    cr_expect_eq(*(const float *)read_npy("y.npy", "<f4", "(1, 1, 1)"), 4);
}

/* An entry that is used stays the same file; one that is passed over is replaced. */
static bool entry_is_used(void)
{
    SUCCEEDS("ln -f cache/below/* before");
    expect_right_result(CACHED_POOL);
    return shell("test before -ef cache/below/*")->status == 0;
}

Test(kernel_cache, a_damaged_or_shared_entry_is_a_miss)
{
    expect_right_result(CACHED_POOL);
    cr_expect_str_eq(shell("stat -c %%a cache cache/below cache/below/*")->out, "700\n700\n600\n");
    cr_expect(entry_is_used());
    const char *harms[] = {"truncate -s 1000 $f", "truncate -s 0 $f", "chmod g+w $f",
                           "printf XY | dd of=$f bs=1 seek=5000 conv=notrunc"};
    for (int i = 0; i < COUNT_OF(harms); i++) {
        SUCCEEDS("f=$(echo cache/below/*); %s", harms[i]);
        cr_expect_not(entry_is_used(), "%s", harms[i]);
        cr_expect(entry_is_used());
    }
}

Test(kernel_cache, a_folder_that_others_can_write_is_not_used)
{
    expect_right_result("mkdir -m 777 open; MYCEL_CACHE_DIR=open " POOL);
    cr_expect_str_empty(shell("ls open")->out);
}

Test(kernel_cache, no_usable_folder)
{
    expect_right_result("MYCEL_CACHE_DIR=x.npy/cache " POOL);
    expect_right_result("MYCEL_CACHE_DIR=/proc/self " POOL); /* Read-only, to root too. */
    expect_right_result(
        "env -u HOME -u XDG_CACHE_HOME -u MYCEL_CACHE_DIR POCL_CACHE_DIR=$PWD/pocl " POOL);
}

Test(kernel_cache, the_default_is_the_users_folder_except_on_pocl)
{
    mycel_context *context = nullptr;
    OK(mycel_context_create(&(mycel_context_options){.cache_dir = ""}, &context));
    const bool is_pocl = myc_contains(context->device.platform, "Portable Computing");
    mycel_context_destroy(context);
    expect_right_result("env -u MYCEL_CACHE_DIR XDG_CACHE_HOME=$PWD/mine " POOL);
    cr_expect_eq(shell("ls mine/mycel/mycel-kernel-*")->status != 0, is_pocl);
}

Test(kernel_cache, several_processes_at_once)
{
    expect_right_result("for i in 1 2 3 4; do (" CACHED_POOL
                        " || touch failed) & done; wait; test ! -e failed");
    cr_expect_str_eq(shell("ls cache/below | wc -l")->out, "1\n");
    cr_expect(entry_is_used());
}

Test(kernel_cache, a_kill_in_mid_write_leaves_no_entry)
{
    expect_right_result(CACHED_POOL);
    SUCCEEDS("f=$(echo cache/below/*); head -c 5000 $f >$f.Ab12Cd; rm $f");
    expect_right_result(CACHED_POOL);
    SUCCEEDS("rm cache/below/*.Ab12Cd");
    cr_expect(entry_is_used());
}

Test(kernel_cache, another_driver_has_its_own_entry)
{
    for (int i = 0; i < 3; i++) {
        mycel_context *context = nullptr;
        OK(mycel_context_create(&(mycel_context_options){.cache_dir = "cache"}, &context));
        APPEND(context->device.driver, "%d", i % 2);
        job job = make_plain_job("maxpool2d --input 1x2x2 --kernel-size 2");
        OK(myc_job_try(&job, context, "simple", &any_data));
        myc_job_close(&job);
        mycel_context_destroy(context);
    }
    cr_expect_str_eq(shell("ls cache | wc -l")->out, "2\n");
}

Test(kernel_cache, its_size_is_bounded)
{
    expect_right_result(
        "mkdir -pm 700 cache/below; cd cache/below; truncate -s 200M mycel-kernel-old "
        "mycel-kernel-new other; touch -d 2001-01-01 mycel-kernel-old other; cd "
        "../..; " CACHED_POOL);
    SUCCEEDS(
        "cd cache/below; test ! -e mycel-kernel-old && test -e mycel-kernel-new && test -e other");
}

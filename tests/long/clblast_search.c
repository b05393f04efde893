/* Each of CLBlast's candidates compiles for many seconds. */
#include "support/shell.h"

TestSuite(clblast_search, .init = enter_scratch_folder, .fini = remove_scratch_folder);

Test(clblast_search, the_winner_is_saved_and_gives_right_numbers)
{
    mycel_context *context = nullptr;
    mycel_tune_result result;
    OK(mycel_context_create(nullptr, &context));
    OK(mycel_tune_clblast(context, 90, &result));
    mycel_context_destroy(context);
    cr_assert(result.timed >= 2 && strchr(result.algorithm, ','), "%s", result.algorithm);

    job job = make_plain_job("conv3d --input 1x256x4x28x28 --weight 512x256x3x3x3");
    OK(mycel_context_create(&(mycel_context_options){.tuned_clblast = true, .log = keep_line},
                            &context));
    OK(myc_job_try(&job, context, "gemm", &(check_terms){true, .most_work = 1 << 24}));
    cr_expect(strstr(log_text, result.algorithm) && !strstr(log_text, "gives way"), "%s", log_text);
    myc_job_close(&job);
    mycel_context_destroy(context);
}

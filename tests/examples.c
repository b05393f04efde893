/* The programs in the README and in docs/examples. */
#include "support/shell.h"

#include <stdlib.h>

TestSuite(examples, .init = enter_scratch_folder, .fini = remove_scratch_folder);

Test(examples, readme)
{
    cr_expect_str_eq(shell(BUILD_DIR "/tests/readme_example")->out, "21 32 43 4\n");
}

Test(examples, shared_queue)
{
    cr_expect_str_eq(shell(BUILD_DIR "/tests/shared_queue")->out, "5 7 13 15\n");
}

Test(examples, train)
{
    const char *out = shell(BUILD_DIR "/tests/train")->out;
    cr_assert(strstr(out, "Trained: 256 of 256 unseen"), "%s", out);
    cr_expect_lt(strtol(out + strlen("At first:"), nullptr, 10), 40, "%s", out);
}

/* The mean is PyTorch's, from `bench/trunk.py build/tests/r3d18 4 32`. */
Test(examples, r3d18)
{
    const char *out = shell(BUILD_DIR "/tests/r3d18 4 32 1")->out;
    const char *mean = strstr(out, "2048 features, with mean ");
    cr_assert(mean, "%s", out);
    cr_expect_float_eq(strtod(strrchr(mean, ' '), nullptr), 0.413462, 1e-5);
}

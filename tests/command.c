/* The command. */
#include "support/shell.h"

#include <jansson.h>

TestSuite(command, .init = enter_scratch_folder, .fini = remove_scratch_folder);

#define EXPECT_NPY(path, shape, ...)                                                               \
    cr_expect_arr_eq(read_npy(path, "<f4", shape), ((float[]){__VA_ARGS__}),                       \
                     sizeof((float[]){__VA_ARGS__}))

Test(command, conv3d)
{
    WRITE_NPY("x.npy", "(1, 1, 1, 1, 4)", 1, 2, 3, 4);
    WRITE_NPY("w.npy", "(1, 1, 1, 1, 2)", 1, 10);
    WRITE_NPY("b.npy", "(1,)", 100);
    SUCCEEDS("mycel conv3d --input x.npy --weight w.npy --pad-mode same --output y.npy");
    EXPECT_NPY("y.npy", "(1, 1, 1, 1, 4)", 21, 32, 43, 4);
    SUCCEEDS(
        "mycel conv3d --input x.npy --weight w.npy --bias b.npy --pad-mode PAD --algorithm GEMM "
        "--padding '[0, 0, 0, 0, 1, 0]' --stride '(1, 1, 2)' --dtype BFloat16 --output 'é y.npy'");
    EXPECT_NPY("é y.npy", "(1, 1, 1, 1, 2)", 110, 132);
    SUCCEEDS("mycel conv3d --input x.npy --weight w.npy --dtype float16 --output y.npy");
    cr_expect_arr_eq(read_npy("y.npy", "<f2", "(1, 1, 1, 1, 3)"),
                     ((uint16_t[]){0x4d40, 0x5000, 0x5160}), 6);
    expect_exit(2, "w.npy: weight has dtype float32; it must be the input's, float16",
                "mycel conv3d --input y.npy --weight w.npy --output z.npy");
    expect_exit(2, "w.npy: bias has shape 1x1x1x1x2; it must be 1",
                "mycel conv3d --input x.npy --weight w.npy --bias w.npy --output z.npy");
}

Test(command, gradients_fusion_and_transposing)
{
    WRITE_NPY("x.npy", "(1, 1, 1, 1, 4)", 1, 2, 3, 4);
    WRITE_NPY("w.npy", "(1, 1, 1, 1, 2)", 1, 10);
    WRITE_NPY("r.npy", "(1, 1, 1, 1, 3)", 0, -40, 1);
    WRITE_NPY("dy.npy", "(1, 1, 1, 1, 3)", 1, 2, 3);
#define CONV "mycel conv3d --input x.npy --weight w.npy "
    SUCCEEDS(
        CONV
        "--residual r.npy --activation relu --output y.npy --grad-output dy.npy --algorithm gemm "
        "--grad-input dx.npy --grad-weight dw.npy --grad-bias db.npy --grad-residual dr.npy");
    EXPECT_NPY("y.npy", "(1, 1, 1, 1, 3)", 21, 0, 44);
    EXPECT_NPY("dr.npy", "(1, 1, 1, 1, 3)", 1, 0, 3);
    EXPECT_NPY("dx.npy", "(1, 1, 1, 1, 4)", 1, 10, 3, 30);
    EXPECT_NPY("dw.npy", "(1, 1, 1, 1, 2)", 10, 14);
    EXPECT_NPY("db.npy", "(1,)", 4);
    SUCCEEDS(CONV "--gamma 4 --beta 1 --moving-var 3 --eps 1 --output y.npy");
    EXPECT_NPY("y.npy", "(1, 1, 1, 1, 3)", 43, 65, 87);
    SUCCEEDS("mycel conv3d_transpose --input dy.npy --weight w.npy --stride 1,1,2 --output y.npy");
    EXPECT_NPY("y.npy", "(1, 1, 1, 1, 6)", 1, 10, 2, 20, 3, 30);
    SUCCEEDS("mycel maxpool3d --input x.npy --kernel-size 1,1,2 --grad-output dy.npy --grad-input "
             "dx.npy");
    EXPECT_NPY("dx.npy", "(1, 1, 1, 1, 4)", 0, 1, 2, 3);
    SUCCEEDS("mycel batchnorm3d --input x.npy --moving-var 3 --eps 1 --grad-output x.npy "
             "--grad-gamma dg.npy");
    EXPECT_NPY("dg.npy", "(1,)", 15);

    expect_exit(2, "--grad-output is missing", CONV "--output y.npy --grad-input dx.npy");
    expect_exit(2, "--grad-input is missing", CONV "--output y.npy --grad-output dy.npy");
    expect_exit(2, "x.npy: grad-output has shape 1x1x1x1x4",
                CONV "--grad-output x.npy --grad-input dx.npy");
    expect_exit(2, "has no gradients", CONV "--gamma 2 --grad-output dy.npy --grad-input dx.npy");
}

Test(command, maxpool2d)
{
    WRITE_NPY("x.npy", "(1, 1, 2, 3)", -1, -5, -2, -4, -3, -6);
    SUCCEEDS("mycel maxpool2d --input x.npy --kernel-size 2 --pad-mode pad --indices i.npy "
             "--output y.npy");
    EXPECT_NPY("y.npy", "(1, 1, 1, 2)", -1, -2);
    cr_expect_arr_eq(read_npy("i.npy", "<i8", "(1, 1, 1, 2)"), ((int64_t[]){0, 2}), 16);
}

Test(command, batchnorm2d)
{
    WRITE_NPY("x.npy", "(2, 1, 1, 2)", 1, 7, 1, 7);
    WRITE_NPY("var.npy", "(1,)", 3);
    SUCCEEDS("mycel batchnorm2d --input x.npy --gamma 4 --beta Ones --moving-mean -1 --moving-var "
             "var.npy "
             "--eps 1 --output y.npy");
    EXPECT_NPY("y.npy", "(2, 1, 1, 2)", 5, 17, 5, 17);
    SUCCEEDS("mycel batchnorm2d --input x.npy --training --momentum 0.5 --moving-var var.npy "
             "--new-moving-mean mean.npy --new-moving-var var.npy --output y.npy");
    EXPECT_NPY("mean.npy", "(1,)", 2);
    EXPECT_NPY("var.npy", "(1,)", 7.5F);
    expect_exit(2, "gamma_init is \"he_normal\"",
                "mycel batchnorm2d --input x.npy --gamma he_normal --output y.npy");
}

#define COPY "mycel maxpool2d --algorithm simple --output y.npy --input "

Test(command, files_as_numpy_saves_them)
{
    static const struct {
        int version;
        bool is_fortran;
        const char *descr;
        const char *data;
        size_t size;
        const char *notice;
    } files[] = {
        {2, false, "<f4", "\0\0\x80\x3f\0\0\0\xc0\0\0\x40\x40\0\0\x80\x40", 16, ""},
        {3, true, ">f4", "\x3f\x80\0\0\x40\x40\0\0\xc0\0\0\0\x40\x80\0\0", 16, ""},
        {1, false, "|i1", "\1\xfe\3\4", 4, "x.npy (int8)"},
        {1, true, ">i2", "\0\1\0\3\xff\xfe\0\4", 8, "x.npy (int16)"},
        {1, false, "<f8",
         "\0\0\0\0\0\0\xf0\x3f\0\0\0\0\0\0\0\xc0\0\0\0\0\0\0\x08\x40\0\0\0\0\0\0\x10\x40", 32,
         "x.npy (float64)"},
    };
    for (int i = 0; i < COUNT_OF(files); i++) {
        write_npy_as("x.npy", files[i].version, files[i].descr, files[i].is_fortran, "(1, 2, 2)",
                     files[i].data, files[i].size);
        expect_exit(0, files[i].notice, COPY "x.npy");
        EXPECT_NPY("y.npy", "(1, 2, 2)", 1, -2, 3, 4);
    }
    SUCCEEDS("cat x.npy | mycel maxpool2d --algorithm simple --input /dev/stdin --output "
             "/dev/stdout | cmp - y.npy");
}

Test(command, bad_files_leave_the_output_alone)
{
    WRITE_NPY("x.npy", "(1, 2, 2)", 1, 2, 3, 4);
    WRITE_NPY("short.npy", "(1, 2, 3)", 1, 2, 3, 4);
    WRITE_NPY("huge.npy", "(100000, 100000, 100000)", 1);
    WRITE_NPY("absurd.npy", "(99999999999999999999999, 2, 2)", 1);
    WRITE_NPY("sparse.npy", "(10000, 10000, 1000)", 1);
    WRITE_NPY("deep.npy", "(1, 1, 1, 1, 1, 1)", 1);
    write_npy_as("objects.npy", 1, "|O", false, "(1,)", "x", 1);
    write_npy_as("complex.npy", 1, "<c8", false, "(1,)", "12345678", 8);
    write_npy_as("future.npy", 4, "<f4", false, "(1,)", "1234", 4);
    SUCCEEDS(
        "echo old > y.npy; touch empty.npy; head -c 40 x.npy > head.npy; echo 1,2,3 > text.npy; "
        "echo PK12345678 > zip.npy; printf '\\200\\004abcdefgh' > pickle.npy");
    expect_exit(2, "short.npy: it is cut short: its shape needs 24 bytes, and it has 16",
                COPY "short.npy");
    expect_exit(2, "huge.npy: it is cut short", COPY "huge.npy");
    expect_exit(2, "sparse.npy: even in float16, it has shape 10000x10000x1000",
                "truncate -s 401G sparse.npy; " COPY "sparse.npy");
    expect_exit(2, "stdin: it is cut short: its shape needs 24 bytes",
                "cat short.npy | " COPY "/dev/stdin");
    expect_exit(2, "absurd.npy: it has shape", COPY "absurd.npy");
    expect_exit(2, "deep.npy: its rank is above 5", COPY "deep.npy");
    expect_exit(2, "objects.npy: it holds pickled Python objects", COPY "objects.npy");
    expect_exit(2, "complex.npy: its dtype is '<c8'", COPY "complex.npy");
    expect_exit(2, "future.npy: its format is version 4", COPY "future.npy");
    expect_exit(2, "empty.npy: it is empty", COPY "empty.npy");
    expect_exit(2, "head.npy: it is cut short, within its header", COPY "head.npy");
    expect_exit(2, "text.npy: it is not a .npy file", COPY "text.npy");
    expect_exit(2, "zip.npy: it is a zip archive", COPY "zip.npy");
    expect_exit(2, "pickle.npy: it is a pickle", COPY "pickle.npy");
    expect_exit(2, "missing.npy: it cannot be read", COPY "missing.npy");
    expect_exit(2, "no/i.npy: it cannot be written",
                COPY "x.npy --pad-mode pad --indices no/i.npy");
    expect_exit(2, "each result needs its own file", COPY "x.npy --pad-mode pad --indices ./y.npy");
    expect_exit(2, "each result needs its own file",
                COPY "x.npy --pad-mode pad --indices ./new.npy --output new.npy");
    expect_exit(1, "No space left", COPY "x.npy --pad-mode pad --indices /dev/full");
    expect_exit(1, "pocl-opencl-icd", "mkdir none; OCL_ICD_VENDORS=$PWD/none " COPY "x.npy");
    cr_expect_str_eq(shell("cat y.npy*")->out, "old\n");
}

Test(command, bad_arguments)
{
    expect_exit(2, "Usage", "mycel");
    expect_exit(2, "no command \"conv2d\"", "mycel conv2d");
    expect_exit(2, "--weight is missing", "mycel conv3d --input x.npy --output y.npy");
    expect_exit(2, "has no option --groups", "mycel maxpool2d --groups 2");
    expect_exit(2, "--stride has no value", "mycel conv3d --stride");
    expect_exit(2, "--stride is \"1.5\"", "mycel conv3d --stride 1.5");
    expect_exit(2, "--stride is \"1,,2\"", "mycel conv3d --stride 1,,2");
    expect_exit(2, "\"x.npy\" is not an option", "mycel conv3d x.npy");
    expect_exit(2, "--suite is \"big\"", "mycel bench --suite big");
    expect_exit(2, "--stride belongs to a problem", "mycel bench --stride 2");
    expect_exit(2, "device is \"abacus\"", "mycel bench --device abacus");
}

Test(command, each_help_has_an_example)
{
    SUCCEEDS("for name in $(mycel --help | awk '/^  /{print $1}'); do "
             "mycel $name --help | grep -A1 Example | grep \"mycel $name\" || exit 1; done | grep "
             "conv3d");
}

static json_t *json_from(const char *command)
{
    const outcome *ran = shell("%s", command);
    json_t *value = json_loads(ran->out, 0, nullptr);
    cr_assert(ran->status == 0 && value, "%s%s", ran->out, ran->err);
    return value;
}

Test(command, check)
{
    const outcome *ran = shell("mycel check --only planes");
    cr_expect(ran->status == 0 &&
                  strstr(ran->out, "planes          ok       ok       ok       -") &&
                  strstr(ran->out, "4 variants passed and 0 failed"),
              "%s", ran->out);
    expect_exit(2, "--only is \"abacus\"", "mycel check --only abacus");
    /* A driver that computes wrongly. */
    ran = shell("POCL_EXTRA_BUILD_FLAGS=-cl-finite-math-only mycel check --only planes");
    cr_expect(ran->status == 1 && strstr(ran->out, "FAILED") && strstr(ran->out, "output["), "%s",
              ran->out);
}

Test(command, devices)
{
    const char *name = nullptr;
    json_t *list = json_from("mycel devices --json");
    cr_assert_eq(json_unpack(list, "{s[{ss}]}", "devices", "name", &name), 0);
    cr_expect(strstr(shell("mycel devices")->out, name));
    json_decref(list);
}

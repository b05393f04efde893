/* `mycel bench`, and the files that it writes and reads. */
#include "support/shell.h"

#include "job/timing.h"

#include <jansson.h>

TestSuite(report, .init = enter_scratch_folder, .fini = remove_scratch_folder);

#define PROBLEM "conv3d --input 1x5x6x7x21 --weight 45x21x3x3x3 --data-format NDHWC"
#define GOLDEN SOURCE_DIR "/tests/golden/bench-1.json"

Test(report, a_run_in_every_format)
{
    SUCCEEDS("mycel bench " PROBLEM
             " --algorithm direct --rounds 1 --json --output r.csv --output r.HTML >r.json");
    json_t *run = json_load_file("r.json", 0, nullptr);
    int schema = 0;
    const char *texts[3] = {};
    double numbers[5] = {};
    cr_assert_eq(json_unpack(run, "{si s{ss} sF s[{ss ss sF sF sF sF}!]}", "schema", &schema,
                             "device", "name", &texts[0], "peak_gflops", &numbers[0], "results",
                             "problem", &texts[1], "algorithm", &texts[2], "median_ms", &numbers[1],
                             "scratch_bytes", &numbers[2], "effective_gflops", &numbers[3],
                             "share_of_peak", &numbers[4]),
                 0);
    cr_expect_eq(schema, 1);
    cr_expect_str_eq(texts[1], PROBLEM);
    cr_expect_str_eq(texts[2], "direct");
    cr_expect_gt(numbers[2], 0);
    cr_expect_float_eq(numbers[3] * numbers[1] * 1e6 / (2 * 60 * 45 * 21 * 27), 1, 1e-4);
    cr_expect_float_eq(numbers[4] * numbers[0] / numbers[3], 1, 1e-4);
    json_decref(run);
    SUCCEEDS("grep -c '\"" PROBLEM "\"' r.csv && grep '<circle class=last.*<title>conv3d' r.HTML");
    SUCCEEDS("mycel bench compare r.json --csv | cmp - r.csv");
}

Test(report, data_from_a_file)
{
    WRITE_NPY("x.npy", "(1, 2, 2)", 1, 4, 2, 3);
    SUCCEEDS("mycel bench maxpool2d --input 1x2x2 --kernel-size 2 --rounds 1 --data x.npy --json | "
             "tr -d ' \\n' | grep '\"data\":\"file\".*plain_ms'");
    expect_exit(2, "the data's shape is 1x2x2; it must be --input's, 1x2x4",
                "mycel bench maxpool2d --input 1x2x4 --kernel-size 2 --data x.npy");
    expect_exit(2, "y.npy: it cannot be read", "mycel bench --data y.npy");
}

Test(report, a_suite_on_all_devices)
{
    const outcome *ran =
        shell("mkdir icd && cp /etc/OpenCL/vendors/pocl.icd icd && OCL_ICD_VENDORS=$PWD/icd "
              "POCL_DEVICES='pthread pthread' mycel bench --device all --only x3d_expand "
              "--algorithm planar --rounds 1 --output r.json");
    cr_assert(ran->status == 0 && strstr(ran->out, "x3d_expand") && strstr(ran->err, "is left out"),
              "%s", ran->err);
    json_t *runs = json_load_file("r.json", 0, nullptr);
    cr_expect_eq(json_array_size(runs), 2);
    json_decref(runs);
    SUCCEEDS("mycel bench compare r.json | grep '^x3d_expand.*%%'");
}

Test(report, schema_1_opens_whole)
{
    SUCCEEDS("mycel bench compare " GOLDEN " --json >again.json");
    json_t *stored = json_load_file(GOLDEN, 0, nullptr);
    json_t *again = json_load_file("again.json", 0, nullptr);
    cr_assert_eq(json_object_del(again, "label"), 0);
    cr_expect(json_equal(stored, again));
    json_decref(stored);
    json_decref(again);
}

static void write_run(const char *path, const char *name, const char *problem, double median_ms)
{
    json_t *run = json_pack("{si s{ss} s[{ss ss sf sf sf}]}", "schema", 1, "device", "name", name,
                            "results", "name", name, "problem", problem, "median_ms", median_ms,
                            "effective_gflops", 1.0, "gbps", 1.0);
    cr_assert_eq(json_dump_file(run, path, JSON_INDENT(1)), 0);
    json_decref(run);
}

/* The machine halves its speed between the two sides' second turns, and so their medians meet. */
Test(report, a_race_is_judged_round_by_round)
{
    static contender sides[] = {
        {.samples = {2, 2, 4}, .sample_count = 3, .turns_ms = {2, 2, 4}},
        {.samples = {1, 2, 2}, .sample_count = 3, .turns_ms = {1, 2, 2}},
    };
    myc_judge_race(sides, 2, 3);
    cr_expect_eq(sides[0].median_ms, 2);
    cr_expect_eq(sides[1].median_ms, 1);
}

Test(report, regressions)
{
    write_run("a.json", "row", "p", 10);
    write_run("b.json", "row", "p", 12);
    write_run("c.json", "row", "q", 1);
    cr_expect(
        strstr(shell("mycel bench compare a.json b.json")->out, "10.000     12.000   +20.0%"));
    SUCCEEDS("mycel bench compare a.json b.json --fail-above 25 && mycel bench compare b.json "
             "a.json --fail-above 0");
    expect_exit(1, "1 became more than 15% slower",
                "mycel bench compare a.json b.json --fail-above 15");
    expect_exit(1, "1 went missing", "mycel bench compare a.json c.json --fail-above 15");
    expect_exit(2, "and a second file", "mycel bench compare a.json --fail-above 15");
    SUCCEEDS("mycel bench compare a.json b.json --json >ab.json; mycel bench compare b.json a.json "
             "--json >ba.json");
    SUCCEEDS("mycel bench compare ab.json ab.json --fail-above 0");
    expect_exit(1, "1 became more", "mycel bench compare ba.json ab.json --fail-above 15");
    expect_exit(2, "as many runs", "mycel bench compare ab.json a.json --fail-above 15");
}

Test(report, names_stay_text)
{
    write_run("a.json", "=<b>\"x\"&'\033[2J", "<i>", 1);
    const char *out = shell("mycel bench compare a.json a.json --html")->out;
    cr_expect(strstr(out, "=&#60;b&#62;&#34;x&#34;&#38;&#39;") && !strstr(out, "<b>") &&
              !strstr(out, "<i>"));
    cr_expect(strstr(shell("mycel bench compare a.json --csv")->out, ",\"'=<b>\"\"x\"\"&"));
    out = shell("mycel bench compare a.json")->out;
    cr_expect(strstr(out, "&'?[2J") && !strchr(out, '\033'));
}

Test(report, files_as_users_save_them)
{
    write_run("a.json", "row", "p", 10);
    SUCCEEDS("(printf '\\357\\273\\277'; sed 's/$/\\r/' a.json) >b.json && mycel bench compare "
             "a.json b.json --fail-above 0");
    expect_exit(2, "b.json: it is in UTF-16",
                "iconv -t UTF-16 a.json >b.json; mycel bench compare b.json");
    expect_exit(2, "b.json: it is empty", ": >b.json; mycel bench compare b.json");
    expect_exit(2, "b.json: it is not JSON",
                "head -c 40 a.json >b.json; mycel bench compare b.json");
    expect_exit(2, "b.json: it is not a saved run",
                "echo '[]' >b.json; mycel bench compare b.json");
    expect_exit(2, "b.json: it has schema 2",
                "echo '{\"schema\": 2}' >b.json; mycel bench compare b.json");
    expect_exit(2, "no median_ms", "sed s/median/mean/ a.json >b.json; mycel bench compare b.json");
    expect_exit(2, "c.json: it cannot be read", "mycel bench compare a.json c.json");
    expect_exit(2, "it must end in .json", "mycel bench --output r.txt");
    expect_exit(2, "no/r.csv: it cannot be written", "mycel bench --output no/r.csv");
    expect_exit(2, "follows another format", "mycel bench --json --csv");
    expect_exit(2, "declines",
                "cp a.json b.json; mycel bench " PROBLEM " --algorithm planar --output b.json");
    SUCCEEDS("cmp a.json b.json");
}

Test(report, a_failed_run_goes_beside_the_old_file)
{
    /* Three pooling rows run, and batch norm has no such algorithm. */
    expect_exit(2, "this run goes to old.json.partial",
                "echo old > old.json; mycel bench --only _7 --algorithm planes --rounds "
                "1 --no-peer --output old.json");
    cr_expect_str_eq(shell("cat old.json; grep -c median_ms old.json.partial")->out, "old\n3\n");
}

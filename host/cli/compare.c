/* mycel bench compare */
#include "cli/commands.h"
#include "cli/report.h"
#include "runtime/error.h"
#include "table.h"

constexpr int MOST_FILES = 32;

/* A file with a run for each of `devices` devices is compared place by place. A row that has gone
 * is a regression too. */
static mycel_status check_regressions(const json_t *runs, size_t devices, double percent)
{
    int rows = 0;
    int slower = 0;
    int missing = 0;
    for (size_t i = devices; i < json_array_size(runs); i++)
        FOR_EACH_ITEM (before, results_of(json_array_get(runs, i % devices))) {
            const json_t *after = find_result(json_array_get(runs, i), before);
            rows++;
            missing += !after;
            slower += number_at(after, "median_ms") >
                      number_at(before, "median_ms") * (1 + percent / 100);
        }
    if (rows == 0)
        return REFUSE("--fail-above needs a first file with results, and a second file");
    if (slower + missing > 0)
        return FAIL(MYCEL_ERROR_DRIVER,
                    "of the first file's rows, %d became more than %g%% slower and %d went missing",
                    slower, percent, missing);
    return MYCEL_OK;
}

static mycel_status compare(const arguments *parsed, json_t *runs)
{
    const char *limit = option_value(parsed, "fail-above");
    double percent = 0;
    report report;
    if (limit)
        TRY(myc_parse_real("fail-above", limit, &percent));
    if (!(percent >= 0))
        return REFUSE("--fail-above is %s; it must be 0 or more", limit);
    if (parsed->word_count == 0)
        return REFUSE("there is no file to compare; see `mycel bench compare --help`");
    size_t devices = 0;
    for (int i = 0; i < parsed->word_count; i++) {
        TRY(load_runs(parsed->words[i], runs));
        devices = i == 0 ? json_array_size(runs) : devices;
        if (limit && json_array_size(runs) != devices * (size_t)(i + 1))
            return REFUSE("%s: for --fail-above, it must have as many runs as the first file, %zu",
                          parsed->words[i], devices);
    }
    TRY(plan_report(parsed, &report));
    if (!report.printer)
        print_comparison(runs);
    TRY(write_report(&report, runs, true));
    return limit ? check_regressions(runs, devices, percent) : MYCEL_OK;
}

static mycel_status run(const command *command, int argc, char **argv)
{
    arguments parsed;
    TRY(parse_arguments(command, argc, argv, MOST_FILES, &parsed));
    json_t *runs = json_array();
    const mycel_status status = compare(&parsed, runs);
    json_decref(runs);
    return status;
}

static const spec_option options[] = {
    {"fail-above", FOR_ALL, "PERCENT", "exit with 1 if a row is this much slower than at first"},
    REPORT_OPTIONS,
    {nullptr},
};

const command compare_command = {
    .name = "bench compare",
    .usage = "FILE... [OPTIONS]",
    .summary = "Set saved runs side by side, or convert one.",
    .example = "mycel bench compare before.json after.json --fail-above 10",
    .options = options,
    .run = run,
};

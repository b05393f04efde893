/* mycel tune */
#include "cli/commands.h"
#include "runtime/error.h"
#include "worklist.h"

#include <math.h>
#include <stdio.h>

constexpr double DEFAULT_BUDGET = 20.0;

static void print_result(const char *name, const char *layout, const mycel_tune_result *result)
{
    printf("%-24s %-6s %10.3f %10.3f %6.2f %6d %8d  %s\n", name, layout, result->default_ms,
           result->tuned_ms, result->default_ms / result->tuned_ms, result->timed, result->rejected,
           result->algorithm);
    (void)fflush(stdout);
}

static mycel_status tune_item(mycel_context *context, const work_item *item, double budget,
                              mycel_tune_result *result)
{
    char problem[512];
    TRY(myc_spec_text(&item->spec, problem));
    return mycel_tune(context, problem, budget, result);
}

static mycel_status tune_all(mycel_context *context, const worklist *list, double budget,
                             bool with_clblast)
{
    mycel_tune_result result;
    printf("%-24s %-6s %10s %10s %6s %6s %8s  %s\n", "row", "layout", "default ms", "tuned ms",
           "gain", "timed", "rejected", "winner");
    if (with_clblast) {
        TRY(mycel_tune_clblast(context, budget, &result));
        print_result("CLBlast's Xgemm", "", &result);
    }
    double logs = 0;
    for (const work_item *item = list->items; item < list->items + list->count; item++) {
        TRY(tune_item(context, item, budget, &result));
        print_result(item->row.name, myc_spec_layout_name(&item->spec).text, &result);
        logs += log(result.default_ms / result.tuned_ms);
    }
    if (list->count > 1)
        printf("\nThe geometric mean of the gains is %.3f.\n", exp(logs / list->count));
    return MYCEL_OK;
}

static mycel_status run(const command *command, int argc, char **argv)
{
    static worklist list;
    arguments parsed;
    mycel_context *context = nullptr;
    double budget = DEFAULT_BUDGET;
    TRY(parse_arguments(command, argc, argv, 1, &parsed));
    if (option_value(&parsed, "budget"))
        TRY(myc_parse_real("budget", option_value(&parsed, "budget"), &budget));
    if (option_value(&parsed, "algorithm"))
        return REFUSE("--algorithm forces one algorithm, and tune tries them all; leave it out");
    const bool with_clblast = option_value(&parsed, "clblast");
    if (!with_clblast || parsed.word_count > 0 || option_value(&parsed, "suite") ||
        option_value(&parsed, "only"))
        TRY(read_worklist(&parsed, "layers", &list));
    steady_timings();
    TRY(open_context(&parsed, &context));
    const mycel_status status = tune_all(context, &list, budget, with_clblast);
    mycel_context_destroy(context);
    return status;
}

static const spec_option options[] = {
    WORKLIST_OPTIONS,
    {"budget", FOR_ALL, "SECONDS", "for each problem (default 20)"},
    {"clblast", FOR_ALL, nullptr, "search CLBlast's GEMM parameters; see MYCEL_TUNED_CLBLAST"},
    DEVICE_OPTION,
    TUNING_OPTION,
    {nullptr},
};

const command tune_command = {
    .name = "tune",
    .usage = "[--suite NAME | OPERATOR --input SHAPE ...] [OPTIONS]",
    .summary = "Find and save what is fastest on this device.",
    .example = "mycel tune conv3d --input 1x32x64x64x64 --weight 32x32x3x3x3 --pad-mode same",
    .options = options,
    .operators = FOR_ALL | IN_PROBLEMS,
    .run = run,
};

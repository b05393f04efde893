/* mycel bench */
#include "ceilings.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "cli/npy.h"
#include "cli/report.h"
#include "job/timing.h"
#include "measure.h"
#include "peer.h"
#include "runtime/error.h"
#include "table.h"
#include "worklist.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

constexpr int DEFAULT_ROUNDS = 11;

static mycel_status read_measure_options(const arguments *parsed, measure_options *options)
{
    const char *data = option_value(parsed, "data");
    const char *rounds_text = option_value(parsed, "rounds");
    int kind = DATA_RANDOM;
    double rounds = DEFAULT_ROUNDS;
    const char *ending = data ? strrchr(data, '.') : nullptr;
    const char *file = ending && strcasecmp(ending, ".npy") == 0 ? data : nullptr;
    if (data && !file)
        TRY(myc_parse_choice("data", data, DATA_KINDS, &kind));
    if (rounds_text)
        TRY(myc_parse_real("rounds", rounds_text, &rounds));
    if (!(rounds >= 1 && rounds <= MOST_ROUNDS))
        return REFUSE("--rounds is %s; it must be from 1 to %d", rounds_text, MOST_ROUNDS);
    *options =
        (measure_options){(data_kind)kind, !option_value(parsed, "no-peer"), (int)rounds, file};
    char converted_from[16];
    return file ? npy_load(file, nullptr, &options->values, converted_from) : MYCEL_OK;
}

typedef struct session {
    arguments parsed;
    measure_options options;
    worklist list;
    report report;
    json_t *runs;
} session;

static mycel_status start_run(mycel_context *context, const session *session, json_t **run)
{
    double gflops = 0;
    double gbps = 0;
    TRY(measure_peak_gflops(context, &gflops));
    TRY(measure_copy_gbps(context, &gbps));
    *run = json_pack("{si ss so ss* sf sf s[]}", "schema", BENCH_SCHEMA, "mycel", mycel_version(),
                     "device", device_json(mycel_context_device(context)), "peer",
                     HAS_PEER && session->options.with_peer ? peer_name() : nullptr, "peak_gflops",
                     gflops, "copy_gbps", gbps, "results");
    return json_array_append_new(session->runs, *run) == 0 ? MYCEL_OK : OUT_OF_MEMORY();
}

static void add_share(json_t *result, const char *key, const char *rate, double ceiling)
{
    if (number_at(result, rate) > 0)
        (void)json_object_set_new(result, key, json_real(number_at(result, rate) / ceiling));
}

static mycel_status add_result(mycel_context *context, const session *session,
                               const work_item *item, json_t *run)
{
    json_t *results = json_object_get(run, "results");
    json_t *result = json_pack(
        "{ss ss ss si ss}", "name", item->row.name, "suite", item->suite, "network",
        item->row.network, "uses", item->row.uses, "data",
        session->options.file ? "file" : myc_word_at(DATA_KINDS, session->options.data).text);
    show_progress((int)(item - session->list.items), session->list.count, item->row.name);
    const mycel_status status = measure(context, &item->spec, &session->options, result);
    show_progress(0, 1, nullptr);
    if (status != MYCEL_OK) {
        json_decref(result);
        if (!*item->suite || (status != MYCEL_ERROR_UNSUPPORTED && status != MYCEL_ERROR_LIMIT))
            return FAIL(status, "%s: %s", item->row.name, mycel_last_error());
        (void)fprintf(stderr, "mycel: %s is left out: %s\n", item->row.name, mycel_last_error());
        return MYCEL_OK;
    }
    add_share(result, "share_of_peak", "effective_gflops", number_at(run, "peak_gflops"));
    add_share(result, "share_of_copy", "gbps", number_at(run, "copy_gbps"));
    if (!session->report.printer && json_array_size(results) == 0)
        print_table_head(run);
    if (!session->report.printer)
        print_table_row(result);
    return json_array_append_new(results, result) == 0 ? MYCEL_OK : OUT_OF_MEMORY();
}

static mycel_status run_on(const session *session, const char *device)
{
    mycel_context *context = nullptr;
    json_t *run = nullptr;
    TRY(open_device(&session->parsed, device, &context));
    mycel_status status = start_run(context, session, &run);
    for (int i = 0; i < session->list.count && status == MYCEL_OK; i++)
        status = add_result(context, session, &session->list.items[i], run);
    if (status == MYCEL_OK && !session->report.printer)
        print_table_summary(results_of(run));
    mycel_context_destroy(context);
    return status;
}

/* One device that fails must not cost the others their results. */
static mycel_status run_on_all(const session *session)
{
    int count = 0;
    int failures = 0;
    TRY(mycel_device_list(nullptr, 0, &count));
    for (int i = 0; i < count; i++) {
        char index[16] = "";
        APPEND(index, "%d", i);
        if (run_on(session, index) == MYCEL_OK)
            continue;
        (void)fprintf(stderr, "mycel: device %d: %s\n", i, mycel_last_error());
        failures++;
    }
    return failures ? FAIL(MYCEL_ERROR_DRIVER, "%d of %d devices failed", failures, count)
                    : MYCEL_OK;
}

static mycel_status run(const command *command, int argc, char **argv)
{
    static session session;
    if (argc > 1 && strcasecmp(argv[1], "compare") == 0)
        return compare_command.run(&compare_command, argc - 1, argv + 1);
    TRY(parse_arguments(command, argc, argv, 1, &session.parsed));
    TRY(read_measure_options(&session.parsed, &session.options));
    TRY(read_worklist(&session.parsed, "quick", &session.list));
    TRY(plan_report(&session.parsed, &session.report));
    steady_timings();

    const char *device = option_value(&session.parsed, "device");
    session.runs = json_array();
    const mycel_status status =
        device && strcasecmp(device, "all") == 0 ? run_on_all(&session) : run_on(&session, device);
    /* What was measured before a failure is kept, though not over an earlier file. */
    size_t measured = 0;
    FOR_EACH_ITEM (done, session.runs)
        measured += json_array_size(results_of(done));
    const mycel_status written =
        measured > 0 ? write_report(&session.report, session.runs, status == MYCEL_OK) : MYCEL_OK;
    json_decref(session.runs);
    free(session.options.values.values);
    if (status == MYCEL_OK && measured == 0)
        return REFUSE("every row was left out");
    return written == MYCEL_OK ? status : written;
}

static const spec_option options[] = {
    WORKLIST_OPTIONS,
    {"data", FOR_ALL, "KIND", DATA_KINDS ", or a .npy file"},
    {"rounds", FOR_ALL, "N", "turns that each side takes (default 11)"},
    {"no-peer", FOR_ALL, nullptr, "leave oneDNN out"},
    REPORT_OPTIONS,
    {"device", FOR_ALL, "DEVICE", "an index from `mycel devices`, part of a name, or all"},
    TUNING_OPTION,
    {nullptr},
};

const command bench_command = {
    .name = "bench",
    .usage = "[--suite NAME | OPERATOR --input SHAPE ...] [OPTIONS]",
    .summary = "Check and time one problem or a suite; `mycel bench compare` compares saved runs.",
    .example = "mycel bench conv3d --input 1x64x16x56x56 --weight 64x64x3x3x3 --pad-mode same",
    .options = options,
    .operators = FOR_ALL | IN_PROBLEMS,
    .run = run,
};

#include "record.h"

#include "cli/json.h"
#include "runtime/error.h"

#include <errno.h>
#include <string.h>

constexpr int MOST_RESULTS = 10000;

static mycel_status check_run(const json_t *run)
{
    const double schema = number_at(run, "schema");
    if (schema > BENCH_SCHEMA)
        return REFUSE("it has schema %g; this mycel reads up to %d", schema, BENCH_SCHEMA);
    if (schema < 1 || !json_is_array(results_of(run)))
        return REFUSE("it is not a saved run of `mycel bench --json`");
    if (json_array_size(results_of(run)) > MOST_RESULTS)
        return FAIL(MYCEL_ERROR_LIMIT, "it has too many results; the limit is %d", MOST_RESULTS);
    FOR_EACH_ITEM (result, results_of(run))
        if (!*text_at(result, "problem") || !(number_at(result, "median_ms") > 0))
            return REFUSE("its result %zu has no problem, or no median_ms above 0",
                          result_index + 1);
    return MYCEL_OK;
}

static mycel_status add_runs(const char *path, json_t *loaded, json_t *runs)
{
    const bool is_several = json_array_size(loaded) > 0;
    for (size_t i = 0; i < (is_several ? json_array_size(loaded) : 1); i++) {
        json_t *run = is_several ? json_array_get(loaded, i) : loaded;
        TRY(check_run(run));
        (void)json_object_set_new(run, "label", json_string(path));
        if (json_array_append(runs, run) != 0)
            return OUT_OF_MEMORY();
    }
    return MYCEL_OK;
}

static mycel_status read_runs(FILE *file, const char *path, json_t *runs)
{
    /* Windows' editors put a byte order mark first, and PowerShell's > writes UTF-16. */
    const int first = fgetc(file);
    if (first == EOF)
        return REFUSE("%s", ferror(file) ? "it cannot be read as a file" : "it is empty");
    if (first == 0xff || first == 0xfe)
        return REFUSE("it is in UTF-16; it must be in UTF-8");
    if (first != 0xef)
        (void)ungetc(first, file);
    else if (fread((char[2]){}, 2, 1, file) != 1)
        return REFUSE("it is not JSON: it is cut short");
    json_error_t error;
    json_t *loaded = json_loadf(file, 0, &error);
    if (!loaded)
        return REFUSE("it is not JSON: line %d: %s", error.line, error.text);
    const mycel_status status = add_runs(path, loaded, runs);
    json_decref(loaded);
    return status;
}

mycel_status load_runs(const char *path, json_t *runs)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return REFUSE("%s: it cannot be read: %s", path, strerror(errno));
    const mycel_status status = read_runs(file, path, runs);
    (void)fclose(file);
    return status == MYCEL_OK ? status : FAIL(status, "%s: %s", path, mycel_last_error());
}

void write_json(FILE *stream, const json_t *runs)
{
    (void)json_dumpf(json_array_size(runs) == 1 ? json_array_get(runs, 0) : runs, stream,
                     JSON_STYLE);
    (void)fputc('\n', stream);
}

const json_t *find_result(const json_t *run, const json_t *like)
{
    FOR_EACH_ITEM (result, results_of(run))
        if (strcmp(text_at(result, "problem"), text_at(like, "problem")) == 0 &&
            strcmp(text_at(result, "data"), text_at(like, "data")) == 0)
            return result;
    return nullptr;
}

bool is_first_of_kind(const json_t *runs, size_t index, const json_t *result)
{
    for (size_t earlier = 0; earlier < index; earlier++)
        if (find_result(json_array_get(runs, earlier), result))
            return false;
    return find_result(json_array_get(runs, index), result) == result;
}

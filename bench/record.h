/* Runs of the benchmark, as JSON (docs/benchmarks.md). "Runs" are an array of them. */
#ifndef MYCEL_BENCH_RECORD_H
#define MYCEL_BENCH_RECORD_H

#include <mycel/status.h>

#include <jansson.h>

constexpr int BENCH_SCHEMA = 1;

/* Appends the file's runs, each with its path as "label". */
mycel_status load_runs(const char *path, json_t *runs);

/* One run stands alone, and several make an array. */
void write_json(FILE *stream, const json_t *runs);

/* 0 if it is absent. */
static inline double number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

/* "" if it is absent. */
static inline const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static inline const json_t *results_of(const json_t *run)
{
    return json_object_get(run, "results");
}

static inline const char *device_text(const json_t *run, const char *key)
{
    return text_at(json_object_get(run, "device"), key);
}

/* The run's result for the same problem on the same kind of data, or NULL. */
const json_t *find_result(const json_t *run, const json_t *like);

/* Whether a result of run `index` is the first of its kind in all the runs. */
bool is_first_of_kind(const json_t *runs, size_t index, const json_t *result);

#define FOR_EACH_ITEM(item, array)                                                                 \
    for (size_t item##_index = 0, item##_once = 1; item##_index < json_array_size(array);          \
         item##_index++, item##_once = 1)                                                          \
        for (const json_t *(item) = json_array_get(array, item##_index); item##_once;              \
             item##_once = 0)

#endif

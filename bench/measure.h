/* One row of the benchmark: run, check, and time beside the peer and a copy. */
#ifndef MYCEL_BENCH_MEASURE_H
#define MYCEL_BENCH_MEASURE_H

#include "job/job.h"

#include <jansson.h>

typedef struct measure_options {
    data_kind data;
    bool with_peer;
    int rounds;
    const char *file; /* If it is set, `values` are the data. */
    host_array values;
} measure_options;

/* Adds the row's fields to `result` (docs/benchmarks.md). A wrong output is a failure. */
mycel_status measure(mycel_context *context, const job_spec *spec, const measure_options *options,
                     json_t *result);

#endif

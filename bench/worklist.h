/* The problems that a command line asks for: one PROBLEM, or a suite's rows. */
#ifndef MYCEL_BENCH_WORKLIST_H
#define MYCEL_BENCH_WORKLIST_H

#include "cli/arguments.h"
#include "suites.h"

constexpr int MOST_WORK = 256;

typedef struct work_item {
    job_spec spec;
    const char *suite;
    suite_row row;
} work_item;

typedef struct worklist {
    work_item items[MOST_WORK];
    int count;
} worklist;

/* A suite's rows come in both layouts, unless --data-format names one. */
mycel_status read_worklist(const arguments *parsed, const char *default_suite, worklist *list);

#define WORKLIST_OPTIONS                                                                           \
    {"suite", FOR_ALL, "NAME", SUITE_NAMES},                                                       \
        {"only", FOR_ALL, "TEXT", "only the suite's rows whose names hold this"},                  \
        {"input", FOR_ALL, "SHAPE", "such as 1x64x16x56x56, in the tensor's own axis order"},      \
        {"weight", FOR_CONV, "SHAPE", "such as 64x64x3x3x3"},                                      \
        {"bias", FOR_CONV, "SHAPE", "adds a bias"}

#endif

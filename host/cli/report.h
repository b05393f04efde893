/* Where the benchmark's runs go, and in which formats. */
#ifndef MYCEL_CLI_REPORT_H
#define MYCEL_CLI_REPORT_H

#include "cli/arguments.h"
#include "formats.h"

typedef void format_fn(FILE *stream, const json_t *runs);

typedef struct report {
    format_fn *printer; /* For the standard output; NULL for a table. */
    const char *paths[MAX_OPTIONS];
    format_fn *writers[MAX_OPTIONS];
    int file_count;
} report;

/* It also tries each file, so that a long run does not end in an error. */
mycel_status plan_report(const arguments *parsed, report *report);

/* Runs that are not `whole` replace no file: they go beside it. */
mycel_status write_report(const report *report, const json_t *runs, bool whole);

#define REPORT_OPTIONS                                                                             \
    {"json", FOR_ALL, nullptr, "print JSON"}, {"csv", FOR_ALL, nullptr, "print CSV"},              \
        {"html", FOR_ALL, nullptr, "print a page with charts"},                                    \
        {"output", FOR_ALL, "FILE", "also write a .json, .csv or .html file; may be repeated"}

#endif

/* A result file that replaces the old one only when it is whole. */
#ifndef MYCEL_CLI_OUTPUT_FILE_H
#define MYCEL_CLI_OUTPUT_FILE_H

#include <mycel/status.h>

#include <limits.h>
#include <stdio.h>

typedef struct output_file {
    FILE *stream;
    const char *path;
    char target[PATH_MAX];    /* With links followed. */
    char temporary[PATH_MAX]; /* "" for a pipe or a device, which is written directly. */
} output_file;

mycel_status output_open(const char *path, output_file *file);

/* Closes the stream, and fails if anything went wrong in writing. */
mycel_status output_finish(output_file *file);

/* Puts a finished file in place. */
mycel_status output_commit(output_file *file);

/* Removes whatever was not committed. A zeroed file is ignored. */
void output_discard(output_file *file);

#endif

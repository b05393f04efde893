/* NumPy's .npy files. */
#ifndef MYCEL_CLI_NPY_H
#define MYCEL_CLI_NPY_H

#include "job/job.h"

#include <stdio.h>

/* Reads versions 1 to 3, in either order and either byte order. float16 and float32 keep their
 * dtype. Other real types become float32, and `converted_from` then names them; else it is "".
 *  The caller frees the values. Given a context, it reads no array that is too large for its
 * device. */
mycel_status npy_read(FILE *file, const mycel_context *context, host_array *array,
                      char converted_from[16]);

/* The same from a path, which each message names. */
mycel_status npy_load(const char *path, const mycel_context *context, host_array *array,
                      char converted_from[16]);

/* bfloat16, which the format lacks, is written as float32. A failure shows in ferror. */
void npy_write(FILE *file, const host_array *array);

#endif

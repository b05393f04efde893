/* All that the library asks of the operating system, apart from threads. */
#ifndef MYCEL_RUNTIME_SYSTEM_H
#define MYCEL_RUNTIME_SYSTEM_H

#include <stddef.h>
#include <stdint.h>

constexpr int PATH_CAPACITY = 4096;

/* mycel's folder under the one that an XDG variable names, else under `in_home`; "" with no home.
 */
void myc_user_folder(const char *variable, const char *in_home, char path[PATH_CAPACITY]);

/* On a clock that never goes back. */
double myc_now_ms(void);

/* Creates the folders that lead to `path`, as far as it can. */
void myc_make_parents(const char *path);

/* Creates the folder if need be. True if it is this user's, and nobody else can write to it. */
bool myc_make_private_folder(const char *path);

/* The whole of a regular file of at most `most` bytes that only this user can write, for the
 * caller to free; else NULL. The file then counts as recently used. */
void *myc_read_private_file(const char *path, size_t most, size_t *size);

/* Replaces the file in one step, so that a reader or a crash never meets half of it. */
bool myc_replace_file(const char *path, const void *data, size_t size);

/* Deletes the least recently used files whose names start with `prefix`, until the rest total at
 * most `most` bytes. */
void myc_trim_folder(const char *path, const char *prefix, int64_t most);

#endif

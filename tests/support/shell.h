/* Running programs in a folder of the test's own. */
#ifndef MYCEL_TESTS_SHELL_H
#define MYCEL_TESTS_SHELL_H

#include "support/harness.h"

/* For a suite's .init and .fini. The folder is the working one, and `mycel` is on the PATH. */
void enter_scratch_folder(void);
void remove_scratch_folder(void);

typedef struct outcome {
    int status;
    char out[1 << 16];
    char err[1 << 13];
} outcome;

/* The result lasts until the next call. */
PRINTF_LIKE(1) const outcome *shell(const char *format, ...);

#define SUCCEEDS(...)                                                                              \
    do {                                                                                           \
        const outcome *ran = shell(__VA_ARGS__);                                                   \
        cr_assert_eq(ran->status, 0, "status %d: %s%s", ran->status, ran->out, ran->err);          \
    } while (0)

/* That the command exits with this status, and that its standard error holds `words`. */
void expect_exit(int status, const char *words, const char *command);

void write_file(const char *path, const void *data, size_t size);

/* Returns the size, and ends the data with a zero. */
size_t read_file(const char *path, void *data, size_t capacity);

/* Writes a .npy file by hand, as NumPy would. `shape` is Python's: "(2, 3)". */
void write_npy_as(const char *path, int version, const char *descr, bool is_fortran,
                  const char *shape, const void *data, size_t size);
#define WRITE_NPY(path, shape, ...)                                                                \
    write_npy_as(path, 1, "<f4", false, shape, (float[]){__VA_ARGS__},                             \
                 sizeof((float[]){__VA_ARGS__}))

/* That the file has this dtype and shape. Returns its data, which lasts until the next call. */
const void *read_npy(const char *path, const char *descr, const char *shape);

#endif

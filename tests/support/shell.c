#include "support/shell.h"

#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

static char folder[] = BUILD_DIR "/tests/scratch-XXXXXX";

void enter_scratch_folder(void)
{
    char path[8192] = "";
    APPEND(path, "%s:%s", BUILD_DIR, getenv("PATH"));
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
    cr_assert(setenv("PATH", path, 1) == 0 && setenv("MYCEL_CACHE_DIR", "", 1) == 0);
    cr_assert(setenv("MYCEL_TUNING_FILE", "tuning.tsv", 1) == 0);
    /* Criterion's own, which would make a child that is a test program act as its worker. */
    cr_assert(unsetenv("BXFI_MAP") == 0);
}

static int run_script(char *script)
{
    char *arguments[] = {"sh", "-c", script, nullptr};
    pid_t child = 0;
    int status = 0;
    if (posix_spawnp(&child, "sh", nullptr, nullptr, arguments, environ) != 0 ||
        waitpid(child, &status, 0) != child)
        return -1;
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

void remove_scratch_folder(void)
{
    char script[1024] = "";
    APPEND(script, "rm -rf '%s'", folder);
    (void)run_script(script);
}

const outcome *shell(const char *format, ...)
{
    static outcome result;
    char command[2048];
    char script[sizeof command + 32] = "";
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    APPEND(script, "(%s) >.out 2>.err", command);
    result.status = run_script(script);
    (void)read_file(".out", result.out, sizeof result.out);
    (void)read_file(".err", result.err, sizeof result.err);
    return &result;
}

void expect_exit(int status, const char *words, const char *command)
{
    const outcome *ran = shell("%s", command);
    cr_expect(ran->status == status && strstr(ran->err, words),
              "%s: expected status %d with \"%s\"; found %d with \"%s\"", command, status, words,
              ran->status, ran->err);
}

void write_file(const char *path, const void *data, size_t size)
{
    FILE *file = fopen(path, "wb");
    cr_assert(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

size_t read_file(const char *path, void *data, size_t capacity)
{
    FILE *file = fopen(path, "rb");
    cr_assert(file, "%s is missing", path);
    const size_t size = fread(data, 1, capacity - 1, file);
    ((char *)data)[size] = '\0';
    cr_assert(fclose(file) == 0);
    return size;
}

void write_npy_as(const char *path, int version, const char *descr, bool is_fortran,
                  const char *shape, const void *data, size_t size)
{
    char dictionary[256] = "";
    APPEND(dictionary, "{'descr': '%s', 'fortran_order': %s, 'shape': %s, }", descr,
           is_fortran ? "True" : "False", shape);
    const int count_bytes = version == 1 ? 2 : 4;
    const int length = 192 - 8 - count_bytes;
    FILE *file = fopen(path, "wb");
    cr_assert(file && fprintf(file, "\x93NUMPY%c%c", version, 0) == 8);
    cr_assert(fwrite((char[]){(char)length, 0, 0, 0}, (size_t)count_bytes, 1, file) == 1);
    cr_assert(fprintf(file, "%-*s\n", length - 1, dictionary) == length);
    cr_assert(fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

const void *read_npy(const char *path, const char *descr, const char *shape)
{
    static alignas(8) char file[1 << 16];
    char expected[256] = "";
    APPEND(expected, "{'descr': '%s', 'fortran_order': False, 'shape': %s, }", descr, shape);
    (void)read_file(path, file, sizeof file);
    const size_t start = 10 + (unsigned char)file[8];
    cr_assert(memcmp(file, "\x93NUMPY\1\0", 8) == 0 && start % 64 == 0 && file[start - 1] == '\n');
    cr_assert(strncmp(file + 10, expected, strlen(expected)) == 0, "%.100s", file + 10);
    return file + start;
}

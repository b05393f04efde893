#include "runtime/system.h"

#include "runtime/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <utime.h>

#ifdef _WIN32

#include <windows.h>

#define HOME_VARIABLE "LOCALAPPDATA"
constexpr int READ_FLAGS = O_RDONLY | O_BINARY | O_NOINHERIT;
#define mkdir(path, mode) mkdir(path)

/* Windows keeps the user's own folder private, and stat tells nothing of any other. */
static bool is_private(const char *path, const struct stat *)
{
    const char *home = getenv(HOME_VARIABLE);
    return home && *home && strncmp(path, home, strlen(home)) == 0 &&
           strchr("/\\", path[strlen(home)]) && !strstr(path, "..");
}

static bool rename_over(const char *from, const char *to)
{
    return MoveFileExA(from, to, MOVEFILE_REPLACE_EXISTING);
}

#else

#define HOME_VARIABLE "HOME"
constexpr int READ_FLAGS = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;

static bool is_private(const char *, const struct stat *status)
{
    return status->st_uid == geteuid() && (status->st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

static bool rename_over(const char *from, const char *to)
{
    return rename(from, to) == 0;
}

#endif

void myc_user_folder(const char *variable, const char *in_home, char path[PATH_CAPACITY])
{
    const char *named = getenv(variable);
    const char *home = getenv(HOME_VARIABLE);
    path[0] = '\0';
    if (named && *named)
        myc_append(path, PATH_CAPACITY, "%s/mycel", named);
    else if (home && *home)
        myc_append(path, PATH_CAPACITY, "%s/%s/mycel", home, in_home);
}

double myc_now_ms(void)
{
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

void myc_make_parents(const char *path)
{
    char parent[PATH_CAPACITY] = "";
    APPEND(parent, "%s", path);
    for (char *slash = strchr(parent + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        (void)mkdir(parent, S_IRWXU);
        *slash = '/';
    }
}

bool myc_make_private_folder(const char *path)
{
    myc_make_parents(path);
    (void)mkdir(path, S_IRWXU);
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode) && is_private(path, &status);
}

void *myc_read_private_file(const char *path, size_t most, size_t *size)
{
    const int file = open(path, READ_FLAGS);
    if (file < 0)
        return nullptr;
    void *data = nullptr;
    struct stat status;
    if (fstat(file, &status) == 0 && S_ISREG(status.st_mode) && is_private(path, &status) &&
        status.st_size > 0 && (uint64_t)status.st_size <= most) {
        *size = (size_t)status.st_size;
        data = malloc(*size);
    }
    if (data && read(file, data, (unsigned)*size) != (ssize_t)*size) {
        free(data);
        data = nullptr;
    }
    if (data)
        (void)utime(path, nullptr);
    (void)close(file);
    return data;
}

bool myc_replace_file(const char *path, const void *data, size_t size)
{
    char temporary[PATH_CAPACITY] = "";
    APPEND(temporary, "%s.XXXXXX", path);
    const int file = mkstemp(temporary);
    if (file < 0)
        return false;
    const bool written = write(file, data, (unsigned)size) == (ssize_t)size;
    if (close(file) == 0 && written && rename_over(temporary, path))
        return true;
    (void)unlink(temporary);
    return false;
}

/* Totals the matching files, and names the one that was used longest ago. */
static int64_t survey_folder(const char *path, const char *prefix, char oldest[PATH_CAPACITY])
{
    DIR *folder = opendir(path);
    if (!folder)
        return 0;
    int64_t total = 0;
    time_t oldest_time = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char file[PATH_CAPACITY] = "";
        struct stat status;
        APPEND(file, "%s/%s", path, entry->d_name);
        if (strncmp(entry->d_name, prefix, strlen(prefix)) != 0 || stat(file, &status) != 0)
            continue;
        if (total == 0 || status.st_mtime < oldest_time) {
            oldest_time = status.st_mtime;
            memcpy(oldest, file, sizeof file);
        }
        total += status.st_size;
    }
    (void)closedir(folder);
    return total;
}

void myc_trim_folder(const char *path, const char *prefix, int64_t most)
{
    char oldest[PATH_CAPACITY] = "";
    while (survey_folder(path, prefix, oldest) > most)
        if (unlink(oldest) != 0)
            break;
}

#include "cli/output_file.h"

#include "runtime/error.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static mycel_status cannot_write(const output_file *file, mycel_status status)
{
    return FAIL(status, "%s: it cannot be written: %s", file->path, strerror(errno));
}

static mode_t new_file_mode(void)
{
    const mode_t mask = umask(0);
    (void)umask(mask);
    return 0666 & ~mask;
}

/* realpath, for a file that is not there yet. */
static bool resolve_new(const char *path, char target[PATH_MAX])
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    char folder[PATH_MAX] = "";
    APPEND(folder, "%.*s.", (int)(name - path), path);
    if (!realpath(folder, target))
        return false;
    myc_append(target, PATH_MAX, "/%s", name);
    return true;
}

mycel_status output_open(const char *path, output_file *file)
{
    *file = (output_file){.path = path};
    struct stat old;
    const bool exists = stat(path, &old) == 0;
    if (!*path || (exists && !S_ISREG(old.st_mode))) {
        file->stream = fopen(path, "wb");
        return file->stream ? MYCEL_OK : cannot_write(file, MYCEL_ERROR_ARGUMENT);
    }
    if (exists ? !realpath(path, file->target) || access(path, W_OK) != 0
               : !resolve_new(path, file->target))
        return cannot_write(file, MYCEL_ERROR_ARGUMENT);

    APPEND(file->temporary, "%s.XXXXXX", file->target);
    const int descriptor = mkstemp(file->temporary);
    if (descriptor < 0) {
        file->temporary[0] = '\0';
        return cannot_write(file, MYCEL_ERROR_ARGUMENT);
    }
    (void)fchmod(descriptor, exists ? old.st_mode & 0777 : new_file_mode());
    file->stream = fdopen(descriptor, "wb");
    return file->stream ? MYCEL_OK : cannot_write(file, MYCEL_ERROR_DRIVER);
}

mycel_status output_finish(output_file *file)
{
    const bool failed = ferror(file->stream);
    const bool closed = fclose(file->stream) == 0;
    file->stream = nullptr;
    return closed && !failed ? MYCEL_OK : cannot_write(file, MYCEL_ERROR_DRIVER);
}

mycel_status output_commit(output_file *file)
{
    if (*file->temporary && rename(file->temporary, file->target) != 0)
        return cannot_write(file, MYCEL_ERROR_DRIVER);
    file->temporary[0] = '\0';
    return MYCEL_OK;
}

void output_discard(output_file *file)
{
    if (file->stream)
        (void)fclose(file->stream);
    if (*file->temporary)
        (void)unlink(file->temporary);
    *file = (output_file){};
}

#include "tuning/file.h"

#include "runtime/error.h"
#include "runtime/system.h"

#include <errno.h>

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define HEADING "mycel tuning file, version "

constexpr int VERSION = 1;
constexpr int LINE_CAPACITY = sizeof(tuning_entry) + 32;

static void blank_out_controls(char *text)
{
    for (; *text; text++)
        if ((unsigned char)*text < ' ')
            *text = ' ';
}

tuning_entry myc_entry_for(const mycel_device_info *device)
{
    /* Versions often end with the driver's own, which must not make the device a different one.
     * Older Adrenos, though, name their model nowhere else. */
    const char *model = strstr(device->version, "Adreno");
    tuning_entry entry = {};
    APPEND(entry.device, "%s: %s%s%.14s", device->platform, device->name, model ? ", " : "",
           model ? model : "");
    APPEND(entry.driver, "%s", device->driver);
    blank_out_controls(entry.device);
    blank_out_controls(entry.driver);
    return entry;
}

static void format_line(const tuning_entry *entry, char line[LINE_CAPACITY])
{
    line[0] = '\0';
    myc_append(line, LINE_CAPACITY, "%s\t%s\t%s\t%s\t", entry->device, entry->driver,
               entry->problem, entry->algorithm);
    myc_append(line, LINE_CAPACITY, "%08" PRIx32, XXH32(line, strlen(line), 0));
}

static const char *take_field(const char *rest, char *field, size_t capacity)
{
    const size_t length = strcspn(rest, "\t");
    myc_append(field, capacity, "%.*s", (int)length, rest);
    return rest + length + (rest[length] == '\t');
}

/* A line is whole if its fields give the same line again, checksum and all. */
static bool parse_line(const char *line, tuning_entry *entry)
{
    *entry = (tuning_entry){};
    const char *rest = take_field(line, entry->device, sizeof entry->device);
    rest = take_field(rest, entry->driver, sizeof entry->driver);
    rest = take_field(rest, entry->problem, sizeof entry->problem);
    (void)take_field(rest, entry->algorithm, sizeof entry->algorithm);
    char again[LINE_CAPACITY];
    format_line(entry, again);
    return strncmp(line, again, strlen(again)) == 0;
}

mycel_status myc_tuning_stream_read(FILE *file, const char *path, entry_reader *reader, void *user)
{
    char line[LINE_CAPACITY];
    if (!fgets(line, sizeof line, file))
        return ferror(file) ? REFUSE("%s: it cannot be read as a file", path) : MYCEL_OK;
    const char *heading = strstr(line, HEADING);
    const long version = heading ? strtol(heading + strlen(HEADING), nullptr, 10) : 0;
    if (version > VERSION)
        return REFUSE("%s: it has version %ld; this mycel reads up to %d", path, version, VERSION);

    /* With its heading damaged, it is still known by its entries. */
    bool is_tuning_file = heading != nullptr;
    const bool may_be_cut_heading = strncmp(line, HEADING, strcspn(line, "\n")) == 0;
    int64_t lines = 0;
    do {
        lines++;
        tuning_entry entry;
        if (!parse_line(line, &entry))
            continue;
        is_tuning_file = true;
        if (reader)
            TRY(reader(user, &entry));
    } while (fgets(line, sizeof line, file));
    return is_tuning_file || (may_be_cut_heading && lines == 1)
               ? MYCEL_OK
               : REFUSE("%s: it is not a mycel tuning file", path);
}

mycel_status myc_tuning_file_read(const char *path, entry_reader *reader, void *user)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return errno == ENOENT ? MYCEL_OK
                               : REFUSE("%s: it cannot be read: %s", path, strerror(errno));
    const mycel_status status = myc_tuning_stream_read(file, path, reader, user);
    (void)fclose(file);
    return status;
}

mycel_status myc_tuning_file_append(const char *path, const tuning_entry *entry)
{
    TRY(myc_tuning_file_read(path, nullptr, nullptr));
    myc_make_parents(path);
    FILE *file = fopen(path, "a+b");
    if (!file)
        return REFUSE("%s: it cannot be written: %s", path, strerror(errno));

    /* One write, which also ends any line that a crash cut short. */
    char text[2 * LINE_CAPACITY] = "";
    if (fseek(file, -1, SEEK_END) != 0)
        APPEND(text, HEADING "%d\n", VERSION);
    else if (fgetc(file) != '\n')
        APPEND(text, "\n");
    if (entry) {
        format_line(entry, text + strlen(text));
        APPEND(text, "\n");
    }
    const bool written = fseek(file, 0, SEEK_END) == 0 && fputs(text, file) >= 0;
    if (fclose(file) != 0 || !written)
        return FAIL(MYCEL_ERROR_DRIVER, "%s: it cannot be written: %s", path, strerror(errno));
    return MYCEL_OK;
}

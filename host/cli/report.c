#include "cli/report.h"

#include "cli/output_file.h"
#include "runtime/error.h"
#include "runtime/sizes.h"
#include "runtime/system.h"

#include <string.h>
#include <strings.h>
#include <unistd.h>

static format_fn *format_named(const char *name)
{
    static const struct {
        const char *name;
        format_fn *write;
    } formats[] = {{"json", write_json}, {"csv", write_csv}, {"html", write_html}};
    for (int i = 0; i < COUNT_OF(formats); i++)
        if (strcasecmp(name, formats[i].name) == 0)
            return formats[i].write;
    return nullptr;
}

static mycel_status add_file(const char *path, report *report)
{
    const char *dot = strrchr(path, '.');
    report->paths[report->file_count] = path;
    report->writers[report->file_count] = dot ? format_named(dot + 1) : nullptr;
    if (!report->writers[report->file_count])
        return REFUSE("--output is \"%s\"; it must end in .json, .csv or .html", path);
    report->file_count++;
    output_file file;
    const mycel_status status = output_open(path, &file);
    output_discard(&file);
    return status;
}

mycel_status plan_report(const arguments *parsed, report *report)
{
    *report = (struct report){};
    for (const given_option *option = parsed->options;
         option < parsed->options + parsed->option_count; option++) {
        format_fn *format = format_named(option->name);
        if (format && report->printer && format != report->printer)
            return REFUSE("--%s follows another format; use --output for all but one",
                          option->name);
        report->printer = format ? format : report->printer;
        if (strcmp(option->name, "output") == 0)
            TRY(add_file(option->value, report));
    }
    return MYCEL_OK;
}

static mycel_status save(const char *path, format_fn *write, const json_t *runs, output_file *file)
{
    TRY(output_open(path, file));
    write(file->stream, runs);
    TRY(output_finish(file));
    return output_commit(file);
}

mycel_status write_report(const report *report, const json_t *runs, bool whole)
{
    if (report->printer)
        report->printer(stdout, runs);
    for (int i = 0; i < report->file_count; i++) {
        char path[PATH_CAPACITY + 16] = "";
        const bool spares_old = !whole && access(report->paths[i], F_OK) == 0;
        APPEND(path, "%s%s", report->paths[i], spares_old ? ".partial" : "");
        if (spares_old)
            (void)fprintf(stderr, "mycel: %s is left as it was; this run goes to %s\n",
                          report->paths[i], path);
        output_file file;
        const mycel_status status = save(path, report->writers[i], runs, &file);
        output_discard(&file);
        TRY(status);
    }
    return MYCEL_OK;
}

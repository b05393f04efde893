#include "tuning/tuning.h"

#include "job/timing.h"
#include "runtime/context.h"
#include "runtime/error.h"
#include "tuning/file.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* An entry serves inputs from half its own size to twice it. */
constexpr double NEARBY_OCTAVES = 1.0;

constexpr int CHECK_WORK = 20 * 1000 * 1000;

/* A problem, split into what must match and what need only be near. */
typedef struct size_class {
    char kind[512];
    double octave;
} size_class;

typedef struct known_entry {
    tuning_entry entry;
    size_class size;
    enum {
        ENTRY_GOOD,
        ENTRY_UNCHECKED,
        ENTRY_BAD
    } state;
} known_entry;

struct tuning {
    char path[PATH_CAPACITY];
    tuning_entry own; /* This device and driver. */
    known_entry *entries;
    int count;
};

static size_class size_class_of(const char *problem)
{
    size_class size = {""};
    job_spec spec;
    const char *input = strstr(problem, "--input ");
    if (!input || myc_spec_parse(problem, &spec) != MYCEL_OK || spec.input.rank < 3) {
        APPEND(size.kind, "%s", problem);
        return size;
    }
    const char *after = strchr(input + strlen("--input "), ' ');
    const int64_t channels =
        spec.input.dims[spec.data_format == MYCEL_CHANNELS_LAST ? spec.input.rank - 1 : 1];
    APPEND(size.kind, "%s %" PRId64 "%s", spec.name, channels, after ? after : "");
    size.octave = log2((double)mycel_shape_count(&spec.input));
    return size;
}

static mycel_status keep_entry(void *user, const tuning_entry *entry)
{
    tuning *tuning = user;
    if (strcmp(entry->device, tuning->own.device) != 0)
        return MYCEL_OK;
    /* Neither the library's own choice nor CLBlast's parameters need a check under a new driver. */
    const bool is_trusted = strcmp(entry->driver, tuning->own.driver) == 0 ||
                            strcmp(entry->algorithm, "default") == 0 ||
                            strcmp(entry->problem, CLBLAST_PROBLEM) == 0;
    int slot = 0;
    while (slot < tuning->count && strcmp(tuning->entries[slot].entry.problem, entry->problem) != 0)
        slot++;
    if (slot == tuning->count) {
        known_entry *grown = realloc(tuning->entries, ((size_t)slot + 1) * sizeof *grown);
        if (!grown)
            return OUT_OF_MEMORY();
        tuning->entries = grown;
        tuning->count++;
    }
    tuning->entries[slot] = (known_entry){*entry, size_class_of(entry->problem),
                                          is_trusted ? ENTRY_GOOD : ENTRY_UNCHECKED};
    return MYCEL_OK;
}

/* Its parameters need no check here: every GEMM route is probed under them before it is used. */
static mycel_status apply_clblast_entry(mycel_context *context)
{
    const char *text = myc_tuning_find(context, CLBLAST_PROBLEM);
    int64_t values[XGEMM_PARAMETERS];
    int count = 0;
    if (!text ||
        myc_parse_integers("clblast", text, XGEMM_PARAMETERS, values, &count) != MYCEL_OK ||
        count != XGEMM_PARAMETERS)
        return MYCEL_OK;
    myc_log(context, "CLBlast takes the tuning file's parameters: %s", text);
    return myc_clblast_override(context, values);
}

mycel_status myc_tuning_open(mycel_context *context, const mycel_context_options *options)
{
    const char *named = options->tuning_file ? options->tuning_file : getenv("MYCEL_TUNING_FILE");
    char path[PATH_CAPACITY] = "";
    myc_user_folder("XDG_CONFIG_HOME", ".config", path);
    if (named ? !*named : !*path)
        return MYCEL_OK;
    tuning *tuning = context->tuning = calloc(1, sizeof *tuning);
    if (!tuning)
        return OUT_OF_MEMORY();
    APPEND(tuning->path, "%s%s", named ? named : path, named ? "" : "/tuning.tsv");
    tuning->own = myc_entry_for(&context->device);

    const mycel_status status = myc_tuning_file_read(tuning->path, keep_entry, tuning);
    if (status == MYCEL_ERROR_MEMORY)
        return status;
    if (status != MYCEL_OK)
        myc_log(context, "no tuning: %s", mycel_last_error());
    const char *asked = getenv("MYCEL_TUNED_CLBLAST");
    return options->tuned_clblast || (asked && strcmp(asked, "1") == 0)
               ? apply_clblast_entry(context)
               : MYCEL_OK;
}

void myc_tuning_close(tuning *tuning)
{
    if (tuning)
        free(tuning->entries);
    free(tuning);
}

mycel_status myc_trial_context(const mycel_context *context, mycel_context **trial)
{
    const mycel_context_options options = {.queue = context->queue,
                                           .cache_dir = "",
                                           .tuning_file = "",
                                           .log = context->log,
                                           .log_user = context->log_user,
                                           .keep_clblast_cache = context->keep_clblast_cache};
    TRY(mycel_context_create(&options, trial));
    (*trial)->facts = context->facts;
    return MYCEL_OK;
}

static mycel_status try_entry(const mycel_context *context, const tuning_entry *entry, job *job,
                              mycel_context **trial)
{
    job_spec spec;
    TRY(myc_spec_parse(entry->problem, &spec));
    TRY(myc_job_for_timing(job, &spec, context));
    TRY(myc_trial_context(context, trial));
    return myc_job_try(job, *trial, entry->algorithm,
                       &(check_terms){.is_random = true, .most_work = CHECK_WORK});
}

static tuning_entry own_entry(const tuning *tuning, const char *problem, const char *algorithm)
{
    tuning_entry entry = tuning->own;
    APPEND(entry.problem, "%s", problem);
    APPEND(entry.algorithm, "%s", algorithm);
    return entry;
}

static void check_entry(const mycel_context *context, known_entry *known)
{
    job job = {};
    mycel_context *trial = nullptr;
    const mycel_status status = try_entry(context, &known->entry, &job, &trial);
    const bool passes = status == MYCEL_OK;
    if (status != MYCEL_ERROR_MEMORY)
        known->state = passes ? ENTRY_GOOD : ENTRY_BAD;
    myc_log(context, "  the entry %s, from driver %s, %s%s", known->entry.algorithm,
            known->entry.driver,
            passes ? "passes its check" : "is ignored: ", passes ? "" : mycel_last_error());
    myc_job_close(&job);
    mycel_context_destroy(trial);

    /* It spares later contexts the check. A shipped file may well be read-only. */
    const tuning_entry renewed =
        own_entry(context->tuning, known->entry.problem, known->entry.algorithm);
    if (passes)
        (void)myc_tuning_file_append(context->tuning->path, &renewed);
}

const char *myc_tuning_find(mycel_context *context, const char *problem)
{
    const tuning *tuning = context->tuning;
    if (!tuning || tuning->count == 0)
        return nullptr;
    const size_class wanted = size_class_of(problem);
    known_entry *nearest = nullptr;
    double least = NEARBY_OCTAVES;
    for (known_entry *known = tuning->entries; known < tuning->entries + tuning->count; known++) {
        /* Among equal sizes, the very same shape comes first. */
        const double distance = strcmp(known->entry.problem, problem) == 0
                                    ? -1
                                    : fabs(known->size.octave - wanted.octave);
        if (known->state != ENTRY_BAD && distance <= least &&
            strcmp(known->size.kind, wanted.kind) == 0) {
            nearest = known;
            least = distance;
        }
    }
    if (nearest && nearest->state == ENTRY_UNCHECKED)
        check_entry(context, nearest);
    return nearest && nearest->state == ENTRY_GOOD ? nearest->entry.algorithm : nullptr;
}

mycel_status myc_tuning_add(mycel_context *context, const char *problem, const char *algorithm)
{
    tuning *tuning = context->tuning;
    if (!tuning)
        return REFUSE("tuning_file is \"\", or the user has no home; tuning needs a file");
    if (!problem)
        return myc_tuning_file_append(tuning->path, nullptr);
    const tuning_entry entry = own_entry(tuning, problem, algorithm);
    TRY(myc_tuning_file_append(tuning->path, &entry));
    return LOCKED(context, keep_entry(tuning, &entry));
}

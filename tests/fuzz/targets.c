/* libFuzzer's entry to the parsers and the shape checks. $FUZZ_TARGET names the one to run. */
#include "cli/npy.h"
#include "runtime/error.h"
#include "support/devices.h"
#include "tuning/file.h"

#include <stdlib.h>
#include <string.h>

static void require(bool holds, const char *what)
{
    if (!holds) {
        (void)fprintf(stderr, "It does not hold that %s. The last error: %s\n", what,
                      mycel_last_error());
        abort();
    }
}

static void fuzz_npy(FILE *file)
{
    host_array array;
    char converted_from[16];
    const mycel_status status = npy_read(file, nullptr, &array, converted_from);
    require(status <= MYCEL_ERROR_LIMIT, "a bad file is the caller's error");
    const int64_t count = mycel_shape_count(&array.shape);
    if (status == MYCEL_OK && count > 0) {
        volatile const float last = array.values[count - 1];
        (void)last;
    }
    free(array.values);
}

static mycel_status check_entry(void *, const tuning_entry *entry)
{
    require(strlen(entry->algorithm) < sizeof entry->algorithm, "an entry's text ends");
    return MYCEL_OK;
}

static void fuzz_tuning(FILE *file)
{
    require(myc_tuning_stream_read(file, "file", check_entry, nullptr) <= MYCEL_ERROR_ARGUMENT,
            "a bad file is refused");
}

/* From text, through the shape checks, to each algorithm's plan for a CPU and a GPU. */
static void fuzz_problem(FILE *file)
{
    char line[2048] = "";
    char text[512];
    char again[512];
    job_spec spec;
    job_spec reread;
    if (!fgets(line, sizeof line, file) || myc_spec_parse(line, &spec) != MYCEL_OK ||
        myc_spec_text(&spec, text) != MYCEL_OK)
        return;
    require(myc_spec_parse(text, &reread) == MYCEL_OK &&
                myc_spec_text(&reread, again) == MYCEL_OK && strcmp(text, again) == 0,
            "a problem's text gives the same problem");

    /* Planning comes after the check that each tensor fits a buffer. */
    job job;
    (void)myc_job_init(&job, &spec);
    for (role role = 0; role < ROLE_COUNT; role++)
        if ((uint64_t)mycel_shape_count(&job.arrays[role].shape) - 1 >= (uint64_t)1 << 34)
            return;
    device_facts facts = facts_of(&invented_gpus[3]);
    for (int is_cpu = 0; is_cpu < 2; is_cpu++) {
        facts.is_cpu = is_cpu;
        facts.core_cache_bytes = facts.cache_bytes = MIB;
        facts.vector_registers = 16;
        const candidate *first = first_choice(&spec, &facts);
        require(!first || first->refusal ||
                    myc_scratch_total(&first->recipe) <= facts.scratch_limit,
                "a plan fits the scratch limit");
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *name = getenv("FUZZ_TARGET");
    require(name, "FUZZ_TARGET is npy, tuning or problem");
    FILE *file = fmemopen((void *)data, size, "rb");
    if (!file)
        return 0;
    (strcmp(name, "npy") == 0      ? fuzz_npy
     : strcmp(name, "tuning") == 0 ? fuzz_tuning
                                   : fuzz_problem)(file);
    (void)fclose(file);
    return 0;
}

#include "support/harness.h"

#include "runtime/random.h"

#include <stdlib.h>

const check_terms random_data = {.is_random = true};
const check_terms any_data = {};
const char *const pass_names[3] = {"forward", "backward-data", "backward-weight"};

void expect_failure(mycel_status found, mycel_status status, const char *words, const char *file,
                    int line)
{
    cr_expect(found == status && strstr(mycel_last_error(), words),
              "%s:%d: expected status %d with \"%s\"; found %d with \"%s\"", file, line, status,
              words, found, found == MYCEL_OK ? "" : mycel_last_error());
}

int *row_numbers(void)
{
    static int numbers[256];
    for (int i = 0; i < COUNT_OF(numbers); i++)
        numbers[i] = i;
    return numbers;
}

mycel_context *device(void)
{
    /* PoCL keeps a cache of its own, and compiles everything twice to fill another. */
    static mycel_context *context;
    if (!context)
        OK(mycel_context_create(&(mycel_context_options){.cache_dir = "", .tuning_file = ""},
                                &context));
    return context;
}

char log_text[1 << 16];

void keep_line(void *, const char *line)
{
    APPEND(log_text, "%s\n", line);
}

void pretend_to_be_cpu(int64_t vector_width)
{
    device_facts *facts = &device()->facts;
    facts->vector_width = vector_width;
    facts->vector_registers = vector_width == 16 ? 32 : 16;
    facts->compute_units = 1 + vector_width / 4;
    facts->prefers_wide_index = false;
}

static job job_from(const job_spec *spec)
{
    job job;
    OK(myc_job_init(&job, spec));
    OK(myc_job_randomize(&job, (uint64_t)mycel_shape_count(&spec->input)));
    job.is_guarded = true;
    return job;
}

job make_job(const char *problem, mycel_data_format format, mycel_dtype dtype)
{
    job_spec spec;
    OK(myc_spec_parse(problem, &spec));
    myc_spec_set_layout(&spec, format);
    spec.dtype = dtype;
    return job_from(&spec);
}

job make_plain_job(const char *problem)
{
    job_spec spec;
    OK(myc_spec_parse(problem, &spec));
    return job_from(&spec);
}

int64_t count_of(const job *job, role role)
{
    return mycel_shape_count(&job->arrays[role].shape);
}

int64_t in_memory(const job *job, role role, int64_t index)
{
    if (job->arrays[role].shape.rank == 1)
        return index;
    const volumes tensor = myc_job_volumes(job, role);
    int64_t place = 0;
    for (int axis = AXIS_W; axis >= AXIS_N; axis--) {
        place += index % tensor.size[axis] * tensor.step[axis];
        index /= tensor.size[axis];
    }
    return place;
}

float value_at(const job *job, role role, int64_t index)
{
    return job->arrays[role].values[in_memory(job, role, index)];
}

void set_values(job *job, role role, const float *values)
{
    for (int64_t i = 0; i < count_of(job, role); i++)
        job->arrays[role].values[in_memory(job, role, i)] = values[i];
}

void fill(job *job, role role, float value)
{
    const int64_t count = count_of(job, role);
    for (int64_t i = 0; i < count; i++)
        job->arrays[role].values[i] = value;
}

bool run_with(job *job, const char *algorithm, const check_terms *terms)
{
    const mycel_status status = myc_job_try(job, device(), algorithm, terms);
    if (status == MYCEL_ERROR_UNSUPPORTED && *algorithm)
        return false;
    cr_expect(status == MYCEL_OK, "%s --algorithm %s:%s: %s", job->plan.problem,
              job->plan.algorithm, job->plan.settings, mycel_last_error());
    return true;
}

bool run_next_algorithm(job *job, const check_terms *terms, int *index)
{
    if (++*index < 0)
        return run_with(job, "", terms);
    for (const char *name; (name = myc_job_algorithm(&job->spec, *index)); ++*index) {
        if (run_with(job, name, terms))
            return true;
        cr_assert(myc_job_algorithm(&job->spec, *index + 1), "%s", mycel_last_error());
    }
    return false;
}

void expect_contract(job *job, const check_terms *terms)
{
    int runs = 0;
    AFTER_EACH_ALGORITHM (job, terms)
        runs++;
    cr_expect_geq(runs, 2);
    myc_job_close(job);
}

void expect_contract_on_tile(job *job, const char *tile, const check_terms *terms)
{
    char winograd[64] = "";
    APPEND(winograd, "winograd:%s", tile ? tile : "");
    const char *name = nullptr;
    for (int i = 0; (name = myc_job_algorithm(&job->spec, i)); i++) {
        const bool is_winograd = strcmp(name, "winograd") == 0;
        const bool must_run = is_winograd ? tile != nullptr : !myc_job_algorithm(&job->spec, i + 1);
        if (!is_winograd || tile)
            cr_expect(run_with(job, is_winograd ? winograd : name, terms) || !must_run, "%s: %s",
                      job->plan.problem, mycel_last_error());
    }
    myc_job_close(job);
}

job draw_conv3d(const conv3d_kind *kind, const char *extra, mycel_data_format format,
                uint64_t *seed)
{
    static const char *const modes[] = {"valid", "same", "pad --padding 1",
                                        "pad --padding 0,2,3,1,2,0"};
    const int64_t mode = draw(seed, 0, 3);
    const int64_t least = mode == 1 ? 1 : kind->span;
    const int64_t batch = draw(seed, 1, 2);
    const int64_t depth = draw(seed, least, least + 4);
    const int64_t height = draw(seed, least, least + 6);
    const int64_t width = draw(seed, least, least + (batch == 1 ? 70 : 12));
    char problem[256] = "";
    APPEND(problem, "conv3d%s --input %s --weight %s --pad-mode %s %s",
           strstr(kind->options, "output-padding") ? "_transpose" : "",
           myc_join((int64_t[]){batch, kind->channels, depth, height, width}, 5, "x").text,
           kind->weight, modes[mode], kind->options);
    APPEND(problem, " %s%s", extra, mode == 1 ? " --output-padding 0" : "");
    return make_job(problem, format, kind->dtype);
}

int64_t draw(uint64_t *seed, int64_t least, int64_t most)
{
    return least + (int64_t)(random_bits(seed) % (uint64_t)(most - least + 1));
}

mycel_tensor zeros(mycel_dtype dtype, mycel_shape shape)
{
    mycel_tensor tensor;
    void *data = calloc((size_t)mycel_shape_count(&shape) + 1, mycel_dtype_size(dtype));
    const mycel_status status = mycel_tensor_create(device(), dtype, shape, data, &tensor);
    free(data);
    OK(status);
    return tensor;
}

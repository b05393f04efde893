/* The reference and the contract's checks, which all other tests lean on. */
#include "support/harness.h"

#include "runtime/tensor.h"

#include <jansson.h>

/* A job whose results are PyTorch's, with no device involved. */
static job load_case(const json_t *stored, mycel_pass pass)
{
    char problem[512] = "";
    APPEND(problem, "%s --pass %s", json_string_value(json_object_get(stored, "problem")),
           pass_names[pass]);
    job job = make_plain_job(problem);
    const joined shape = myc_shape_text(&job.arrays[output_role(&job)].shape);
    cr_assert_str_eq(shape.text, json_string_value(json_object_get(stored, "output_shape")));
    for (role role = 0; role < ROLE_COUNT; role++) {
        /* A gradient leaves the moving statistics as they were. */
        const char *name = myc_role_name(role);
        const bool is_old = pass != MYCEL_FORWARD && strncmp(name, "new-", 4) == 0;
        const json_t *values = json_object_get(stored, is_old ? name + 4 : name);
        host_array *array = &job.arrays[role];
        if (array->shape.rank == 0)
            continue;
        cr_assert_eq((int64_t)json_array_size(values), count_of(&job, role), "%s",
                     myc_role_name(role));
        OK(myc_job_allocate(&job, role));
        for (size_t i = 0; i < json_array_size(values); i++)
            if (array->dtype == MYCEL_INT64)
                array->indices[i] = json_integer_value(json_array_get(values, i));
            else
                array->values[i] = (float)json_number_value(json_array_get(values, i));
    }
    return job;
}

static void expect_spoiling_is_noticed(job *job, role role)
{
    host_array *array = &job->arrays[role];
    if (array->dtype == MYCEL_INT64) {
        array->indices[1]++;
        FAILS(myc_job_verify(job, &any_data), MYCEL_ERROR_DRIVER, myc_role_name(role));
        array->indices[1]--;
        return;
    }
    const float right = array->values[1];
    const float wrong[] = {right + 0.01F, NAN, INFINITY};
    for (int i = 0; i < COUNT_OF(wrong); i++) {
        array->values[1] = wrong[i];
        FAILS(myc_job_verify(job, &any_data), MYCEL_ERROR_DRIVER, myc_role_name(role));
    }
    array->values[1] = right;
}

static void check_case(const json_t *stored, mycel_pass pass)
{
    job job = load_case(stored, pass);
    cr_expect(myc_job_verify(&job, &random_data) == MYCEL_OK, "%s, pass %d: %s",
              json_string_value(json_object_get(stored, "problem")), pass, mycel_last_error());
    for (role role = ROLE_OUTPUT; role < ROLE_COUNT; role++)
        if (job_writes(&job, role))
            expect_spoiling_is_noticed(&job, role);

    /* Within each element's bound, and past the norm's. */
    const role result = (const role[]){ROLE_OUTPUT, ROLE_GRAD_INPUT, ROLE_GRAD_WEIGHT}[pass];
    for (int64_t j = 0; j < count_of(&job, result); j++)
        job.arrays[result].values[j] *= 1.00002F;
    if (job.spec.op != OP_MAXPOOL || pass == MYCEL_FORWARD)
        FAILS(myc_job_verify(&job, &random_data), MYCEL_ERROR_DRIVER, myc_role_name(result));
    myc_job_close(&job);
}

Test(reference, agrees_with_pytorch_and_notices_errors)
{
    json_t *cases = json_load_file(SOURCE_DIR "/tests/golden/pytorch.json", 0, nullptr);
    cr_assert_geq(json_array_size(cases), 11);
    for (size_t i = 0; i < json_array_size(cases); i++) {
        const json_t *stored = json_array_get(cases, i);
        for (int pass = 0; pass < json_integer_value(json_object_get(stored, "passes")); pass++)
            check_case(stored, (mycel_pass)pass);
    }
    json_decref(cases);
}

/* Lets a vendor's compiler build the kernels without the GPU.
 *
 * list_programs FAMILY SUITE [ALGORITHM] prints each program that a family of GPUs would build, as
 * "algorithm row file options". list_programs FILE prints that file as a driver would get it. */
#include "runtime/program.h"
#include "suites.h"
#include "support/devices.h"

#include <stdio.h>
#include <string.h>

static void list_row(const suite_row *row, const char *algorithm, const device_facts *facts)
{
    /* Both layouts forward, and one for each gradient. */
    static const struct {
        mycel_pass pass;
        mycel_data_format format;
    } variants[] = {{MYCEL_FORWARD, MYCEL_CHANNELS_FIRST},
                    {MYCEL_FORWARD, MYCEL_CHANNELS_LAST},
                    {MYCEL_BACKWARD_DATA, MYCEL_CHANNELS_LAST},
                    {MYCEL_BACKWARD_WEIGHT, MYCEL_CHANNELS_FIRST}};
    for (int i = 0; i < (*algorithm ? 2 : COUNT_OF(variants)); i++) {
        job_spec spec;
        (void)myc_spec_parse(row->problem, &spec);
        myc_spec_set_layout(&spec, variants[i].format);
        spec.pass = variants[i].pass;
        APPEND(spec.algorithm, "%s", algorithm);
        const candidate *first = first_choice(&spec, facts);
        if (first && !first->refusal)
            printf("%s %s %s%s\n", first->algorithm->name, row->name, first->recipe.programs->file,
                   first->recipe.programs->options);
    }
}

int main(int argc, char **argv)
{
    for (const embedded_file *file = myc_kernel_files; argc == 2 && file->name; file++)
        if (strcmp(file->name, argv[1]) == 0)
            return fputs(file->text, stdout) < 0;

    const suite *suites = nullptr;
    int count = 0;
    if (argc < 3 || find_suites(argv[2], &suites, &count) != MYCEL_OK)
        return 2;
    for (int i = 0; i < COUNT_OF(invented_gpus); i++) {
        const device_facts facts = facts_of(&invented_gpus[i]);
        for (int row = 0; row < suites->count && strcmp(argv[1], facts.family->name) == 0; row++)
            list_row(&suites->rows[row], argc > 3 ? argv[3] : "", &facts);
    }
    return 0;
}

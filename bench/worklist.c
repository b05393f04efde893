#include "worklist.h"

#include "runtime/error.h"
#include "runtime/header.h"
#include "runtime/sizes.h"

#include <string.h>

static const char *const shape_options[] = {"input", "weight", "bias"};

static mycel_status read_problem(const arguments *parsed, work_item *item)
{
    if (option_value(parsed, "suite") || option_value(parsed, "only"))
        return REFUSE("there is both a problem and --suite or --only; give one or the other");
    /* The problem may come as one quoted word, as results and logs give it. */
    TRY(myc_spec_parse(parsed->words[0], &item->spec));
    TRY(apply_operator_options(parsed, &item->spec));
    for (int i = 0; i < COUNT_OF(shape_options); i++)
        if (option_value(parsed, shape_options[i]))
            TRY(myc_spec_set(&item->spec, shape_options[i],
                             option_value(parsed, shape_options[i])));
    if (item->spec.input.rank == 0 || (item->spec.op == OP_CONV3D && item->spec.weight.rank == 0))
        return REFUSE("--%s is missing; a problem needs its shape",
                      item->spec.input.rank == 0 ? "input" : "weight");
    item->suite = "";
    item->row = (suite_row){.name = item->spec.name, .network = "", .uses = 1};
    return MYCEL_OK;
}

/* Options that change a problem's shape would make a row's name a lie. */
static mycel_status apply_suite_options(const arguments *parsed, job_spec *spec)
{
    for (int i = 0; i < parsed->option_count; i++) {
        const given_option *option = &parsed->options[i];
        const bool is_shape = strstr("input weight bias", option->name) != nullptr;
        if ((option->is_own && !is_shape) || strcmp(option->name, "data-format") == 0)
            continue;
        if (!strstr("dtype algorithm pass one-call with-residual activation fold-batchnorm",
                    option->name))
            return REFUSE("--%s belongs to a problem; name its operator first, or leave it out",
                          option->name);
        if (myc_spec_takes(spec, option->name))
            TRY(myc_spec_set(spec, option->name, option->value));
    }
    return MYCEL_OK;
}

static mycel_status add_row(const arguments *parsed, const suite *suite, const suite_row *row,
                            worklist *list)
{
    const char *only = option_value(parsed, "only");
    const char *format = option_value(parsed, "data-format");
    int wanted = 0;
    if (format)
        TRY(myc_parse_choice("data-format", format, VOLUME_LAYOUTS "|" PLANE_LAYOUTS, &wanted));
    for (int layout = MYCEL_CHANNELS_FIRST; layout <= MYCEL_CHANNELS_LAST; layout++) {
        if ((only && !strstr(row->name, only)) || (format && wanted % 2 != layout))
            continue;
        work_item *item = &list->items[list->count++];
        *item = (work_item){.suite = suite->name, .row = *row};
        TRY(myc_spec_parse(row->problem, &item->spec));
        TRY(apply_suite_options(parsed, &item->spec));
        myc_spec_set_layout(&item->spec, (mycel_data_format)layout);
        if (item->spec.op == OP_MAXPOOL && item->spec.pass == MYCEL_BACKWARD_WEIGHT)
            list->count--;
    }
    return MYCEL_OK;
}

mycel_status read_worklist(const arguments *parsed, const char *default_suite, worklist *list)
{
    list->count = parsed->word_count;
    if (parsed->word_count > 0)
        return read_problem(parsed, &list->items[0]);

    const char *only = option_value(parsed, "only");
    const char *name = option_value(parsed, "suite");
    const suite *suites = nullptr;
    int count = 0;
    TRY(find_suites(name ? name : only ? "all" : default_suite, &suites, &count));
    for (const suite *suite = suites; suite < suites + count; suite++)
        for (int i = 0; i < suite->count; i++)
            TRY(add_row(parsed, suite, &suite->rows[i], list));
    if (list->count > 0)
        return MYCEL_OK;
    return only ? REFUSE("--only is \"%s\"; no row's name holds that", only)
                : REFUSE("no row of the suite has that pass");
}

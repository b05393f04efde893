#include "cli/arguments.h"

#include "runtime/error.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct option_table {
    const spec_option *known[MAX_OPTIONS];
    struct option getopt_rows[MAX_OPTIONS];
    int count, own_count;
} option_table;

static void add_options(option_table *table, const spec_option *options, unsigned operators)
{
    for (const spec_option *option = options; option->name; option++) {
        if (!(option->operators & operators & FOR_ALL) ||
            option->operators & ~operators & IN_PROBLEMS)
            continue;
        table->known[table->count] = option;
        /* Distinct values make getopt_long refuse an ambiguous abbreviation. */
        table->getopt_rows[table->count] =
            (struct option){option->name, option->value ? required_argument : no_argument, nullptr,
                            UINT8_MAX + 1 + table->count};
        table->count++;
    }
}

static void print_help(const command *command, const option_table *table)
{
    printf("Usage: mycel %s %s\n\n%s\n\nOptions:\n", command->name, command->usage,
           command->summary);
    for (int i = 0; i < table->count; i++) {
        const spec_option *option = table->known[i];
        char left[96] = "";
        APPEND(left, "--%s %s", option->name, option->value ? option->value : "");
        printf("  %-40s %s\n", left, option->help);
    }
    printf("\nExample:\n  %s\n", command->example);
}

mycel_status parse_arguments(const command *command, int argc, char **argv, int most_words,
                             arguments *parsed)
{
    static const spec_option help[] = {{"help", FOR_ALL, nullptr, "show this text"}, {nullptr}};
    option_table table = {};
    add_options(&table, command->options, command->operators ? command->operators : FOR_ALL);
    table.own_count = table.count;
    add_options(&table, myc_spec_options, command->operators);
    add_options(&table, help, FOR_ALL);

    *parsed = (arguments){};
    for (int code; (code = getopt_long(argc, argv, ":h", table.getopt_rows, nullptr)) != -1;) {
        const int row = code - (UINT8_MAX + 1);
        if (code == 'h' || row == table.count - 1) {
            print_help(command, &table);
            exit(EXIT_SUCCESS);
        }
        if (code == ':')
            return REFUSE("%s has no value; it needs one", argv[optind - 1]);
        if (row < 0 && optopt > 0 && optopt <= UINT8_MAX)
            return REFUSE("%s has no option -%c; see `mycel %s --help`", command->name, optopt,
                          command->name);
        if (row < 0)
            return REFUSE("%s has no option %s; see `mycel %s --help`", command->name,
                          argv[optind - 1], command->name);
        if (parsed->option_count == MAX_OPTIONS)
            return REFUSE("there are too many options; the limit is %d", MAX_OPTIONS);
        parsed->options[parsed->option_count++] =
            (given_option){table.known[row]->name, optarg ? optarg : "", row < table.own_count};
    }
    parsed->words = argv + optind;
    parsed->word_count = argc - optind;
    if (parsed->word_count > most_words)
        return REFUSE("\"%s\" is not an option; see `mycel %s --help`", parsed->words[most_words],
                      command->name);
    return MYCEL_OK;
}

const char *option_value(const arguments *parsed, const char *name)
{
    for (int i = parsed->option_count - 1; i >= 0; i--)
        if (strcmp(parsed->options[i].name, name) == 0)
            return parsed->options[i].value;
    return nullptr;
}

mycel_status apply_operator_options(const arguments *parsed, job_spec *spec)
{
    for (int i = 0; i < parsed->option_count; i++)
        if (!parsed->options[i].is_own)
            TRY(myc_spec_set(spec, parsed->options[i].name, parsed->options[i].value));
    return MYCEL_OK;
}

mycel_status open_context(const arguments *parsed, mycel_context **context)
{
    return open_device(parsed, option_value(parsed, "device"), context);
}

mycel_status open_device(const arguments *parsed, const char *device, mycel_context **context)
{
    const mycel_context_options options = {.device = device,
                                           .tuning_file = option_value(parsed, "tuning-file")};
    const mycel_status status = mycel_context_create(&options, context);
    return status == MYCEL_ERROR_NO_DEVICE && options.device ? MYCEL_ERROR_ARGUMENT : status;
}

void steady_timings(void)
{
    /* Unpinned, two of PoCL's threads often wake on one core and stay there for a whole call. */
    (void)setenv("POCL_AFFINITY", "1", 0);
}

/* A subcommand's arguments, split into options by getopt_long, and its --help. */
#ifndef MYCEL_CLI_ARGUMENTS_H
#define MYCEL_CLI_ARGUMENTS_H

#include "job/spec.h"

constexpr int MAX_OPTIONS = 96;

typedef struct command {
    const char *name;
    const char *usage;   /* What follows the name. */
    const char *summary; /* One line. */
    const char *example;
    const spec_option *options; /* Its own; it ends with a NULL name. */
    unsigned operators;         /* Whose options it also takes. */
    mycel_status (*run)(const struct command *command, int argc, char **argv);
} command;

typedef struct given_option {
    const char *name;
    const char *value; /* "" for a flag. */
    bool is_own;       /* The command's, not an operator's. */
} given_option;

typedef struct arguments {
    given_option options[MAX_OPTIONS];
    int option_count;
    char **words; /* What is left. */
    int word_count;
} arguments;

/* It exits after printing the help, if that is asked for. */
mycel_status parse_arguments(const command *command, int argc, char **argv, int most_words,
                             arguments *parsed);

/* The option's last value, or NULL. */
const char *option_value(const arguments *parsed, const char *name);

/* Gives the spec each option that is not the command's own. */
mycel_status apply_operator_options(const arguments *parsed, job_spec *spec);

/* A context on the device that --device names, or on another. */
mycel_status open_context(const arguments *parsed, mycel_context **context);
mycel_status open_device(const arguments *parsed, const char *device, mycel_context **context);

/* For the commands that time things, before they open a context. */
void steady_timings(void);

#define DEVICE_OPTION                                                                              \
    {"device", FOR_ALL, "DEVICE", "an index from `mycel devices`, or part of a name"}

#define TUNING_OPTION {"tuning-file", FOR_ALL, "FILE", "in place of the user's own; \"\" for none"}

#endif

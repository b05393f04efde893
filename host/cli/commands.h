#ifndef MYCEL_CLI_COMMANDS_H
#define MYCEL_CLI_COMMANDS_H

#include "cli/arguments.h"

constexpr int OPERATOR_COMMANDS = 6;

extern const command operator_commands[OPERATOR_COMMANDS];
extern const command devices_command, bench_command, compare_command, check_command, tune_command;

#endif

/* The commands. Each is given as many words as main.c says that it takes. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "cli/arguments.h"

enum exit_status command_run(const struct arguments *arguments);
enum exit_status command_replay(const struct arguments *arguments);
enum exit_status command_check(const struct arguments *arguments);
enum exit_status command_test(const struct arguments *arguments);
enum exit_status command_top(const struct arguments *arguments);
enum exit_status command_tap(const struct arguments *arguments);
enum exit_status command_plugins(const struct arguments *arguments);
enum exit_status command_state(const struct arguments *arguments);
enum exit_status command_cluster(const struct arguments *arguments);
enum exit_status command_controller(const struct arguments *arguments);

/* Runs a plan with signals, progress and a summary, and frees it. */
enum exit_status run_plan(const struct arguments *arguments, struct plan *plan, bool *ended);

#endif

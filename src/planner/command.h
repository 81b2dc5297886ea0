/* The subcommands of nigh-plan. */
#pragma once

#include "base/error.h"

/* argv[0] is the subcommand's name, and the rest is for getopt_long(), including --json and --help. It
 * returns the exit status; with any but 0 it fills the error, which main() prints. */
typedef int PlanCommand(int argc, char **argv, Error *error);

PlanCommand train_main;
PlanCommand workflow_main;
PlanCommand assign_main;

/* Fills the error for getopt_long()'s ':' or '?', and yields EXIT_USAGE. */
int refuse_option(int key, char **argv, Error *error);
/* Reads a file, or the standard input for "-". The caller frees the text. */
int read_input(const char *path, size_t size_max, char **ret_text, size_t *ret_size, Error *error);

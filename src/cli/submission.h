/* What `submit` and `run` share: handing jobs to the agent. */
#pragma once

#include "base/input.h"
#include "cli/command.h"

/* The job on the command line, as a batch line. An error is a mistake on the command line. */
int submission_line(Invocation *invocation, char **ret, Error *error);

/* Sends lines with this process's environment, directory, umask and limits, and with that input. Without
 * one, they get its stdio. */
int submission_send(Invocation *invocation, const char *lines, const Input *input, json_t **ret_ids,
                    Error *error);

/* This process's environment, directory, umask and limits, as JSON. The caller frees it. */
int describe_origin(const Spec *spec, char **ret, Error *error);

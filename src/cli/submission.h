/* What `submit` and `run` share: handing jobs to the agent. */
#pragma once

#include "cli/command.h"

/* The job on the command line, as a batch line. An error is a mistake on the command line. */
int submission_line(Invocation *invocation, char **ret, Error *error);

/* Sends lines with this process's environment, directory and umask, and with its stdio if `attached`. */
int submission_send(Invocation *invocation, const char *lines, bool attached, json_t **ret_ids, Error *error);

/* This process's environment, directory and umask, as JSON. The caller frees it. */
int describe_origin(const Spec *spec, char **ret, Error *error);

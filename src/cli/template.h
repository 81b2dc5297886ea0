/* What the commands for templates and for triggers share. */
#pragma once

#include "cli/command.h"

/* {"name": the first word}. */
json_t *named_request(const Invocation *invocation);
/* Adds words of the form NAME=VALUE to an object. */
int request_put_pairs(json_t *object, char *const *pairs, size_t count, Error *error);
/* Calls a method that has nothing to say, and returns the exit status. */
int command_tell(Invocation *invocation, const char *method, json_t *request);

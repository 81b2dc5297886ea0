/* The requests and calls that several commands have in common. */
#pragma once

#include "cli/command.h"

/* {"name": the first word}. */
json_t *named_request(const Invocation *invocation);
/* Adds words of the form NAME=VALUE to an object. `form` is what a message calls that. */
int request_put_pairs(json_t *object, char *const *pairs, size_t count, const char *form, Error *error);
/* Sets "uid" from the name or number that an option gave. */
int request_put_user(json_t *request, const char *option, const char *name, Error *error);

/* These complain, and return an exit status. */

/* Calls a method that has nothing to say. */
int command_call(Invocation *invocation, const char *method, json_t *request);
/* Prints the list that a method's reply has under `key`, as JSON or else with `print`. */
int command_list(Invocation *invocation, const char *method, const json_t *request, const char *key,
                 void (*print)(const json_t *list));
/* Says so if a reply covers only this host, because its fleet did not answer. */
void complain_of_fleet(const json_t *reply);

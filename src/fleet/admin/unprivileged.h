/* A child that has given up root, and runs the steps that talk to the network. It is a copy of this process,
 * so start it before reading the signing key. */
#pragma once

#include <sys/types.h>

#include "fleet/admin/steps.h"

typedef struct Unprivileged {
    pid_t pid;
    FILE *line;
} Unprivileged;

/* The account and the socket are as for become_fleet_user(). */
int unprivileged_start(Unprivileged *ret, const char *account, const char *socket, Error *error);
void unprivileged_stop(Unprivileged *self);
/* The reply is an object. */
int unprivileged_run(Unprivileged *self, Step step, const json_t *request, json_t **ret, Error *error);

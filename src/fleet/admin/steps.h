/* What the administrator's commands do in the database. Each step connects to the request's "url", trusting
 * its "authority". None of them is given the signing key. */
#pragma once

#include "format/json.h"

typedef int (*Step)(const json_t *request, json_t **ret, Error *error);

/* Only connects. */
int step_connect(const json_t *request, json_t **ret, Error *error);
/* Invites "host", with "role" if that is given. Gives "fleet", "role", and "password" for a new role. */
int step_invite(const json_t *request, json_t **ret, Error *error);
/* Makes the schema with "lease_usec", and invites the first host in the same transaction. */
int step_create(const json_t *request, json_t **ret, Error *error);
/* Drops what step_create() made for "fleet", unless a host has joined. */
int step_undo_create(const json_t *request, json_t **ret, Error *error);
/* Uses up the invitation of "host" to "fleet". Gives "password" if the role now has another. */
int step_accept(const json_t *request, json_t **ret, Error *error);

/* The fleet's part of Queue: its started jobs and those that are next, without any text that a user gave. */
#pragma once

#include "fleet/leader/leader.h"

/* The request has a "limit", and the only "user" whose jobs it wants, if any. */
int leader_list_queue(const Leader *leader, const json_t *request, json_t **ret, Error *error);

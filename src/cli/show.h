/* The lines of `nigh show`. */
#pragma once

#include "format/json.h"

/* All but the job's id, state and reason. The record must have `user`. */
void show_details(const json_t *record);
/* A timestamp in local time, if there is one. */
void show_moment(const char *label, const json_t *object, const char *key);

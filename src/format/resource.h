/* What a job wants of a counted resource, as --resource spells it. */
#pragma once

#include "base/error.h"
#include "base/strv.h"
#include "core/resource.h"

/* Resources are named as the configuration's keys are: letter case does not matter, and _ is -. */
int resource_name_parse(const char *text, size_t length, char ret[RESOURCE_NAME_MAX + 1], Error *error);

/* Adds NAME=COUNT, or NAME for one, in its one true spelling. It replaces an earlier entry of that name, and
 * a count of 0 removes it. */
int resource_wants_add(Strv *wants, const char *text, Error *error);
/* Reads what was so added. */
ResourceWants resource_wants_read(const Strv *wants);

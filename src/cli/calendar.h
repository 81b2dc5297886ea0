/* The agent answers a submit before it has read the job's calendar, so the command looks first. */
#pragma once

#include "base/error.h"

/* Refuses batch lines with a calendar= condition that no event meets. */
int calendars_check(const char *lines, Error *error);

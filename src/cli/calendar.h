/* Refuses a job that waits for an event which its calendar does not have. nigh-calendar reads the file. */
#pragma once

#include "format/spec.h"

int calendars_check(const Spec *spec, Error *error);
/* For many jobs. `checked` is an object that remembers the events, so that each is looked up once. */
int calendars_check_cached(const Spec *spec, json_t *checked, Error *error);
